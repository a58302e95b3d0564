//! Finds the commits and pull requests that a command line sets out to make.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::Regex;

use crate::model::session::shell::{self, SimpleCommand};

/// Few commands match this, and the others are not parsed.
static MAY_MATTER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)git(\.exe)? (?u:.*)\b(commit|cherry-pick|revert|init)\b|(gh|glab) (?u:.*)[pm]r (create|new)")
        .expect("the pattern is valid")
});
/// These words run the command that follows them.
const PREFIXES: [&str; 13] =
    ["if", "then", "else", "elif", "do", "!", "{", "env", "command", "time", "sudo", "exec", "timeout"];
const TEMPORARY_FOLDERS: [&str; 4] = ["/tmp/", "/private/tmp/", "/var/folders/", "/private/var/folders/"];

/// What a command line does if all of it succeeds.
#[derive(Debug, Default)]
pub struct Intent {
    pub commits: Vec<PlannedCommit>,
    /// The title of each pull request that it opens, where the command gives one.
    pub pull_requests: Vec<Option<String>>,
    /// Whether it runs `git status`, which prints the same words as a commit with nothing staged.
    pub shows_status: bool,
    /// Whether its last commit is followed by a push, or by `git rev-parse`. Both print the commit's hash.
    pub shows_head: bool,
}

#[derive(Debug, Default)]
pub struct PlannedCommit {
    /// It is empty if the command line does not have the message.
    pub message: String,
    pub amends: bool,
    /// Whether git's summary of the commit may be missing from the output even if the commit is made.
    pub is_quiet: bool,
}

/// The repositories that a session created to try something out. Commits in them are not part of its work.
#[derive(Default)]
pub struct ScratchRepositories(HashSet<String>);

impl Intent {
    /// Reads a command line that starts in `directory`, or else in the session's project.
    pub fn of(script: &str, directory: Option<&str>, scratch: &mut ScratchRepositories) -> Self {
        if !MAY_MATTER.is_match(script) {
            return Self::default();
        }
        let mut reader = Reader {
            intent: Self::default(),
            directory: directory.unwrap_or_default().to_owned(),
            texts: HashMap::default(),
            scratch,
        };
        for command in shell::parse(script) {
            match program_and_arguments(&command) {
                Some(("bash" | "sh" | "zsh", [flag, inner, ..])) if matches!(flag.as_str(), "-c" | "-lc") => {
                    for command in shell::parse(inner) {
                        reader.command(&command);
                    }
                }
                _ => reader.command(&command),
            }
        }
        reader.intent
    }

    pub fn is_empty(&self) -> bool {
        self.commits.is_empty() && self.pull_requests.is_empty()
    }
}

struct Reader<'a> {
    intent: Intent,
    directory: String,
    /// The texts that the script has put aside: variables as `$NAME`, files by their path, and a pipe's input as `-`.
    texts: HashMap<String, String>,
    scratch: &'a mut ScratchRepositories,
}

