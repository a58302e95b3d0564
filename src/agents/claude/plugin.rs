//! The files of our plugin. They go in `skills/`, where Claude Code loads them with no change to any settings file.

use std::path::Path;

use serde_json::Value;

use crate::agents::PluginFiles;
use crate::agents::support::skills::assets;
use crate::platform::process::quote;

/// The copy that we install names the program by its path, which an editor's `PATH` may not lead to.
pub fn files(folder: &Path, program: &str) -> PluginFiles {
    let all = assets!(
        "claude-plugin",
        ".claude-plugin/plugin.json",
        ".mcp.json",
        "hooks/hooks.json",
        "skills/recall/SKILL.md",
        "skills/session-save/SKILL.md",
        "skills/memory/SKILL.md",
        "skills/everywhere-setup/SKILL.md",
        "skills/everywhere-codex-setup/SKILL.md",
        "skills/everywhere-codex-uninstall/SKILL.md",
    );
    let hook = |program: &str| format!("command -v {program} >/dev/null || exit 0; exec {program} --hook");
    let field = |command: &str| format!("\"command\": {}", Value::from(command));
    let with_program_path = |text: &str| {
        let text = text.replace(&field("everywhere"), &field(program));
        text.replace(&field(&hook("everywhere")), &field(&hook(&quote(program))))
    };
    all.map(|(name, text)| (folder.join("skills/everywhere").join(name), with_program_path(text))).into()
}
