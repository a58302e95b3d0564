//! A session as ctxt receives it. The shape is the one that usp-ctxt, an earlier bridge to ctxt, used.

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::features::present::{self, human};
use crate::features::privacy::RedactedSession;
use crate::index::Entry;
use crate::model::session::{Call, Session, Turn, TurnKind, text};

const MAX_BODY_BYTES: usize = 8192;
const MAX_LINE_CHARS: usize = 240;
const MAX_SUMMARY_LINE_CHARS: usize = 2000;
const MAX_PROMPTS: usize = 5;
const MAX_CALLS: usize = 20;
const MAX_FILES: usize = 50;

#[derive(Debug, Serialize)]
pub struct Object {
    pub source_key: String,
    pub mentions: Vec<String>,
    pub hints: Vec<String>,
    pub body: String,
}

impl Object {
    /// `root` is the oldest ancestor, if that is another session.
    pub fn new(redacted: &RedactedSession, root: Option<&str>, agent: Option<&str>) -> Self {
        let entry = redacted.entry();
        let session = redacted.session();
        let mentions = mentions(entry, session, root, agent);
        let mut body = body(entry, session, root, &mentions);
        if body.len() > MAX_BODY_BYTES {
            body.truncate(body.floor_char_boundary(MAX_BODY_BYTES));
            body += "\n\n_(body truncated)_\n";
        }
        Self { source_key: format!("usp/{}", entry.id), mentions, hints: hints(entry, &body), body }
    }
}

fn line(raw: &str, max_chars: usize) -> String {
    text::escape_markdown(&text::one_line(raw, max_chars))
}

/// Makes a name safe for a mention. Dots separate the parts of a mention, and spaces separate mentions.
fn slug(name: &str) -> String {
    name.to_lowercase().replace(|character: char| !character.is_alphanumeric() && character != '_', "-")
}

fn mentions(entry: &Entry, session: &Session, root: Option<&str>, agent: Option<&str>) -> Vec<String> {
    let id = entry.id.to_string();
    let mut files = session.files();
    files.sort_by_key(|file| !file.changed);
    let inside = files.iter().map(|file| present::within(entry, &file.path));
    let inside = inside.filter(|path| !path.starts_with(['/', '~']) && !path.split('/').any(|step| step == ".."));
    let own = [
        ("usp.session", Some(&*id)),
        ("agent", agent),
        ("cli", Some(entry.cli())),
        ("project", Some(entry.project_name())),
        ("usp.lineage", root),
    ];
    let all = own.into_iter().chain(inside.take(MAX_FILES).map(|path| ("file", Some(path))));
    let all = all.chain([("model", entry.about().models.last().map(String::as_str))]);
    distinct(all.filter_map(|(kind, name)| Some(format!("@{kind}.{}", slug(name.filter(|name| !name.is_empty())?)))))
}

fn distinct(items: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = foldhash::HashSet::default();
    items.filter(|item| seen.insert(item.clone())).collect()
}

fn uncached_tokens(entry: &Entry) -> Option<u64> {
    entry.total_tokens.map(|tokens| tokens.input.saturating_add(tokens.output)).filter(|tokens| *tokens > 0)
}

fn hints(entry: &Entry, body: &str) -> Vec<String> {
    let cost = entry.total_cost.usd.filter(|usd| *usd > 0.0).map(|usd| match usd {
        ..0.1 => "#cost:low",
        0.1..1.0 => "#cost:med",
        _ => "#cost:high",
    });
    let size = uncached_tokens(entry).map(|tokens| match tokens {
        ..=10_000 => "#tokens:small",
        10_001..=100_000 => "#tokens:med",
        _ => "#tokens:large",
    });
    let hash = format!("#hash:{}", hex::encode(&Sha256::digest(body)[..8]));
    let mut hints = vec![hash];
    hints.extend(cost.map(str::to_owned));
    hints.extend(size.map(str::to_owned));
    hints
}

fn body(entry: &Entry, session: &Session, root: Option<&str>, mentions: &[String]) -> String {
    let stats = labeled([
        ("CLI", Some(entry.cli().to_owned())),
        ("Project", entry.about().project.clone()),
        ("Started", entry.started.map(|time| time.to_string())),
        ("Ended", Some(entry.ended.map_or("active".to_owned(), |time| time.to_string()))),
        ("Turns", Some(entry.turns.to_string())),
        ("Lineage root", Some(root.unwrap_or("self").to_owned())),
    ]);
    let own = || session.turns.iter().skip(session.about.inherited.turns);
    let prompts = own().filter(|turn| turn.kind.is_prompt()).take(MAX_PROMPTS);
    let prompts = bullets(prompts.map(|turn| command(turn).unwrap_or(&turn.text).to_owned()));
    let saved = session
        .summary
        .as_ref()
        .map(|summary| summary.text.lines().map(|it| line(it, MAX_SUMMARY_LINE_CHARS) + "\n").collect::<String>());
    let decisions = bullets(session.summary.iter().flat_map(|summary| summary.decisions()).map(str::to_owned));
    let intents = bullets(distinct(own().filter_map(command).map(str::to_owned)));
    let calls = bullets(own().flat_map(Turn::actions).take(MAX_CALLS).map(call));
    let duration = |millis| if millis < 1000 { format!("{millis}ms") } else { format!("{:.1}s", millis as f64 / 1e3) };
    let telemetry = labeled([
        ("model", entry.about().models.last().cloned()),
        ("tokens", uncached_tokens(entry).map(|tokens| tokens.to_string())),
        ("duration", entry.stats().duration().map(duration)),
        ("cost", human::cost(entry.total_cost)),
    ]);
    let or_placeholder = |text: String, none: &str| if text.is_empty() { format!("_({none})_\n") } else { text };
    let sections = [
        ("Saved summary", saved.unwrap_or_default()),
        ("Summary", or_placeholder(prompts, "no user prompts captured")),
        ("Decisions", decisions),
        ("Intents", intents),
        ("Tool calls", or_placeholder(calls, "no tool calls")),
        ("Telemetry", telemetry),
    ];
    let sections = sections.iter().filter(|(_, text)| !text.is_empty());
    let sections: String = sections.map(|(title, text)| format!("\n## {title}\n\n{text}")).collect();
    format!("# Session {}\n\nMentions: {}\n\n{stats}{sections}", entry.id, mentions.join(" "))
}

/// Returns the `/name` of a slash command.
fn command(turn: &Turn) -> Option<&str> {
    turn.text.split_whitespace().next().filter(|_| turn.kind == TurnKind::SlashCommand)
}

fn call(call: &Call) -> String {
    let input = &call.input;
    format!("{}: {}", call.name, input.as_str().map_or_else(|| input.to_string(), str::to_owned))
}

fn bullets(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {}\n", line(&item, MAX_LINE_CHARS))).collect()
}

fn labeled<const N: usize>(stats: [(&str, Option<String>); N]) -> String {
    let known = stats.into_iter().filter_map(|(label, value)| Some((label, value?)));
    known.map(|(label, value)| format!("- {label}: {}\n", line(&value, MAX_LINE_CHARS))).collect()
}
