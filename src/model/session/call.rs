//! Tool calls, under one taxonomy.
//!
//! Agents spell the same few input fields in different ways. The spellings are listed here, once, so that an adapter
//! only has to say what kind of tool a name is.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Body, SessionId, Turn, change};

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub id: String,
    /// The agent's own name for the tool.
    pub name: String,
    pub kind: ToolKind,
    /// An object, or a string for tools that take free text.
    pub input: Value,
    /// Absent if the call never returned.
    pub output: Option<Body>,
    pub failed: bool,
    pub subagent: Option<SessionId>,
    /// What a script ran.
    pub steps: Vec<Call>,
    /// As the agent named them, so perhaps relative to the project.
    pub files: Vec<FileAccess>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileAccess {
    pub path: String,
    pub changed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ToolKind {
    Shell,
    /// A program that calls other tools.
    Script,
    Read,
    Search,
    WebSearch,
    WebFetch,
    Write,
    Edit,
    Todo,
    Spawn,
    /// Waiting for, messaging or stopping work that runs in the background.
    Coordinate,
    Plan,
    Skill,
    Ask,
    /// Telling the user something, with no answer expected.
    Message,
    Browser,
    Mcp,
    Other,
}

impl ToolKind {
    pub const CATEGORIES: [&str; 6] = ["exec", "research", "edit", "todo", "task", "browser"];

    /// The name that is the same for every agent, and its category.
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

const PATH: &[&str] =
    &["file_path", "filePath", "notebook_path", "absolute_path", "path", "AbsolutePath", "TargetFile"];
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
    pub fn new(id: impl Into<String>, name: impl Into<String>, kind: ToolKind, input: Value) -> Self {
        let (id, name, steps, files) = (id.into(), name.into(), Vec::new(), Vec::new());
        let mut call = Self { id, name, kind, input, output: None, failed: false, subagent: None, steps, files };
        call.files = call.named_files();
        call
    }

    /// The steps of a script, or else the call itself.
    pub fn actions(&self) -> &[Call] {
        if self.steps.is_empty() { std::slice::from_ref(self) } else { &self.steps }
    }

    /// The first of these input fields that holds text.
    pub fn field(&self, names: &[&str]) -> Option<&str> {
        text_field(&self.input, names)
    }

    pub fn path(&self) -> Option<&str> {
        self.field(PATH)
    }

    /// The command line of a shell call, as one would type it.
    pub fn command(&self) -> Option<Cow<'_, str>> {
        let command = ["command", "cmd", "CommandLine"].iter().find_map(|name| self.input.get(name));
        match command.filter(|_| self.kind == ToolKind::Shell)? {
            Value::Array(words) => Some(command_line(&words.iter().filter_map(Value::as_str).collect::<Vec<_>>())),
            line => line.as_str().map(Cow::Borrowed),
        }
    }

    /// What the call acts on, in a few words: a command, a path, a pattern.
    pub fn subject(&self) -> Cow<'_, str> {
        if let Some(command) = self.command() {
            return command;
        }
        if !self.files.is_empty() {
            return self.files.iter().map(|touch| touch.path.as_str()).collect::<Vec<_>>().join(", ").into();
        }
        let scripted = self.input.as_str().filter(|_| self.kind == ToolKind::Script).and_then(scripted_command);
        let named = || self.field(SUBJECT).or_else(|| first_text(&self.input)).unwrap_or_default().into();
        scripted.map_or_else(named, Cow::Owned)
    }

    /// The skill that the model invoked, through a tool for that or by reading the skill's file.
    pub fn skill(&self) -> Option<&str> {
        let read = || self.files.iter().filter(|touch| !touch.changed).map(|touch| touch.path.as_str());
        match self.kind {
            ToolKind::Skill => self.field(&["skill", "name"]),
            _ => read().find_map(|path| path.strip_suffix("/SKILL.md")?.rsplit('/').next()),
        }
    }

    fn named_files(&self) -> Vec<FileAccess> {
        let touch = |path: &str, changed| FileAccess { path: path.to_owned(), changed };
        match (self.kind, self.path()) {
            (ToolKind::Read, Some(path)) => vec![touch(path, false)],
            (ToolKind::Write | ToolKind::Edit, Some(path)) => vec![touch(path, true)],
            (ToolKind::Edit | ToolKind::Shell, _) => {
                self.patch().into_iter().flat_map(change::patched_paths).map(|path| touch(path, true)).collect()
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

/// `["bash", "-lc", "ls"]` is `ls`.
fn command_line<'a>(words: &[&'a str]) -> Cow<'a, str> {
    match words {
        [_, "-c" | "-lc", script] => Cow::Borrowed(script),
        _ => shlex::try_join(words.iter().copied()).unwrap_or_else(|_| words.join(" ")).into(),
    }
}

impl FileAccess {
    /// Each file that these turns read or changed, once.
    pub fn all(turns: &[Turn], project: Option<&str>) -> Vec<Self> {
        let (mut seen, mut files) = (foldhash::HashMap::<Cow<str>, usize>::default(), Vec::<Self>::new());
        for touch in turns.iter().flat_map(Turn::actions).filter(|call| !call.failed).flat_map(|call| &call.files) {
            let at = *seen.entry(touch.resolve(project)).or_insert_with_key(|path| {
                files.push(Self { path: path.to_string(), changed: false });
                files.len() - 1
            });
            files[at].changed |= touch.changed;
        }
        files
    }

    fn resolve(&self, project: Option<&str>) -> Cow<'_, str> {
        match project {
            Some(project) if !self.path.starts_with(['/', '~']) => {
                format!("{}/{}", project.trim_end_matches('/'), self.path.trim_start_matches("./")).into()
            }
            _ => Cow::Borrowed(&self.path),
        }
    }
}
