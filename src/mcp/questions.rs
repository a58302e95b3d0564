//! `session_tools`, `session_skills`, `session_files` and `session_lineage`.

use anyhow::Result;
use everywhere::present::{self, human};
use everywhere::questions::tools::Wanted;
use everywhere::questions::{Occasion, Selection, files, skills, tools};
use everywhere::redact::line;
use everywhere::search::{Families, Location, Member};

use super::find::fill;
use super::page;
use super::show::lookup;
use super::tools::{Arguments, Reading};

const USUAL: usize = 20;
const MOST_FILES: usize = 10;

fn selection<'a>(reading: &'a Reading, arguments: &Arguments) -> Result<Selection<'a>> {
    let filter = arguments.filter(&reading.history.environment)?;
    let selection = match arguments.id.as_str() {
        "" => Selection::matching(reading.history, &reading.catalog, &filter)?,
        id => Selection::of_session(&reading.catalog, lookup(reading, id)?).during(&filter),
    };
    Ok(selection.keeping(|entry| reading.gives(entry)))
}

fn answer(arguments: &Arguments, noun: &str, items: impl Iterator<Item = String>) -> Result<String> {
    Ok(fill(noun, &[], items.skip(arguments.offset), arguments.offset, arguments.limit(USUAL)))
}

fn occasion(Occasion { entry, time }: Occasion) -> String {
    format!("{} · {} · {}", entry.id, time.map(human::date).unwrap_or_default(), entry.cli())
}

pub fn tools(reading: &Reading, arguments: &Arguments) -> Result<String> {
    let wanted =
        Wanted { name: arguments.name.as_deref(), category: arguments.category.as_deref(), failed: arguments.failed };
    let calls = tools::find(reading.history, &selection(reading, arguments)?, wanted, arguments.reach(USUAL))?.items;
    let items = calls.iter().rev().map(|call| {
        let (label, failed) = (line(&call.label, 80), if call.failed { " failed" } else { "" });
        format!("{} · turn {} · {label}{failed}: {}\n", occasion(call.occasion), call.turn_id, line(&call.subject, 200))
    });
    answer(arguments, "call", items)
}

pub fn skills(reading: &Reading, arguments: &Arguments) -> Result<String> {
    let selection = selection(reading, arguments)?;
    let uses = skills::find(reading.history, &selection, arguments.name.as_deref(), arguments.reach(USUAL))?.items;
    let items = uses.iter().rev().map(|it| {
        let (name, prompt) = (line(&it.skill_name, 80), line(&it.prompt, 200));
        format!("{} · {name}, by the {}, {}: {prompt}\n", occasion(it.occasion), it.invoked_by, it.outcome)
    });
    answer(arguments, "skill use", items)
}

pub fn files(reading: &Reading, arguments: &Arguments) -> Result<String> {
    let environment = &reading.history.environment;
    let (filter, location) = (arguments.filter(environment)?, Location::parse(&arguments.path, environment));
    let found = files::find(reading.history, &reading.catalog, &filter, &location, &|entry| reading.gives(entry))?;
    let items = found.iter().map(|touched| {
        let files = touched.files.iter().take(MOST_FILES).map(|file| {
            let did = if file.changed { "changed" } else { "read" };
            format!("  {did} {}\n", line(present::within(touched.entry, &file.path), 200))
        });
        let more = touched.files.len().saturating_sub(MOST_FILES);
        let more = (more > 0).then(|| format!("  and {more} more\n"));
        format!("{}\n{}", page::label(touched.entry), files.chain(more).collect::<String>())
    });
    answer(arguments, "session", items)
}

/// A member that is gone cannot be checked against the exclusions, so it is left out too.
pub fn lineage(reading: &Reading, arguments: &Arguments) -> Result<String> {
    let families = Families::new(&reading.catalog, reading.history.lineage());
    let item = |member: &Member| {
        let entry = reading.catalog.entry(member.id).filter(|entry| reading.gives(entry))?;
        let relation = member.relation().map(|it| format!(" ({})", present::relation(it))).unwrap_or_default();
        Some(format!("{}{}{relation}\n", member.branches, page::label(entry)))
    };
    answer(arguments, "session", families.tree(lookup(reading, &arguments.id)?.id, true).iter().filter_map(item))
}
