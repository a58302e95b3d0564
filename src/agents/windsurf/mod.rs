//! Windsurf: its own store is encrypted, so only the transcripts that it writes for a hook can be read.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::agents::support::{json, paths, records};
use crate::agents::{Agent, Archiving, Profile, Scan, SessionFiles, Source};
use crate::model::session::{Recorder, ToolKind};
use crate::platform::environment::Environment;

pub struct Windsurf;

const TRANSCRIPTS: &str = "transcripts";
const HOOK: &str =
    r#"{"hooks": {"post_cascade_response_with_transcript": [{"command": "true", "show_output": false}]}}"#;

const PROFILE: Profile = Profile {
    name: "windsurf",
    product: "Windsurf",
    program: "windsurf",
    install: "the download from windsurf.com",
    color: (43, 29),
    tools: &[
        (ToolKind::Shell, &["run_command"]),
        (ToolKind::Read, &["view_file"]),
        (ToolKind::Edit, &["code_action"]),
        (ToolKind::Search, &["list_directory", "find", "grep_search"]),
        (ToolKind::Mcp, &["list_resources"]),
    ],
};

impl Agent for Windsurf {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    /// The second folder has nothing that we can read. `doctor` only counts its conversations.
    fn folders(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.home.join(".windsurf"), environment.home.join(".codeium/windsurf")]
    }

    fn discover(&self, root: &Path, scan: &mut Scan) {
        scan.add_files(root, TRANSCRIPTS, |name| name.ends_with(".jsonl"));
    }

    fn watched(&self, root: &Path) -> Vec<(PathBuf, bool)> {
        vec![(root.join(TRANSCRIPTS), false)]
    }

    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        let path = root.join(&source.key);
        let mut number = 0;
        recorder.about().native_id = paths::stem(&source.key).to_owned();
        records::for_each_record(&path, recorder, |recorder, step: Step| {
            number += 1;
            step.record(recorder, number);
        })?;
        recorder.date_ends(None, records::modified(&path));
        Ok(())
    }

    fn notes(&self, root: &Path) -> Vec<String> {
        let stored = Scan::default().list(&root.join("cascade"));
        let encrypted = stored.iter().filter(|found| found.name.ends_with(".pb")).count();
        if !root.ends_with(".codeium/windsurf") || !root.exists() {
            return Vec::new();
        }
        vec![
            format!("encrypted conversations, which only Windsurf can read and which are not listed: {encrypted}"),
            format!("it writes readable transcripts once {} has this hook: {HOOK}", root.join("hooks.json").display()),
        ]
    }

    fn archiving(&self) -> Option<&dyn Archiving> {
        Some(self)
    }
}

impl Archiving for Windsurf {
    fn session_files(&self, _: &Path, source: &Source) -> Option<SessionFiles> {
        Some(SessionFiles::of(source))
    }
}

#[derive(Deserialize)]
struct Step {
    #[serde(rename = "type")]
    kind: String,
    status: Option<String>,
    /// A step's own fields are under the name of its type.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// The fields of a step that are read by name.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outcome {
    user_response: Option<String>,
    response: Option<String>,
    cwd: Option<String>,
    exit_code: Option<i64>,
    user_rejected: Option<bool>,
}

impl Step {
    fn record(mut self, recorder: &mut Recorder, number: usize) {
        let fields = self.rest.remove(&self.kind).unwrap_or_default();
        let outcome = Outcome::deserialize(&fields).unwrap_or_default();
        match self.kind.as_str() {
            "user_input" => {
                recorder.prompt(None, &outcome.user_response.unwrap_or_default(), 0);
            }
            "planner_response" => {
                let turn = recorder.reply_before_calls(None);
                recorder.say(turn, &outcome.response.unwrap_or_default());
            }
            tool => {
                let failed = self.status.as_deref() == Some("error")
                    || outcome.exit_code.is_some_and(|code| code != 0)
                    || outcome.user_rejected == Some(true);
                recorder.work_in(&outcome.cwd.filter(|cwd| cwd.starts_with('/')).unwrap_or_default());
                let id = number.to_string();
                let turn = recorder.reply(None);
                let (input, output) = split_input_and_output(fields);
                recorder.call(turn, PROFILE.call(&id, tool, input));
                recorder.result(&id, &json::result_text(&output), failed);
            }
        }
    }
}

/// A tool's step holds its input and its output side by side, with URIs for paths.
fn split_input_and_output(fields: Value) -> (Value, Value) {
    let Value::Object(mut input) = fields else { return (fields, Value::Null) };
    let output = ["output", "content"].iter().find_map(|name| input.shift_remove(*name));
    for (_, value) in input.iter_mut().filter(|(name, _)| !name.ends_with("content")) {
        if let Some(path) = value.as_str().and_then(paths::from_uri) {
            *value = path.into();
        }
    }
    (input.into(), output.unwrap_or_default())
}
