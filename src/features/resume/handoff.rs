//! Continuing a session in another agent, as a new session of that agent's own or by way of a brief.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::prepare::{HandoffReport, prepare};
use super::{LaunchPlan, ResumeOptions, brief, find_program, remote_session, reuse};
use crate::agents::{Agent, HandoffMode, ImportRequest, ImportedSession};
use crate::features::history::History;
use crate::features::privacy::RedactedSession;
use crate::index::{Catalog, Entry};
use crate::model::session::{Origin, Relation, SessionId, Time, handoff};
use crate::platform::files::NewFiles;
use crate::search::LineageGraph;
use crate::storage::lineage::{self, Link, Segment};
use crate::storage::memory::Repo;

/// How many tokens of history an agent is given: half of its window, so that it has room to work.
/// `None` for an agent that cannot be handed a conversation.
pub fn history_budget(history: &History, agent: &dyn Agent) -> Option<usize> {
    let window = agent.handoff()?.context_window();
    Some(history.config.handoff_tokens.unwrap_or(window / 2))
}

/// Writes the new session, or on any failure nothing. The source is only read. If the same copy was written before and
/// never used, the plan opens that.
pub fn hand_off(
    history: &History,
    catalog: &Catalog,
    entry: &Entry,
    agent: &'static dyn Agent,
    directory: &Path,
    options: &ResumeOptions,
) -> Result<(LaunchPlan, HandoffReport)> {
    let environment = &history.environment;
    let agent_environment = options.account.as_ref().map_or(environment, |account| account.environment.as_ref());
    let profile = agent.profile();
    let now = Time::now();
    let Some((mode, budget)) = agent.handoff().zip(history_budget(history, agent)) else {
        bail!("{} cannot be handed a conversation", profile.product);
    };
    let executable = find_program(environment, agent)?;
    // Agents file a session under its directory with the links resolved.
    let directory = directory.canonicalize().with_context(|| format!("cannot use {}", directory.display()))?;
    let mut session = history.read(catalog, entry)?;
    if entry.origin == Origin::Record {
        remote_session::localize(history, entry, &mut session, &directory);
    }
    let (handoff, mut report) =
        prepare(&RedactedSession::new(history, catalog, entry, session), options.fork, budget, now)?;
    // This also remembers an exclusion, which the new session has to inherit even after its source is deleted.
    report.is_excluded = history.is_excluded(catalog, entry);
    brief::remove_old_briefs(environment);
    let mut written = NewFiles::default();
    let writer = match mode {
        HandoffMode::Session(writer) => writer,
        HandoffMode::Brief(starter) => {
            let path = brief::path(environment);
            let product = entry.agent.profile().product;
            let launch = starter.open_with(environment, &handoff::briefing(entry.id, product, &path), &path)?;
            let launch = launch.in_any_shell(agent, environment);
            written.create(&path, brief::text(entry, &handoff, &report).as_bytes())?;
            written.keep();
            return Ok((
                LaunchPlan { native_id: None, brief: Some(path), agent, directory, executable, launch },
                report,
            ));
        }
    };
    let fingerprint = reuse::fingerprint(agent, agent_environment, &directory, &handoff);
    if let Some(copy) = reuse::find(history, catalog, entry, &fingerprint)
        && let Ok(mut plan) = LaunchPlan::native(history, copy, &directory)
    {
        plan.prepare()?;
        return Ok((plan, HandoffReport { is_reused: true, ..report }));
    }
    let ImportedSession { native_id, files, append, launch } =
        writer.import(&ImportRequest { environment: agent_environment, directory: &directory, handoff: &handoff })?;

    let id = SessionId::of(&native_id);
    let relation = if options.fork.is_some() { Relation::Fork } else { Relation::Handoff };
    let mut segments = LineageGraph::new(catalog, history.lineage()).ancestry(entry.id);
    segments.push(Segment {
        id: id.to_string(),
        native_id: native_id.clone(),
        cli: profile.name.to_owned(),
        parent: Some(Link { id: entry.id.to_string(), relation }),
        started_at: Some(now.to_string()),
        turn_count: 0,
    });
    for (path, content) in &files {
        written.create(path, content)?;
    }
    // The lineage record comes last, so that a kill leaves no record of a session that never was.
    lineage::add(&mut written, environment, id, segments, fingerprint)?;
    let mut launch = launch.in_any_shell(agent, agent_environment);
    // The user's own variable would lead the agent away from its default store.
    let inherited = agent.store_variables(environment).into_iter().map(|(name, _)| name);
    launch.unset.extend(inherited.filter(|name| agent_environment.variable(name).is_none()));
    let mut plan = LaunchPlan { native_id: Some(native_id), brief: None, agent, directory, executable, launch };
    plan.prepare()?;
    written.keep();
    if let Some((path, line)) = append {
        let _ = append_line(&path, &line);
    }
    // Other machines know this session. If they cannot be told now, the new session's first save tells them.
    if entry.record.is_some() {
        let _ = Repo::open(&history.memory_root()).and_then(|repo| repo.add_lineage(environment, id));
    }
    Ok((plan, report))
}

/// Appends a line to one of the agent's files. It uses a single write, so that it cannot mix with the agent's writes.
fn append_line(path: &Path, line: &str) -> std::io::Result<()> {
    let mut file = File::options().create(true).read(true).append(true).mode(0o600).open(path)?;
    let mut last = *b"\n";
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, end)?;
    }
    file.write_all(format!("{}{line}\n", if last == *b"\n" { "" } else { "\n" }).as_bytes())
}
