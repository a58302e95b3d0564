//! Sends sessions to ctxt, a separate program that stores and searches knowledge.
//!
//! [`sync`] turns each session into one redacted [`Object`] and pipes it to `ctxt analyze`. A state file for each
//! server records what was sent, so a session is sent again only when it has changed.

mod object;
mod program;
mod state;

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

pub use object::Object;

use self::program::Program;
use self::state::State;
use crate::features::history::History;
use crate::features::privacy::RedactedSession;
use crate::index::{Catalog, Entry};
use crate::model::redact;
use crate::search::{self, Filter, LineageGraph};

#[derive(Debug, Clone, Copy)]
pub struct Options<'a> {
    /// The name for each object's `@agent` mention.
    pub agent: Option<&'a str>,
    pub server: Option<&'a str>,
    /// How long one call may take.
    pub timeout: Duration,
    /// Whether to only list what would be sent, without running `ctxt` or updating the state file.
    pub dry_run: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct SyncReport {
    pub ingested: usize,
    /// How many sessions have not changed since they were sent.
    pub skipped: usize,
    pub failed: Vec<Failure>,
    /// What a dry run would send.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub planned: Vec<Object>,
}

#[derive(Debug, Serialize)]
pub struct Failure {
    pub id: String,
    pub error: String,
}

/// Sends the new and changed sessions, the oldest first. `progress` gets the number done and the total.
pub fn sync(
    history: &History,
    catalog: &Catalog,
    filter: &Filter,
    options: Options,
    progress: &mut dyn FnMut(usize, usize),
) -> Result<SyncReport> {
    let mut state = State::load(&history.environment, catalog, options)?;
    let mut due = search::list(history, catalog, filter, true)?.0;
    due.retain(|entry| !history.is_excluded(catalog, entry));
    let all = due.len();
    due.retain(|entry| !state.has(entry));
    due.sort_by_key(|entry| entry.started);
    let mut report = SyncReport { skipped: all - due.len(), ..SyncReport::default() };
    let program =
        if options.dry_run || due.is_empty() { None } else { Some(Program::find(&history.environment, options)?) };
    let lineage = LineageGraph::new(catalog, history.lineage());
    let object = |entry: &Entry| {
        if let Some(exclusion) = history.exclusion(catalog, entry) {
            return Err(exclusion.into());
        }
        let root = lineage.ancestry(entry.id).into_iter().next().map(|segment| segment.id);
        let root = root.filter(|root| *root != entry.id.to_string());
        let redacted = RedactedSession::new(history, catalog, entry, history.read(catalog, entry)?);
        Ok(Object::new(&redacted, root.as_deref(), options.agent))
    };
    for (done, entry) in due.iter().enumerate() {
        progress(done, due.len());
        let outcome: Result<()> = object(entry).and_then(|object| match &program {
            Some(program) => program.send(&object),
            None => {
                report.planned.push(object);
                Ok(())
            }
        });
        match outcome {
            Ok(()) if options.dry_run => {}
            Ok(()) => {
                report.ingested += 1;
                state.add(entry)?;
            }
            Err(error) => {
                let error = redact::line(&format!("{error:#}"), 400);
                report.failed.push(Failure { id: entry.id.to_string(), error });
            }
        }
    }
    Ok(report)
}
