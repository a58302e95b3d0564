//! Collecting the values that one session shows to be secret.

use foldhash::HashSet;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128;

use super::known::{self, is_distinctive};
use super::randomness::looks_random;
use super::sources::{Source, is_secret_file};
use super::tokens::Candidate;
use super::values::{is_complex_password, is_hex, is_plain_password};
use super::{MARK, fields, names, outputs, scan, typed};
use crate::model::session::{Call, Edit, Session, ToolKind, Turn, TurnKind, text};

/// A plain word that prompts and replies use more often than this is part of the subject, such as the project's name.
const MAX_USES_OF_PLAIN_PASSWORD: usize = 5;
/// A title is made from this much of a prompt at most.
const MAX_TITLE_BYTES: usize = 2048;
/// Sharing out fewer turns than this costs more than it saves.
const MIN_TURNS_PER_THREAD: usize = 64;

pub struct Learned {
    /// The entries for [`KnownValues`](known::KnownValues), in no order.
    pub entries: Vec<String>,
    pub unmatched: UnmatchedTexts,
}

/// Texts in which no pattern matches. Redaction follows learning, and need not search these again.
#[derive(Default)]
pub struct UnmatchedTexts {
    hashes: HashSet<u128>,
}

impl UnmatchedTexts {
    pub fn contains(&self, text: &str) -> bool {
        self.hashes.contains(&xxh3_128(text.as_bytes()))
    }

    /// Like [`scan::find`]. Sessions repeat many of their texts, which are then skipped.
    fn find<'a>(&mut self, text: &'a str) -> Vec<&'a str> {
        let hash = xxh3_128(text.as_bytes());
        if self.hashes.contains(&hash) {
            return Vec::new();
        }
        let secrets = scan::find(text);
        if secrets.is_empty() {
            self.hashes.insert(hash);
        }
        secrets
    }
}

pub fn learn(session: &Session) -> Learned {
    let read_turn = |mut learner: Learner, (position, turn)| {
        let previous = usize::checked_sub(position, 1).and_then(|before| session.turn(before));
        let previous = previous.filter(|previous| previous.kind == TurnKind::Reply);
        learner.read_turn(turn, previous.map_or("", |reply| &reply.text));
        learner
    };
    let turns = session.turns.par_iter().chain(&session.branch_turns).enumerate().with_min_len(MIN_TURNS_PER_THREAD);
    let mut learner = turns.fold(Learner::default, read_turn).reduce(Learner::default, Learner::merge);
    let summary = session.summary.iter().flat_map(|summary| [&summary.text, &summary.decisions]);
    for text in summary.chain(&session.about.name) {
        learner.read(text, Author::Other);
    }
    if let Some(prompt) = session.turns.iter().find(|turn| turn.kind.is_prompt() && !turn.text.trim().is_empty()) {
        learner.read_title_source(&prompt.text);
    }
    learner.finish(session)
}

#[derive(Clone, Copy)]
enum Author<'a> {
    /// With the reply that came before.
    User(&'a str),
    /// A command line, whoever wrote it.
    Command,
    Tool {
        source: Source,
        has_failed: bool,
    },
    Other,
}

#[derive(Default)]
struct Learner {
    entries: HashSet<String>,
    /// Plain words that were given as passwords.
    plain_words: HashSet<String>,
    unmatched: UnmatchedTexts,
}

impl Learner {
    fn merge(mut self, other: Self) -> Self {
        self.entries.extend(other.entries);
        self.plain_words.extend(other.plain_words);
        self.unmatched.hashes.extend(other.unmatched.hashes);
        self
    }

    fn read_turn(&mut self, turn: &Turn, question: &str) {
        match turn.kind {
            TurnKind::Prompt | TurnKind::SlashCommand | TurnKind::Remark => {
                self.read(&turn.text, Author::User(question))
            }
            TurnKind::Shell => {
                let (command, output) = turn.text.split_once('\n').unwrap_or((&turn.text, ""));
                self.read(command, Author::Command);
                self.read(output, Author::Tool { source: Source::of_command(command), has_failed: false });
            }
            _ => self.read(&turn.text, Author::Other),
        }
        self.read(&turn.reasoning, Author::Other);
        for call in &turn.calls {
            self.read_call(call);
        }
    }

    fn read_call(&mut self, call: &Call) {
        let input_author = if call.kind == ToolKind::Shell { Author::Command } else { Author::Other };
        text::for_each_leaf(&call.input, &mut |leaf| self.read(leaf, input_author));
        for secret in fields::find(&call.input) {
            self.add(secret.value, true);
        }
        for change in call.changes().iter().filter(|change| is_secret_file(change.path)) {
            let texts = match &change.edit {
                Edit::Replace { old, new } => vec![*old, *new],
                Edit::Hunks { lines, .. } => lines.iter().map(|line| line.trim_start_matches(['+', '-'])).collect(),
                Edit::Delete => Vec::new(),
            };
            for text in texts {
                self.read(text, Author::Tool { source: Source::HoldsSecrets, has_failed: false });
            }
        }
        if let Some(output) = &call.output {
            // The output of a question is the user's answer.
            let author = match call.kind {
                ToolKind::Ask => Author::User(""),
                _ => Author::Tool { source: source_of(call), has_failed: call.failed },
            };
            self.read(&output.text(), author);
        }
        for step in &call.steps {
            self.read_call(step);
        }
    }

