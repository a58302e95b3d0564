//! The state of each agent on this machine. An agent that is not installed is not a fault.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::Result;
use serde::Serialize;

use super::privacy::{screen_faults, screen_text};
use crate::agents::{self, Agent, fetch, layout};
use crate::features::expiry;
use crate::features::history::History;
use crate::features::present::human;
use crate::index::{Catalog, Entry, StoreReport};
use crate::model::session::Origin;
use crate::model::store::StoreKind;

/// The state of one agent and its stores.
#[derive(Debug, Serialize)]
pub struct AgentReport {
    /// The agent's short name, such as `claude`.
    pub cli: &'static str,
    /// The agent's display name, such as `Claude Code`.
    pub product: &'static str,
    /// Whether the agent's program is on `PATH`.
    pub installed: bool,
    /// The path of that program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    /// The version that the program reports.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The folders in which the agent's sessions were looked for.
    pub stores: Vec<StoreState>,
    /// How many sessions those stores hold, not counting sub-agents.
    pub sessions: usize,
    /// How many more sessions are only in the archive, because the agent deleted or emptied them.
    pub archived: usize,
    /// How many sessions the agent is about to delete, with no archive to keep them.
    pub expiring: usize,
    /// Files and folders that could not be read at all.
    pub unreadable: Vec<Fault>,
    /// Files that were read, but with some records skipped.
    pub damaged: Vec<Fault>,
    /// Files that seem to hold conversations in a layout that this release does not know.
    pub unrecognized: Vec<Fault>,
    /// How many more unreadable or damaged files there are, which a model is not told about because of `exclude`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withheld: Option<NonZeroUsize>,
    /// How many records of each unknown type were skipped.
    pub unknown_records: BTreeMap<String, usize>,
    /// Remarks on what is not read, why, and what can be done about it.
    pub notes: Vec<String>,
}

/// The state of one of an agent's stores.
#[derive(Debug, Serialize)]
pub struct StoreState {
    /// The store's root folder.
    pub path: String,
    /// Whether that folder exists.
    pub exists: bool,
    /// How many sessions the store holds, not counting sub-agents.
    pub sessions: usize,
}

/// A file or folder that could not be read completely.
#[derive(Debug, Serialize)]
pub struct Fault {
    /// The path of the file or folder.
    pub path: String,
    /// What went wrong.
    pub error: String,
}

/// Returns a report for each agent, or only for the one that is named.
pub fn examine(history: &History, catalog: &Catalog, only: Option<&str>) -> Result<Vec<AgentReport>> {
    let indexed = &history.index.store_reports()?;
    let expiring = &expiry::expiring(history, catalog);
    let agents =
        history.agents.iter().filter(|agent| only.is_none_or(|name| agent.profile().name.eq_ignore_ascii_case(name)));
    // The agents are examined in parallel, because some take seconds to print their version.
    Ok(thread::scope(|scope| {
        let checks: Vec<_> = agents
            .map(|agent| scope.spawn(move || examine_agent(history, catalog, indexed, expiring, *agent)))
            .collect();
        checks.into_iter().filter_map(|check| check.join().ok()).collect()
    }))
}

/// Returns the records of the memory repo that could be read only in part, or not at all.
pub fn damaged_records(history: &History) -> Result<Vec<Fault>> {
    let mut faults = Vec::new();
    for store in history.index.store_reports()? {
        if store.id.kind != StoreKind::Memory {
            continue;
        }
        for (path, error) in store.unlisted {
            faults.push(Fault { path: display(&path), error });
        }
        for (source, diagnostics) in store.diagnostics {
            if let Some(error) = diagnostics.error.or(diagnostics.problems.first_damage) {
                faults.push(Fault { path: source.key, error });
            }
        }
    }
    Ok(faults)
}

