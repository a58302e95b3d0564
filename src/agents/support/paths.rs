//! Helpers for paths: the ways in which several agents spell a directory, and which files may be copied.

use std::ffi::OsString;
use std::path::Path;

use md5::{Digest, Md5};
use percent_encoding::percent_decode_str;
use uuid::Uuid;

use crate::agents::{NotResumable, Scan};
use crate::platform::environment::Environment;

/// Returns each of these environment variables that is set, with its value as an absolute path.
pub fn in_variables(environment: &Environment, names: &[&'static str]) -> Vec<(&'static str, OsString)> {
    names.iter().filter_map(|&name| Some((name, environment.path_in(name)?.into()))).collect()
}

/// Returns the path of a `file://` URI.
pub fn from_uri(uri: &str) -> Option<String> {
    let rest = uri.strip_prefix("file://")?;
    Some(percent_decode_str(&rest[rest.find('/')?..]).decode_utf8_lossy().into_owned())
}

/// Returns the MD5 hash of a path in hexadecimal, which some agents use as a folder name.
pub fn md5(path: &str) -> String {
    hex::encode(Md5::digest(path))
}

/// Puts a dash in place of each UTF-16 unit that is not an ASCII letter or digit, as JavaScript's `replace` does.
pub fn dashed(path: &str) -> String {
    let kept = |unit: u16| char::from_u32(unit.into()).filter(char::is_ascii_alphanumeric).unwrap_or('-');
    path.encode_utf16().map(kept).collect()
}

/// Whether a name from a record can be joined to a folder without leaving it.
pub fn is_one_step(name: &str) -> bool {
    !name.is_empty() && !name.contains('/') && !name.starts_with('.')
}

/// Returns the last component of a source's key, without its extension.
pub fn stem(key: &str) -> &str {
    let name = key.rsplit('/').next().unwrap_or(key);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

/// Returns the id in a file's name, without what a file syncer adds to the name of a conflicting copy:
/// `ID.sync-conflict-…`, `ID (conflicted copy …)`, `ID 2` or `ID-LAPTOP`.
pub fn without_copy_suffix(stem: &str) -> &str {
    const UUID_LENGTH: usize = 36;
    let uuid = stem.get(..UUID_LENGTH).filter(|start| Uuid::try_parse(start).is_ok());
    let marked = || stem.split_once(".sync-conflict-").or(stem.split_once(" ("));
    let numbered = || stem.rsplit_once(' ').filter(|(_, number)| number.parse::<u32>().is_ok());
    uuid.or_else(|| marked().or_else(numbered).map(|(id, _)| id)).unwrap_or(stem)
}

/// Why a session cannot be reopened from a file that has been copied or renamed.
pub const MISNAMED: NotResumable =
    NotResumable("the session is in a file that its agent does not open, such as a file syncer's conflict copy");

/// Whether a file is safe to copy whole. A database may hold other sessions or a login, and a lock would outlive its
/// holder.
pub fn is_document(file: &str) -> bool {
    let ending = file.rsplit_once('.').map_or("", |(_, ending)| ending);
    !["db", "vscdb", "sqlite", "sqlite3", "lock"].contains(&ending.split('-').next().unwrap_or(ending))
}

/// Lists the documents in a folder and below it. Links are left out, since they could lead anywhere.
pub fn files_in(root: &Path, folder: &str) -> Vec<String> {
    let mut files = Vec::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(folder) = pending.pop().filter(|folder| !root.join(folder).is_symlink()) {
        for found in Scan::default().list(&root.join(&folder)) {
            let path = format!("{folder}/{}", found.name);
            if found.is_real_folder() {
                pending.push(path);
            } else if is_document(&found.name) {
                files.push(path);
            }
        }
    }
    files
}
