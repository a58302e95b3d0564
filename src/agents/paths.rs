//! The ways in which several agents spell a directory.

use std::ffi::OsString;

use md5::{Digest, Md5};
use percent_encoding::percent_decode_str;

use crate::platform::environment::Environment;

/// Those of these variables that are set, each with its absolute path.
pub fn in_variables(environment: &Environment, names: &[&'static str]) -> Vec<(&'static str, OsString)> {
    names.iter().filter_map(|&name| Some((name, environment.path_in(name)?.into()))).collect()
}

/// The path of a `file://` URI.
pub fn from_uri(uri: &str) -> Option<String> {
    let rest = uri.strip_prefix("file://")?;
    Some(percent_decode_str(&rest[rest.find('/')?..]).decode_utf8_lossy().into_owned())
}

pub fn md5(path: &str) -> String {
    hex::encode(Md5::digest(path))
}

/// A dash for each UTF-16 unit that is no ASCII letter or digit, as a JavaScript `replace` gives.
pub fn dashed(path: &str) -> String {
    let kept = |unit: u16| char::from_u32(unit.into()).filter(char::is_ascii_alphanumeric).unwrap_or('-');
    path.encode_utf16().map(kept).collect()
}

/// Whether a name from a record can be joined to a folder without leaving it.
pub fn is_one_step(name: &str) -> bool {
    !name.is_empty() && !name.contains('/') && !name.starts_with('.')
}

/// The last step of a source's key, without its extension.
pub fn stem(key: &str) -> &str {
    let name = key.rsplit('/').next().unwrap_or(key);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}
