//! Recognizes a shell command whose whole output is a run of lines from one file. Codex reads files in no other way.

use super::expansion::{self, Command};
use super::script::program;
use crate::model::session::absolute_path;

pub struct PrintedFile {
    pub path: String,
    /// The number of the first line that was asked for, from 1.
    pub first_line: usize,
    /// How many lines were asked for, unless it is all the rest.
    pub line_count: Option<usize>,
    /// Whether each line starts with its number and a tab.
    pub is_numbered: bool,
}

/// Accepts `cat`, `nl -ba`, `head` and `sed -n`, and one of the first two piped into one of the last two.
pub fn printed_file(script: &str, directory: Option<&str>) -> Option<PrintedFile> {
    let commands = expansion::commands(script);
    let is_plain = |command: &Command| {
        command.output_file.is_none() && command.written.stdin.is_none() && command.written.nesting == 0
    };
    if !commands.iter().all(is_plain) {
        return None;
    }
    let (directory, commands) = match &commands[..] {
        [cd, rest @ ..] if program(&cd.words) == "cd" => (Some(absolute_path(directory, &cd.words.get(1)?.text)), rest),
        all => (directory.map(str::to_owned), all),
    };
    let (source, filter) = match commands {
        [source] => (words(source), None),
        [source, filter] if source.written.is_piped => (words(source), Some(words(filter))),
        _ => return None,
    };
    let (path, source) = source.split_last()?;
    if path.starts_with('-') || path.contains(['*', '?', '$']) {
        return None;
    }
    let is_numbered = matches!(source, ["cat", "-n"] | ["nl", "-ba"]);
    let prints_all = is_numbered || source == ["cat"];
    let (first_line, line_count) = match filter {
        None if prints_all => (1, None),
        None => selected_lines(source)?,
        Some(filter) if prints_all => selected_lines(&filter)?,
        Some(_) => return None,
    };
    Some(PrintedFile { path: absolute_path(directory.as_deref(), path), first_line, line_count, is_numbered })
}

fn words(command: &Command) -> Vec<&str> {
    command.words.iter().map(|word| word.text.as_str()).collect()
}

/// Returns the first line and the number of lines that `sed` or `head` lets through.
fn selected_lines(words: &[&str]) -> Option<(usize, Option<usize>)> {
    match words {
        ["head", "-n", count] => Some((1, Some(count.parse().ok()?))),
        ["head", count] => Some((1, Some(count.strip_prefix('-')?.parse().ok()?))),
        ["sed", "-n", range] => {
            let (first, last) = range.strip_suffix('p')?.split_once(',')?;
            let first: usize = first.parse().ok().filter(|first| *first > 0)?;
            let count = if last == "$" { None } else { Some(last.parse::<usize>().ok()?.checked_sub(first)? + 1) };
            Some((first, count))
        }
        _ => None,
    }
}
