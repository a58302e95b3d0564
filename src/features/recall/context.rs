//! What an agent is told of a project before it has asked anything.

use std::fmt::Write;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::{PREFACE, date, folder_of, headline, projects};
use crate::features::present::human;
use crate::features::privacy::PrivacyView;
use crate::index::{Catalog, Entry};
use crate::model::project::Project;
use crate::model::redact;
use crate::model::session::text;
use crate::storage::memory;

/// For all parts together, in bytes. The first and last line come on top.
const ROOM: usize = 9_400;
const MAX_SESSIONS: usize = 12;

struct Part {
    heading: String,
    lines: Vec<String>,
    /// How much of the room it gets, against the others, if there is too little.
    weight: usize,
}

impl Part {
    fn new(heading: String, lines: impl Iterator<Item = String>, weight: usize) -> Self {
        let mut bytes = 0;
        let lines = lines.take_while(|line| {
            let has_room = bytes <= ROOM;
            bytes += line.len() + 1;
            has_room
        });
        Self { heading: format!("\n## {heading}\n"), lines: lines.collect(), weight }
    }

    fn within(&self, room: usize) -> String {
        let mut text = String::new();
        for line in &self.lines {
            let heading = if text.is_empty() { &*self.heading } else { "" };
            if text.len() + heading.len() + line.len() + "\n…\n".len() > room {
                return text + if heading.is_empty() { "…\n" } else { "" };
            }
            let _ = writeln!(text, "{heading}{line}");
        }
        text
    }
}

/// What a short part leaves of its share goes to the longer ones.
fn fit(parts: &[Part]) -> String {
    let mut by_need: Vec<usize> = (0..parts.len()).collect();
    by_need.sort_by_cached_key(|at| parts[*at].within(ROOM).len() / parts[*at].weight);
    let (mut texts, mut room) = (vec![String::new(); parts.len()], ROOM);
    let mut weights: usize = parts.iter().map(|part| part.weight).sum();
    for at in by_need {
        texts[at] = parts[at].within(room * parts[at].weight / weights);
        (room, weights) = (room - texts[at].len(), weights - parts[at].weight);
    }
    texts.concat()
}

/// The project list, the user's notes, and this project's latest headlines and decisions, in under 10,000 characters.
pub fn context(view: &PrivacyView, project: &Project) -> Result<String> {
    let catalog = view.catalog();
    let projects = projects(view)?;
    let mut folders: HashSet<&str> =
        catalog.top_level().filter(|entry| entry.is_in(project)).filter_map(folder_of).collect();
    folders.extend(projects.iter().filter(|known| project.contains_directory(&known.path)).map(|known| &*known.folder));
    let notes = memory::notes(&view.history.memory_root(), projects.iter().filter(|it| folders.contains(&*it.folder)));
    let quote = |line: &str| format!("> {}", &line[..line.floor_char_boundary(1000)]);
    let note = |note: &memory::Note| {
        let heading = format!("Notes in {}", redact::line(&note.file, 120));
        Part::new(heading, redact::clean(&note.text).lines().map(quote), (44 / notes.len().max(2)).max(1))
    };
    // A record from before the project had a remote is known only by where it is filed.
    let is_filed_here =
        |entry: &Entry| entry.remote().is_none() && folder_of(entry).is_some_and(|it| folders.contains(it));
    let recent = catalog.top_level().filter(|entry| !entry.headless && (entry.is_in(project) || is_filed_here(entry)));
    let recent: Vec<&Entry> = recent.take(MAX_SESSIONS).collect();
    let recent: Vec<String> = recent.par_iter().flat_map_iter(|entry| session_lines(view, entry)).collect();
    let mut parts: Vec<Part> = notes.iter().map(note).collect();
    parts.push(Part::new(format!("Recent sessions in {}", redact::line(&project.label(), 60)), recent.into_iter(), 37));
    parts.push(Part::new("Projects".to_owned(), project_lines(catalog, &projects), 14));
    let hint =
        "`everywhere recall QUERY` searches every session, and `everywhere session show ID --redact` prints one.";
    Ok(format!("{PREFACE}\n{}\n{hint}\n", fit(&parts)))
}

fn session_lines(view: &PrivacyView, entry: &Entry) -> Vec<String> {
    let mut summary = view.history.record(entry).map(|record| record.summary()).unwrap_or_default();
    summary.decisions = view.text(entry, &summary.decisions).into_owned();
    let decisions = summary.decisions().take(3).map(|decision| format!("  - {}", text::one_line(decision, 220)));
    [format!("- {} · {} · {} ({})", date(entry), entry.cli(), headline(view, entry), entry.id)]
        .into_iter()
        .chain(decisions)
        .collect()
}

/// The one with the latest record first.
fn project_lines<'a>(catalog: &Catalog, projects: &'a [memory::Project]) -> impl Iterator<Item = String> + use<'a> {
    let mut counts = HashMap::<&str, (usize, usize)>::default();
    for (at, folder) in catalog.iter().filter_map(folder_of).enumerate() {
        counts.entry(folder).or_insert((at, 0)).1 += 1;
    }
    let mut listed: Vec<_> =
        projects.iter().map(|known| (counts.get(&*known.folder).copied().unwrap_or((usize::MAX, 0)), known)).collect();
    listed.sort_by_key(|((latest, _), _)| *latest);
    listed.into_iter().map(|((_, count), known)| {
        let name = redact::line(known.folder.trim_start_matches("projects/"), 70);
        format!("- {name} — {} ({})", redact::line(&known.path, 120), human::count(count, "record"))
    })
}
