//! Paths as transcripts record them. They may come from Windows, or from a Mac that decomposes accented letters, so
//! they are kept as text and compared in one [`comparable`] form.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

/// Whether a path starts with a drive letter, or is a network path such as `\\server\share`.
pub fn is_windows(path: &str) -> bool {
    match path.as_bytes() {
        [drive, b':', b'\\' | b'/', ..] => drive.is_ascii_alphabetic(),
        bytes => bytes.starts_with(br"\\"),
    }
}

/// Whether a path is absolute on the system that wrote it.
pub fn is_absolute(path: &str) -> bool {
    path.starts_with('/') || is_windows(path)
}

/// Returns the path by which WSL reaches a Windows path. Any other path is returned as it is.
pub fn from_windows(path: &str) -> Cow<'_, str> {
    if !is_windows(path) {
        return path.into();
    }
    let slashed = path.replace('\\', "/");
    let plain = slashed.strip_prefix("//?/").unwrap_or(&slashed);
    if let [drive, b':', b'/', ..] = plain.as_bytes() {
        return format!("/mnt/{}{}", char::from(drive.to_ascii_lowercase()), &plain[2..]).into();
    }
    // Windows reaches a distribution's own files as `\\wsl.localhost\Ubuntu\home\me`.
    let mut steps = plain.trim_start_matches("UNC/").trim_start_matches('/').splitn(3, '/');
    let server = steps.next().unwrap_or_default().to_lowercase();
    if server == "wsl$" || server == "wsl.localhost" {
        return format!("/{}", steps.nth(1).unwrap_or_default()).into();
    }
    match plain.strip_prefix("UNC/") {
        Some(share) => format!("//{share}").into(),
        None => slashed.into(),
    }
}

/// Whether a [`comparable`] path is on a Windows drive or a network share, where letter case makes no difference.
pub fn ignores_case(path: &str) -> bool {
    path.starts_with("//") || matches!(path.strip_prefix("/mnt/").map(str::as_bytes), Some([_] | [_, b'/', ..]))
}

/// Returns the form in which all spellings of a path are equal: [as WSL sees it](from_windows), with composed accents,
/// and with no slash at the end.
pub fn comparable(path: &str) -> Cow<'_, str> {
    fn trimmed(path: &str) -> &str {
        if path.len() > 1 { path.strip_suffix('/').unwrap_or(path) } else { path }
    }
    if path.is_ascii() && !is_windows(path) {
        return trimmed(path).into();
    }
    Cow::Owned(trimmed(&from_windows(path)).nfc().collect())
}

/// The [`comparable`] form of a path on this machine.
pub fn comparable_path(path: &Path) -> Cow<'_, str> {
    match path.to_string_lossy() {
        Cow::Borrowed(text) => comparable(text),
        Cow::Owned(text) => comparable(&text).into_owned().into(),
    }
}

/// Returns the spelling of a recorded path that exists on this machine, or else the path [as WSL sees it](from_windows).
pub fn on_disk(path: &str) -> PathBuf {
    let written = from_windows(path).into_owned();
    if written.is_ascii() {
        return written.into();
    }
    let spellings = [written.clone(), written.nfc().collect(), written.nfd().collect()];
    spellings.into_iter().find(|spelling| Path::new(spelling).exists()).unwrap_or(written).into()
}

/// Returns the rest of a path that is in `folder`. The rest is empty for the folder itself.
pub fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    if rest.is_empty() || folder.is_empty() || folder.ends_with('/') { Some(rest) } else { rest.strip_prefix('/') }
}

/// Joins two parts of a path, of which either may be empty.
pub fn join(folder: &str, rest: &str) -> String {
    if folder.is_empty() || rest.is_empty() || folder.ends_with('/') {
        format!("{folder}{rest}")
    } else {
        format!("{folder}/{rest}")
    }
}

/// Returns the path, and then each folder above it, without the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(parent(path))).take_while(|path| !path.is_empty())
}

/// Returns the folder that a path is in. It is empty at the top.
pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// Returns the last component of a path.
pub fn name(path: &str) -> &str {
    path.rsplit(['/', '\\']).find(|component| !component.is_empty()).unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_path_is_comparable() {
        for (written, expected) in [
            (r"C:\Users\dev\shop\", "/mnt/c/Users/dev/shop"),
            ("c:/Users/dev/shop", "/mnt/c/Users/dev/shop"),
            (r"\\?\D:\shop", "/mnt/d/shop"),
            (r"\\wsl.localhost\Ubuntu\home\dev", "/home/dev"),
            (r"\\?\UNC\nas\code", "//nas/code"),
            (r"\\wsl$\Debian\srv", "/srv"),
            ("/home/cafe\u{301}/", "/home/caf\u{e9}"),
            (r"/home/a\b", r"/home/a\b"),
            ("/", "/"),
        ] {
            assert_eq!(comparable(written), expected);
        }
    }
}
