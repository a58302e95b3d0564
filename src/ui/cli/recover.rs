//! `recover`.

use std::fs::{self, Permissions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use crossterm::style::{ContentStyle, Stylize};
use serde::Serialize;

use super::args::{Format, Output};
use super::table::{self, Cell, TableRow};
use super::{NoSession, audience, output, refresh, sessions};
use crate::features::history::History;
use crate::features::present::envelope::Envelope;
use crate::features::present::human;
use crate::features::privacy::View;
use crate::features::recover::events::file_name;
use crate::features::recover::replay::{Action, Version};
use crate::features::recover::{Choice, FileHistory, Recovered, Untouched};
use crate::index::Entry;
use crate::model::session::{Time, text};
use crate::search::When;
use crate::ui::scope::parse_time;

#[derive(Args)]
pub struct RecoverArguments {
    /// The file, which need not exist. A relative path that this project never had is looked for in the others
    path: String,
    /// List the versions instead
    #[arg(long, conflicts_with_all = ["version", "at", "to"])]
    list: bool,
    /// The version with this number in the list
    #[arg(long, value_name = "N", conflicts_with = "at", allow_negative_numbers = true)]
    version: Option<usize>,
    /// The latest version at this time, such as 2h, yesterday or "2027-01-31 14:00"
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    at: Option<When>,
    /// Write it to this file, which must not exist, or into this folder. Missing folders are created
    #[arg(long, value_name = "FILE")]
    pub to: Option<PathBuf>,
    /// Accept a version that may be incomplete
    #[arg(long)]
    partial: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct VersionOutput<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<usize>,
    time: Option<String>,
    action: &'static str,
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    moved_to: Option<String>,
    lines: usize,
    complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    session: Envelope<'a>,
    turn: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<&'a str>,
}

impl<'a> VersionOutput<'a> {
    /// `shown` is the version's session as the view shows it.
    fn new(view: &View, version: &Version, shown: &'a Entry) -> Self {
        let redact = |text: &str| view.text(version.source.entry, text).into_owned();
        Self {
            version: None,
            time: version.source.time.map(Time::precise),
            action: version.action_name(),
            path: redact(&version.path),
            moved_to: version.moved_to.as_deref().map(redact),
            lines: version.lines,
            complete: version.is_complete(),
            reason: version.doubt.as_deref().map(redact),
            session: Envelope::of(shown),
            turn: version.source.turn,
            content: None,
        }
    }
}

pub fn run(history: &History, arguments: &RecoverArguments) -> Result<()> {
    let choice = Choice::new(arguments.version, arguments.at)?;
    let target = arguments.to.as_ref().map(|to| destination(history, to, &arguments.path));
    if let Some(target) = &target {
        ensure!(target.symlink_metadata().is_err(), "{} exists, and is never overwritten", target.display());
    }
    history.recovering(|| {
        let view = refresh::view_of(history, refresh::complete_catalog(history)?)?;
        let mut file =
            FileHistory::find(&view, &arguments.path).map_err(|error| match error.downcast::<Untouched>() {
                Ok(untouched) => NoSession(untouched.to_string()).into(),
                Err(error) => error,
            })?;
        if arguments.list {
            return list(&view, file.versions()?, arguments.output.format);
        }
        let recovered = file.recover(choice)?;
        ensure!(
            target.is_none() || !file.is_foreign(&recovered.version),
            "no session had {} in this project. To write the file of another project, give its full path: {}",
            arguments.path,
            view.text(recovered.version.source.entry, &recovered.version.path)
        );
        check_completeness(history, arguments, &recovered)?;
        match &target {
            Some(target) => {
                write_new(target, &recovered.text).with_context(|| format!("cannot write {}", target.display()))?;
                output::tell(&format!("Wrote {}.", history.environment.abbreviate(target.clone())));
            }
            None => print(&view, &recovered, arguments.output.format)?,
        }
        for sentence in &recovered.description {
            output::tell(sentence);
        }
        Ok(())
    })
}

/// Returns the file that `--to` means. In a folder, the recovered file keeps its name.
fn destination(history: &History, to: &Path, recovered: &str) -> PathBuf {
    let path = history.environment.resolve(to);
    let is_folder = path.is_dir() || matches!(to.to_string_lossy().rsplit('/').next(), Some("" | "." | ".."));
    if is_folder { path.join(file_name(recovered)) } else { path }
}

fn check_completeness(history: &History, arguments: &RecoverArguments, recovered: &Recovered) -> Result<()> {
    if arguments.partial {
        return Ok(());
    }
    if let Some(reason) = &recovered.doubt {
        let complete =
            recovered.complete_before.map(|number| format!(", and --version {number} the last complete one"));
        bail!(
            "this version of {} may be incomplete: {reason}.\n--partial gives it anyway{}. --list shows all versions.",
            arguments.path,
            complete.unwrap_or_default()
        );
    }
    ensure!(
        arguments.to.is_none() || recovered.secrets == 0,
        "the file would lack {}, since {}. --partial writes it anyway",
        human::count(recovered.secrets, "secret"),
        audience::reason(history)
    );
    Ok(())
}

fn print(view: &View, recovered: &Recovered, format: Format) -> Result<()> {
    let entry = view.entry(recovered.version.source.entry);
    let data = VersionOutput { content: Some(&recovered.text), ..VersionOutput::new(view, &recovered.version, &entry) };
    // A file or a pipe gets every byte, but a terminal none that could act on it.
    let is_terminal = io::stdout().is_terminal();
    let text = if is_terminal { text::strip_controls(&recovered.text) } else { recovered.text.as_str().into() };
    output::print(format, &data, |out| out.write_all(text.as_bytes()))
}

/// Writes a file atomically, with the permissions that an editor would give it, and never over another.
fn write_new(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_data()?;
    draft.persist_noclobber(path)?;
    Ok(())
}

fn list(view: &View, versions: &[Version], format: Format) -> Result<()> {
    let entries = view.entries(&versions.iter().map(|version| version.source.entry).collect::<Vec<_>>());
    let numbered = (1..).zip(versions).zip(&entries);
    let data: Vec<VersionOutput> = numbered
        .map(|((number, version), entry)| VersionOutput {
            version: Some(number),
            ..VersionOutput::new(view, version, entry)
        })
        .collect();
    output::print(format, &data, |out| {
        let short = view.catalog().abbreviator();
        let has_copies = versions.iter().any(|version| version.path != versions[0].path);
        let mut rows = Vec::new();
        for (version, shown) in versions.iter().zip(&data) {
            let entry = version.source.entry;
            let state = match &shown.reason {
                _ if let Some(path) = &shown.moved_to => {
                    let path = entry.relative_path(path).unwrap_or_else(|| path.clone());
                    Cell::new(&format!("moved to {path}"), ContentStyle::new().dim())
                }
                _ if version.action == Action::Delete => Cell::new("deleted", ContentStyle::new().dim()),
                Some(reason) => Cell::new(&format!("partial: {reason}"), ContentStyle::new().dark_yellow()),
                None => "complete".into(),
            };
            let mut cells = vec![
                shown.version.unwrap_or_default().to_string().into(),
                version.source.time.map(human::date).unwrap_or_default().into(),
                Cell::new(&short(entry.id), ContentStyle::new().dim()),
                Cell::new(entry.cli(), sessions::agent_style(entry)),
                shown.action.into(),
                version.lines.to_string().into(),
            ];
            if has_copies {
                cells.push(text::one_line(checkout_name(entry, &shown.path), 28).into());
            }
            cells.push(state);
            rows.push(TableRow::from(cells));
        }
        let checkout = has_copies.then_some("CHECKOUT");
        let headings = ["N", "TIME", "SESSION", "AGENT", "BY", "LINES"].into_iter().chain(checkout).chain(["STATE"]);
        table::write(out, &headings.collect::<Vec<_>>(), &rows)
    })
}

/// Returns the name of the worktree or clone that a path is in.
fn checkout_name<'a>(entry: &Entry, path: &'a str) -> &'a str {
    let depth = entry.relative_path(path).map_or(1, |relative| relative.split('/').count());
    path.rsplit('/').nth(depth).unwrap_or_default()
}
