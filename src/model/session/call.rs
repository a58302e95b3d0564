//! Tool calls, under one taxonomy.
//!
//! Agents spell the same few input fields in different ways. The spellings are listed here, once, so that an adapter
//! only has to say what kind of tool a name is.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::footprint::DIRECTORY_FIELDS;
use super::{Body, SessionId, Snapshot, Turn, absolute_path, change};
use crate::platform::paths;

/// One tool call, with its result.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    /// The agent's id for the call, which pairs it with its result.
    pub id: String,
    /// The agent's own name for the tool.
    pub name: String,
    /// What the tool does, in terms that are the same for every agent.
    pub kind: ToolKind,
    /// The arguments: an object, or a string for tools that take free text.
    pub input: Value,
    /// The result, or `None` if the call never returned.
    pub output: Option<Body>,
    /// Whether the call ended in an error.
    pub failed: bool,
    /// The session that this call started, if any.
    pub subagent: Option<SessionId>,
    /// The calls that a script made.
    pub steps: Vec<Call>,
    /// The files that the call read or changed. Paths are as the agent wrote them, so they may be relative.
    pub files: Vec<FileAccess>,
    /// The agent's working directory at a shell call, if that is not the one that the session began in.
    pub directory: Option<String>,
    /// What the agent recorded about files at this call. It is empty unless the [`Sink`](super::Sink) asks for it.
    pub snapshots: Vec<Snapshot>,
}

/// A file that a tool call read or changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileAccess {
    /// The file's path.
    pub path: String,
    /// Whether the file was written, edited or deleted, rather than only read.
    pub changed: bool,
}

/// What a tool does, whatever its agent calls it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ToolKind {
    /// Runs a shell command.
    Shell,
    /// Runs a program that calls other tools.
    Script,
    /// Reads a file.
    Read,
    /// Searches or lists files.
    Search,
    /// Searches the web.
    WebSearch,
    /// Downloads a web page.
    WebFetch,
    /// Writes a whole file.
    Write,
    /// Changes part of a file, or applies a patch.
    Edit,
    /// Updates the model's to-do list.
    Todo,
    /// Starts a sub-agent.
    Spawn,
    /// Waits for, messages or stops work that runs in the background.
    Coordinate,
    /// Proposes or updates a plan.
    Plan,
    /// Loads a skill.
    Skill,
    /// Asks the user a question.
    Ask,
    /// Tells the user something, with no answer expected.
    Message,
    /// Operates a web browser.
    Browser,
    /// Calls a tool on an MCP server.
    Mcp,
    /// Does anything else.
    Other,
}

impl ToolKind {
    /// Every category that [`taxonomy`](Self::taxonomy) returns.
    pub(crate) const CATEGORIES: [&str; 6] = ["exec", "research", "edit", "todo", "task", "browser"];

    /// Returns the name that is the same for every agent, such as `file.read`, and its category, such as `research`.
    pub fn taxonomy(self) -> (Option<&'static str>, Option<&'static str>) {
        let (universal, category) = match self {
            Self::Shell => ("shell.exec", "exec"),
            Self::Script => ("script.exec", "exec"),
            Self::Read => ("file.read", "research"),
            Self::Search => ("file.search", "research"),
            Self::WebSearch => ("web.search", "research"),
            Self::WebFetch => ("web.fetch", "research"),
            Self::Write => ("file.write", "edit"),
            Self::Edit => ("file.edit", "edit"),
            Self::Todo => ("todo.write", "todo"),
            Self::Spawn => ("task.spawn", "task"),
            Self::Coordinate => ("task.manage", "task"),
            Self::Plan => ("plan.update", "task"),
            Self::Skill => ("skill.use", "task"),
            Self::Ask => ("user.ask", "task"),
            Self::Message => ("user.message", "task"),
            Self::Browser => ("browser.operate", "browser"),
            Self::Mcp => return (Some("mcp.call"), None),
            Self::Other => return (None, None),
        };
        (Some(universal), Some(category))
    }
}

/// The input fields in which agents put a file's path.
const PATH: &[&str] =
    &["file_path", "filePath", "notebook_path", "absolute_path", "path", "AbsolutePath", "TargetFile"];
/// The input fields that describe a call best, in order of preference.
const SUBJECT: &[&str] = &[
    "pattern",
    "query",
    "url",
    "skill",
    "description",
    "task_name",
    "name",
    "subject",
    "title",
    "dir_path",
    "prompt",
    "message",
    "explanation",
    "plan",
    "task",
    "search_term",
    "glob_pattern",
    "filePattern",
    "Query",
    "DirectoryPath",
    "Url",
];

impl Call {
    /// Creates a call that has no result yet. [`files`](Self::files) is filled in from the input.
    pub fn new(id: impl Into<String>, name: impl Into<String>, kind: ToolKind, input: Value) -> Self {
        let mut call = Self {
            id: id.into(),
            name: name.into(),
            kind,
            input,
            output: None,
            failed: false,
            subagent: None,
            steps: Vec::new(),
            files: Vec::new(),
            directory: None,
            snapshots: Vec::new(),
        };
        call.files = call.named_files();
        call
    }

    /// Returns the steps of a script, or else the call itself.
    pub fn actions(&self) -> &[Call] {
        if self.steps.is_empty() { std::slice::from_ref(self) } else { &self.steps }
    }

    /// Returns the first of these input fields that holds a string.
    pub fn field(&self, names: &[&str]) -> Option<&str> {
        text_field(&self.input, names)
    }

