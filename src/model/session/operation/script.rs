//! What a shell script does to files, as far as its text tells.
//!
//! Here-documents, `echo`, `rm`, `mv` and `cp` have exact effects. Other programs that are known to rewrite files give
//! an [`Operation::Unknown`], which `rewriters` works out.

use super::expansion::{self, Command, Word};
use super::{FileOperation, Operation, absolute_path};

/// A directory with a longer path is not followed.
const MAX_PATH_BYTES: usize = 4096;

/// Returns the operations of a script that starts in `directory`, or else in the session's own directory.
pub fn operations(script: &str, directory: Option<&str>) -> Vec<FileOperation<'static>> {
    let mut shell = Shell { directory: directory.unwrap_or(".").to_owned(), ..Shell::default() };
    let commands = expansion::commands(script);
    let mut outer_directories = Vec::new();
    for (at, command) in commands.iter().enumerate() {
        while outer_directories.len() > command.written.nesting {
            shell.directory = outer_directories.pop().unwrap_or_default();
        }
        outer_directories.resize(command.written.nesting, shell.directory.clone());
        let previous =
            commands[..at].last().filter(|it| it.written.is_piped && it.written.nesting == command.written.nesting);
        shell.run(command, previous);
    }
    shell.operations
}

#[derive(Default)]
pub struct Shell {
    /// The working directory. It has a dollar sign in it if it is unknown.
    pub directory: String,
    /// The program of the command that is being read, for messages.
    pub program: String,
    operations: Vec<FileOperation<'static>>,
}

impl Shell {
    fn run(&mut self, command: &Command, piped_from: Option<&Command>) {
        self.program = program(&command.words).to_owned();
        let input = command.input().or_else(|| piped_from.and_then(printed_text));
        let arguments = command.words.get(1..).unwrap_or_default();
        match program(&command.words) {
            "cd" | "pushd" => self.enter(operands(arguments).first().map_or("~", |word| &word.text)),
            "popd" => self.enter("-"),
            "tee" => {
                for target in operands(arguments) {
                    self.write(target, input.clone(), has_flag(arguments, &["-a", "--append"]));
                }
            }
            "rm" | "unlink" => self.remove(arguments),
            "mv" => self.transfer(arguments, Operation::MoveFrom),
            "cp" => self.transfer(arguments, Operation::CopyFrom),
            _ => self.run_rewriter(&command.words, input.as_ref()),
        }
        if let Some(output) = &command.output_file {
            self.write(output, printed_text(command), command.written.appends);
        }
    }

    pub fn enter(&mut self, directory: &str) {
        self.directory = self.resolve(directory);
        if directory == "-" || self.directory.len() > MAX_PATH_BYTES {
            self.directory = "$".to_owned();
        }
    }

    fn resolve(&self, path: &str) -> String {
        absolute_path(Some(&self.directory), path)
    }

    fn push(&mut self, path: &str, operation: Operation<'static>) {
        let path = self.resolve(path);
        let is_in_unknown_directory = self.directory.contains('$') && path.contains('$');
        if !is_in_unknown_directory && !path.starts_with("/dev/") {
            self.operations.push(FileOperation { path: path.into(), operation });
        }
    }

    /// Notes that the current program may have changed a file, or the files in a folder that have these extensions.
    pub fn doubt(&mut self, path: &str, extensions: &[&str]) {
        let extensions = extensions.iter().map(|extension| (*extension).to_owned()).collect();
        self.push(path, Operation::Unknown { program: self.program.clone(), extensions });
    }

    /// Like [`doubt`](Self::doubt), for an operand that may be a pattern such as `src/*.rs`.
    pub fn doubt_operand(&mut self, word: &Word, extensions: &[&str]) {
        let Some(start) = word.text.find(['*', '?', '{', '$']).filter(|_| word.is_dynamic) else {
            return self.doubt(&word.text, extensions);
        };
        let folder = word.text[..start].rsplit_once('/').map_or(".", |(folder, _)| folder);
        match word.text.rsplit_once('.') {
            Some((_, extension)) if extension.chars().all(char::is_alphanumeric) => self.doubt(folder, &[extension]),
            _ => self.doubt(folder, extensions),
        }
    }

    fn write(&mut self, target: &Word, text: Option<Word>, appends: bool) {
        if target.is_dynamic || target.text.is_empty() {
            return;
        }
        let is_exact = text.as_ref().is_some_and(|text| !text.is_dynamic);
        if let Some(Word { text, .. }) = text {
            self.push(
                &target.text,
                if appends { Operation::Append(text.into()) } else { Operation::Write(text.into()) },
            );
        }
        if !is_exact {
            self.doubt(&target.text, &[]);
        }
    }

    pub fn remove(&mut self, arguments: &[Word]) {
        for target in operands(arguments).into_iter().filter(|word| !word.is_dynamic && !word.text.is_empty()) {
            self.push(&target.text, Operation::Delete);
        }
    }

    /// Reads the arguments of `mv` or `cp`.
    pub fn transfer(&mut self, arguments: &[Word], operation: fn(String) -> Operation<'static>) {
        let operands = operands(arguments);
        let [sources @ .., target] = &operands[..] else { return };
        if target.is_dynamic {
            return;
        }
        for source in sources {
            let name = source.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            // The text cannot show that a target is a folder, but a file seldom loses its extension.
            let loses_extension =
                name.contains('.') && target.text.rsplit('/').next().is_some_and(|it| !it.contains('.'));
            let is_folder = sources.len() > 1 || target.text.ends_with(['/', '.']) || loses_extension;
            let path = if is_folder { format!("{}/{name}", target.text) } else { target.text.clone() };
            if source.is_dynamic {
                self.doubt(&target.text, &[]);
            } else {
                self.push(&path, operation(self.resolve(&source.text)));
            }
        }
    }
}

/// Returns the name of a command's program, without its folder.
pub fn program(words: &[Word]) -> &str {
    words.first().and_then(|word| word.text.rsplit('/').next()).unwrap_or_default()
}

pub fn operands(arguments: &[Word]) -> Vec<&Word> {
    arguments.iter().filter(|word| word.text == "-" || !word.text.starts_with('-')).collect()
}

pub fn has_flag(arguments: &[Word], flags: &[&str]) -> bool {
    arguments.iter().any(|word| flags.contains(&&*word.text))
}

/// Returns what a command prints, if that is written in the script.
fn printed_text(command: &Command) -> Option<Word> {
    let is_dynamic = command.written.words.iter().any(|word| word.contains(['$', '`']));
    match (program(&command.words), command.words.get(1..).unwrap_or_default()) {
        ("cat", []) | ("tee", _) => command.input(),
        // Shells disagree on the flags and backslashes of `echo`.
        ("echo", [word]) if !word.text.starts_with('-') && !word.text.contains('\\') => {
            Some(Word { text: format!("{}\n", word.text), is_dynamic })
        }
        ("printf", [format]) => {
            let text = format.text.replace("\\n", "\n").replace("\\t", "\t");
            (!text.contains(['\\', '%'])).then_some(Word { text, is_dynamic })
        }
        _ => None,
    }
}
