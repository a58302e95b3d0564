//! The state of each agent on this machine. An agent that is absent is no fault.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::Result;
use serde::Serialize;

use super::privacy::screen_faults;
use crate::agents::{self, Agent, Source, fetch};
use crate::features::expiry;
use crate::features::history::History;
use crate::features::present::human;
use crate::index::{Catalog, Entry, ReadDiagnostics, StoreReport};
use crate::model::session::Origin;
use crate::model::store::StoreKind;

#[derive(Debug, Serialize)]
pub struct AgentReport {
    pub cli: &'static str,
    pub product: &'static str,
    pub installed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    pub stores: Vec<StoreState>,
    pub sessions: usize,
    /// How many more it has deleted or emptied, and the archive has.
    pub archived: usize,
    /// How many it is about to delete, with no archive to keep them.
    pub expiring: usize,
    /// Files and folders that could not be read at all.
    pub unreadable: Vec<Fault>,
    /// Files that were read, but for some of their records.
    pub damaged: Vec<Fault>,
    /// How many more unreadable or damaged files there are, which a model is not told about because of `exclude`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withheld: Option<NonZeroUsize>,
    /// How often each type of record that we do not know was skipped.
    pub unknown_records: BTreeMap<String, usize>,
    /// What is not read and why, and what can be done about it.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct StoreState {
    pub path: String,
    pub exists: bool,
    pub sessions: usize,
}

#[derive(Debug, Serialize)]
pub struct Fault {
    pub path: String,
    pub error: String,
}

pub fn examine(history: &History, catalog: &Catalog, only: Option<&str>) -> Result<Vec<AgentReport>> {
    let (indexed, expiring) = (&history.index.store_reports()?, &expiry::expiring(history, catalog));
    let agents =
        history.agents.iter().filter(|agent| only.is_none_or(|name| agent.profile().name.eq_ignore_ascii_case(name)));
    // Some agents take seconds to say their version.
    Ok(thread::scope(|scope| {
        let checks: Vec<_> = agents
            .map(|agent| scope.spawn(move || examine_agent(history, catalog, indexed, expiring, *agent)))
            .collect();
        checks.into_iter().filter_map(|check| check.join().ok()).collect()
    }))
}

/// The records of the memory repo that could be read only in part, or not at all.
pub fn damaged_records(history: &History) -> Result<Vec<Fault>> {
    let stores = history.index.store_reports()?.into_iter().filter(|store| store.id.kind == StoreKind::Memory);
    let fault = |(source, trouble): (Source, ReadDiagnostics)| {
        Some(Fault { path: source.key, error: trouble.error.or(trouble.problems.first_damage)? })
    };
    let unlisted = |(path, error): (PathBuf, String)| Fault { path: path.to_string_lossy().into_owned(), error };
    let faults =
        |it: StoreReport| it.unlisted.into_iter().map(unlisted).chain(it.troubles.into_iter().filter_map(fault));
    Ok(stores.flat_map(faults).collect())
}

fn examine_agent(
    history: &History,
    catalog: &Catalog,
    indexed: &[StoreReport],
    expiring: &[&Entry],
    agent: &dyn Agent,
) -> AgentReport {
    let (profile, shown) = (agent.profile(), |path: &Path| path.to_string_lossy().into_owned());
    let program = history.environment.program(profile.program);
    let of_kind = |kind| indexed.iter().filter(move |store| store.id.kind == kind && store.id.agent == profile.name);
    let archive_stores = of_kind(StoreKind::Archive);
    let indexed: Vec<&StoreReport> = of_kind(StoreKind::Agent).collect();

    let own = history.agents_stores(&history.archive().archive_stores());
    let own = own.into_iter().filter(|store| store.agent.profile().name == profile.name);
    let own = own.enumerate().filter(|(at, store)| *at == 0 || store.configured || store.root.exists());
    let mut roots: Vec<_> = own.map(|(_, store)| store.root).collect();
    roots.extend(
        indexed.iter().map(|store| store.id.root.clone()).filter(|root| !roots.contains(root)).collect::<Vec<_>>(),
    );
    let state = |root: &PathBuf| {
        let row = indexed.iter().find(|store| store.id.root == *root).map(|store| store.row);
        let sessions =
            catalog.top_level().filter(|entry| Some(entry.store) == row && entry.origin == Origin::Live).count();
        StoreState { path: shown(root), exists: root.exists(), sessions }
    };
    let stores: Vec<StoreState> = roots.iter().map(state).collect();

    let (mut unreadable, mut damaged, mut unknown_records) = (Vec::new(), Vec::new(), BTreeMap::new());
    for store in indexed.into_iter().chain(archive_stores) {
        unreadable.extend(store.unlisted.iter().map(|(path, error)| Fault { path: shown(path), error: error.clone() }));
        for (source, trouble) in &store.troubles {
            let (path, problems) =
                (shown(&store.id.root.join(source.files.first().unwrap_or(&source.key))), &trouble.problems);
            if let Some(error) = &trouble.error {
                let error = error.strip_prefix(&format!("cannot read {path}: ")).unwrap_or(error).to_owned();
                unreadable.push(Fault { path, error });
            } else if let Some(first) = &problems.first_damage {
                let error = format!("skipped {} ({first})", human::count(problems.damaged_records, "record"));
                damaged.push(Fault { path, error });
            }
            problems
                .unknown_records
                .iter()
                .for_each(|(name, count)| *unknown_records.entry(name.clone()).or_default() += count);
        }
    }
    let withheld = screen_faults(history, &mut unreadable) + screen_faults(history, &mut damaged);
    let mut notes: Vec<String> = roots.iter().flat_map(|root| agent.notes(root)).collect();
    let in_use = program.is_some() || stores.iter().any(|store| store.exists);
    let fetched = history.fetched_stores().find(|store| store.agent.profile().name == profile.name);
    notes.extend(fetched.map(fetch::state).or_else(|| fetch::offer(agent).filter(|_| in_use)));
    AgentReport {
        notes,
        cli: profile.name,
        product: profile.product,
        installed: program.is_some(),
        version: program.as_deref().and_then(agents::version),
        program: program.as_deref().map(shown),
        sessions: stores.iter().map(|store| store.sessions).sum(),
        archived: catalog.top_level().filter(|it| it.origin == Origin::Archive && it.cli() == profile.name).count(),
        expiring: expiring.iter().filter(|it| it.cli() == profile.name).count(),
        stores,
        unreadable,
        damaged,
        withheld: NonZeroUsize::new(withheld),
        unknown_records,
    }
}
