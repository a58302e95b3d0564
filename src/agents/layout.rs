//! Finds conversations that an adapter overlooks, so that a store in a new layout does not pass for an empty one.
//!
//! An agent can change its layout in three ways. It can write its usual files in a new format, write other files, or
//! use other tables. None of these gives an error, so each is recognized by signs of a conversation where the adapter
//! finds none. The signs are chosen so that a fresh install and sessions without a prompt show none.

use std::cmp::Reverse;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::bytes::Regex;
use rusqlite::Connection;
use serde_json::Value;

use super::support::sqlite;
use super::{Agent, Scan, Source};
use crate::model::session::{Body, CallLocation, Recorder, Sink};
use crate::platform::limits;

/// How many of a store's latest sources are read, and how many while none of them has given a session.
const SAMPLE: usize = 20;
const MAX_SAMPLE: usize = 500;
/// How much of a file is searched for a reply.
const HEAD_BYTES: u64 = 1 << 20;
/// A session's side files may quote it. A file that is this much newer than every session is not one of them.
const SIDE_FILE_SECONDS: i64 = 24 * 60 * 60;

/// The words in the names of folders and tables that hold sessions.
const SESSION_WORDS: [&str; 6] = ["session", "thread", "chat", "conversation", "transcript", "rollout"];
/// The words in the names of tables that stay empty until there is a prompt.
const MESSAGE_WORDS: [&str; 2] = ["message", "turn"];

/// The ways in which transcripts say that a model wrote a message.
static REPLY: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?i-u)"(role|type|kind|author|sender|speaker|from)"\s*:\s*"((assistant|agent)[._]message|assistant|model|gemini|ai)""#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// A file that seems to hold conversations, of which the adapter reads none.
pub struct Unrecognized {
    pub path: PathBuf,
    pub reason: String,
}

/// What the adapter makes of one store.
struct Sample<'a> {
    root: &'a Path,
    /// The latest comes first.
    sources: Vec<Source>,
    /// Whether a source gave a session, or a failure that `doctor` reports anyway.
    has_sessions: bool,
    /// The files that have replies, and gave no turn.
    with_replies: Vec<PathBuf>,
    /// The other files that gave no turn, and have records of an unknown type.
    with_unknown_records: Vec<PathBuf>,
}

/// Examines all stores of one agent. `all_roots` are the stores of every agent, since some lie inside others.
pub fn unrecognized(agent: &dyn Agent, roots: &[PathBuf], all_roots: &[PathBuf]) -> Vec<Unrecognized> {
    let samples: Vec<Sample> = roots.iter().map(|root| Sample::of(agent, root)).collect();
    let latest_session = samples.iter().filter(|sample| sample.has_sessions).map(Sample::modified).max();
    let mut found = Vec::new();
    let mut add = |path: &Path, reason: &str| found.push(Unrecognized { path: path.into(), reason: reason.into() });
    for sample in &samples {
        for path in &sample.with_replies {
            add(path, "it has a conversation in an unknown format");
        }
        for path in sample.with_unknown_records.iter().filter(|_| !sample.has_sessions) {
            add(path, "it has records of unknown types, and the store yields no session");
        }
        if sample.root.is_file() {
            if let Some(reason) = unknown_tables(sample.root, agent.known_tables(), sample.has_sessions) {
                add(sample.root, &reason);
            }
            continue;
        }
        for path in sample.other_files(agent, all_roots) {
            if let Some(reason) = sample.why_suspect(&path, latest_session) {
                add(&path, &reason);
            }
        }
    }
    found
}

impl<'a> Sample<'a> {
    fn of(agent: &dyn Agent, root: &'a Path) -> Self {
        let mut scan = Scan::default();
        agent.discover(root, &mut scan);
        scan.sources.sort_by_key(|source| Reverse(source.stamp.modified));
        let mut sample = Self {
            root,
            sources: Vec::new(),
            has_sessions: !scan.failures.is_empty(),
            with_replies: Vec::new(),
            with_unknown_records: Vec::new(),
        };
        for (position, source) in scan.sources.iter().enumerate().take(MAX_SAMPLE) {
            if sample.has_sessions && position >= SAMPLE {
                break;
            }
            sample.read(agent, source);
        }
        Self { sources: scan.sources, ..sample }
    }

    fn read(&mut self, agent: &dyn Agent, source: &Source) {
        let mut sink = UntilFirstCall::default();
        let mut recorder = Recorder::new(&mut sink);
        let outcome = agent.read(self.root, source, &mut recorder);
        let has_conversation = !recorder.found_nothing();
        let (sessions, problems, _) = recorder.finish();
        let has_id = sessions.iter().any(|session| !session.about.native_id.is_empty());
        let has_failed = outcome.is_err() || problems.damaged_records > 0;
        if has_failed || (has_conversation && has_id) {
            self.has_sessions = true;
            return;
        }
        // A session with only notices, or with only its parent's turns, was understood.
        if has_id && sessions.iter().any(|session| !session.turns.is_empty()) {
            return;
        }
        let files: Vec<PathBuf> = self.files_of(source).collect();
        if let Some(file) = files.iter().find(|file| has_reply(file)) {
            self.with_replies.push(file.clone());
        } else if !problems.unknown_records.is_empty() {
            self.with_unknown_records.extend(files.into_iter().next());
        }
    }

    fn files_of(&self, source: &Source) -> impl Iterator<Item = PathBuf> {
        let names = if source.files.is_empty() { std::slice::from_ref(&source.key) } else { &source.files };
        names.iter().map(|name| self.root.join(name))
    }

