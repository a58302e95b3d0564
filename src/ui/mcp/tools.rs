//! The table of tools, which gives both the schemas that a client sees and the checks on its arguments.

use std::time::Duration;

use crate::features::history::History;
use crate::features::privacy::PrivacyView;
use crate::index::{Freshness, LookupError};
use anyhow::{Result, anyhow, bail, ensure};
use rmcp::model::{self, JsonObject, ToolAnnotations};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{find, reports, show};

/// How long to wait for another process that is indexing.
const TIMEOUT: Duration = Duration::from_secs(2);

pub struct Tool {
    pub name: &'static str,
    description: &'static str,
    required: &'static [Parameter],
    optional: &'static [Parameter],
    run: fn(&PrivacyView, &Arguments) -> Result<String>,
}

/// A name, a type and a description.
struct Parameter(&'static str, Kind, &'static str);

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Count,
    Flag,
}

/// The arguments of all the tools. Each tool lets only its own through.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Arguments {
    pub name: Option<String>,
    pub category: Option<String>,
    pub failed: bool,
    pub path: String,
    pub query: String,
    pub project: Option<String>,
    pub cli: Option<String>,
    pub since: Option<String>,
    pub until: Option<String>,
    pub headless: bool,
    pub limit: Option<usize>,
    pub offset: usize,
    pub id: String,
    pub turn: usize,
    pub full: bool,
}

const QUERY: Parameter = Parameter(
    "query",
    Kind::Text,
    "Words, \"a phrase\", -without, and filters: branch:main model:opus file:cart.py tool:bash tag:auth \
     in:prompt|reply|input|output|summary",
);
const PROJECT: Parameter =
    Parameter("project", Kind::Text, "Only this project: a path, \".\" for the current one, or part of a name");
const CLI: Parameter = Parameter("cli", Kind::Text, "Only this agent's sessions, such as claude or codex");
const SINCE: Parameter = Parameter("since", Kind::Text, "Only sessions active since: 7d, yesterday, 2027-01-31");
const UNTIL: Parameter = Parameter("until", Kind::Text, "Only sessions active until then");
const LIMIT: Parameter = Parameter("limit", Kind::Count, "The most results on a page");
const OFFSET: Parameter = Parameter("offset", Kind::Count, "How many results to skip, as a page's last line says");
const SESSION: Parameter = Parameter("id", Kind::Text, "Only this session and its sub-agents");
const NAME: Parameter = Parameter("name", Kind::Text, "Only those with this in their name");

pub static TOOLS: [Tool; 8] = [
    Tool {
        name: "recall",
        description: "A short digest of what was done or decided before on a topic, from the user's notes and past \
            sessions with all coding agents. Takes keywords or a question. Start here.",
        required: &[QUERY],
        optional: &[PROJECT, CLI, SINCE, UNTIL, LIMIT, OFFSET],
        run: find::recall,
    },
    Tool {
        name: "list_sessions",
        description: "Lists the user's past sessions with all coding agents, the latest first.",
        required: &[],
        optional: &[
            PROJECT,
            CLI,
            SINCE,
            UNTIL,
            Parameter("headless", Kind::Flag, "Include runs that a script started"),
            LIMIT,
            OFFSET,
        ],
        run: find::list,
    },
    Tool {
        name: "search_sessions",
        description: "Searches the prompts, replies, tool inputs and tool outputs of past sessions, the best match \
            first. Each hit names its turn, for show_session.",
        required: &[QUERY],
        optional: &[PROJECT, CLI, SINCE, UNTIL, LIMIT, OFFSET],
        run: find::search,
    },
    Tool {
        name: "show_session",
        description: "Reads a past session or one of its sub-agents, a page at a time, from any turn.",
        required: &[Parameter("id", Kind::Text, "A session's id, its agent's id for it, or the start of either")],
        optional: &[
            Parameter("turn", Kind::Count, "The turn to start at; the first is 0"),
            Parameter("offset", Kind::Count, "Where to go on within that turn, as a page's last line says"),
            Parameter("full", Kind::Flag, "Include reasoning, and tool inputs and outputs in full"),
        ],
        run: show::session,
    },
    Tool {
        name: "session_files",
        description: "Lists the past sessions that changed or read a file or folder, in any worktree, writers first.",
        required: &[Parameter("path", Kind::Text, "A file or folder")],
        optional: &[PROJECT, CLI, SINCE, UNTIL, LIMIT, OFFSET],
        run: reports::files,
    },
    Tool {
        name: "session_tools",
        description: "Lists the tool calls of past sessions, the latest first.",
        required: &[],
        optional: &[
            SESSION,
            NAME,
            Parameter("category", Kind::Text, "exec, research, edit, todo, task or browser"),
            Parameter("failed", Kind::Flag, "Only calls that failed"),
            PROJECT,
            CLI,
            SINCE,
            UNTIL,
            LIMIT,
            OFFSET,
        ],
        run: reports::tools,
    },
    Tool {
        name: "session_skills",
        description: "Lists where skills and custom slash commands were used, and by whom, the latest first.",
        required: &[],
        optional: &[SESSION, NAME, PROJECT, CLI, SINCE, UNTIL, LIMIT, OFFSET],
        run: reports::skills,
    },
    Tool {
        name: "session_lineage",
        description: "Draws the tree of hand-offs, forks and sub-agents that a session is in.",
        required: &[Parameter("id", Kind::Text, "The id of any member, or the start of it")],
        optional: &[LIMIT, OFFSET],
        run: reports::lineage,
    },
];

