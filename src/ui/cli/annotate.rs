//! `session rename`, `pin`, `hide` and `tag`, and their opposites.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};

use super::args::Output;
use super::{output, refresh};
use crate::features::annotate;
use crate::features::history::History;
use crate::features::present::envelope::Envelope;
use crate::index::Entry;
use crate::model::session::{SessionId, text};
use crate::storage::annotations::Edit;

#[derive(Subcommand)]
pub enum AnnotateCommand {
    /// Give a session a title of your own
    Rename(RenameArguments),
    /// Keep sessions at the top of the list
    Pin(Sessions),
    /// Let pinned sessions go back to their place in the list
    Unpin(Sessions),
    /// Leave sessions out of lists and searches; `is:hidden` finds them
    Hide(Sessions),
    /// Show hidden sessions again
    Unhide(Sessions),
    /// Add tags to a session, for the `tag:` filter
    Tag(TagArguments),
    /// Take tags off a session
    Untag(TagArguments),
}

#[derive(Args)]
pub struct RenameArguments {
    /// The session's id, or the start of it
    id: String,
    /// The new title
    #[arg(required_unless_present = "reset")]
    title: Vec<String>,
    /// Bring back the session's own title
    #[arg(long, conflicts_with = "title")]
    reset: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
pub struct Sessions {
    /// Each session's id, or the start of it
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    output: Output,
}

#[derive(Args)]
pub struct TagArguments {
    /// The session's id, or the start of it
    id: String,
    /// One word for each tag
    #[arg(required = true, value_name = "TAG")]
    tags: Vec<String>,
    #[command(flatten)]
    output: Output,
}

/// What every one of these commands comes down to.
struct Request<'a> {
    ids: &'a [String],
    edits: Vec<Edit>,
    /// The word that says what was done.
    verb: &'static str,
    output: &'a Output,
}

impl RenameArguments {
    fn request(&self) -> Result<Request<'_>> {
        let edits = vec![annotate::title(&self.title.join(" "))?];
        Ok(Request { ids: std::slice::from_ref(&self.id), edits, verb: "Renamed", output: &self.output })
    }
}

impl Sessions {
    fn request(&self, edit: Edit, verb: &'static str) -> Request<'_> {
        Request { ids: &self.ids, edits: vec![edit], verb, output: &self.output }
    }
}

impl TagArguments {
    fn request(&self, edit: fn(String) -> Edit, verb: &'static str) -> Result<Request<'_>> {
        let edits: Vec<Edit> = annotate::tags(&self.tags.join(" "))?.into_iter().map(edit).collect();
        ensure!(!edits.is_empty(), "a tag cannot be empty");
        Ok(Request { ids: std::slice::from_ref(&self.id), edits, verb, output: &self.output })
    }
}

pub fn run(history: &History, command: &AnnotateCommand) -> Result<()> {
    let request = match command {
        AnnotateCommand::Rename(arguments) => arguments.request()?,
        AnnotateCommand::Pin(sessions) => sessions.request(Edit::Pinned(true), "Pinned"),
        AnnotateCommand::Unpin(sessions) => sessions.request(Edit::Pinned(false), "Unpinned"),
        AnnotateCommand::Hide(sessions) => sessions.request(Edit::Hidden(true), "Hid"),
        AnnotateCommand::Unhide(sessions) => sessions.request(Edit::Hidden(false), "Unhid"),
        AnnotateCommand::Tag(arguments) => arguments.request(Edit::Tag, "Tagged")?,
        AnnotateCommand::Untag(arguments) => arguments.request(Edit::Untag, "Untagged")?,
    };
    // Every id is looked up first, so that one wrong id changes nothing.
    let sessions = history.recovering(|| look_up(history, request.ids))?;
    annotate::apply(history, &sessions, &request.edits)?;

    let view = refresh::view_of(history, history.catalog()?)?;
    let entries: Vec<&Entry> = sessions.iter().filter_map(|id| view.catalog().entry(*id)).collect();
    let entries = view.entries(&entries);
    let envelopes: Vec<_> = entries.iter().map(|entry| Envelope::of(entry)).collect();
    let short = view.catalog().abbreviator();
    output::print(request.output.format, &envelopes, |out| {
        for entry in &entries {
            let line = format!("{} {}: {}{}", request.verb, short(entry.id), entry.title(), annotate::hashtags(entry));
            writeln!(out, "{}", text::strip_controls(&line))?;
        }
        Ok(())
    })
}

fn look_up(history: &History, ids: &[String]) -> Result<Vec<SessionId>> {
    let view = refresh::view_of(history, refresh::complete_catalog(history)?)?;
    let catalog = view.catalog();
    let mut sessions = Vec::new();
    for id in ids {
        let entry = catalog.require(refresh::resolve(&view, id)?)?;
        let root = catalog[entry.root].id;
        ensure!(root == entry.id, "{id} is a sub-agent, which has no row of its own; its session is {root}");
        if !sessions.contains(&root) {
            sessions.push(root);
        }
    }
    Ok(sessions)
}
