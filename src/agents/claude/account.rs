//! Points Claude Code at the account that a store belongs to.
//!
//! `CLAUDE_CONFIG_DIR=~/.claude` is not the same as leaving the variable unset. With it, Claude Code reads
//! `~/.claude/.claude.json` instead of `~/.claude.json`. On macOS it also names its Keychain entry after the variable's
//! exact text, so even a trailing slash selects another login.

use std::ffi::OsString;
use std::path::Path;

use super::{FOLDER_VARIABLE, folder};
use crate::platform::environment::Environment;

/// Returns the user's own `CLAUDE_CONFIG_DIR`, as they spelled it. A relative path is made absolute, because Claude
/// Code will run in another directory.
pub fn own_variable(environment: &Environment) -> Option<OsString> {
    let value = environment.variable(FOLDER_VARIABLE)?;
    if Path::new(value).is_absolute() { Some(value.to_owned()) } else { Some(environment.resolve(value).into()) }
}

/// Returns the `CLAUDE_CONFIG_DIR` that selects the store at `root`, or `None` if the variable has to be unset.
pub fn variable_for(environment: &Environment, root: &Path) -> Option<OsString> {
    if root == folder(environment) {
        own_variable(environment)
    } else if root == environment.home.join(".claude") {
        None
    } else {
        Some(root.into())
    }
}
