//! Expands the variables that a script sets itself, and marks the words whose values stay unknown.

use foldhash::HashMap;

use crate::model::session::shell::{self, SimpleCommand};

/// A word is not expanded past this length, so that a script cannot double its size on every line.
const MAX_WORD_BYTES: usize = 4096;
/// These words come before a command without being its program.
const PREFIXES: [&str; 14] =
    ["if", "then", "elif", "else", "while", "do", "{", "!", "time", "sudo", "env", "command", "exec", "export"];

#[derive(Debug, Default, Clone)]
pub struct Word {
    pub text: String,
    /// Whether the shell may have put something else in its place.
    pub is_dynamic: bool,
}

pub struct Command {
    /// The program and its arguments.
    pub words: Vec<Word>,
    pub output_file: Option<Word>,
    /// The command as it was written.
    pub written: SimpleCommand,
}

impl Command {
    /// Returns the here-document that the command reads.
    pub fn input(&self) -> Option<Word> {
        Some(Word { text: self.written.stdin.clone()?, is_dynamic: self.written.expands_stdin })
    }
}

pub fn commands(script: &str) -> Vec<Command> {
    let mut variables = HashMap::default();
    let mut commands = Vec::new();
    for written in shell::parse(script) {
        let mut words = Vec::new();
        for word in &written.words {
            let word = expand(word, &variables);
            match word.text.split_once('=').filter(|(name, _)| words.is_empty() && name.chars().all(is_in_name)) {
                Some((name, value)) => drop(variables.insert(name.to_owned(), value.to_owned())),
                None if words.is_empty() && PREFIXES.contains(&&*word.text) => {}
                None => words.push(word),
            }
        }
        let output_file = written.output_file.as_deref().map(|file| expand(file, &variables));
        commands.push(Command { words, output_file, written });
    }
    commands
}

fn expand(word: &str, variables: &HashMap<String, String>) -> Word {
    let mut pieces = word.split('$');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let braced = piece.strip_prefix('{').and_then(|rest| rest.split_once('}'));
        let bare = || piece.split_at(piece.find(|character| !is_in_name(character)).unwrap_or(piece.len()));
        let (name, rest) = braced.unwrap_or_else(bare);
        match variables.get(name).filter(|value| text.len() + value.len() <= MAX_WORD_BYTES) {
            Some(value) => text.extend([value, rest]),
            None => text.extend(["$", piece]),
        }
    }
    Word { is_dynamic: text.contains(['$', '`', '*', '?', '{']), text }
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}
