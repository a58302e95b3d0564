//! Keeping the number of git's loose objects down.

use std::path::Path;

use anyhow::Result;

use super::{Repo, Unfinished, command};
use crate::platform::environment::Environment;

/// Has git pack the objects of our commits, once there are many. Looking costs only one small listing.
pub fn pack(environment: &Environment, root: &Path) -> Result<()> {
    const MAX_LOOSE: usize = 1024;
    // Git estimates their number from this one of its 256 folders too.
    let loose = root.join(".git/objects/17").read_dir().map_or(0, Iterator::count) * 256;
    if loose <= MAX_LOOSE || environment.program("git").is_none() {
        return Ok(());
    }
    let _locked = match Repo::open(root) {
        Err(error) if error.is::<Unfinished>() => return Ok(()),
        repo => repo?,
    };
    let limit = format!("gc.auto={MAX_LOOSE}");
    let arguments = ["-c", &limit, "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet"];
    command::run(&mut command::git(root, &arguments), b"").map(drop)
}
