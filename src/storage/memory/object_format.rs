//! Converting the repo between SHA-1 and SHA-256 object ids, so that it can join a remote that uses the other kind.

use std::fs;
use std::io::Seek;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use git2::{ObjectFormat, Repository, RepositoryInitOptions};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::{Repo, command};
use crate::platform::files;

/// What a git folder has that holds object ids, and is therefore made anew.
const REBUILT: [&str; 7] = ["objects", "refs", "reftable", "packed-refs", "logs", "index", "HEAD"];

/// Whether a fetch or a push failed because the two sides use different object formats.
pub fn is_mismatch(error: &anyhow::Error) -> bool {
    let message = error.to_string();
    message.contains("mismatched algorithms") || message.contains("does not support this repository's hash algorithm")
}

/// Builds a git folder with the same history in the other format, and swaps it in. The working files stay untouched.
pub fn convert(repo: Repo) -> Result<()> {
    let current = repo.root.join(".git");
    let is_simple =
        current.is_dir() && repo.git.worktrees()?.is_empty() && repo.git.find_reference("refs/stash").is_err();
    ensure!(
        is_simple,
        "the remote has another object format; remove the memory repo's worktrees and stashes, and try again"
    );
    let format = match repo.git.object_format() {
        ObjectFormat::Sha1 => ObjectFormat::Sha256,
        _ => ObjectFormat::Sha1,
    };
    let draft = tempfile::TempDir::with_prefix_in(files::DRAFT, &repo.root)?;
    let branch = repo.git.head()?.name()?.to_owned();
    let new = Repository::init_opts(
        draft.path(),
        RepositoryInitOptions::new().object_format(format).external_template(false).initial_head(&branch)?,
    )?;
    copy_history(&repo.root, draft.path())?;
    let mut index = new.index()?;
    index.read_tree(&new.head()?.peel_to_tree()?)?;
    index.write()?;

    // Hooks, keys and our lock files come along as hard links, so the locks stay held through the swap.
    for entry in fs::read_dir(&current)? {
        let name = entry?.file_name();
        let name = name.to_string_lossy();
        if !REBUILT.contains(&&*name) && !name.ends_with("_HEAD") {
            link_all(&current.join(&*name), &new.path().join(&*name))?;
        }
    }
    // Changing a setting replaces the file, so the old repo's config is not affected.
    let mut config = git2::Config::open(&new.path().join("config"))?;
    config.set_i32("core.repositoryformatversion", 1)?;
    config.set_str("extensions.objectformat", &format.to_string())?;
    if config.get_entry("extensions.refstorage").is_ok() {
        config.remove("extensions.refstorage")?;
    }
    renameat_with(CWD, new.path(), CWD, &current, RenameFlags::EXCHANGE)
        .with_context(|| format!("cannot replace {}", current.display()))
}

/// The stream can be larger than memory, and take any time.
fn copy_history(from: &Path, to: &Path) -> Result<()> {
    let mut stream = tempfile::tempfile_in(to)?;
    let mut export = command::git(from, &["fast-export", "--all", "--signed-tags=strip", "--reencode=no"]);
    command::run_interactively(export.stdout(stream.try_clone()?))?;
    stream.rewind()?;
    command::run_interactively(command::git(to, &["fast-import", "--quiet"]).stdin(stream)).map(drop)
}

fn link_all(from: &Path, to: &Path) -> Result<()> {
    if from.is_dir() && !from.is_symlink() {
        files::create_folder(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            link_all(&from.join(&name), &to.join(&name))?;
        }
        return Ok(());
    }
    let _ = fs::remove_file(to).or_else(|_| fs::remove_dir_all(to));
    fs::hard_link(from, to).with_context(|| format!("cannot copy {}", from.display()))
}
