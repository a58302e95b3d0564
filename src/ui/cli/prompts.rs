//! `prompts`.

use std::cmp::Reverse;
use std::io::{self, Write};

use anyhow::{Result, bail};
use clap::Args;

use super::args::Format;
use super::table::{self, Cell, TableRow};
use super::{audience, output, refresh};
use crate::features::history::History;
use crate::features::present::human;
use crate::features::reports::prompts::{self, Prompt, PromptQuery};
use crate::search::FILTER_KEYS;
use crate::ui::scope::Scope;
use crate::ui::tui::{self, Picked};

/// The exit code when the user picks nothing, which is also fzf's.
const CANCELED: i32 = 130;

#[derive(Args)]
pub struct PromptsArguments {
    /// Words that a prompt must have, and filters such as cli:codex
    query: Vec<String>,
    /// Open the picker even if the output is captured, as in "$(everywhere prompts --pick)"
    #[arg(long, conflicts_with_all = ["format", "limit"])]
    pick: bool,
    #[command(flatten)]
    scope: Scope,
    /// How many to print [default: all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Print a list in this format [default: the picker on a terminal, and otherwise one prompt on each line]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
}

pub fn run(history: &History, arguments: &PromptsArguments) -> Result<()> {
    if arguments.pick && audience::agent_variable(&history.environment).is_some() {
        bail!("there is nobody to pick a prompt: {}", audience::reason(history));
    }
    let query = arguments.query.join(" ");
    let (filters, words): (Vec<&str>, Vec<&str>) = query.split_whitespace().partition(|word| is_filter(word));
    let words = words.join(" ");
    let scoped = arguments.scope.query(&filters.join(" "), history)?;
    for remark in &scoped.remarks {
        output::tell(&format!("Note: {remark}."));
    }
    let all = history.recovering(|| prompts::list(&refresh::view(history)?, &scoped.filter))?;
    let wants_list = arguments.format.is_some() || arguments.limit.is_some() || history.is_for_model;
    if arguments.pick || (super::is_interactive() && !wants_list && !all.is_empty()) {
        return pick(history, &all, &words);
    }

    let query = PromptQuery::new(&words);
    let mut found = query.exact_matches(&all);
    if found.is_empty() {
        found = query.fuzzy_matches(&all);
        found.sort_by_key(|prompt| Reverse(prompt.last_used));
    }
    let total = found.len();
    found.truncate(arguments.limit.filter(|limit| *limit > 0).unwrap_or(total));
    let format = arguments.format.unwrap_or_default();
    output::print(format, &found, |out| match arguments.format {
        Some(_) => write_table(out, &found),
        None => write_lines(out, &found),
    })?;
    output::tell_count(format, found.len(), total, "prompt");
    Ok(())
}

/// The filters that only a search can apply are text here. So is an address such as `file://host`.
fn is_filter(word: &str) -> bool {
    let Some((name, value)) = word.trim_start_matches('-').split_once(':') else { return false };
    let is_key = FILTER_KEYS.iter().any(|key| key.name.eq_ignore_ascii_case(name));
    is_key && !["in", "commit", "pr"].contains(&name) && !value.is_empty() && !value.starts_with("//")
}

fn pick(history: &History, prompts: &[Prompt], words: &str) -> Result<()> {
    match tui::pick_prompt(history, prompts, words)? {
        Picked::Print(prompt) => writeln!(io::stdout(), "{}", prompt.text)?,
        Picked::Copy(_) => output::tell("Copied the prompt."),
        Picked::Nothing => std::process::exit(CANCELED),
    }
    Ok(())
}

fn write_lines(out: &mut dyn Write, prompts: &[&Prompt]) -> io::Result<()> {
    for prompt in prompts {
        writeln!(out, "{}", prompt.text.replace('\n', " "))?;
    }
    Ok(())
}

fn write_table(out: &mut dyn Write, prompts: &[&Prompt]) -> io::Result<()> {
    let mut rows = Vec::<TableRow>::new();
    for prompt in prompts {
        let last_used = prompt.last_used.map(human::date).unwrap_or_default();
        let cells = vec![Cell::from(last_used), Cell::from(prompt.count.to_string()), Cell::from(&prompt.text)];
        rows.push(cells.into());
    }
    table::write_unless_empty(out, &["LAST USED", "COUNT", "PROMPT"], &rows)
}
