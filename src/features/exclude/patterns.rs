//! The entries of the `exclude` setting, as patterns for paths.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use unicode_normalization::UnicodeNormalization;

use crate::platform::checkout::normalize;
use crate::platform::paths;

pub const GLOB_CHARACTERS: [char; 4] = ['*', '?', '[', '{'];

pub struct Pattern {
    /// The entry as the user wrote it.
    pub entry: String,
    /// The folder that every match is in. For an entry with no glob, it is the excluded folder itself.
    pub base: PathBuf,
    globs: GlobSet,
}

impl Pattern {
    /// An entry may start with `~` or `$HOME`. Any other relative entry is in the home folder too, unless it starts
    /// with `**/`.
    pub fn new(entry: &Path, home: &Path) -> Self {
        let entry = entry.to_string_lossy().into_owned();
        let unix_entry = paths::from_windows(entry.trim()).into_owned();
        let written = Path::new(&unix_entry);
        let in_home = ["~", "$HOME", "${HOME}"].iter().find_map(|start| written.strip_prefix(start).ok());
        let (start, rest) = match in_home {
            Some(rest) => (home, rest),
            None if written.has_root() || written.starts_with("**") => (Path::new("/"), written),
            None => (home, written),
        };
        let literal = normalize(&start.join(rest));
        let is_plain = |step: &&std::ffi::OsStr| !step.to_string_lossy().contains(GLOB_CHARACTERS);
        let base = if literal.exists() {
            literal.clone()
        } else {
            normalize(&start.join(rest.iter().take_while(is_plain).collect::<PathBuf>()))
        };
        // A folder's own name may have brackets in it, so the entry counts both as a name and as a glob.
        let as_name = globset::escape(&literal.to_string_lossy());
        let as_glob = normalize(&Path::new(&globset::escape(&start.to_string_lossy())).join(rest));
        let ignores_case = cfg!(target_os = "macos") || paths::ignores_case(&unix_entry);
        let mut globs = GlobSetBuilder::new();
        for folder in [as_name.as_str(), &as_glob.to_string_lossy()] {
            let folder: String = folder.trim_end_matches("/**").trim_end_matches('/').nfc().collect();
            for glob in [format!("{folder}/**"), folder] {
                let mut builder = GlobBuilder::new(&glob);
                builder.literal_separator(true).case_insensitive(ignores_case);
                if let Ok(glob) = builder.build() {
                    globs.add(glob);
                }
            }
        }
        Self { entry, base, globs: globs.build().unwrap_or_default() }
    }

    /// Whether the entry names one folder, and is no glob.
    pub fn is_literal(&self) -> bool {
        self.matches(&self.base)
    }

    /// Whether an absolute path is an excluded folder, or is in one.
    pub fn matches(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        // macOS gives accented names in another Unicode form than people and agents write them.
        if path.is_ascii() { self.globs.is_match(&*path) } else { self.globs.is_match(path.nfc().collect::<String>()) }
    }
}

/// Whether a path with a shell's wildcards, such as `~/*/acme/notes.md`, can lead into one of these folders.
pub fn may_expand_into(path: &Path, folders: &[PathBuf]) -> bool {
    let first_wildcard = path.iter().position(|step| step.to_string_lossy().contains(GLOB_CHARACTERS));
    let Some(first_wildcard) = first_wildcard else { return false };
    let fixed: PathBuf = path.iter().take(first_wildcard).collect();
    folders.iter().filter(|folder| folder.starts_with(&fixed)).any(|folder| {
        let start: PathBuf = path.iter().take(folder.iter().count()).collect();
        let glob = GlobBuilder::new(&start.to_string_lossy()).literal_separator(true).build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(folder))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(entry: &str, path: &str) -> bool {
        Pattern::new(Path::new(entry), Path::new("/home/[me]")).matches(Path::new(path))
    }

    #[test]
    fn every_spelling_of_a_folder_covers_what_is_in_it() {
        for entry in [
            "~/clients",
            "$HOME/clients/",
            "${HOME}/clients",
            "clients",
            "/home/[me]/clients",
            "~/work/../clients",
            "~/clients/**",
            "~/cli*",
            "~/{clients,patients}",
            "**/clients",
            "~",
        ] {
            assert!(matches(entry, "/home/[me]/clients"), "{entry}");
            assert!(matches(entry, "/home/[me]/clients/acme/notes.md"), "{entry}");
            assert!(!matches(entry, "/home/m/shop"), "{entry}");
        }
    }

    #[test]
    fn a_name_is_matched_whole_and_a_star_stays_within_one() {
        assert!(!matches("~/clients", "/home/[me]/clients-public"));
        assert!(matches("~/*/private", "/home/[me]/shop/private/a.md"));
        assert!(!matches("~/*/private", "/home/[me]/shop/src/private"));
        assert!(matches("~/app/[id", "/home/[me]/app/[id/page"));
        assert!(matches("~/caf\u{e9}", "/home/[me]/cafe\u{301}/menu"));
    }
}
