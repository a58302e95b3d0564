//! Tells the files that a program only reads from those that it may change. An unknown program may change any it names.

use super::expansion::Word;
use super::rewriters::{INTERPRETERS, RUNNERS, is_formatter};
use super::script::{has_flag, program};

/// These never change the text of a file that they are given.
const READERS: &[&str] = &[
    "[",
    "[[",
    "test",
    "echo",
    "printf",
    "case",
    "cat",
    "bat",
    "nl",
    "tac",
    "head",
    "tail",
    "less",
    "more",
    "wc",
    "cut",
    "tr",
    "paste",
    "column",
    "od",
    "hexdump",
    "strings",
    "jq",
    "grep",
    "egrep",
    "fgrep",
    "rg",
    "ag",
    "ack",
    "fd",
    "diff",
    "cmp",
    "comm",
    "ls",
    "tree",
    "du",
    "stat",
    "file",
    "which",
    "basename",
    "dirname",
    "realpath",
    "readlink",
    "md5",
    "md5sum",
    "shasum",
    "sha1sum",
    "sha256sum",
    "chmod",
    "chown",
    "touch",
    "mkdir",
    "source",
    ".",
    "open",
    "gh",
    "pytest",
    "unittest",
    "py_compile",
    "mypy",
    "pyright",
    "pylint",
    "flake8",
    "shellcheck",
    "tsc",
    "jest",
    "vitest",
    "rspec",
    "bats",
    "rustc",
];
/// These run the command that follows their own arguments.
const WRAPPERS: [&str; 4] = ["timeout", "nice", "nohup", "watch"];

/// Returns the arguments of a command that may name a file that it changes. What `rewriters` knows is left out.
pub fn writable_arguments(words: &[Word]) -> &[Word] {
    let name = program(words);
    let arguments = words.get(1..).unwrap_or_default();
    let is_known = |word: &Word| {
        let name = word.text.as_str();
        (READERS.contains(&name) && name != ".") || INTERPRETERS.contains(&name) || is_formatter(name)
    };
    if name == "find" && !has_flag(arguments, &["-exec", "-execdir"]) {
        return &[];
    }
    if RUNNERS.contains(&name) || WRAPPERS.contains(&name) || has_module(name, arguments) {
        return match arguments.iter().position(is_known) {
            Some(start) => own_arguments(&arguments[start..]),
            None => arguments,
        };
    }
    own_arguments(words)
}

fn has_module(name: &str, arguments: &[Word]) -> bool {
    INTERPRETERS.contains(&name) && has_flag(arguments, &["-m"])
}

/// Like [`writable_arguments`], for a program that runs no other.
fn own_arguments(words: &[Word]) -> &[Word] {
    let arguments = words.get(1..).unwrap_or_default();
    let is_output_flag = |word: &Word| word.text.starts_with("--o") || is_short_flag(word, 'o');
    let only_reads = match program(words) {
        "git" | "sed" | "gsed" => true,
        "awk" | "gawk" => !arguments.iter().any(|word| word.text.contains("inplace")),
        "sort" => !arguments.iter().any(is_output_flag),
        "yq" => !arguments.iter().any(|word| word.text.starts_with("--in") || is_short_flag(word, 'i')),
        name if INTERPRETERS.contains(&name) => {
            // The first operand is the script, which is only read.
            let script = arguments.iter().position(|word| word.text == "-" || !word.text.starts_with('-'));
            return script.map_or(&[], |at| &arguments[at + 1..]);
        }
        name => READERS.contains(&name) || is_formatter(name),
    };
    if only_reads { &[] } else { arguments }
}

/// Returns whether a word is a group of one-letter flags that has this one.
pub fn is_short_flag(word: &Word, letter: char) -> bool {
    word.text.strip_prefix('-').is_some_and(|letters| !letters.starts_with('-') && letters.contains(letter))
}