    fn read(&mut self, raw: &str, author: Author) {
        let text = text::without_escapes(raw);
        let is_deliberate = matches!(author, Author::User(_) | Author::Command);
        for secret in self.unmatched.find(&text) {
            self.add(secret, is_deliberate);
        }
        // No pattern will find these again, so they have to be remembered however weak they are.
        let mut unnamed = Vec::new();
        match author {
            Author::User(question) => typed::find(&text, question, &mut unnamed),
            Author::Command => find_arguments(&text, &mut unnamed),
            Author::Tool { source, has_failed } => outputs::find(&text, source, has_failed, &mut unnamed),
            Author::Other => {}
        }
        for secret in unnamed {
            if !is_distinctive(secret) {
                self.add_in_context(&text, secret);
            }
            self.add(secret, true);
        }
    }

    /// A title is a prompt on one line and cut short, where a pattern may no longer match.
    fn read_title_source(&mut self, prompt: &str) {
        let prompt = text::strip_controls(prompt);
        let start = scan::after(&prompt, 0, MAX_TITLE_BYTES);
        for secret in scan::find(start).into_iter().filter(|secret| !is_distinctive(secret)) {
            let before = &start[..scan::range_of(start, secret).start];
            let mut lead = fold_spaces(scan::before(before, before.len(), 2 * known::LEAD_BYTES));
            if before.ends_with(char::is_whitespace) {
                lead.push(' ');
            }
            if !lead.trim().is_empty() && !secret.contains(MARK) {
                self.entries.insert(known::entry_with_lead(&lead, &fold_spaces(secret)));
            }
        }
    }

    /// Remembers a weak value together with what precedes it on its line.
    fn add_in_context(&mut self, text: &str, secret: &str) {
        let before = scan::before(text, scan::range_of(text, secret).start, known::LEAD_BYTES);
        if !secret.contains(MARK) {
            self.entries.insert(known::entry_with_lead(scan::last_line(before), secret));
        }
    }

    /// `is_deliberate` says that someone gave the value as a secret, while in a file it may be mere code.
    fn add(&mut self, secret: &str, is_deliberate: bool) {
        if secret.contains(MARK) {
            return;
        }
        if is_distinctive(secret) {
            self.entries.insert(secret.to_owned());
        } else if is_deliberate && is_plain_password(secret) {
            self.plain_words.insert(secret.to_owned());
        }
        // A header of cookies or a private key has parts that turn up by themselves.
        if secret.contains([' ', '\n', ';', '=', ':']) {
            let parts = secret.split([' ', '\t', '\n', ';', '=', ':', '"', '\\']);
            self.entries.extend(parts.filter(|part| looks_random(part) && is_distinctive(part)).map(str::to_owned));
        }
    }

    fn finish(mut self, session: &Session) -> Learned {
        /// Each word costs a pass over the prompts and replies.
        const MAX_PLAIN_WORDS: usize = 64;
        let mut plain_words = Vec::from_iter(self.plain_words);
        plain_words.sort_unstable();
        for word in plain_words.into_iter().take(MAX_PLAIN_WORDS) {
            let uses = session.turns.iter().flat_map(|turn| turn.text.matches(word.as_str()));
            let is_in_project_path = session.about.project.as_ref().is_some_and(|path| path.contains(&word));
            if !is_in_project_path && uses.take(MAX_USES_OF_PLAIN_PASSWORD + 1).count() <= MAX_USES_OF_PLAIN_PASSWORD {
                self.entries.insert(word);
            }
        }
        Learned { entries: self.entries.into_iter().collect(), unmatched: self.unmatched }
    }
}

fn source_of(call: &Call) -> Source {
    match call.kind {
        ToolKind::Shell => call.command().map_or(Source::Ordinary, |command| Source::of_command(&command)),
        ToolKind::Script => Source::of_command(&call.subject()),
        ToolKind::Read | ToolKind::Search => call.path().map_or(Source::Ordinary, Source::of_file),
        _ => Source::of_tool(&call.name),
    }
}

/// Finds the arguments of a command that speak for themselves.
fn find_arguments<'a>(command: &'a str, secrets: &mut Vec<&'a str>) {
    for candidate in Candidate::all(command) {
        let line = scan::last_line(candidate.before);
        let variable = line.strip_suffix('=').map_or("", |name| scan::trailing(name, names::is_name_character));
        let is_secret = if candidate.may_be_id() {
            variable == "login" || line.ends_with(" login ") || (line.ends_with(" auth ") && !line.contains("git "))
        } else if is_hex(candidate.value) {
            // Commands are full of hashes.
            let is_setting = !variable.is_empty() && names::is_uppercase(variable);
            is_setting || line.contains("login") || names::names_in(line).any(names::has_secret_word)
        } else {
            true
        };
        if is_secret {
            secrets.push(candidate.value);
        }
    }
    let words = scan::first_line(command).split([' ', '"', '\'', '=', ':']);
    secrets.extend(words.filter(|word| is_complex_password(word)));
}

fn fold_spaces(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