    /// Returns the file path in the input, under any of the names that agents use for it.
    pub fn path(&self) -> Option<&str> {
        self.field(PATH)
    }

    /// Returns the command line of a shell call, as one would type it.
    pub fn command(&self) -> Option<Cow<'_, str>> {
        let command = ["command", "cmd", "CommandLine"].iter().find_map(|name| self.input.get(name));
        match command.filter(|_| self.kind == ToolKind::Shell)? {
            Value::Array(words) => Some(command_line(&words.iter().filter_map(Value::as_str).collect::<Vec<_>>())),
            line => line.as_str().map(Cow::Borrowed),
        }
    }

    /// Returns where a shell call starts, unless that is the directory that the session began in.
    pub(super) fn working_directory(&self) -> Option<String> {
        match self.field(&DIRECTORY_FIELDS) {
            Some(named) => Some(absolute_path(self.directory.as_deref(), named)),
            None => self.directory.clone(),
        }
    }

    /// Says where the agent was when it made this shell call, which decides the files that the command names.
    pub(super) fn run_in(&mut self, directory: &str) {
        self.directory = Some(directory.to_owned());
        if self.may_write_here_document() {
            self.files = self.named_files();
        }
    }

    /// Returns what the call acts on, in a few words: a command, a path or a pattern.
    pub fn subject(&self) -> Cow<'_, str> {
        if let Some(command) = self.command() {
            return command;
        }
        if !self.files.is_empty() {
            return self.files.iter().map(|file| file.path.as_str()).collect::<Vec<_>>().join(", ").into();
        }
        if self.kind == ToolKind::Script
            && let Some(command) = self.input.as_str().and_then(scripted_command)
        {
            return command.into();
        }
        self.field(SUBJECT).or_else(|| first_text(&self.input)).unwrap_or_default().into()
    }

    /// Returns the skill that the model invoked, either through a skill tool or by reading its `SKILL.md`.
    pub fn skill(&self) -> Option<&str> {
        if self.kind == ToolKind::Skill {
            return self.field(&["skill", "name", "id"]);
        }
        let mut read = self.files.iter().filter(|file| !file.changed);
        read.find_map(|file| file.path.strip_suffix("/SKILL.md")?.rsplit('/').next())
    }

    fn named_files(&self) -> Vec<FileAccess> {
        let file = |path: &str, changed| FileAccess { path: path.to_owned(), changed };
        match (self.kind, self.path()) {
            (ToolKind::Read, Some(path)) => vec![file(path, false)],
            (ToolKind::Write | ToolKind::Edit, Some(path)) => vec![file(path, true)],
            (ToolKind::Shell, _) if self.may_write_here_document() => {
                let operations = self.file_operations();
                let writes = operations.iter().filter(|it| it.operation.before_and_after().is_some());
                writes.map(|write| file(&write.path, true)).collect()
            }
            (ToolKind::Edit | ToolKind::Shell, _) => {
                self.patch().into_iter().flat_map(change::patched_paths).map(|path| file(path, true)).collect()
            }
            _ => Vec::new(),
        }
    }
}

pub(super) fn text_field<'a>(input: &'a Value, names: &[&str]) -> Option<&'a str> {
    let fields = input.as_object()?;
    // Inputs have few fields, so comparing names beats hashing them.
    names.iter().find_map(|name| fields.iter().find(|(key, _)| key == name)?.1.as_str())
}

fn first_text(input: &Value) -> Option<&str> {
    match input {
        Value::Array(items) => items.iter().find_map(first_text),
        Value::Object(fields) => fields.values().find_map(first_text),
        other => other.as_str().filter(|text| !text.is_empty()),
    }
}

/// The first command in a script such as `await tools.exec_command({cmd: "ls"})`.
fn scripted_command(script: &str) -> Option<String> {
    let (_, rest) = script.split_once("cmd\":").or_else(|| script.split_once("cmd:"))?;
    serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()
}

/// Joins an argument list into a command line. A shell wrapper is removed, so `["bash", "-lc", "ls"]` becomes `ls`.
fn command_line<'a>(words: &[&'a str]) -> Cow<'a, str> {
    match words {
        [_, "-c" | "-lc", script] => Cow::Borrowed(script),
        _ => shlex::try_join(words.iter().copied()).unwrap_or_else(|_| words.join(" ")).into(),
    }
}

impl FileAccess {
    /// Returns each file that these turns read or changed, once. Failed calls do not count.
    pub(crate) fn all(turns: &[Turn], project: Option<&str>) -> Vec<Self> {
        let mut positions = foldhash::HashMap::<Cow<str>, usize>::default();
        let mut files = Vec::<Self>::new();
        for file in turns.iter().flat_map(Turn::actions).filter(|call| !call.failed).flat_map(|call| &call.files) {
            let at = *positions.entry(file.resolve(project)).or_insert_with_key(|path| {
                files.push(Self { path: path.to_string(), changed: false });
                files.len() - 1
            });
            files[at].changed |= file.changed;
        }
        files
    }

    fn resolve(&self, project: Option<&str>) -> Cow<'_, str> {
        match project {
            Some(project) if !self.path.starts_with('~') && !paths::is_absolute(&self.path) => {
                format!("{}/{}", project.trim_end_matches('/'), self.path.trim_start_matches("./")).into()
            }
            _ => Cow::Borrowed(&self.path),
        }
    }
}
