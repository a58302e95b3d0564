//! The tools that report on files, tool calls, skills and lineage.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{Filters, Paging, lookup};
use super::page;
use super::tools::Tool;
use crate::features::present::{self, human};
use crate::features::privacy::PrivacyView;
use crate::features::reports::tools::CallFilter;
use crate::features::reports::{EventSource, Selection, files, skills, tools};
use crate::model::session::text::one_line;
use crate::search::{LineageGraph, Location, Member};

const DEFAULT_LIMIT: usize = 20;
const MAX_FILES: usize = 10;

#[derive(Deserialize, JsonSchema)]
pub struct SessionFiles {
    /// A file or folder
    path: String,
    #[serde(flatten)]
    filters: Filters,
    #[serde(flatten)]
    paging: Paging,
}

impl Tool for SessionFiles {
    const NAME: &str = "session_files";
    const DESCRIPTION: &str =
        "Lists the past sessions that changed or read a file or folder, in any worktree, writers first.";

    fn run(&self, view: &PrivacyView) -> Result<String> {
        let window = self.paging.window(DEFAULT_LIMIT);
        let filter = self.filters.filter(view)?;
        let location = Location::parse(&self.path, view.environment());
        let found = files::find(view, &filter, &location)?;
        let missed = files::missed_note(view, &filter, &location, &found)?;
        let items = found.iter().skip(window.offset).map(|session| {
            let files = session.files(view);
            let mut item = page::label(view, session.entry) + "\n";
            for file in files.iter().take(MAX_FILES) {
                let verb = if file.changed { "changed" } else { "read" };
                item += &format!("  {verb} {}\n", one_line(present::within(session.entry, &file.path), 200));
            }
            if files.len() > MAX_FILES {
                item += &format!("  and {} more\n", files.len() - MAX_FILES);
            }
            item
        });
        Ok(page::fill("session", missed.as_slice(), items, window))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct SessionTools {
    /// Only this session and its sub-agents
    id: Option<String>,
    /// Only those with this in their name
    name: Option<String>,
    /// exec, research, edit, todo, task or browser
    category: Option<String>,
    /// Only calls that failed
    #[serde(default)]
    failed: bool,
    #[serde(flatten)]
    filters: Filters,
    #[serde(flatten)]
    paging: Paging,
}

impl Tool for SessionTools {
    const NAME: &str = "session_tools";
    const DESCRIPTION: &str = "Lists the tool calls of past sessions, the latest first.";

    fn run(&self, view: &PrivacyView) -> Result<String> {
        let window = self.paging.window(DEFAULT_LIMIT);
        let selection = select(view, self.id.as_deref(), &self.filters)?;
        let wanted = CallFilter { name: self.name.as_deref(), category: self.category.as_deref(), failed: self.failed };
        let calls = tools::find(view, &selection, wanted, window.results_needed())?.items;
        let items = calls.iter().rev().skip(window.offset).map(|call| {
            let label = one_line(&call.label, 80);
            let failed = if call.failed { " failed" } else { "" };
            let subject = one_line(&call.subject, 200);
            format!("{} · turn {} · {label}{failed}: {subject}\n", source_label(call.source), call.turn_id)
        });
        Ok(page::fill("call", &[], items, window))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct SessionSkills {
    /// Only this session and its sub-agents
    id: Option<String>,
    /// Only those with this in their name
    name: Option<String>,
    #[serde(flatten)]
    filters: Filters,
    #[serde(flatten)]
    paging: Paging,
}

impl Tool for SessionSkills {
    const NAME: &str = "session_skills";
    const DESCRIPTION: &str = "Lists where skills and custom slash commands were used, and by whom, the latest first.";

    fn run(&self, view: &PrivacyView) -> Result<String> {
        let window = self.paging.window(DEFAULT_LIMIT);
        let selection = select(view, self.id.as_deref(), &self.filters)?;
        let uses = skills::find(view, &selection, self.name.as_deref(), window.results_needed())?.items;
        let items = uses.iter().rev().skip(window.offset).map(|used| {
            let name = one_line(&used.skill_name, 80);
            let prompt = one_line(&used.prompt, 200);
            format!("{} · {name}, by the {}, {}: {prompt}\n", source_label(used.source), used.invoked_by, used.outcome)
        });
        Ok(page::fill("skill use", &[], items, window))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct SessionLineage {
    /// The id of any member, or the start of it
    id: String,
    #[serde(flatten)]
    paging: Paging,
}

impl Tool for SessionLineage {
    const NAME: &str = "session_lineage";
    const DESCRIPTION: &str = "Draws the tree of hand-offs, forks and sub-agents that a session is in.";

    fn run(&self, view: &PrivacyView) -> Result<String> {
        let window = self.paging.window(DEFAULT_LIMIT);
        let graph = LineageGraph::new(view.catalog(), view.lineage());
        let members = graph.tree(lookup(view, &self.id)?.id, true);
        let item = |member: &Member| {
            // A member that is gone cannot be checked against the exclusions, so it is left out too.
            let entry = view.catalog().entry(member.id)?;
            let relation = member.relation().map(|it| format!(" ({})", present::relation(it))).unwrap_or_default();
            Some(format!("{}{}{relation}\n", member.branches, page::label(view, entry)))
        };
        Ok(page::fill("session", &[], members.iter().filter_map(item).skip(window.offset), window))
    }
}

/// Selects the session that `id` names, or else all that the filters admit.
fn select<'a>(view: &'a PrivacyView, id: Option<&str>, filters: &Filters) -> Result<Selection<'a>> {
    let filter = filters.filter(view)?;
    match id {
        Some(id) => Ok(Selection::of_session(view.catalog(), lookup(view, id)?).during(&filter)),
        None => Selection::in_view(view, &filter),
    }
}

fn source_label(EventSource { entry, time }: EventSource) -> String {
    format!("{} · {} · {}", entry.id, time.map(human::date).unwrap_or_default(), entry.cli())
}
