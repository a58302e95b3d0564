//! `resume`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use everywhere::history::History;
use everywhere::index::Catalog;
use everywhere::resume::{NoDirectory, Plan};
use everywhere::search::Project;
use everywhere::session::SessionId;
use serde::Serialize;

use super::args::ResumeArguments;
use super::{NoSession, fresh, output};

#[derive(Serialize)]
struct Planned<'a> {
    id: String,
    native_id: &'a str,
    cli: &'a str,
    cwd: String,
    command: Vec<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    env: BTreeMap<&'a str, String>,
}

pub fn run(history: &History, arguments: &ResumeArguments) -> Result<()> {
    let plan = history.recovering(|| {
        let (catalog, id) = arguments.id.as_deref().map_or_else(|| latest(history), |id| fresh::lookup(history, id))?;
        // A sub-agent cannot be reopened, but the session that it worked for can.
        let entry = &catalog[catalog.entry(id).context("the session has just been deleted")?.root];
        Plan::native(history, entry, arguments.dir.as_deref()).map_err(|error| {
            match error.downcast_ref::<NoDirectory>() {
                Some(cause) => anyhow!("{cause}; name another with --dir, such as `--dir .`"),
                None => error,
            }
        })
    })?;
    let mut plan = plan.with_arguments(&arguments.agent_arguments);
    if !arguments.no_launch {
        return launch(plan);
    }
    plan.prepare()?;
    let planned = Planned {
        id: plan.id.to_string(),
        native_id: &plan.native_id,
        cli: plan.agent.profile().name,
        cwd: plan.directory.to_string_lossy().into_owned(),
        command: plan.command(),
        env: plan.variables().iter().map(|(name, value)| (*name, value.to_string_lossy().into_owned())).collect(),
    };
    output::print(arguments.output.format, &planned, |out| writeln!(out, "{}", plan.shell_line()))
}

pub fn launch(mut plan: Plan) -> Result<()> {
    plan.prepare()?;
    Err(plan.launch())
}

/// This project's latest session. A headless run counts only if there is nothing else.
fn latest(history: &History) -> Result<(Catalog, SessionId)> {
    let (catalog, environment) = (fresh::complete_catalog(history)?, &history.environment);
    let project = Project::containing(&environment.cwd, environment);
    let latest =
        catalog.top_level().filter(|entry| project.contains(&entry.about)).min_by_key(|entry| entry.about.headless);
    let place = environment.abbreviate(&environment.cwd);
    let id = latest
        .ok_or_else(|| NoSession(format!("there is no session of the project at {place}; `everywhere` shows all")))?
        .id;
    Ok((catalog, id))
}
