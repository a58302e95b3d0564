//! The folders that a session worked in and the paths that it named. The `exclude` setting is checked against them.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use memchr::{memchr, memchr_iter, memrchr};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Call, ToolKind, Turn, TurnKind};
use crate::model::project::pushes;
use crate::platform::paths;

/// No file system takes a longer path.
const MAX_PATH_BYTES: usize = 4096;
/// An input field holds a path if its name has one of these in it, in any letter case.
const PATH_FIELDS: [&str; 5] = ["path", "file", "dir", "cwd", "folder"];
/// The input fields in which agents say where a command runs.
pub(super) const DIRECTORY_FIELDS: [&str; 5] = ["workdir", "cwd", "Cwd", "directory", "dir_path"];
/// These programs take files and folders, so even a word with no slash is a path.
const FILE_PROGRAMS: [&str; 16] =
    ["ls", "tree", "du", "find", "cat", "head", "tail", "less", "wc", "diff", "cp", "mv", "rsync", "scp", "tar", "zip"];
/// These programs take files among other words, so a word with an extension is taken for a path.
const EDITING_PROGRAMS: [&str; 18] = [
    "sed", "perl", "nl", "rm", "tee", "git", "awk", "gawk", "sd", "ed", "sort", "truncate", "install", "curl", "wget",
    "dos2unix", "unix2dos", "sponge",
];
/// These take a pattern and then files, and start each line of their output with the file that it is from.
const SEARCH_PROGRAMS: [&str; 6] = ["grep", "egrep", "rg", "ag", "ack", "fd"];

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
    /// The directory that each search ran in, by the id of its call, until its output arrives.
    #[serde(skip)]
    searches: BTreeMap<String, Option<String>>,
    /// The directory that the session began in.
    #[serde(skip)]
    project: String,
    /// The id of the latest call that may print the remote of that directory.
    #[serde(skip)]
    push: Option<String>,
    /// The identity of the first remote that such a call printed.
    #[serde(skip)]
    pushed_to: Option<String>,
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
        if self.project != project {
            project.clone_into(&mut self.project);
            self.pushed_to = None;
        }
        self.moved_to = (directory != project).then(|| directory.to_owned());
    }

    /// The identity of the remote that the session pushed to from the directory that it began in.
    pub(crate) fn pushed_to(&self) -> Option<&str> {
        self.pushed_to.as_deref()
    }

    /// Adds the paths in a call's input.
    pub fn add_call(&mut self, call: &Call) {
        let script = call.input.as_str().filter(|_| call.kind == ToolKind::Script);
        let command = call.command();
        if let Some(command) = command.as_deref().or(script) {
            let mut line = CommandLine::new(call.field(&DIRECTORY_FIELDS));
            line.read(command, self);
            let directory = line.directory.as_ref().or(self.moved_to.as_ref());
            if directory.is_none_or(|directory| *directory == self.project) && pushes::may_name_remote(command) {
                self.push = Some(call.id.clone());
            }
            if line.has_search {
                self.searches.insert(call.id.clone(), line.directory);
            }
        } else if call.kind == ToolKind::Search {
            self.searches.insert(call.id.clone(), None);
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
            CommandLine::new(None).read(turn.text.lines().next().unwrap_or_default(), self);
        } else if turn.kind.is_prompt() && turn.text.contains('@') {
            for path in turn.text.split_whitespace().filter_map(|word| word.strip_prefix('@')) {
                self.add_path(None, path.trim_end_matches(['.', ',', ';', ':', '?', ')']));
            }
        }
    }

    /// Adds the folders in which a search found something, since it may have started above an excluded folder.
    pub fn add_output(&mut self, call_id: &str, output: &str) {
        if self.pushed_to.is_none() && self.push.as_deref() == Some(call_id) {
            self.pushed_to = pushes::remote_in(output);
        }
        let Some(directory) = self.searches.remove(call_id) else { return };
        let mut previous = "";
        let mut start = 0;
        // Searches print much of a transcript, and `memchr` splits it several times faster than `str::lines`.
        for end in memchr_iter(b'\n', output.as_bytes()).chain([output.len()]) {
            if let Some(folder) = folder_of_match(&output[start..end])
                && folder != previous
            {
                self.add_path(directory.as_deref(), folder);
                previous = folder;
            }
            start = end + 1;
        }
    }

    fn add_path(&mut self, directory: Option<&str>, path: &str) {
        let path = path.strip_prefix("file://").unwrap_or(path);
        if path.is_empty() || path.len() > MAX_PATH_BYTES || path.contains('\n') || path.contains("://") {
            return;
        }
        let in_directory = join(directory, path);
        let path = join(self.moved_to.as_deref(), &in_directory);
        // Most paths are named many times, and only the first needs a copy.
        if !self.paths.contains(&*path) {
            self.paths.insert(path.into_owned());
        }
    }
}

