//! What a shell script does to files, as far as its text tells.
//!
//! Here-documents, `echo`, `rm`, `mv` and `cp` have exact effects. Other programs that are known to rewrite files give
//! an [`Operation::Unknown`], which `rewriters` works out. A command that may not have run exactly once gives one too,
//! after its effect. Any other program that is not known to only read gives an [`Operation::PassedTo`].

use super::expansion::{self, Command, Word};
use super::readers::{is_short_flag, writable_arguments};
use super::{FileOperation, Operation, absolute_path, control};

/// A directory with a longer path is not followed.
const MAX_PATH_BYTES: usize = 4096;
/// How deeply scripts that are passed to another shell are followed.
const MAX_DEPTH: usize = 3;

/// Returns the operations of a script that starts in `directory`, or else in the session's own directory.
pub fn operations(script: &str, directory: Option<&str>, succeeded: bool) -> Vec<FileOperation<'static>> {
    let mut shell = Shell { directory: directory.unwrap_or(".").to_owned(), ..Shell::default() };
    run_commands(&mut shell, script, succeeded);
    shell.operations
}

fn run_commands(shell: &mut Shell, script: &str, succeeded: bool) {
    let commands = expansion::commands(script);
    let ran_once = control::ran_once(&commands, succeeded);
    let mut outer_directories = Vec::new();
    for (at, command) in commands.iter().enumerate() {
        while outer_directories.len() > command.written.nesting {
            shell.directory = outer_directories.pop().unwrap_or_default();
        }
        outer_directories.resize(command.written.nesting, shell.directory.clone());
        let previous =
            commands[..at].last().filter(|it| it.written.is_piped && it.written.nesting == command.written.nesting);
        // The quoting of an inner script is lost, so its effects are never certain.
        shell.is_uncertain = !ran_once[at] || shell.depth > 0;
        shell.run(command, previous);
    }
}

#[derive(Default)]
pub struct Shell {
    /// The working directory. It has a dollar sign in it if it is unknown.
    pub directory: String,
    /// The program of the command that is being read, for messages.
    pub program: String,
    /// Whether the command that is being read may have been skipped or repeated.
    is_uncertain: bool,
    /// How many shells run this one.
    depth: usize,
    /// The words of the latest `for` loop, which a variable may stand for.
    loop_words: Vec<Word>,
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
            "for" => self.loop_words = arguments.get(2..).unwrap_or_default().to_vec(),
            _ => {
                self.run_rewriter(&command.words, input.as_ref());
                self.pass(writable_arguments(&command.words));
                self.run_inner_script(&command.words, input.as_ref());
            }
        }
        if let Some(output) = &command.output_file {
            self.write(output, printed_text(command), command.written.appends);
        }
    }

    /// Notes the paths that arguments may be or hold, as `a.py`, `of=a.py` and `-oa.py` do.
    fn pass(&mut self, arguments: &[Word]) {
        for word in arguments.iter().filter(|word| word.text.len() <= MAX_PATH_BYTES) {
            let path = match word.text.split_once('=') {
                Some((_, value)) => value,
                None if word.text.starts_with('-') => word.text.get(2..).unwrap_or_default(),
                None => &word.text,
            };
            if path.contains('$') {
                self.doubt_loop_words();
            } else if path.contains("*.") && !path.contains(char::is_whitespace) && path == word.text {
                self.doubt_operand(word, &[]);
            } else if !path.is_empty() {
                self.push(path, Operation::PassedTo(self.program.clone()));
            }
        }
    }

    fn doubt_loop_words(&mut self) {
        for word in std::mem::take(&mut self.loop_words).iter().filter(|word| !word.text.contains('$')) {
            self.doubt_operand(word, &[]);
        }
    }

    /// Follows the script that a command gives to `eval`, or to a shell with `-c` or as a here-document.
    fn run_inner_script(&mut self, words: &[Word], input: Option<&Word>) {
        let is_shell = |at: &usize| matches!(program(&words[*at..]), "bash" | "sh" | "zsh" | "dash");
        let script = match (0..words.len()).find(is_shell) {
            _ if program(words) == "eval" => words.get(1),
            Some(at) => words[at..].iter().skip_while(|word| !is_short_flag(word, 'c')).nth(1).or(input),
            None => None,
        };
        if let Some(script) = script.filter(|_| self.depth < MAX_DEPTH) {
            let mut inner = Self { directory: self.directory.clone(), depth: self.depth + 1, ..Self::default() };
            run_commands(&mut inner, &script.text, false);
            self.operations.append(&mut inner.operations);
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
        if target.is_dynamic {
            return self.doubt_loop_words();
        }
        if target.text.is_empty() {
            return;
        }
        let is_exact = !self.is_uncertain && text.as_ref().is_some_and(|text| !text.is_dynamic);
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
            if self.is_uncertain {
                self.doubt(&target.text, &[]);
            } else {
                self.push(&target.text, Operation::Delete);
            }
        }
    }

    /// Reads the arguments of `mv` or `cp`.
    pub fn transfer(&mut self, arguments: &[Word], operation: fn(String) -> Operation<'static>) {
        let operands = operands(arguments);
        let [sources @ .., target] = &operands[..] else { return };
        if target.is_dynamic {
            return self.doubt_loop_words();
        }
        // With these flags, an existing target may be left alone.
        let keeps_target = |word: &Word| {
            ['n', 'u', 'i'].into_iter().any(|letter| is_short_flag(word, letter))
                || ["--no-clobber", "--update", "--interactive"].iter().any(|flag| word.text.starts_with(flag))
        };
        let is_uncertain = self.is_uncertain || arguments.iter().any(keeps_target);
        for source in sources {
            let name = source.text.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            // The text cannot show that a target is a folder, but a file seldom loses its extension.
            let loses_extension =
                name.contains('.') && target.text.rsplit('/').next().is_some_and(|it| !it.contains('.'));
            let is_folder = sources.len() > 1 || target.text.ends_with(['/', '.']) || loses_extension;
            let path = if is_folder { format!("{}/{name}", target.text) } else { target.text.clone() };
            if source.is_dynamic {
                self.doubt(&target.text, &[]);
            } else if is_uncertain {
                self.push(&path, Operation::CopyFrom(self.resolve(&source.text)));
                self.doubt(&path, &[]);
                if matches!(operation(String::new()), Operation::MoveFrom(_)) {
                    self.doubt(&source.text, &[]);
                }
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
