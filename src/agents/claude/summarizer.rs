//! One question to Claude, through `claude -p`.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::Value;

use super::{Claude, FOLDER_VARIABLE, account};
use crate::agents::support::program::failure_message;
use crate::agents::support::records;
use crate::agents::{Summarizer, SummaryRequest};
use crate::model::session::{SessionMeta, text};
use crate::platform::environment::Environment;

/// Without the second setting, a slow run deletes the user's old transcripts.
const SETTINGS: &str = r#"{"disableAllHooks":true,"cleanupPeriodDays":36500}"#;
/// Without `DISABLE_ATTACHMENTS`, an `@path` in the input sends that file.
const SWITCHES: [&str; 4] = [
    "CLAUDE_CODE_SAFE_MODE",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS",
    "CLAUDE_CODE_MAX_RETRIES",
];
/// A company's settings, which win over the user's.
const MANAGED_SETTINGS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};
/// The variables that choose a provider, and its name in a transcript.
const ROUTES: [(&str, &str); 5] = [
    ("CLAUDE_CODE_USE_BEDROCK", "bedrock"),
    ("CLAUDE_CODE_USE_VERTEX", "vertex"),
    ("CLAUDE_CODE_USE_FOUNDRY", "foundry"),
    ("CLAUDE_CODE_USE_GATEWAY", "gateway"),
    ("ANTHROPIC_BASE_URL", "customEndpoint"),
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    env: HashMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outcome {
    structured_output: Option<Value>,
    is_error: bool,
    subtype: String,
    result: String,
}

/// The provider that a settings file or the variables choose.
fn route(settings: &Path, environment: Option<&Environment>) -> Option<&'static str> {
    let settings = records::document::<Settings>(settings).unwrap_or_default();
    let is_set = |name: &str| {
        let in_settings = settings.env.get(name).map(|value| value.as_str().map_or(value.to_string(), str::to_owned));
        let value = in_settings.or_else(|| Some(environment?.variable(name)?.to_string_lossy().into_owned()));
        value.is_some_and(|value| {
            !matches!(value.trim_end_matches('/'), "" | "0" | "false" | "https://api.anthropic.com")
        })
    };
    ROUTES.iter().find(|(name, _)| is_set(name)).map(|(_, route)| *route)
}

impl Summarizer for Claude {
    fn provider_mismatch(&self, environment: &Environment, root: &Path, session: &SessionMeta) -> Option<String> {
        if let Some(model) = session.models.iter().find(|model| !model.contains("claude-")) {
            return Some(format!("it used the model {model}"));
        }
        // The question is asked from an empty folder, where a project's settings do not apply.
        let of_project = |name| route(&Path::new(session.project.as_deref()?).join(".claude").join(name), None);
        let then = session
            .provider
            .as_deref()
            .or_else(|| ["settings.local.json", "settings.json"].into_iter().find_map(of_project))?;
        let now = route(Path::new(MANAGED_SETTINGS), None)
            .or_else(|| route(&root.join("settings.json"), Some(environment)))
            .unwrap_or("anthropic");
        (then != now).then(|| format!("it went through {then}, and `claude` would now go through {now}"))
    }

    fn ask(&self, question: &SummaryRequest) -> Result<Value> {
        let mut command = question.command();
        command.args(["-p", "--model", question.model.unwrap_or("haiku"), "--system-prompt", question.instructions]);
        command.args([
            "--output-format",
            "json",
            "--json-schema",
            &question.schema.to_string(),
            "--max-turns",
            "3",
            "--tools",
            "",
        ]);
        command.args([
            "--strict-mcp-config",
            "--disable-slash-commands",
            "--no-session-persistence",
            "--settings",
            SETTINGS,
        ]);
        command.envs(SWITCHES.map(|name| (name, "1"))).env_remove("CLAUDECODE").env_remove("CLAUDE_CODE_ENTRYPOINT");
        let config_dir = match question.own {
            Some((root, _)) => account::variable_for(question.environment, root),
            None => account::own_variable(question.environment),
        };
        match config_dir {
            Some(value) => command.env(FOLDER_VARIABLE, value),
            None => command.env_remove(FOLDER_VARIABLE),
        };
        let done = question.run(&mut command, question.input)?;
        // `result` is where a quota or login message goes, with the subtype `success`.
        match serde_json::from_slice::<Outcome>(&done.stdout) {
            Ok(Outcome { structured_output: Some(answer), is_error: false, .. }) => Ok(answer),
            Ok(Outcome { result, subtype, .. }) => bail!(
                "claude gave no summary: {}",
                text::one_line(if result.is_empty() { &subtype } else { &result }, 200)
            ),
            Err(_) => bail!("claude failed ({})", failure_message(&done)),
        }
    }
}
