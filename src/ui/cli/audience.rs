//! Telling whether an agent runs this program, so that whatever it prints goes to a model.

use std::io::{self, IsTerminal};

use crate::features::history::History;
use crate::platform::environment::Environment;

/// Variables that agents set for the commands that they run, and that a person's own shell does not have.
const AGENT_VARIABLES: [&str; 14] = [
    // Several agents follow this convention.
    "AI_AGENT",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_SANDBOX",
    "CODEX_CI",
    // Tabnine CLI is built on Gemini CLI.
    "GEMINI_CLI",
    "OPENCODE",
    "COPILOT_CLI",
    "COPILOT_AGENT_SESSION_ID",
    "QWEN_CODE",
    "CURSOR_AGENT",
    "AMP_CURRENT_THREAD_ID",
    "ANTIGRAVITY_AGENT",
];

/// Other agents are known only by the values that they set together.
const AGENT_SETTINGS: [&[(&str, &str)]; 3] = [
    &[("AGENT", "amp")],
    // Kimi Code.
    &[("TERM", "dumb"), ("NO_COLOR", "1"), ("GIT_TERMINAL_PROMPT", "0")],
    // Mistral Vibe. Up to 3.0 it also set `CI`.
    &[("NONINTERACTIVE", "1"), ("NO_TTY", "1")],
];

/// The variable that shows that an agent runs this program, if one does.
pub fn agent_variable(environment: &Environment) -> Option<&'static str> {
    if let Some(name) = AGENT_VARIABLES.into_iter().find(|name| environment.variable(name).is_some()) {
        return Some(name);
    }
    // Old versions of Claude Code set only this one. Its editor extensions also set it in a person's terminal.
    if environment.variable("CLAUDECODE").is_some() && !io::stdout().is_terminal() {
        return Some("CLAUDECODE");
    }
    let has = |(name, value): &(&str, &str)| environment.variable(name).is_some_and(|set| set == *value);
    AGENT_SETTINGS.into_iter().find(|settings| settings.iter().all(has)).map(|settings| settings[0].0)
}

/// Why output is being redacted, as the end of a sentence.
pub fn reason(history: &History) -> String {
    match agent_variable(&history.environment) {
        Some(name) => format!("the variable {name} shows that an agent runs this command"),
        None => "--redact was given".to_owned(),
    }
}
