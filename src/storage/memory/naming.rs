//! The names of folders. A name never identifies a record, since the user may rename it. Its `meta.yaml` does that.

use std::path::Path;

use super::Meta;
use crate::model::session::{Time, path_digest};

/// `projects/<name>-<hash>`, for a project that is known by its remote or by its path.
pub fn project_folder(identity: &str) -> String {
    let identity = if identity == "/" { identity } else { identity.trim_end_matches('/') };
    let last = identity.rsplit('/').next().unwrap_or_default().trim_start_matches('.');
    let name: String =
        last.chars().map(|it| if it.is_control() || "\\:*?\"<>|".contains(it) { '-' } else { it }).take(60).collect();
    format!("projects/{}-{}", if name.is_empty() { "unknown" } else { &name }, &path_digest(identity)[..8])
}

/// The short id that is the same on every machine and that no other session has.
pub(super) fn long_id(native_id: &str) -> String {
    format!("{}{}", short_id(native_id), &path_digest(native_id)[..8])
}

fn short_id(native_id: &str) -> String {
    let short: String = native_id.chars().filter(char::is_ascii_alphanumeric).take(12).collect();
    if short.is_empty() { "unknown".to_owned() } else { short }
}

/// Returns `<project>/sessions/<date>-<id>`. Ids that are ordered by time can start alike, so a session gets its long
/// id if another has taken the short one.
pub fn record_folder(root: &Path, project: &str, native_id: &str, started: Time) -> String {
    let folder = |id: String| format!("{project}/sessions/{}-{id}", started.utc().format("%Y-%m-%d"));
    let short = folder(short_id(native_id));
    let long = folder(long_id(native_id));
    let has_this_session = |folder: &str| Meta::read(&root.join(folder)).session_id().as_deref() == Some(native_id);
    if has_this_session(&short) {
        short
    } else if root.join(&short).exists() || has_this_session(&long) {
        long
    } else {
        short
    }
}

/// The record's folder, if this is the path of a file in one.
pub(super) fn record_of(path: &str) -> Option<&str> {
    let (folder, _) = path.rsplit_once('/')?;
    matches!(folder.split('/').collect::<Vec<_>>()[..], ["projects", _, "sessions", _]).then_some(folder)
}

/// The project's folder, if this is the path of something in one.
pub(super) fn project_of(path: &str) -> Option<&str> {
    let (name, _) = path.strip_prefix("projects/")?.split_once('/')?;
    Some(&path[.."projects/".len() + name.len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_gets_the_folder_that_the_plugin_gave_it() {
        for (path, name) in [
            ("/home/dev/code/shop-api/", "shop-api-b2108ce9"),
            ("/home/dev/My Café", "My Café-8f533199"),
            ("/", "unknown-8a5edab2"),
        ] {
            assert_eq!(project_folder(path), format!("projects/{name}"));
        }
    }
}