    /// When a session was last written, in Unix seconds.
    fn modified(&self) -> i64 {
        let of_database = sqlite::stamp(self.root).map(|stamp| stamp.modified);
        of_database.or_else(|| Some(self.sources.first()?.stamp.modified)).unwrap_or_default()
    }

    /// Lists the files that no source names: databases in the root, and all files in the folders for sessions.
    fn other_files(&self, agent: &dyn Agent, all_roots: &[PathBuf]) -> Vec<PathBuf> {
        let watched = agent.watched(self.root);
        let is_watched = |folder: &Path| watched.iter().any(|(watched, _)| watched == folder);
        // A root that is watched as a whole has nothing but sessions.
        let is_all_sessions = watched.contains(&(self.root.to_owned(), true));
        let mut scan = Scan::default();
        let mut files = Vec::new();
        for found in scan.list(self.root) {
            let is_for_sessions = is_all_sessions || is_watched(&found.path()) || has_word(&found.name, &SESSION_WORDS);
            if found.is_folder() && is_for_sessions {
                scan.walk(self.root, &found.name, &mut |_, _, file| files.push(file.path()));
            } else if is_database(&found.path()) {
                files.push(found.path());
            }
        }
        let named: foldhash::HashSet<PathBuf> = self.sources.iter().flat_map(|source| self.files_of(source)).collect();
        let inner_stores: Vec<&PathBuf> = all_roots.iter().filter(|root| !self.root.starts_with(root)).collect();
        files.retain(|file| !named.contains(file) && !inner_stores.iter().any(|root| file.starts_with(root)));
        files.sort();
        files
    }

    /// Says why a file that no source names seems to hold conversations, if it does.
    fn why_suspect(&self, path: &Path, latest_session: Option<i64>) -> Option<String> {
        let file = path.metadata().ok().filter(|file| file.is_file() && file.len() > 0)?;
        if is_database(path) {
            // Several agents keep a database that repeats their transcripts.
            let database = sqlite::open(path).ok().filter(|_| latest_session.is_none())?;
            let tables = filled_tables(&database, |table| has_word(table, &MESSAGE_WORDS));
            return describe_tables(&tables);
        }
        if latest_session.is_some_and(|latest| file.mtime() < latest + SIDE_FILE_SECONDS) {
            return None;
        }
        let is_only_data = latest_session.is_none() && self.sources.is_empty() && is_log(path);
        (is_only_data || has_reply(path)).then(|| "it seems to be a transcript, in an unknown layout".to_owned())
    }
}

/// Describes the tables of a database store that seem to hold conversations and are not among the `known` ones.
fn unknown_tables(path: &Path, known: &[&str], has_sessions: bool) -> Option<String> {
    let database = sqlite::open(path).ok().filter(|_| !known.is_empty())?;
    let is_foreign = known.iter().all(|&table| !database.table_exists(None, table).unwrap_or(true));
    let is_suspect = |table: &str| {
        let is_new_version = known.iter().any(|known| without_version(known) == without_version(table));
        let has_telling_name = has_word(table, &SESSION_WORDS) || has_word(table, &MESSAGE_WORDS);
        !known.contains(&table) && (is_foreign || is_new_version || (has_telling_name && !has_sessions))
    };
    describe_tables(&filled_tables(&database, is_suspect))
}

fn describe_tables(tables: &[String]) -> Option<String> {
    (!tables.is_empty()).then(|| format!("it has an unknown layout, with rows in {}", tables.join(", ")))
}

/// Returns those of the `wanted` tables that have a row. It reads no value, since some tables hold logins.
fn filled_tables(database: &Connection, wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let names = || -> rusqlite::Result<Vec<String>> {
        let sql = "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name";
        database.prepare(sql)?.query_map([], |row| row.get(0))?.collect()
    };
    let has_row = |table: &str| {
        database.query_row(&format!("SELECT 1 FROM \"{}\"", table.replace('"', "\"\"")), [], |_| Ok(())).is_ok()
    };
    names().unwrap_or_default().into_iter().filter(|table| wanted(table) && has_row(table)).collect()
}

/// Turns `session_v2`, `session2` and `sessions` into `session`.
fn without_version(table: &str) -> &str {
    let name = table.trim_end_matches(|last: char| last.is_ascii_digit());
    name.strip_suffix("_v").unwrap_or(name).trim_end_matches(['_', 's'])
}

/// Whether a name such as `chat_sessions` has one of these words, in the singular or the plural.
fn has_word(name: &str, words: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    name.split(|it: char| !it.is_ascii_alphabetic()).any(|word| words.contains(&word.trim_end_matches('s')))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|actual| extensions.iter().any(|extension| actual == *extension))
}

fn is_database(path: &Path) -> bool {
    has_extension(path, &["db", "sqlite", "sqlite3"])
}

/// Whether the name is that of a log of records, plain or packed.
fn is_log(path: &Path) -> bool {
    has_extension(path, &["jsonl", "ndjson", "zst", "gz", "cbor", "msgpack"])
}

fn has_reply(path: &Path) -> bool {
    let mut head = Vec::new();
    let read = limits::open(path).and_then(|(file, _)| file.take(HEAD_BYTES).read_to_end(&mut head));
    read.is_ok() && REPLY.is_match(&head)
}

/// Ends the reading at the first tool call, which shows that the source is understood.
#[derive(Default)]
struct UntilFirstCall {
    has_call: bool,
}

impl Sink for UntilFirstCall {
    fn input(&mut self, _: CallLocation, _: Value) -> Value {
        self.has_call = true;
        Value::Null
    }

    fn output(&mut self, _: CallLocation, _: &str) -> Body {
        Body::from("")
    }

    fn is_done(&self) -> bool {
        self.has_call
    }
}
