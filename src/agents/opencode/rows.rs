//! What the formats of OpenCode 1.x and OpenCode 2 have in common.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::agents::support::edited_file::EditedFile;
use crate::agents::support::json::{self, Str};
use crate::model::session::{Call, Recorder, Relation, Request, Time, Tokens, ToolKind, digest};

/// OpenCode 1.x stores a `!` command as this text, and then a reply with one call.
pub const SHELL_HEADER: &str = "The following tool was executed by the user";
pub const INTERRUPTED: &str = "Interrupted by the user";

/// A row of `session` or `session_v2`, or a session's file.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SessionInfo {
    pub id: String,
    #[serde(rename = "parentID")]
    pub parent: Option<String>,
    /// The session that this one is a fork of. Only OpenCode 2 records that.
    #[serde(skip)]
    pub original: Option<String>,
    pub directory: Option<String>,
    pub title: Option<String>,
    pub version: Option<String>,
    pub time: Times,
    pub revert: Option<Revert>,
    pub permission: Value,
}

#[derive(Default, Deserialize)]
pub struct Times {
    pub created: Option<i64>,
}

/// Where the undone turns begin. They stay in the store until the next prompt.
#[derive(Deserialize)]
pub struct Revert {
    #[serde(rename = "messageID")]
    pub message: String,
    #[serde(rename = "partID")]
    pub part: Option<String>,
}

impl SessionInfo {
    pub fn record(&self, recorder: &mut Recorder) {
        let session = recorder.about();
        session.native_id.clone_from(&self.id);
        session.project.clone_from(&self.directory);
        session.cli_version.clone_from(&self.version);
        session.created = self.time.created.and_then(Time::from_millis);
        let is_placeholder =
            |title: &str| ["New session - ", "Child session - "].iter().any(|prefix| title.starts_with(prefix));
        session.name = self.title.clone().filter(|title| !title.is_empty() && !is_placeholder(title));
        // In 1.x, `opencode run` forbids questions because it has nobody to ask. OpenCode 2 leaves no such sign.
        let forbids_questions = |rule: &Value| rule["permission"] == "question" && rule["action"] == "deny";
        session.headless = self.permission.as_array().is_some_and(|rules| rules.iter().any(forbids_questions));
        if let Some(parent) = self.parent.as_deref().filter(|parent| !parent.is_empty()) {
            session.set_parent(parent, Relation::Subagent);
        } else if let Some(original) = &self.original {
            session.set_parent(original, Relation::Fork);
        }
    }

    /// Whether a message with these times was copied from the parent, in which case it is older than its session.
    pub fn has_copied(&self, message: &Times) -> bool {
        message.created.is_some() && message.created < self.time.created
    }
}

#[derive(Default, Clone, Copy, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub reasoning: u64,
    pub cache: Cache,
}

#[derive(Default, Clone, Copy, Deserialize)]
#[serde(default)]
pub struct Cache {
    pub read: u64,
    pub write: u64,
}

impl Usage {
    /// A typed command and an imported reply have a model and no tokens.
    pub fn is_zero(&self) -> bool {
        self.tokens().total() == 0
    }

    pub fn tokens(&self) -> Tokens {
        let output = self.output.saturating_add(self.reasoning);
        Tokens { input: self.input, output, cache_read: self.cache.read, cache_write: self.cache.write }
    }

    pub fn record(&self, recorder: &mut Recorder, time: Option<Time>, model: &str, cost: Option<f64>) {
        let tokens = self.tokens();
        let key = Some(digest((time, tokens.total(), recorder.turns().len())));
        let model = recorder.model(model);
        recorder.request(Request { key, time, model, tokens, cost, ..Request::default() });
    }
}

/// What a tool reports beside its output.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Metadata<'a> {
    #[serde(deserialize_with = "json::if_object")]
    pub filediff: Option<EditedFile<'a>>,
    exit: Value,
    #[serde(alias = "sessionID")]
    pub session_id: Str<'a>,
    output_path: Str<'a>,
    pub truncated: Value,
    /// For each question, the options that the user chose or the text that they typed.
    answers: Value,
}

impl Metadata<'_> {
    /// A command that exits with an error still counts as completed.
    pub fn has_failed(&self) -> bool {
        self.exit.as_i64().is_some_and(|code| code != 0)
    }

    /// Returns the file, below the data folder, in which the whole of a long output is kept for a week.
    pub fn long_output_file(&self) -> Option<String> {
        Some(format!("tool-output/{}", Path::new(&*self.output_path).file_name()?.to_str()?))
    }

    /// Returns what the user answered to the questions of this call, with a line for each.
    pub fn answers(&self, call: &Call) -> Option<String> {
        let answers = self.answers.as_array().filter(|_| call.kind == ToolKind::Ask)?;
        let line = |answer: &Value| {
            let choices: Vec<&str> = answer.as_array()?.iter().filter_map(Value::as_str).collect();
            Some(choices.join(", ")).filter(|line| !line.trim().is_empty())
        };
        let lines: Vec<String> = answers.iter().filter_map(line).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }
}

/// Returns what the user typed when refusing a call, given the error that OpenCode 1.x stored for that call.
pub fn feedback(error: &str) -> Option<String> {
    const PREFIX: &str = "The user rejected permission to use this specific tool call with the following feedback: ";
    Some(error.strip_prefix("Error: ").unwrap_or(error).strip_prefix(PREFIX)?.to_owned())
}

/// `opencode run "two words"` stores the quotes too, and escapes those between them.
pub fn unquote(prompt: &str) -> Option<String> {
    let inner = prompt.trim_end().strip_prefix('"')?.strip_suffix('"')?;
    let is_one_argument = inner.matches('"').count() == inner.matches("\\\"").count();
    is_one_argument.then(|| inner.replace("\\\"", "\""))
}
