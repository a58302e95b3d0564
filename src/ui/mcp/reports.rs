//! `session_tools`, `session_skills`, `session_files` and `session_lineage`.

use crate::features::present::{self, human};
use crate::features::privacy::PrivacyView;
use crate::features::reports::tools::Wanted;
use crate::features::reports::{EventSource, Selection, files, skills, tools};
use crate::model::session::text::one_line;
use crate::search::{LineageGraph, Location, Member};
use anyhow::Result;

use super::find::fill;
use super::page;
use super::show::lookup;
use super::tools::Arguments;

const USUAL: usize = 20;
const MAX_FILES: usize = 10;

fn selection<'a>(view: &'a PrivacyView, arguments: &Arguments) -> Result<Selection<'a>> {
    let filter = arguments.filter(view.environment())?;
    match arguments.id.as_str() {
        "" => Selection::in_view(view, &filter),
        id => Ok(Selection::of_session(view.catalog(), lookup(view, id)?).during(&filter)),
    }
}

fn answer(arguments: &Arguments, noun: &str, items: impl Iterator<Item = String>) -> Result<String> {
    Ok(fill(noun, &[], items.skip(arguments.offset), arguments.offset, arguments.limit(USUAL)))
}

fn source(EventSource { entry, time }: EventSource) -> String {
    format!("{} · {} · {}", entry.id, time.map(human::date).unwrap_or_default(), entry.cli())
}

pub fn tools(view: &PrivacyView, arguments: &Arguments) -> Result<String> {
    let wanted =
        Wanted { name: arguments.name.as_deref(), category: arguments.category.as_deref(), failed: arguments.failed };
    let calls = tools::find(view, &selection(view, arguments)?, wanted, arguments.reach(USUAL))?.items;
    let items = calls.iter().rev().map(|call| {
        let (label, failed) = (one_line(&call.label, 80), if call.failed { " failed" } else { "" });
        format!("{} · turn {} · {label}{failed}: {}\n", source(call.source), call.turn_id, one_line(&call.subject, 200))
    });
    answer(arguments, "call", items)
}

pub fn skills(view: &PrivacyView, arguments: &Arguments) -> Result<String> {
    let selection = selection(view, arguments)?;
    let uses = skills::find(view, &selection, arguments.name.as_deref(), arguments.reach(USUAL))?.items;
    let items = uses.iter().rev().map(|it| {
        let (name, prompt) = (one_line(&it.skill_name, 80), one_line(&it.prompt, 200));
        format!("{} · {name}, by the {}, {}: {prompt}\n", source(it.source), it.invoked_by, it.outcome)
    });
    answer(arguments, "skill use", items)
}

pub fn files(view: &PrivacyView, arguments: &Arguments) -> Result<String> {
    let environment = view.environment();
    let (filter, location) = (arguments.filter(environment)?, Location::parse(&arguments.path, environment));
    let found = files::find(view, &filter, &location)?;
    let items = found.iter().skip(arguments.offset).map(|touched| {
        let all = touched.files(view);
        let files = all.iter().take(MAX_FILES).map(|file| {
            let did = if file.changed { "changed" } else { "read" };
            format!("  {did} {}\n", one_line(present::within(touched.entry, &file.path), 200))
        });
        let more = all.len().saturating_sub(MAX_FILES);
        let more = (more > 0).then(|| format!("  and {more} more\n"));
        format!("{}\n{}", page::label(view, touched.entry), files.chain(more).collect::<String>())
    });
    Ok(fill("session", &[], items, arguments.offset, arguments.limit(USUAL)))
}

/// A member that is gone cannot be checked against the exclusions, so it is left out too.
pub fn lineage(view: &PrivacyView, arguments: &Arguments) -> Result<String> {
    let families = LineageGraph::new(view.catalog(), view.lineage());
    let item = |member: &Member| {
        let entry = view.catalog().entry(member.id)?;
        let relation = member.relation().map(|it| format!(" ({})", present::relation(it))).unwrap_or_default();
        Some(format!("{}{}{relation}\n", member.branches, page::label(view, entry)))
    };
    answer(arguments, "session", families.tree(lookup(view, &arguments.id)?.id, true).iter().filter_map(item))
}