fn display(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// Returns the roots of the stores to report: the agent's default store even if it is missing, any other that is
/// configured or exists, and those that the index has.
fn store_roots(history: &History, agent: &str, indexed: &[&StoreReport]) -> Vec<PathBuf> {
    let mut roots = Vec::new();
    for store in history.agents_stores(&history.archive().archive_stores()) {
        if store.agent.profile().name == agent && (roots.is_empty() || store.configured || store.root.exists()) {
            roots.push(store.root);
        }
    }
    for store in indexed {
        if !roots.contains(&store.id.root) {
            roots.push(store.id.root.clone());
        }
    }
    roots
}

fn unrecognized(history: &History, agent: &dyn Agent, roots: &[PathBuf]) -> Vec<Fault> {
    let all_roots: Vec<PathBuf> = history.agents_stores(&[]).into_iter().map(|store| store.root).collect();
    let found = layout::unrecognized(agent, roots, &all_roots);
    // A fault is never left out, since the exit status depends on it.
    let screen = |text: &str| screen_text(history, text);
    found.iter().map(|file| Fault { path: screen(&display(&file.path)), error: screen(&file.reason) }).collect()
}

fn examine_agent(
    history: &History,
    catalog: &Catalog,
    indexed: &[StoreReport],
    expiring: &[&Entry],
    agent: &dyn Agent,
) -> AgentReport {
    let profile = agent.profile();
    let program = history.environment.program(profile.program);
    let of_kind = |kind| indexed.iter().filter(move |store| store.id.kind == kind && store.id.agent == profile.name);
    let archive_stores = of_kind(StoreKind::Archive);
    let indexed: Vec<&StoreReport> = of_kind(StoreKind::Agent).collect();

    let roots = store_roots(history, profile.name, &indexed);
    let state = |root: &PathBuf| {
        let row = indexed.iter().find(|store| store.id.root == *root).map(|store| store.row);
        let sessions =
            catalog.top_level().filter(|entry| Some(entry.store) == row && entry.origin == Origin::Live).count();
        StoreState { path: display(root), exists: root.exists(), sessions }
    };
    let stores: Vec<StoreState> = roots.iter().map(state).collect();

    let mut unreadable = Vec::new();
    let mut damaged = Vec::new();
    let mut unknown_records = BTreeMap::new();
    for store in indexed.into_iter().chain(archive_stores) {
        unreadable
            .extend(store.unlisted.iter().map(|(path, error)| Fault { path: display(path), error: error.clone() }));
        for (source, diagnostics) in &store.diagnostics {
            let path = display(&store.id.root.join(source.files.first().unwrap_or(&source.key)));
            let problems = &diagnostics.problems;
            if let Some(error) = &diagnostics.error {
                let error = error.strip_prefix(&format!("cannot read {path}: ")).unwrap_or(error).to_owned();
                unreadable.push(Fault { path, error });
            } else if let Some(first) = &problems.first_damage {
                let error = format!("skipped {} ({first})", human::count(problems.damaged_records, "record"));
                damaged.push(Fault { path, error });
            }
            for (name, count) in &problems.unknown_records {
                *unknown_records.entry(name.clone()).or_default() += count;
            }
        }
    }
    let withheld = screen_faults(history, &mut unreadable) + screen_faults(history, &mut damaged);
    let unrecognized = unrecognized(history, agent, &roots);
    let mut notes: Vec<String> = roots.iter().flat_map(|root| agent.notes(root)).collect();
    let in_use = program.is_some() || stores.iter().any(|store| store.exists);
    let fetched = history.fetched_stores().find(|store| store.agent.profile().name == profile.name);
    notes.extend(fetched.map(fetch::status).or_else(|| fetch::how_to_enable(agent).filter(|_| in_use)));
    AgentReport {
        notes,
        cli: profile.name,
        product: profile.product,
        installed: program.is_some(),
        version: program.as_deref().and_then(agents::version),
        program: program.as_deref().map(display),
        sessions: stores.iter().map(|store| store.sessions).sum(),
        archived: catalog
            .top_level()
            .filter(|entry| entry.origin == Origin::Archive && entry.cli() == profile.name)
            .count(),
        expiring: expiring.iter().filter(|entry| entry.cli() == profile.name).count(),
        stores,
        unreadable,
        damaged,
        unrecognized,
        withheld: NonZeroUsize::new(withheld),
        unknown_records,
    }
}
