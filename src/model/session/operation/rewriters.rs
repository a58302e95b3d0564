//! The programs that change files in ways that a transcript does not show: git, formatters, stream editors and scripts.

use super::expansion::Word;
use super::script::{Shell, has_flag, operands, program};
use crate::model::session::Operation;

/// A program that rewrites its operands, or without any, the working directory.
struct Formatter {
    program: &'static str,
    /// It writes only when it has one of these arguments. With none listed, it always writes.
    switches: &'static [&'static str],
    /// The kinds of file that it changes. With none listed, it may change any.
    extensions: &'static [&'static str],
}

const FORMATTERS: [Formatter; 19] = [
    Formatter { program: "gofmt", switches: &["-w"], extensions: &["go"] },
    Formatter { program: "gofumpt", switches: &["-w"], extensions: &["go"] },
    Formatter { program: "goimports", switches: &["-w"], extensions: &["go"] },
    Formatter { program: "golangci-lint", switches: &["--fix", "fmt"], extensions: &["go"] },
    Formatter { program: "go", switches: &["fmt", "fix", "generate"], extensions: &["go"] },
    Formatter { program: "go", switches: &["get", "tidy"], extensions: &["mod", "sum"] },
    Formatter { program: "cargo", switches: &["fmt", "fix", "--fix"], extensions: &["rs"] },
    Formatter { program: "cargo", switches: &["add", "remove"], extensions: &["toml"] },
    Formatter { program: "rustfmt", switches: &[], extensions: &["rs"] },
    Formatter { program: "black", switches: &[], extensions: &["py"] },
    Formatter { program: "isort", switches: &[], extensions: &["py"] },
    Formatter { program: "ruff", switches: &["format", "--fix"], extensions: &["py"] },
    Formatter { program: "prettier", switches: &["-w", "--write"], extensions: &[] },
    Formatter { program: "eslint", switches: &["--fix"], extensions: &[] },
    Formatter { program: "biome", switches: &["--write", "--apply", "--fix"], extensions: &[] },
    Formatter { program: "rubocop", switches: &["-a", "-A", "--autocorrect"], extensions: &["rb"] },
    Formatter { program: "clang-format", switches: &["-i"], extensions: &[] },
    Formatter { program: "shfmt", switches: &["-w"], extensions: &[] },
    Formatter { program: "pre-commit", switches: &["run"], extensions: &[] },
];
/// These run another program, which may be a formatter, or a task of the project's own.
pub const RUNNERS: [&str; 17] = [
    "make", "just", "mise", "task", "npm", "npx", "pnpm", "yarn", "bun", "bunx", "deno", "uv", "uvx", "poetry",
    "bundle", "xargs", "find",
];
pub const INTERPRETERS: [&str; 8] = ["python", "python3", "node", "ruby", "perl", "bash", "sh", "zsh"];
/// A script that has one of these in it may write to the files that it names.
const WRITING_CALLS: [&str; 8] = ["write", "Write", "'w'", "\"w\"", "dump(", "inplace", " > ", "sed -i"];

pub fn is_formatter(name: &str) -> bool {
    FORMATTERS.iter().any(|formatter| formatter.program == name)
}

impl Shell {
    pub fn run_rewriter(&mut self, words: &[Word], input: Option<&Word>) {
        let name = program(words);
        let arguments = words.get(1..).unwrap_or_default();
        if name == "git" {
            let directory = self.directory.clone();
            self.run_git(arguments);
            self.directory = directory;
        } else if name == "patch" {
            self.doubt(".", &[]);
        } else if matches!(name, "sed" | "gsed" | "perl") && arguments.iter().any(is_in_place_flag) {
            // The first operand is the script. On macOS, an empty backup suffix comes before it.
            let files = operands(arguments).into_iter().filter(|word| !word.text.is_empty()).skip(1);
            self.doubt_operands(&files.collect::<Vec<_>>(), &[]);
        } else if INTERPRETERS.contains(&name) && !has_flag(arguments, &["-m"]) {
            for script in arguments.iter().chain(input) {
                self.run_script(&script.text);
            }
        } else if RUNNERS.contains(&name) || INTERPRETERS.contains(&name) {
            self.run_task(arguments);
        } else if !has_flag(arguments, &["--check", "--diff", "--dry-run"]) {
            for formatter in FORMATTERS.iter().filter(|formatter| formatter.program == name) {
                if formatter.switches.is_empty() || has_flag(arguments, formatter.switches) {
                    let mut paths = operands(arguments);
                    paths.retain(|word| word.text.contains(['/', '.', '$']) && !word.text.contains("..."));
                    // The operands of a package manager are packages.
                    paths.retain(|_| !matches!(name, "go" | "cargo"));
                    self.doubt_operands(&paths, formatter.extensions);
                }
            }
        }
    }