impl Reader<'_> {
    fn command(&mut self, command: &SimpleCommand) {
        for (name, value) in command.words.iter().map_while(|word| assignment(word)) {
            self.texts.insert(format!("${name}"), value.to_owned());
        }
        let Some((program, arguments)) = program_and_arguments(command) else { return };
        if let Some(text) = &command.stdin {
            self.texts.insert("-".to_owned(), text.clone());
            self.texts.extend(command.output_file.clone().map(|file| (file, text.clone())));
        }
        match program {
            "cd" | "pushd" => self.directory = self.resolve(arguments.first().map_or("~", String::as_str)),
            "git" | "git.exe" => self.git(command, arguments),
            "gh" | "glab" => {
                let creates =
                    |pair: &[String]| matches!(&*pair[0], "pr" | "mr") && matches!(&*pair[1], "create" | "new");
                if arguments.windows(2).any(creates) && !has_any(arguments, &["--dry-run", "--help"]) {
                    let title = option_values(arguments, 't', "--title").pop();
                    self.intent.pull_requests.push(title.and_then(|title| self.expand(title)));
                }
            }
            _ => {}
        }
        if !command.is_piped {
            self.texts.remove("-");
        }
    }

    fn git(&mut self, command: &SimpleCommand, mut arguments: &[String]) {
        let mut directory = self.directory.clone();
        while let [option, rest @ ..] = arguments
            && option.starts_with('-')
        {
            arguments = rest;
            if let ("-C" | "-c" | "--git-dir" | "--work-tree", [value, rest @ ..]) = (option.as_str(), rest) {
                arguments = rest;
                if option == "-C" {
                    directory = self.resolve(value);
                }
            }
        }
        let Some((subcommand, arguments)) = arguments.split_first() else { return };
        match subcommand.as_str() {
            "init" => {
                let repository = match arguments {
                    [.., option, _] if option == "-b" => directory,
                    [.., folder] if !folder.starts_with('-') => self.resolve(folder),
                    _ => directory,
                };
                if is_temporary(&repository) {
                    self.scratch.0.insert(repository);
                }
            }
            "status" => self.intent.shows_status = true,
            "push" | "rev-parse" => self.intent.shows_head = !self.intent.commits.is_empty(),
            "commit" | "cherry-pick" | "revert" => {
                if self.scratch.0.contains(&directory) || has_any(arguments, &["--dry-run", "--help", "--abort"]) {
                    return;
                }
                let is_hidden = command.is_piped || command.output_file.is_some();
                self.intent.shows_head = false;
                self.intent.commits.push(PlannedCommit {
                    message: if subcommand == "commit" { self.message(arguments) } else { String::new() },
                    amends: has_any(arguments, &["--amend"]),
                    is_quiet: is_hidden || arguments.iter().any(|word| word == "--quiet" || has_flag(word, 'q')),
                });
            }
            _ => {}
        }
    }

    /// Each `-m` is a paragraph of the message.
    fn message(&self, arguments: &[String]) -> String {
        if let Some(file) = option_values(arguments, 'F', "--file").pop() {
            return self.texts.get(file).cloned().unwrap_or_default();
        }
        let paragraphs = option_values(arguments, 'm', "--message").into_iter().map(|text| self.expand(text));
        paragraphs.collect::<Option<Vec<_>>>().unwrap_or_default().join("\n\n")
    }

    /// Returns an argument's text, or `None` if it comes from a variable or a command whose value is unknown.
    fn expand(&self, argument: &str) -> Option<String> {
        if !argument.starts_with('$') {
            return Some(argument.to_owned());
        }
        self.texts.get(&argument.replace(['{', '}'], "")).filter(|value| !value.starts_with('$')).cloned()
    }

    fn resolve(&self, folder: &str) -> String {
        /// No file system takes a longer path.
        const MAX_PATH_BYTES: usize = 4096;
        let folder = folder.trim_end_matches('/');
        if folder == "." {
            self.directory.clone()
        } else if folder.starts_with(['/', '~', '$'])
            || self.directory.is_empty()
            || self.directory.len() > MAX_PATH_BYTES
        {
            folder.to_owned()
        } else {
            format!("{}/{folder}", self.directory)
        }
    }
}

/// A folder that is named by a variable is nearly always the result of `mktemp`.
fn is_temporary(folder: &str) -> bool {
    let is_variable = folder.starts_with('$') && !folder.contains("HOME");
    is_variable || TEMPORARY_FOLDERS.iter().any(|temporary| folder.starts_with(temporary))
}

/// Returns the name and the value in a word such as `NAME=value`.
fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_'))
}

/// Skips assignments, keywords and wrappers such as `timeout 60`, and the folder in the program's path.
fn program_and_arguments(command: &SimpleCommand) -> Option<(&str, &[String])> {
    let is_prefix = |word: &str| {
        PREFIXES.contains(&word) || assignment(word).is_some() || word.starts_with(|first: char| first.is_ascii_digit())
    };
    let position = command.words.iter().position(|word| !is_prefix(word))?;
    Some((command.words[position].rsplit('/').next()?, &command.words[position + 1..]))
}

fn has_any(arguments: &[String], options: &[&str]) -> bool {
    arguments.iter().any(|word| options.contains(&word.as_str()))
}

/// Splits a group of short options, such as `-qam`, after those that take no value in `git commit`.
fn split_flags(word: &str) -> Option<(&str, &str)> {
    let group = word.strip_prefix('-')?;
    Some(group.split_at(group.find(|letter| !"aqsnvei".contains(letter)).unwrap_or(group.len())))
}

fn has_flag(word: &str, flag: char) -> bool {
    split_flags(word).is_some_and(|(flags, _)| flags.contains(flag))
}

/// Returns the values of an option, given as `-m value`, `-mvalue`, `-am value`, `--message value` or `--message=value`.
fn option_values<'a>(arguments: &'a [String], short: char, long: &str) -> Vec<&'a str> {
    let mut values = Vec::new();
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let after_short = split_flags(word).and_then(|(_, rest)| rest.strip_prefix(short));
        if word == long || after_short == Some("") {
            values.extend(words.next());
        } else {
            values.extend(after_short.or_else(|| word.strip_prefix(long)?.strip_prefix('=')));
        }
    }
    values
}
