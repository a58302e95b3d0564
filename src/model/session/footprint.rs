//! The folders that a session worked in and the paths that it named. The `exclude` setting is checked against them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Call, ToolKind, Turn, TurnKind};

/// No file system takes a longer path.
const MAX_PATH_BYTES: usize = 4096;
/// An input field holds a path if its name has one of these in it, in any letter case.
const PATH_FIELDS: [&str; 5] = ["path", "file", "dir", "cwd", "folder"];
/// The input fields in which agents say where a command runs.
const DIRECTORY_FIELDS: [&str; 5] = ["workdir", "cwd", "Cwd", "directory", "dir_path"];
/// The word after one of these is a folder.
const CHANGES_DIRECTORY: [&str; 3] = ["cd", "pushd", "-C"];

/// Rewound turns and failed calls count too, since leaving out too much is the safer mistake.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    /// Every working directory that the agent recorded.
    pub directories: BTreeSet<String>,
    /// A path starts with `/` or `~`, or else is relative to the directory that the session began in.
    pub paths: BTreeSet<String>,
    /// The working directory, while that is not the one that the session began in.
    #[serde(skip)]
    moved_to: Option<String>,
}

impl Footprint {
    /// Notes the working directory of a session that began in `project`. Relative paths start there from now on.
    pub fn enter(&mut self, project: &str, directory: &str) {
        if directory.is_empty() {
            return;
        }
        if !self.directories.contains(directory) {
            self.directories.insert(directory.to_owned());
        }
        self.moved_to = (directory != project).then(|| directory.to_owned());
    }

    /// Adds the paths in a call's input.
    pub fn add_call(&mut self, call: &Call) {
        let script = call.input.as_str().filter(|_| call.kind == ToolKind::Script);
        let command = call.command();
        if let Some(command) = command.as_deref().or(script) {
            self.add_command(command, call.field(&DIRECTORY_FIELDS));
        }
        for (name, value) in call.input.as_object().into_iter().flatten() {
            let is_glob = call.kind == ToolKind::Search && name == "pattern";
            if is_glob || names_path(name) {
                let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
                for path in values.iter().filter_map(Value::as_str) {
                    if !is_glob || path.contains('/') {
                        self.add_path(None, path);
                    }
                }
            }
        }
    }

    /// Adds the paths in the user's own shell commands, and the files that a prompt attaches as `@path`.
    pub fn add_typed(&mut self, turn: &Turn) {
        if turn.kind == TurnKind::Shell {
            self.add_command(turn.text.lines().next().unwrap_or_default(), None);
        } else if turn.kind.is_prompt() && turn.text.contains('@') {
            for path in turn.text.split_whitespace().filter_map(|word| word.strip_prefix('@')) {
                self.add_path(None, path.trim_end_matches(['.', ',', ';', ':', '?', ')']));
            }
        }
    }

    /// A command is not parsed, since it may hold a script in any language. Each word with a slash counts as a path.
    fn add_command(&mut self, command: &str, directory: Option<&str>) {
        let mut directory = directory.map(str::to_owned);
        let mut previous = "";
        let is_separator = |character: char| character.is_whitespace() || ";|&<>()[]=,`\"'".contains(character);
        for word in command.split(is_separator).filter(|word| !word.is_empty()) {
            let is_folder = CHANGES_DIRECTORY.contains(&previous);
            if is_folder || word == ".." || word.contains('/') {
                self.add_path(directory.as_deref(), word);
            }
            if previous == "cd" {
                directory = Some(join(directory.as_deref(), word)).filter(|path| path.len() <= MAX_PATH_BYTES);
            }
            previous = word;
        }
        // The loop above splits a quoted path that has spaces.
        if command.contains('/') && command.contains(['"', '\'', '\\']) {
            let has_spaces = |word: &String| word.contains(' ') && word.contains('/');
            for word in shlex::Shlex::new(command).filter(has_spaces) {
                self.add_path(directory.as_deref(), &word);
            }
        }
    }

    fn add_path(&mut self, directory: Option<&str>, path: &str) {
        let path = path.strip_prefix("file://").unwrap_or(path);
        if path.is_empty() || path.len() > MAX_PATH_BYTES || path.contains('\n') || path.contains("://") {
            return;
        }
        self.paths.insert(join(self.moved_to.as_deref(), &join(directory, path)));
    }
}

fn names_path(field: &str) -> bool {
    let has = |part: &str| field.as_bytes().windows(part.len()).any(|it| it.eq_ignore_ascii_case(part.as_bytes()));
    PATH_FIELDS.into_iter().any(has)
}

/// `path` as seen from `directory`, with `$HOME` written as `~`.
fn join(directory: Option<&str>, path: &str) -> String {
    if let Some(rest) = path.strip_prefix("$HOME").or_else(|| path.strip_prefix("${HOME}")) {
        return format!("~{rest}");
    }
    match directory {
        Some(directory) if !path.starts_with(['/', '~']) => format!("{directory}/{path}"),
        _ => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn paths_of(kind: ToolKind, input: Value) -> Vec<String> {
        let mut footprint = Footprint::default();
        footprint.add_call(&Call::new("id", "tool", kind, input));
        footprint.paths.into_iter().collect()
    }

    #[test]
    fn a_command_names_paths_in_every_usual_way() {
        for (command, expected) in [
            ("cat $HOME/clients/a.md | wc -l", "~/clients/a.md"),
            ("cd .. && cd clients && cat acme/a.md", "../clients/acme/a.md"),
            ("git -C clients log", "clients"),
            ("cat '/srv/My Clients/a.md'", "/srv/My Clients/a.md"),
            ("python -c 'print(open(\"/srv/a.md\").read())'", "/srv/a.md"),
            ("tar --file=/srv/a.tar -x", "/srv/a.tar"),
        ] {
            let paths = paths_of(ToolKind::Shell, json!({"command": command}));
            assert!(paths.iter().any(|path| path == expected), "{command}: {paths:?}");
        }
    }

    #[test]
    fn a_command_starts_in_the_directory_of_its_call() {
        let input = json!({"cmd": "cat src/a.rs https://example.com/b", "workdir": "/srv/acme"});
        assert_eq!(paths_of(ToolKind::Shell, input), ["/srv/acme", "/srv/acme/src/a.rs"]);
    }

    #[test]
    fn searches_and_other_tools_count_by_their_path_fields() {
        assert_eq!(paths_of(ToolKind::Search, json!({"pattern": "todo", "path": "/srv/acme"})), ["/srv/acme"]);
        assert_eq!(paths_of(ToolKind::Mcp, json!({"paths": ["/srv/a", "/srv/b"], "note": "/c"})), ["/srv/a", "/srv/b"]);
    }
}
