//! What has to be remembered for `exclude` to hold after folders and transcripts are gone.
//!
//! The log holds facts, never verdicts, so taking an entry out of `exclude` takes effect at once. It is outside the
//! cache, so it outlives the index.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::platform::files;
use crate::platform::limits;

pub const FILE: &str = "folders.jsonl";
const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Fact {
    /// The folder with this identity was at this path. A rename keeps the identity.
    Folder { path: PathBuf, identity: String },
    /// The path was a link to `target`, or a worktree of the checkout at `target`.
    Alias { path: PathBuf, target: PathBuf },
    /// The excluded checkout at this path had this remote.
    Remote { path: PathBuf, remote: String },
    /// The session with this id was excluded because of this path.
    Session { path: PathBuf, id: String },
}

#[derive(Serialize, Deserialize)]
struct LogLine {
    format_version: u32,
    #[serde(flatten)]
    fact: Fact,
}

/// A line that cannot be read costs only itself.
pub fn read(path: &Path) -> anyhow::Result<Vec<Fact>> {
    let text = files::try_read_text(path, limits::DOCUMENT)?;
    Ok(text.lines().filter_map(|line| serde_json::from_str::<LogLine>(line).ok()).map(|line| line.fact).collect())
}

/// Appends in one write, so that the lines of two processes cannot mix.
pub fn append(path: &Path, stats: Vec<Fact>) -> anyhow::Result<()> {
    // The first line break ends any line that a full disk cut short.
    let mut text = String::from("\n");
    for fact in stats {
        // A path that is not UTF-8 cannot be written, and no transcript can name it either.
        if let Ok(line) = serde_json::to_string(&LogLine { format_version: FORMAT_VERSION, fact }) {
            text.extend([&line, "\n"]);
        }
    }
    files::create_folder(path.parent().unwrap_or(path))?;
    Ok(File::options().create(true).append(true).mode(0o600).open(path)?.write_all(text.as_bytes())?)
}
