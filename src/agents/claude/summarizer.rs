//! Asks Claude for a summary, through `claude -p`.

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
const SAFETY_VARIABLES: [&str; 4] = [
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
const PROVIDER_VARIABLES: [(&str, &str); 5] = [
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

/// Returns the provider that a settings file or the variables choose.
fn configured_provider(settings: &Path, environment: Option<&Environment>) -> Option<&'static str> {
    let settings = records::document::<Settings>(settings).unwrap_or_default();
    let is_set = |name: &str| {
        let in_settings = settings.env.get(name).map(|value| value.as_str().map_or(value.to_string(), str::to_owned));
        let value = in_settings.or_else(|| Some(environment?.variable(name)?.to_string_lossy().into_owned()));
        value.is_some_and(|value| {
            !matches!(value.trim_end_matches('/'), "" | "0" | "false" | "https://api.anthropic.com")
        })
    };
    PROVIDER_VARIABLES.iter().find(|(name, _)| is_set(name)).map(|(_, provider)| *provider)
}

impl Summarizer for Claude {
    fn provider_mismatch(&self, environment: &Environment, root: &Path, session: &SessionMeta) -> Option<String> {
        if let Some(model) = session.models.iter().find(|model| !model.contains("claude-")) {
            return Some(format!("it used the model {model}"));
        }
        // The request runs in an empty folder, where a project's settings do not apply.
        let of_project =
            |name| configured_provider(&Path::new(session.project.as_deref()?).join(".claude").join(name), None);
        let original = session
            .provider
            .as_deref()
            .or_else(|| ["settings.local.json", "settings.json"].into_iter().find_map(of_project))?;
        let current = configured_provider(Path::new(MANAGED_SETTINGS), None)
            .or_else(|| configured_provider(&root.join("settings.json"), Some(environment)))
            .unwrap_or("anthropic");
        (original != current)
            .then(|| format!("it went through {original}, and `claude` would now go through {current}"))
    }

    fn ask(&self, request: &SummaryRequest) -> Result<Value> {
        let mut command = request.command();
        command.args(["-p", "--model", request.model.unwrap_or("haiku"), "--system-prompt", request.instructions]);
        command.args([
            "--output-format",
            "json",
            "--json-schema",
            &request.schema.to_string(),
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
        command
            .envs(SAFETY_VARIABLES.map(|name| (name, "1")))
            .env_remove("CLAUDECODE")
            .env_remove("CLAUDE_CODE_ENTRYPOINT");
        let config_dir = match request.own_session {
            Some((root, _)) => account::variable_for(request.environment, root),
            None => account::own_variable(request.environment),
        };
        match config_dir {
            Some(value) => command.env(FOLDER_VARIABLE, value),
            None => command.env_remove(FOLDER_VARIABLE),
        };
        let finished = request.run(&mut command, request.input)?;
        // `result` is where a quota or login message goes, with the subtype `success`.
        match serde_json::from_slice::<Outcome>(&finished.stdout) {
            Ok(Outcome { structured_output: Some(answer), is_error: false, .. }) => Ok(answer),
            Ok(Outcome { result, subtype, .. }) => bail!(
                "claude gave no summary: {}",
                text::one_line(if result.is_empty() { &subtype } else { &result }, 200)
            ),
            Err(_) => bail!("claude failed ({})", failure_message(&finished)),
        }
    }
}
