//! Copies threads from Amp's server, through the `amp` program and the user's own login.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::THREADS;
use crate::agents::support::{json, paths, program, records};
use crate::platform::files;

const PAGE: usize = 100;
/// This file has, for each thread that was copied, the `updated` that it had then.
const VERSIONS: &str = "versions.json";

#[derive(Deserialize)]
struct ListedThread {
    id: String,
    /// This tells whether the thread has changed. The listing's count of messages is not reliable.
    #[serde(default)]
    updated: Value,
}

#[derive(Deserialize)]
struct Exported {
    #[serde(rename = "messages")]
    _messages: Vec<IgnoredAny>,
}

/// Copies the threads that are new or have changed. What the deadline cuts off is left for the next time.
pub fn fetch(amp: &Path, root: &Path, deadline: Instant) -> Result<()> {
    let run = |arguments: &[&str]| program::output(amp, arguments, deadline.saturating_duration_since(Instant::now()));
    let mut versions: BTreeMap<String, Value> = records::document(&root.join(VERSIONS)).unwrap_or_default();
    let mut seen = foldhash::HashSet::default();
    let mut first_failure = None;
    files::create_folder(&root.join(THREADS))?;
    loop {
        let limit = PAGE.to_string();
        let offset = seen.len().to_string();
        let printed =
            run(&["threads", "list", "--json", "--include-archived", "--limit", &limit, "--offset", &offset])?;
        let mut page: Vec<ListedThread> =
            json::parse(&printed).context("`amp threads list` printed no list of threads; check your Amp login")?;
        page.retain(|thread| seen.insert(thread.id.clone()));
        let is_last = page.len() < PAGE;
        // An id becomes an argument and the name of a file.
        for thread in page.into_iter().filter(|thread| thread.id.starts_with("T-") && paths::is_one_step(&thread.id)) {
            let copy = root.join(THREADS).join(format!("{}.json", thread.id));
            if copy.exists() && !thread.updated.is_null() && versions.get(&thread.id) == Some(&thread.updated) {
                continue;
            }
            ensure!(Instant::now() < deadline, "time ran out; the next fetch goes on with the threads that are left");
            match run(&["threads", "export", &thread.id]).and_then(|export| save_export(&copy, &export)) {
                Ok(()) => {
                    versions.insert(thread.id, thread.updated);
                    files::replace(&root.join(VERSIONS), &serde_json::to_vec(&versions)?)?;
                }
                Err(error) => {
                    if first_failure.is_none() {
                        first_failure = Some(error.context(thread.id));
                    }
                }
            }
        }
        if is_last {
            return first_failure.map_or(Ok(()), Err);
        }
    }
}

/// Saves an export if it is a thread. A message about a login must not take the place of a good copy.
fn save_export(copy: &Path, export: &[u8]) -> Result<()> {
    records::leniently(export, |export| json::parse_document::<Exported>(export))
        .context("`amp threads export` printed no thread; check your Amp login")?;
    files::replace(copy, export)
}
