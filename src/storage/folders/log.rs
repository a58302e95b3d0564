//! What has to be remembered for projects and `exclude` to hold after folders and transcripts are gone.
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
    Folder {
        path: PathBuf,
        identity: String,
    },
    /// The path was a link to `target`, or a worktree of the checkout at `target`.
    Alias {
        path: PathBuf,
        target: PathBuf,
    },
    #[serde(alias = "remote")]
    Repository(Sighting),
    Moved(Move),
    /// The session with this id was excluded because of this path.
    Session {
        path: PathBuf,
        id: String,
    },
}

/// A repository's main checkout was at this path.
#[derive(Debug, Default, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Sighting {
    pub path: PathBuf,
    /// The identity of its git directory.
    pub identity: String,
    /// The identity of `origin` as its config file has it. The repository is examined again when this changes.
    pub origin: Option<String>,
    /// The same after the user's `insteadOf` settings.
    pub remote: Option<String>,
    pub root_commit: Option<String>,
    /// Whether it had no commit yet.
    pub is_empty: bool,
    /// When it came to this path, in milliseconds since 1970.
    pub since: i64,
}

/// The user said with `project move` that the sessions of one folder belong to another.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Move {
    pub path: PathBuf,
    pub target: PathBuf,
    /// In milliseconds since 1970.
    pub time: i64,
    /// Whether nothing was at `path`. A folder that is made there later then keeps its own sessions.
    pub was_gone: bool,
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

/// Rewrites the log without the facts that `is_unwanted` picks. Lines that cannot be read stay.
pub fn remove(path: &Path, is_unwanted: impl Fn(&Fact) -> bool) -> anyhow::Result<()> {
    let text = files::try_read_text(path, limits::DOCUMENT)?;
    let is_kept = |line: &&str| !serde_json::from_str::<LogLine>(line).is_ok_and(|line| is_unwanted(&line.fact));
    let kept: String = text.split_inclusive('\n').filter(is_kept).collect();
    if kept.len() < text.len() { files::replace(path, kept.as_bytes()) } else { Ok(()) }
}

/// Appends in one write, so that the lines of two processes cannot mix.
pub fn append(path: &Path, facts: Vec<Fact>) -> anyhow::Result<()> {
    // The first line break ends any line that a full disk cut short.
    let mut text = String::from("\n");
    for fact in facts {
        // A path that is not UTF-8 cannot be written, and no transcript can name it either.
        if let Ok(line) = serde_json::to_string(&LogLine { format_version: FORMAT_VERSION, fact }) {
            text.extend([&line, "\n"]);
        }
    }
    files::create_folder(path.parent().unwrap_or(path))?;
    Ok(File::options().create(true).append(true).mode(0o600).open(path)?.write_all(text.as_bytes())?)
}
