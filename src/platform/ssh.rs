//! The host aliases in `~/.ssh/config`.
//!
//! The file is read here because `ssh -G` would cost a process for each host, and runs the commands of `Match exec`.

use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder};

use crate::platform::{files, limits};

/// Files that include each other would otherwise be read forever.
const MAX_INCLUDE_DEPTH: usize = 4;

/// The `HostName` settings, in the order of the file.
#[derive(Default)]
pub struct HostAliases(Vec<Alias>);

struct Alias {
    /// The patterns of the `Host` line above the setting. One that starts with `!` rules a host out.
    patterns: Vec<String>,
    host_name: String,
}

impl HostAliases {
    /// A file that is missing or cannot be read has no aliases.
    pub fn load(home: &Path) -> Self {
        let mut aliases = Self::default();
        aliases.read(&home.join(".ssh/config"), home, vec!["*".to_owned()], 0);
        aliases
    }

    /// Returns the real name of a host, if it is an alias. As in ssh, the first setting that applies wins.
    pub fn host_name(&self, host: &str) -> Option<String> {
        let alias = self.0.iter().find(|alias| alias.applies_to(host))?;
        Some(alias.host_name.replace("%h", host))
    }

    fn read(&mut self, file: &Path, home: &Path, mut patterns: Vec<String>, depth: usize) {
        let text = files::decode(&limits::read(file, limits::SETTINGS).unwrap_or_default());
        for line in text.lines() {
            let is_separator = |character: char| character.is_whitespace() || character == '=';
            let Some((keyword, rest)) = line.trim().split_once(is_separator) else { continue };
            let values = shlex::split(rest.trim_start_matches(is_separator)).unwrap_or_default();
            match keyword.to_lowercase().as_str() {
                "host" => patterns = values.iter().map(|pattern| pattern.to_lowercase()).collect(),
                "match" => patterns.clear(),
                "hostname" if !values.is_empty() => {
                    self.0.push(Alias { patterns: patterns.clone(), host_name: values[0].to_lowercase() });
                }
                "include" if depth < MAX_INCLUDE_DEPTH => {
                    for included in values.iter().flat_map(|value| included_files(value, home)) {
                        self.read(&included, home, patterns.clone(), depth + 1);
                    }
                }
                _ => {}
            }
        }
    }
}

impl Alias {
    fn applies_to(&self, host: &str) -> bool {
        let matches = |pattern: &str| {
            if !pattern.contains(['*', '?']) {
                return pattern == host;
            }
            Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(host))
        };
        self.patterns.iter().any(|pattern| matches(pattern))
            && !self.patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(matches)
    }
}

/// The files that an `Include` names. Its last component may have wildcards, and a relative path is in `~/.ssh`.
fn included_files(value: &str, home: &Path) -> Vec<PathBuf> {
    let path = value.strip_prefix("~/").map_or_else(|| home.join(".ssh").join(value), |rest| home.join(rest));
    let Some((folder, name)) = path.parent().zip(path.file_name()) else { return Vec::new() };
    let Ok(glob) = GlobBuilder::new(&name.to_string_lossy()).build() else { return Vec::new() };
    let matcher = glob.compile_matcher();
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut found: Vec<PathBuf> = entries.filter(|it| matcher.is_match(it.file_name())).map(|it| it.path()).collect();
    found.sort();
    found
}
