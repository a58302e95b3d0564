//! The [`Tool`] trait, the list of tools, and what happens around every call.

use std::time::Duration;

use anyhow::{Result, anyhow};
use rmcp::model::{self, JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{blame, files, reports, schema, sessions, show};
use crate::features::history::History;
use crate::features::privacy::PrivacyView;
use crate::index::{Freshness, LookupError};

/// How long to wait for another process that is indexing.
const TIMEOUT: Duration = Duration::from_secs(2);
const STILL_INDEXING: &str = "Another process is still indexing, so sessions may be missing";

/// The tools, in the order in which a client sees them.
pub static TOOLS: &[Registration] = &[
    Registration::of::<sessions::Recall>(),
    Registration::of::<sessions::ListSessions>(),
    Registration::of::<sessions::SearchSessions>(),
    Registration::of::<show::ShowSession>(),
    Registration::of::<reports::SessionFiles>(),
    Registration::of::<reports::SessionTools>(),
    Registration::of::<reports::SessionSkills>(),
    Registration::of::<reports::SessionLineage>(),
    Registration::of::<blame::Blame>(),
    Registration::of::<files::DiffSession>(),
    Registration::of::<files::RecoverFile>(),
];

/// A tool is the struct of its arguments. The doc comment of each field is the description that the model reads.
pub trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &str;
    const DESCRIPTION: &str;

    /// Returns one page of text for the model.
    fn run(&self, view: &PrivacyView) -> Result<String>;
}

/// A [`Tool`] with its type erased, so that all of them fit in one list.
pub struct Registration {
    pub name: &'static str,
    pub describe: fn() -> model::Tool,
    pub call: fn(&History, JsonObject) -> Result<String>,
}

impl Registration {
    const fn of<T: Tool>() -> Self {
        Self { name: T::NAME, describe: describe::<T>, call: call::<T> }
    }
}

fn describe<T: Tool>() -> model::Tool {
    let annotations = ToolAnnotations::new().read_only(true).open_world(false);
    model::Tool::new(T::NAME, T::DESCRIPTION, schema::of::<T>()).with_annotations(annotations)
}

/// Checks the arguments, brings the index up to date, and runs the tool.
fn call<T: Tool>(history: &History, arguments: JsonObject) -> Result<String> {
    let tool: T = schema::parse(T::NAME, arguments)?;
    let mut is_still_indexing = false;
    let outcome = history.recovering(|| {
        is_still_indexing = history.refresh(TIMEOUT, &mut |_| true)? == Freshness::Unfinished;
        tool.run(&PrivacyView::new(history, &*history.catalog()?)?)
    });
    // The error is reworded only now, because `recovering` needs its type to know that it should try again.
    match outcome.map_err(reword_for_model) {
        outcome if !is_still_indexing => outcome,
        Ok(text) => Ok(format!("{STILL_INDEXING}.\n{text}")),
        Err(error) => Err(error.context(STILL_INDEXING)),
    }
}

/// The usual message for an unknown id names a command, which a model may not be able to run.
fn reword_for_model(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(LookupError::Unknown(id)) => {
            anyhow!("no session has the id {id:?}; list_sessions and search_sessions give the ids")
        }
        _ => error,
    }
}