    fn doubt_operands(&mut self, paths: &[&Word], extensions: &[&str]) {
        if paths.is_empty() {
            self.doubt(".", extensions);
        }
        for path in paths {
            self.doubt_operand(path, extensions);
        }
    }

    fn run_task(&mut self, arguments: &[Word]) {
        let is_rewriter = |word: &Word| matches!(&*word.text, "sed" | "perl") || is_formatter(&word.text);
        // A project's lint task often fixes what it finds.
        let is_formatting_task = |word: &Word| {
            let mut parts = word.text.split([':', '-', '_']);
            !word.text.contains("check") && parts.any(|part| matches!(part, "fmt" | "format" | "fix" | "lint"))
        };
        if let Some(start) = arguments.iter().position(is_rewriter) {
            self.program.clone_from(&arguments[start].text);
            self.run_rewriter(&arguments[start..], None);
        } else if let Some(task) = arguments.iter().find(|word| is_formatting_task(word)) {
            self.program = format!("{} {}", self.program, task.text);
            self.doubt(".", &[]);
        }
    }

    /// Doubts each file whose name is in a script, if the script writes at all.
    fn run_script(&mut self, script: &str) {
        if !WRITING_CALLS.iter().any(|call| script.contains(call)) {
            return;
        }
        let is_in_path = |character: char| character.is_alphanumeric() || "/._-@+~".contains(character);
        let has_extension = |text: &&str| text.rsplit_once('.').is_some_and(|(_, end)| (1..=5).contains(&end.len()));
        let quoted = script.split(['"', '\'']).filter(|text| text.chars().all(is_in_path));
        for path in quoted.filter(has_extension) {
            self.doubt(path, &[]);
        }
    }

    fn run_git(&mut self, mut arguments: &[Word]) {
        while let [flag, rest @ ..] = arguments
            && flag.text.starts_with('-')
        {
            arguments = rest;
            if let [value, rest @ ..] = rest
                && matches!(&*flag.text, "-C" | "-c")
            {
                if flag.text == "-C" {
                    self.enter(&value.text);
                }
                arguments = rest;
            }
        }
        let [subcommand, arguments @ ..] = arguments else { return };
        self.program = format!("git {}", subcommand.text);
        let after_dashes = arguments.iter().position(|word| word.text == "--").map(|at| &arguments[at + 1..]);
        let paths = operands(after_dashes.unwrap_or_default());
        let has = |flags: &[&str]| has_flag(arguments, flags);
        match &*subcommand.text {
            "rm" if !has(&["--cached"]) => self.remove(arguments),
            "mv" => self.transfer(arguments, Operation::MoveFrom),
            "restore" if !has(&["--staged", "-S"]) || has(&["--worktree", "-W"]) => {
                self.doubt_operands(&operands(arguments), &[]);
            }
            // A new branch that starts where the old one is leaves the files alone.
            "checkout" | "switch" if has(&["-b", "-B", "-c", "-C"]) && operands(arguments).len() == 1 => {}
            "stash" if has(&["list", "show", "drop", "clear"]) => {}
            "apply" if has(&["--check", "--stat", "--cached"]) => {}
            "reset" if !has(&["--hard", "--merge", "--keep"]) => {}
            "checkout" | "switch" | "stash" | "apply" | "reset" | "rebase" | "merge" | "pull" | "cherry-pick"
            | "revert" | "am" => self.doubt_operands(&paths, &[]),
            _ => {}
        }
    }
}

/// Matches `-i`, `-i.bak`, `-pi`, `-Ei` and `--in-place`.
fn is_in_place_flag(word: &Word) -> bool {
    let letters = word.text.strip_prefix('-').unwrap_or_default();
    letters.starts_with("-in-place") || letters.trim_start_matches(['0', '7', 'p', 'n', 'E', 'r', 'l']).starts_with('i')
}