impl Tool {
    fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.required.iter().chain(self.optional)
    }

    pub fn describe(&self) -> model::Tool {
        let property = |Parameter(name, kind, description): &Parameter| {
            let schema = match kind {
                Kind::Text => json!({"type": "string", "description": description}),
                Kind::Count => json!({"type": "integer", "minimum": 0, "description": description}),
                Kind::Flag => json!({"type": "boolean", "description": description}),
            };
            (name.to_string(), schema)
        };
        let schema = JsonObject::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), Value::Object(self.parameters().map(property).collect())),
            ("required".into(), self.required.iter().map(|parameter| parameter.0).collect()),
        ]);
        let annotations = ToolAnnotations::new().read_only(true).open_world(false);
        model::Tool::new(self.name, self.description, schema).with_annotations(annotations)
    }

    pub fn call(&self, history: &History, given: JsonObject) -> Result<String> {
        let arguments = self.check(given)?;
        let mut note = "";
        let outcome = history.recovering(|| {
            note = match history.refresh(TIMEOUT, &mut |_| true)? {
                Freshness::Unfinished => "Another process is still indexing, so sessions may be missing.",
                _ => "",
            };
            (self.run)(&PrivacyView::new(history, &*history.catalog()?)?, &arguments)
        });
        // Only now, since it is by its type that a miss is known and tried again.
        let for_a_model = |error: anyhow::Error| match error.downcast_ref() {
            Some(LookupError::Unknown(id)) => {
                anyhow!("no session has the id {id:?}; list_sessions and search_sessions give the ids")
            }
            _ => error,
        };
        match outcome.map_err(for_a_model) {
            outcome if note.is_empty() => outcome,
            Ok(text) => Ok(format!("{note}\n{text}")),
            Err(error) => Err(error.context(note.trim_end_matches('.'))),
        }
    }

    fn check(&self, mut given: JsonObject) -> Result<Arguments> {
        // Some models fill in every argument, with these for the ones that they do not mean.
        given.retain(|_, value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()));
        for (name, value) in &given {
            let Some(Parameter(_, kind, _)) = self.parameters().find(|parameter| parameter.0 == name) else {
                let names: Vec<&str> = self.parameters().map(|parameter| parameter.0).collect();
                bail!("{} has no argument `{name}`; it takes {}", self.name, names.join(", "));
            };
            let (fits, wanted) = match kind {
                Kind::Text => (value.is_string(), "a string"),
                Kind::Count => (value.is_u64(), "a whole number, 0 or more"),
                Kind::Flag => (value.is_boolean(), "true or false"),
            };
            ensure!(fits, "`{name}` must be {wanted}, not {value}");
        }
        for Parameter(name, ..) in self.required {
            ensure!(given.contains_key(*name), "{} needs the argument `{name}`", self.name);
        }
        Ok(serde_json::from_value(Value::Object(given))?)
    }
}
