//! One question to Codex's model, through `codex exec --ephemeral`.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::settings::{OPENAI, Settings};
use super::{Codex, FOLDER_VARIABLE, folder};
use crate::agents::asking::{Oracle, Question, complaint};
use crate::environment::Environment;
use crate::session::About;

const CHEAP_MODEL: &str = "gpt-6-luna";
const FEATURES_OFF: [&str; 5] = ["hooks", "code_mode_host", "shell_tool", "plugins", "apps"];
const OVERRIDES: [&str; 5] = [
    "web_search=\"disabled\"",
    "agents.enabled=false",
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

impl Oracle for Codex {
    fn strays(&self, _: &Environment, root: &Path, session: &About) -> Option<String> {
        let (then, settings) = (session.provider.as_deref().unwrap_or(OPENAI), Settings::read(root));
        let is_foreign = |model: &&String| {
            model.contains("oss") || !["gpt-", "codex", "o1", "o3", "o4"].iter().any(|start| model.starts_with(start))
        };
        match session.models.iter().find(is_foreign) {
            _ if then != settings.provider() => {
                Some(format!("it went through {then}, and `codex` would now go through {}", settings.provider()))
            }
            Some(model) if then == OPENAI && settings.openai_base_url.is_none() => {
                Some(format!("it used the model {model}"))
            }
            _ => None,
        }
    }

    fn ask(&self, question: &Question) -> Result<Value> {
        let usual = folder(question.environment);
        let root = question.own.map_or(&*usual, |(root, _)| root);
        let codex = |arguments: &[&str]| {
            let mut command = question.command();
            command.args(arguments).envs((root != usual).then_some((FOLDER_VARIABLE, root)));
            command
        };
        let settings = Settings::read(root);
        let chosen =
            question.environment.variable("EVERYWHERE_CODEX_MODEL").and_then(|model| model.to_str()).or(question.model);
        // Another provider need not have OpenAI's models, but it has the one that the session used.
        let used =
            question.own.and_then(|(_, session)| session.models.last()).filter(|_| settings.provider() != OPENAI);
        let model = chosen.map(str::to_owned).or(used.cloned()).unwrap_or_else(|| {
            let offered = listing::<Catalog>(question, codex(&["debug", "models"]))
                .map(|catalog| catalog.models)
                .unwrap_or_default();
            let cheap =
                ["-luna", "-mini"].iter().find_map(|ending| offered.iter().find(|model| model.name.ends_with(ending)));
            cheap.map_or(CHEAP_MODEL, |model| &model.name).to_owned()
        });

        let (schema, instructions) = (question.scratch.join("schema.json"), question.scratch.join("instructions.md"));
        std::fs::write(&schema, question.schema.to_string())
            .and_then(|()| std::fs::write(&instructions, question.instructions))?;
        let mut command = codex(&["exec", "--ephemeral", "--skip-git-repo-check", "-s", "read-only", "-m", &model]);
        let mut overrides = OVERRIDES.map(str::to_owned).to_vec();
        overrides.push(format!("model_instructions_file={}", Value::from(instructions.to_string_lossy())));
        // Ignoring the config would also drop its provider, and send a local model's session to OpenAI.
        if settings.provider() == OPENAI && settings.openai_base_url.is_none() {
            command.arg("--ignore-user-config");
        } else {
            let servers: Vec<Named> = listing(question, codex(&["mcp", "list", "--json"]))
                .context("cannot tell which MCP servers to turn off")?;
            overrides.extend(
                servers
                    .iter()
                    .map(|server| format!("mcp_servers.{}.enabled=false", server.name))
                    .chain(["notify=[]".to_owned()]),
            );
        }
        command
            .args(FEATURES_OFF.iter().flat_map(|name| ["--disable", name]))
            .args(overrides.iter().flat_map(|it| ["-c", it]));
        // `$name` would pull in that skill, and so would `\$name`.
        let done =
            question.run(command.arg("--output-schema").arg(schema).arg("-"), &question.input.replace('$', "＄"))?;
        ensure!(done.status.success(), "codex failed ({})", complaint(&done));
        serde_json::from_str(&String::from_utf8_lossy(&done.stdout).replace('＄', "$"))
            .context("codex did not answer in JSON")
    }
}

fn listing<T: DeserializeOwned>(question: &Question, mut command: Command) -> Result<T> {
    Ok(serde_json::from_slice(&question.run(&mut command, "")?.stdout)?)
}