/// Picks the paths out of a command. It does not parse the command, which may hold a script in any language.
struct CommandLine {
    /// Where the command is so far, if that is not the agent's working directory.
    directory: Option<String>,
    has_search: bool,
}

impl CommandLine {
    fn new(directory: Option<&str>) -> Self {
        Self { directory: directory.map(str::to_owned), has_search: false }
    }

    fn read(&mut self, command: &str, footprint: &mut Footprint) {
        let is_separator = |character: char| matches!(character, '\n' | ';' | '|' | '&');
        for simple_command in command.split(is_separator) {
            // The lexer stops at an open quote, as in a script or in a string that was split above.
            let unquoted = if simple_command.contains(['"', '\'', '\\']) { shlex::split(simple_command) } else { None };
            let words: Vec<&str> = match &unquoted {
                Some(words) => words.iter().map(String::as_str).collect(),
                None => simple_command.split_whitespace().collect(),
            };
            self.read_words(&words, footprint);
        }
    }

    fn read_words(&mut self, words: &[&str], footprint: &mut Footprint) {
        let program = words.first().map_or("", |word| word.trim_start_matches('('));
        let is_search = SEARCH_PROGRAMS.contains(&program) || words.starts_with(&["git", "grep"]);
        self.has_search |= is_search;
        let mut operands = words.iter().skip(1).filter(|word| !word.starts_with('-'));
        if matches!(program, "cd" | "pushd") {
            let folder = operands.next().map_or("~", |word| word.trim_end_matches(')'));
            footprint.add_path(self.directory.as_deref(), folder);
            let directory = join(self.directory.as_deref(), folder).into_owned();
            self.directory = Some(directory).filter(|path| path.len() <= MAX_PATH_BYTES);
            return;
        }
        let is_git_move = words.starts_with(&["git", "mv"]);
        if is_search || is_git_move || FILE_PROGRAMS.contains(&program) {
            // The first operand of a search is its pattern, and that of git its subcommand.
            for operand in operands.skip(usize::from(is_search || is_git_move)) {
                footprint.add_path(self.directory.as_deref(), operand);
            }
        }
        let mut previous = "";
        for &word in words {
            let is_file_name = || word.contains('.') && !word.contains(['/', ' ']) && !word.starts_with('-');
            let is_edited = matches!(previous, ">" | ">>") || (EDITING_PROGRAMS.contains(&program) && is_file_name());
            if previous == "-C" || word == ".." || is_edited {
                footprint.add_path(self.directory.as_deref(), word);
            } else if word.contains('/') {
                self.read_word(word, footprint);
            }
            previous = word;
        }
    }

    /// A word may be a path, or hold paths, as `--file=/a`, `/a:/b` and `open("/a")` do.
    fn read_word(&self, word: &str, footprint: &mut Footprint) {
        footprint.add_path(self.directory.as_deref(), word);
        let is_separator = |character: char| character.is_whitespace() || "<>()[]=,:@`\"'".contains(character);
        for piece in word.split(is_separator) {
            // What follows the colon of a URL starts with two slashes, and that of a `file:` URL with three.
            let is_url = piece.starts_with("//") && !piece.starts_with("///");
            if piece.contains('/') && piece.len() < word.len() && !is_url {
                footprint.add_path(self.directory.as_deref(), piece);
            }
        }
    }
}

/// Returns the folder in a line of a search's output, which is a path, or a path, a colon and the matching text.
fn folder_of_match(line: &str) -> Option<&str> {
    let file = &line[..memchr(b':', line.as_bytes()).unwrap_or(line.len())];
    let slash = memrchr(b'/', file.as_bytes())?;
    let is_path = !file.starts_with(char::is_whitespace) && !file[slash..].contains(' ');
    is_path.then(|| &file[..slash])
}

fn names_path(field: &str) -> bool {
    let has = |part: &str| field.as_bytes().windows(part.len()).any(|it| it.eq_ignore_ascii_case(part.as_bytes()));
    PATH_FIELDS.into_iter().any(has)
}

/// Returns `path` as seen from `directory`, with `$HOME` written as `~`.
fn join<'a>(directory: Option<&str>, path: &'a str) -> Cow<'a, str> {
    if let Some(rest) = path.strip_prefix("$HOME").or_else(|| path.strip_prefix("${HOME}")) {
        return format!("~{rest}").into();
    }
    match directory {
        Some(directory) if !path.starts_with('~') && !paths::is_absolute(path) => format!("{directory}/{path}").into(),
        _ => path.into(),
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
            ("grep -r fee clients", "clients"),
            ("cat \"$HOME\"/clients/a.md", "~/clients/a.md"),
            ("docker run -v ~/clients:/data image", "~/clients"),
            ("curl -d @../clients/a.md example.com", "../clients/a.md"),
            ("cd && cat clients/a.md", "~/clients/a.md"),
            ("pushd ..; cat clients/a.md", "../clients/a.md"),
            ("sqlite3 file:/srv/a.db", "/srv/a.db"),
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
