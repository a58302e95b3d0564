//! The skills that teach an agent to use everywhere.

use std::path::{Path, PathBuf};

/// Files to install, each with its text.
pub type PluginFiles = Vec<(PathBuf, String)>;

/// The text of each of these files in a folder of `assets`, after its name.
macro_rules! assets {
    ($folder:literal, $($name:literal),+ $(,)?) => {
        [$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/", $folder, "/", $name)))),+]
    };
}
pub(super) use assets;

/// For an agent that finds `skills/NAME/SKILL.md` in this folder.
pub(super) fn skills(folder: &Path, agent: &str) -> PluginFiles {
    let all = assets!("skills", "everywhere-recall/SKILL.md", "everywhere-save/SKILL.md", "everywhere-memory/SKILL.md");
    all.map(|(name, text)| (folder.join("skills").join(name), text.replace("AGENT", agent))).into()
}
