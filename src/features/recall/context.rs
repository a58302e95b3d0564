//! The overview of a project that an agent gets at the start of a session.

use std::fmt::Write;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::{PREFACE, date, headline, projects};
use crate::features::present::human;
use crate::features::privacy::PrivacyView;
use crate::index::{Catalog, Entry};
use crate::model::project::Project;
use crate::model::redact;
use crate::model::session::text;
use crate::storage::memory;

/// The budget for all sections together. The first and the last line of the overview are extra.
const MAX_BYTES: usize = 9_400;
const MAX_SESSIONS: usize = 12;

struct Section {
    heading: String,
    lines: Vec<String>,
    /// The section's share of the budget, relative to the others, when not everything fits.
    weight: usize,
}

impl Section {
    /// Takes only as many lines as could ever fit.
    fn new(heading: String, lines: impl Iterator<Item = String>, weight: usize) -> Self {
        let mut bytes = 0;
        let mut taken = Vec::new();
        for line in lines {
            if bytes > MAX_BYTES {
                break;
            }
            bytes += line.len() + 1;
            taken.push(line);
        }
        Self { heading: format!("\n## {heading}\n"), lines: taken, weight }
    }

    /// Returns the heading and the lines that fit in `budget` bytes, with `…` for the rest. If no line fits, it is
    /// empty.
    fn render(&self, budget: usize) -> String {
        let mut text = String::new();
        for line in &self.lines {
            let heading = if text.is_empty() { &*self.heading } else { "" };
            if text.len() + heading.len() + line.len() + "\n…\n".len() > budget {
                if !text.is_empty() {
                    text.push_str("…\n");
                }
                break;
            }
            let _ = writeln!(text, "{heading}{line}");
        }
        text
    }
}

/// Divides the budget by weight. The sections that need least go first, so that what they leave goes to the longer
/// ones.
fn fit(sections: &[Section]) -> String {
    let mut by_need: Vec<usize> = (0..sections.len()).collect();
    by_need.sort_by_cached_key(|at| sections[*at].render(MAX_BYTES).len() / sections[*at].weight);
    let mut texts = vec![String::new(); sections.len()];
    let mut budget = MAX_BYTES;
    let mut weights: usize = sections.iter().map(|section| section.weight).sum();
    for at in by_need {
        texts[at] = sections[at].render(budget * sections[at].weight / weights);
        budget -= texts[at].len();
        weights -= sections[at].weight;
    }
    texts.concat()
}

/// Returns the user's notes, this project's latest headlines and decisions, and the list of projects, in under 10,000
/// characters.
pub fn context(view: &PrivacyView, project: &Project) -> Result<String> {
    let catalog = view.catalog();
    let projects = projects(view)?;
    let mut folders: HashSet<&str> =
        catalog.top_level().filter(|entry| entry.is_in(project)).filter_map(Entry::memory_folder).collect();
    folders.extend(projects.iter().filter(|known| project.contains_directory(&known.path)).map(|known| &*known.folder));
    let notes = memory::notes(&view.history.memory_root(), projects.iter().filter(|it| folders.contains(&*it.folder)));
    let quote = |line: &str| format!("> {}", &line[..line.floor_char_boundary(1000)]);
    let note = |note: &memory::Note| {
        let heading = format!("Notes in {}", redact::line(&note.file, 120));
        Section::new(heading, redact::clean(&note.text).lines().map(quote), (44 / notes.len().max(2)).max(1))
    };
    // A record from before the project had a remote is known only by where it is filed.
    let is_filed_here =
        |entry: &Entry| entry.remote().is_none() && entry.memory_folder().is_some_and(|it| folders.contains(it));
    let recent = catalog.top_level().filter(|entry| !entry.headless && (entry.is_in(project) || is_filed_here(entry)));
    let recent: Vec<&Entry> = recent.take(MAX_SESSIONS).collect();
    let recent: Vec<String> = recent.par_iter().flat_map_iter(|entry| session_lines(view, entry)).collect();
    let mut sections: Vec<Section> = notes.iter().map(note).collect();
    sections.push(Section::new(
        format!("Recent sessions in {}", redact::line(&project.label(), 60)),
        recent.into_iter(),
        37,
    ));
    sections.push(Section::new("Projects".to_owned(), project_lines(catalog, &projects), 14));
    let hint =
        "`everywhere recall QUERY` searches every session, and `everywhere session show ID --redact` prints one.";
    Ok(format!("{PREFACE}\n{}\n{hint}\n", fit(&sections)))
}

fn session_lines(view: &PrivacyView, entry: &Entry) -> Vec<String> {
    let mut summary = view.history.record(entry).map(|record| record.summary()).unwrap_or_default();
    summary.decisions = view.text(entry, &summary.decisions).into_owned();
    let decisions = summary.decisions().take(3).map(|decision| format!("  - {}", text::one_line(decision, 220)));
    let mut lines = vec![format!("- {} · {} · {} ({})", date(entry), entry.cli(), headline(view, entry), entry.id)];
    lines.extend(decisions);
    lines
}

/// Returns a line for each project, starting with the one that has the latest record.
fn project_lines<'a>(
    catalog: &Catalog,
    projects: &'a [memory::ProjectFolder],
) -> impl Iterator<Item = String> + use<'a> {
    // For each folder, this holds the catalog position of its latest record, and its number of records.
    let mut counts = HashMap::<&str, (usize, usize)>::default();
    for (at, folder) in catalog.iter().filter_map(Entry::memory_folder).enumerate() {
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
