//! Tells which files go with a session and when Gemini CLI deletes them, and restores them so that they are not deleted
//! again.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::bytes::{NoExpand, Regex};
use serde::Deserialize;
use serde_json::json;

use super::{PROJECT_MARKER, project_of, write};
use crate::agents::support::paths::{self, files_in};
use crate::agents::support::records;
use crate::agents::{Retention, Scan, SessionFiles, Source};
use crate::model::session::Time;

pub fn session_files(root: &Path, source: &Source) -> SessionFiles {
    let project = source.key.split_once("/chats/").map_or("", |(project, _)| project);
    let outputs = format!("{project}/tool-outputs");
    let name = paths::stem(&source.key);
    // A session's file has only the start of its id in its name.
    let id = if name.starts_with("session-") { name.rsplit('-').next().unwrap_or(name) } else { name };
    let folders = Scan::default().list(&root.join(&outputs));
    let own = folders.iter().filter(|found| found.name.starts_with(&format!("session-{id}")));
    let outputs = own.flat_map(|found| files_in(root, &format!("{outputs}/{}", found.name)));
    SessionFiles::of(source).with(outputs).with([format!("{project}/{PROJECT_MARKER}")])
}

pub fn retention(root: &Path) -> Option<Retention> {
    #[derive(Deserialize)]
    struct Settings {
        general: General,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct General {
        session_retention: Policy,
    }
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Policy {
        enabled: Option<bool>,
        max_age: Option<String>,
    }
    let settings = records::document::<Settings>(&root.join("settings.json"));
    let policy = settings.map(|settings| settings.general.session_retention).unwrap_or_default();
    let age = policy.max_age.as_deref().unwrap_or("30d");
    let units = [('h', 1), ('d', 24), ('w', 7 * 24), ('m', 30 * 24)];
    let hours =
        units.iter().find_map(|(unit, hours)| age.strip_suffix(*unit)?.parse::<u32>().ok()?.checked_mul(*hours));
    if policy.enabled == Some(false) {
        return None;
    }
    Some(Retention { hours: hours?, by_file_time: false })
}

pub fn prepare_restore(unpacked: &Path, root: &Path, file: &str) -> Result<PathBuf> {
    let ["tmp", folder, rest] = file.splitn(3, '/').collect::<Vec<_>>()[..] else { return Ok(root.join(file)) };
    if rest.starts_with("chats/session-") {
        renew_last_updated(&unpacked.join(file))?;
    }
    // Once a project's folder is gone, its name may go to another project.
    if let Some(project) = project_of(&unpacked.join("tmp").join(folder))
        && project_of(&root.join("tmp").join(folder)).as_ref() != Some(&project)
    {
        let (new_folder, _) = write::project_folder(root, &project);
        return Ok(new_folder.join(rest));
    }
    Ok(root.join(file))
}

/// The clean-up goes by `lastUpdated`. A log gets a line such as the CLI itself adds, and a document a new value.
fn renew_last_updated(path: &Path) -> Result<()> {
    let now = Time::now().precise();
    if path.extension().is_some_and(|extension| extension == "jsonl") {
        let gap = if fs::read(path)?.ends_with(b"\n") { "" } else { "\n" };
        let update = json!({"$set": {"lastUpdated": now}});
        let mut log = File::options().append(true).open(path)?;
        writeln!(log, "{gap}{update}")?;
        return Ok(());
    }
    let field = Regex::new(r#"(?-u)("lastUpdated"\s*:\s*)"[^"]*""#)?;
    let document = fs::read(path)?;
    let name = field.captures(&document).map(|found| found[1].to_vec()).unwrap_or_default();
    let fresh = [name, format!("\"{now}\"").into_bytes()].concat();
    Ok(fs::write(path, field.replace(&document, NoExpand(&fresh)))?)
}
