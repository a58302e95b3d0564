//! Asks Codex's model for a summary, through `codex exec --ephemeral`.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::settings::{OPENAI, Settings};
use super::{Codex, FOLDER_VARIABLE, folder};
use crate::agents::support::program::failure_message;
use crate::agents::{Summarizer, SummaryRequest};
use crate::model::session::SessionMeta;
use crate::platform::environment::Environment;

const CHEAP_MODEL: &str = "gpt-6-luna";
const FEATURES_OFF: [&str; 7] = ["hooks", "code_mode_host", "shell_tool", "plugins", "apps", "multi_agent", "memories"];
/// Codex 0.177.4 needs this to turn off sub-agents. Codex 0.142.5 refuses it, and goes by the feature `multi_agent`.
const NO_SUBAGENTS: [&str; 2] = ["-c", "agents.enabled=false"];
const OVERRIDES: [&str; 6] = [
    "web_search=\"disabled\"",
    "notify=[]",
    "developer_instructions=\"\"",
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "model_reasoning_effort=\"low\"",
];

#[derive(Deserialize)]
struct Catalog {
    models: Vec<Named>,
}

/// A model, or an MCP server.
#[derive(Deserialize)]
struct Named {
    #[serde(alias = "slug")]
    name: String,
}

impl Summarizer for Codex {
    fn provider_mismatch(&self, _: &Environment, root: &Path, session: &SessionMeta) -> Option<String> {
        let original = session.provider.as_deref().unwrap_or(OPENAI);
        let settings = match Settings::try_read(root) {
            Ok(settings) => settings,
            Err(error) => return Some(format!("the provider that `codex` would use is unknown: {error:#}")),
        };
        let is_foreign = |model: &&String| {
            model.contains("oss") || !["gpt-", "codex", "o1", "o3", "o4"].iter().any(|start| model.starts_with(start))
        };
        let current = settings.provider();
        if original != current {
            return Some(format!("it went through {original}, and `codex` would now go through {current}"));
        }
        if original == OPENAI
            && !settings.has_openai_base_url()
            && let Some(model) = session.models.iter().find(is_foreign)
        {
            return Some(format!("it used the model {model}"));
        }
        None
    }

    fn ask(&self, request: &SummaryRequest) -> Result<Value> {
        let usual = folder(request.environment);
        let root = request.own_session.map_or(&*usual, |(root, _)| root);
        let codex = |arguments: &[&str]| {
            let mut command = request.command();
            // An inherited value may be relative, and the command runs in another directory.
            let is_named = root != usual || request.environment.variable(FOLDER_VARIABLE).is_some();
            if is_named {
                command.env(FOLDER_VARIABLE, root);
            }
            command.args(arguments);
            command
        };
        let settings = Settings::try_read(root)?;
        let chosen =
            request.environment.variable("EVERYWHERE_CODEX_MODEL").and_then(|model| model.to_str()).or(request.model);
        // Another provider need not have OpenAI's models, but it has the one that the session used.
        let used = request
            .own_session
            .and_then(|(_, session)| session.models.last())
            .filter(|_| settings.provider() != OPENAI);
        let model = chosen
            .map(str::to_owned)
            .or(used.cloned())
            .unwrap_or_else(|| cheap_model(request, codex(&["debug", "models"])));

        let schema = request.scratch.join("schema.json");
        let instructions = request.scratch.join("instructions.md");
        std::fs::write(&schema, request.schema.to_string())?;
        std::fs::write(&instructions, request.instructions)?;
        let mut command = codex(&["exec", "--ephemeral", "--skip-git-repo-check", "-s", "read-only", "-m", &model]);
        let mut overrides = OVERRIDES.map(str::to_owned).to_vec();
        overrides.push(format!("model_instructions_file={}", Value::from(instructions.to_string_lossy())));
        let switches = feature_switches(request, &codex)?;
        if settings.can_ignore_user_config() {
            command.arg("--ignore-user-config");
        } else {
            // With the same switches, the list leaves out the servers of plugins, which are off already.
            let mut list = codex(&["mcp", "list", "--json"]);
            list.args(&switches);
            let servers: Vec<Named> =
                run_for_json(request, list).context("cannot tell which MCP servers to turn off")?;
            // A name may have a dot in it, which a dotted key cannot express.
            let entries: Vec<String> =
                servers.into_iter().map(|server| format!("{}={{enabled=false}}", Value::from(server.name))).collect();
            overrides.push(format!("mcp_servers={{{}}}", entries.join(",")));
        }
        command.args(switches).args(overrides.iter().flat_map(|setting| ["-c", setting]));
        // `$name` would pull in that skill, and so would `\$name`.
        let finished =
            request.run(command.arg("--output-schema").arg(schema).arg("-"), &request.input.replace('$', "＄"))?;
        ensure!(finished.status.success(), "codex failed ({})", failure_message(&finished));
        serde_json::from_str(&String::from_utf8_lossy(&finished.stdout).replace('＄', "$"))
            .context("codex did not answer in JSON")
    }
}

/// Picks a cheap model among those that `list_models` prints.
fn cheap_model(request: &SummaryRequest, list_models: Command) -> String {
    let offered = run_for_json::<Catalog>(request, list_models).map(|catalog| catalog.models).unwrap_or_default();
    let cheap = ["-luna", "-mini"].iter().find_map(|ending| offered.iter().find(|model| model.name.ends_with(ending)));
    cheap.map_or(CHEAP_MODEL, |model| &model.name).to_owned()
}

/// Returns the arguments that turn off the tools of this version of Codex, which refuses a feature that it does not
/// know.
fn feature_switches(request: &SummaryRequest, codex: &impl Fn(&[&str]) -> Command) -> Result<Vec<&'static str>> {
    let mut switches = Vec::new();
    let mut listed = request.run(codex(&["features", "list"]).args(NO_SUBAGENTS), "")?;
    if listed.status.success() {
        switches.extend(NO_SUBAGENTS);
    } else {
        listed = request.run(&mut codex(&["features", "list"]), "")?;
    }
    ensure!(listed.status.success(), "`codex features list` failed ({})", failure_message(&listed));
    let table = String::from_utf8_lossy(&listed.stdout);
    for name in FEATURES_OFF {
        if table.lines().any(|row| row.split_whitespace().next() == Some(name)) {
            switches.extend(["--disable", name]);
        }
    }
    Ok(switches)
}

fn run_for_json<T: DeserializeOwned>(request: &SummaryRequest, mut command: Command) -> Result<T> {
    Ok(serde_json::from_slice(&request.run(&mut command, "")?.stdout)?)
}
