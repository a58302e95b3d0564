//! The skills that teach an agent to use everywhere.

use std::path::Path;

use crate::agents::PluginFiles;

/// Embeds files from a folder of `assets`, as an array of each file's name and text.
macro_rules! assets {
    ($folder:literal, $($name:literal),+ $(,)?) => {
        [$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/", $folder, "/", $name)))),+]
    };
}
pub(crate) use assets;

/// Returns the skills to install for an agent that finds `skills/NAME/SKILL.md` in this folder.
pub fn files(folder: &Path, agent: &str) -> PluginFiles {
    let all = assets!("skills", "everywhere-recall/SKILL.md", "everywhere-save/SKILL.md", "everywhere-memory/SKILL.md");
    all.map(|(name, text)| (folder.join("skills").join(name), text.replace("AGENT", agent))).into()
}
