//! The tools that rebuild files: one session's diff, and a version of one file.

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{Window, lookup, parse_time};
use super::page::{self, MAX_BYTES, PREFACE};
use super::show::head;
use super::tools::Tool;
use crate::features::present::human;
use crate::features::privacy::PrivacyView;
use crate::features::recover::diff::SessionDiff;
use crate::features::recover::replay::Action;
use crate::features::recover::{Choice, FileHistory};
use crate::model::session::text;

/// What starts each line of quoted text, so that none can pass for a line of ours.
const MARGIN: &str = "| ";

#[derive(Deserialize, JsonSchema)]
pub struct DiffSession {
    /// A session's id, or the start of it
    id: String,
    /// Only this file or folder, as the diff names it
    path: Option<String>,
    /// Where to go on, as a page's last line says
    #[serde(default)]
    offset: usize,
}

impl Tool for DiffSession {
    const NAME: &str = "session_diff";
    const DESCRIPTION: &str = "Shows the net change of each file over a past session and its sub-agents.";

    fn run(&self, view: &PrivacyView) -> Result<String> {
        let entry = lookup(view, &self.id)?;
        let diff = SessionDiff::of(view, entry)?.only(self.path.as_slice())?;
        let mut heading =
            vec![page::label(view, entry), format!("{} changed.", human::count(diff.files.len(), "file"))];
        heading.extend(diff.remark());
        quoted_page(&heading, &diff.files.iter().map(|file| file.patch()).collect::<String>(), self.offset)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct RecoverFile {
    /// The file, which need not exist
    path: String,
    /// List the versions instead
    #[serde(default)]
    list: bool,
    /// A number from the list
    version: Option<usize>,
    /// The latest version at this time, such as 2h or 2027-01-31
    at: Option<String>,
    /// Accept a version that may be incomplete
    #[serde(default)]
    partial: bool,
    /// Where to go on, as a page's last line says
    #[serde(default)]
    offset: usize,
}

impl Tool for RecoverFile {
    const NAME: &str = "recover_file";
    const DESCRIPTION: &str = "Gives the latest content of a lost or overwritten file that any past session knew.";

    fn run(&self, view: &PrivacyView) -> Result<String> {
        let choice = Choice::new(self.version, parse_time("at", self.at.as_deref())?)?;
        let mut file = FileHistory::find(view, &self.path)?;
        if self.list {
            return self.list(view, &mut file);
        }
        let recovered = file.recover(choice)?;
        if let Some(reason) = recovered.doubt.as_ref().filter(|_| !self.partial) {
            let complete =
                recovered.complete_before.map(|it| format!(", and {{\"version\": {it}}} the last complete one"));
            let complete = complete.unwrap_or_default();
            bail!("this version may be incomplete: {reason}. {{\"partial\": true}} gives it anyway{complete}");
        }
        quoted_page(&recovered.description, &recovered.text, self.offset)
    }
}

impl RecoverFile {
    fn list(&self, view: &PrivacyView, file: &mut FileHistory) -> Result<String> {
        let versions = file.versions()?.iter().enumerate().rev().skip(self.offset);
        let items = versions.map(|(position, version)| {
            let entry = version.source.entry;
            let state = match &version.doubt {
                _ if version.action == Action::Delete => "no content".to_owned(),
                Some(reason) => format!("partial: {}", text::one_line(&view.text(entry, reason), 200)),
                None => "complete".to_owned(),
            };
            let date = version.source.time.map(human::date).unwrap_or_default();
            let lines = human::count(version.lines, "line");
            format!(
                "version {} · {date} · {} · {} · {lines} · {state}\n",
                position + 1,
                entry.id,
                version.action_name()
            )
        });
        Ok(page::fill("version", &[], items, Window { offset: self.offset, limit: usize::MAX }))
    }
}

/// Returns the page of a long text that starts `offset` bytes into its quoted form.
fn quoted_page(heading: &[String], whole: &str, offset: usize) -> Result<String> {
    let quoted: String = text::strip_controls(whole).lines().flat_map(|line| [MARGIN, line, "\n"]).collect();
    ensure!(offset == 0 || offset < quoted.len(), "the offset {offset} is past the end");
    let start = quoted.floor_char_boundary(offset);
    let heading: String = heading.iter().map(|line| text::one_line(line, 300) + "\n").collect();
    let rest = &quoted[start..];
    let budget = MAX_BYTES - heading.len();
    let body = if rest.len() <= budget { rest } else { head(rest, budget) };
    let continued = if start == 0 || quoted[..start].ends_with('\n') { "" } else { "[line continued] " };
    let next = if body.len() < rest.len() { page::next_page_hint(start + body.len()) } else { String::new() };
    let body = body.trim_end_matches('\n');
    Ok(format!(
        "{PREFACE}\n{heading}Each line starts with {MARGIN:?}.\n\n{continued}{body}\n[end of the quoted record]\n{next}"
    ))
}
