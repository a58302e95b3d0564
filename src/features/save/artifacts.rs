//! `artifacts.md` and `excerpts.md`, which come from the transcript and never from a model.

use foldhash::HashSet;

use super::exchanges::{Exchange, own_turns};
use crate::features::present;
use crate::index::Entry;
use crate::model::session::{FileAccess, Session, ToolKind, Turn, text};

const MAX_FILES: usize = 40;
const MAX_COMMANDS: usize = 15;
const MAX_REFERENCES: usize = 10;
/// Commands that only look around.
const LOOKING: &str = "ls cat sed rg grep find head tail wc pwd echo nl tree which cd printf sleep";

/// The files of the session's own turns, the changed ones first.
pub fn files(entry: &Entry, session: &Session) -> Vec<FileAccess> {
    let mut files = FileAccess::all(own_turns(session), entry.about().project.as_deref());
    files.sort_by_key(|file| !file.changed);
    files
}

/// A code span that nothing inside it can leave.
fn code(text: &str) -> String {
    let ticks = "`".repeat(text.split(|character| character != '`').map(str::len).max().unwrap_or_default() + 1);
    if ticks.len() > 1 { format!("{ticks} {text} {ticks}") } else { format!("`{text}`") }
}

pub fn artifacts(entry: &Entry, session: &Session, exchanges: &[Exchange]) -> String {
    let actions = || own_turns(session).iter().flat_map(Turn::actions);
    let file = |file: FileAccess| {
        format!(
            "{} — {}",
            code(&text::one_line(present::within(entry, &file.path), 200)),
            if file.changed { "changed" } else { "read" }
        )
    };
    let files: Vec<String> = files(entry, session).into_iter().take(MAX_FILES).map(file).collect();

    // The last run of a command says how it ended.
    let (mut seen, runs) =
        (HashSet::default(), actions().filter_map(|call| Some((call.command()?, call.failed))).collect::<Vec<_>>());
    let mut runs: Vec<_> = runs.iter().enumerate().rev().filter(|(_, (command, _))| seen.insert(command)).collect();
    runs.sort_by_key(|(_, (command, _))| {
        LOOKING.split(' ').any(|name| command.split(' ').next() == Some(name)) && !command.contains("&&")
    });
    runs.truncate(MAX_COMMANDS);
    runs.sort_by_key(|(at, _)| *at);
    let commands = runs
        .iter()
        .map(|(_, (command, failed))| code(&text::one_line(command, 160)) + if *failed { " — failed" } else { "" })
        .collect();

    let fetched = actions()
        .filter(|call| call.kind == ToolKind::WebFetch)
        .take(50)
        .map(|call| text::one_line(&call.subject(), 600));
    let said: Vec<String> =
        exchanges.iter().flat_map(|it| [it.prompt.clone(), it.reply.clone()]).chain(fetched).collect();
    let words = said.iter().flat_map(|text| text.split(|it: char| it.is_whitespace() || "()<>\"'`".contains(it)));
    let mut seen = HashSet::default();
    let links = words
        .filter(|word| word.starts_with("https://") || word.starts_with("http://"))
        .map(|word| word.trim_end_matches(['.', ',', ';', ':', '*']));
    let references = links
        .filter(|link| link.len() < 300 && seen.insert(*link))
        .take(MAX_REFERENCES)
        .map(text::escape_markdown)
        .collect();

    let section = |(heading, items): (&str, Vec<String>)| {
        (!items.is_empty()).then(|| format!("## {heading}\n\n- {}\n", items.join("\n- ")))
    };
    let sections: Vec<String> = [("Files", files), ("Commands", commands), ("References", references)]
        .into_iter()
        .filter_map(section)
        .collect();
    if sections.is_empty() { "No files, commands or references.\n".to_owned() } else { sections.join("\n") }
}

/// Up to five of the `chosen` exchanges, which count from 1.
pub fn excerpts(exchanges: &[Exchange], chosen: &[usize]) -> String {
    let mut seen = HashSet::default();
    let mut valid: Vec<usize> = chosen
        .iter()
        .filter_map(|number| number.checked_sub(1))
        .filter(|at| *at < exchanges.len() && seen.insert(*at))
        .take(5)
        .collect();
    let spare = (0..exchanges.len()).take(1).chain((0..exchanges.len()).rev());
    valid.extend(spare.filter(|at| seen.insert(*at)).take(3_usize.saturating_sub(valid.len())));
    valid.sort_unstable();
    let side = |said: &str, most| {
        if said.is_empty() { "(nothing)".to_owned() } else { text::escape_markdown(&text::one_line(said, most)) }
    };
    let block = |(number, at): (usize, usize)| {
        let Exchange { prompt, reply, .. } = &exchanges[at];
        format!(
            "## Exchange {number}: {}\n\n**User:** {}\n\n**Assistant:** {}\n",
            side(prompt, 60),
            side(prompt, 600),
            side(reply, 600)
        )
    };
    (1..).zip(valid).map(block).collect::<Vec<_>>().join("\n")
}
