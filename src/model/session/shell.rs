//! Splits a shell script into its simple commands, with quotes removed and here-documents attached.
//!
//! Nothing is run or expanded, with one exception: `$(cat <<EOF …)`, which is how agents pass a long argument, becomes
//! the document's text. Any input is accepted, since a transcript may hold a script that no shell would.

use std::mem::take;

/// How deeply command substitutions are followed.
const MAX_DEPTH: usize = 16;

/// A program with its arguments.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct SimpleCommand {
    /// The words, without their quotes and without redirections.
    pub words: Vec<String>,
    /// The here-document or here-string that the command reads.
    pub stdin: Option<String>,
    /// Whether the shell would substitute something in [`stdin`](Self::stdin).
    pub expands_stdin: bool,
    /// The file that standard output is redirected to.
    pub output_file: Option<String>,
    /// Whether the output is added to the end of that file.
    pub appends: bool,
    /// How many subshells and substitutions the command is in.
    pub nesting: usize,
    /// Whether standard output goes to another command, through a pipe or a substitution.
    pub is_piped: bool,
    /// How the command is joined to the one before it.
    pub joint: Joint,
    /// Whether this is the `name()` that starts the definition of a function.
    pub names_function: bool,
}

/// The operator between two commands.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Joint {
    /// A semicolon, a line break or a single `&`, or the start of the script.
    #[default]
    None,
    /// `&&`.
    And,
    /// `||`.
    Or,
    /// `|`.
    Pipe,
}

/// Returns the simple commands of a script, in the order in which they would start.
pub fn parse(script: &str) -> Vec<SimpleCommand> {
    let mut parser = Parser { rest: script, commands: Vec::new(), depth: 0, subshells: 0 };
    parser.list();
    parser.commands
}

/// A here-document that has been announced. Its text starts on the next line.
struct HereDocument {
    /// The position of its command in [`Parser::commands`], once that command has ended.
    command: Option<usize>,
    delimiter: String,
    /// A quoted delimiter keeps the text as it is.
    is_quoted: bool,
    strips_tabs: bool,
}

struct Parser<'a> {
    rest: &'a str,
    commands: Vec<SimpleCommand>,
    /// How many command substitutions are open.
    depth: usize,
    /// How many subshells are open.
    subshells: usize,
}

impl Parser<'_> {
    /// Reads commands up to the end of the script, or of the open substitution.
    fn list(&mut self) {
        let mut command = SimpleCommand::default();
        let mut documents = Vec::new();
        let outer_subshells = self.subshells;
        while let Some(next) = self.rest.chars().next() {
            if self.eat(" ") || self.eat("\t") || self.eat("\r") || self.eat("\\\n") || self.eat("\\\r\n") {
                continue;
            }
            if next == '#' {
                self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
            } else if self.redirection(&mut command, &mut documents) {
                continue;
            } else if self.eat("||") {
                self.end(&mut command, &mut documents);
                command.joint = Joint::Or;
            } else if self.eat("&&") {
                self.end(&mut command, &mut documents);
                command.joint = Joint::And;
            } else if command.words.last().is_some_and(|name| !name.ends_with('=')) && self.eat("()") {
                command.names_function = true;
                self.end(&mut command, &mut documents);
            } else if let '\n' | ';' | '&' | '|' | '(' | ')' = next {
                self.rest = &self.rest[1..];
                command.is_piped = next == '|';
                self.end(&mut command, &mut documents);
                match next {
                    '\n' => self.here_documents(take(&mut documents)),
                    '|' => command.joint = Joint::Pipe,
                    '(' => self.subshells += 1,
                    ')' if self.subshells == outer_subshells && self.depth > 0 => return,
                    ')' => self.subshells = self.subshells.saturating_sub(1),
                    _ => {}
                }
            } else {
                command.words.push(self.word());
            }
        }
        self.end(&mut command, &mut documents);
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    fn next_char(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn end(&mut self, command: &mut SimpleCommand, documents: &mut [HereDocument]) {
        // A redirection by itself, or after a subshell, still writes its file.
        if command.words.is_empty() && command.output_file.is_some() {
            command.words.push(":".to_owned());
        }
        if command.words.is_empty() {
            // An operator holds across a line break or an opening parenthesis.
            *command = SimpleCommand { joint: command.joint, ..SimpleCommand::default() };
            return;
        }
        let mut command = take(command);
        command.is_piped |= self.depth > 0;
        command.nesting = self.depth + self.subshells;
        for document in documents.iter_mut().rev().take_while(|document| document.command.is_none()) {
            document.command = Some(self.commands.len());
        }
        self.commands.push(command);
    }

    /// Reads a redirection, if one comes next.
    fn redirection(&mut self, command: &mut SimpleCommand, documents: &mut Vec<HereDocument>) -> bool {
        let start = self.rest;
        if self.eat("<<<") {
            command.stdin = Some(self.operand() + "\n");
            command.expands_stdin = start[..start.len() - self.rest.len()].contains(['$', '`']);
        } else if self.eat("<<-") || self.eat("<<") {
            let delimiter = self.operand();
            let is_quoted = start[..start.len() - self.rest.len()].contains(['\'', '"', '\\']);
            documents.push(HereDocument { command: None, delimiter, is_quoted, strips_tabs: start.starts_with("<<-") });
        } else if ["2>&", "1>&", ">&", "2>>", "2>", "<"].iter().any(|operator| self.eat(operator)) {
            self.operand();
        } else if ["&>>", "&>", "1>>", "1>", ">>", ">|", ">"].iter().any(|operator| self.eat(operator)) {
            command.appends = start[..start.len() - self.rest.len()].ends_with(">>");
            command.output_file = Some(self.operand());
        } else {
            return false;
        }
        true
    }

    fn operand(&mut self) -> String {
        self.rest = self.rest.trim_start_matches([' ', '\t']);
        self.word()
    }

    fn here_documents(&mut self, documents: Vec<HereDocument>) {
        for document in documents {
            let mut text = String::new();
            while !self.rest.is_empty() {
                let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
                // In a substitution, bash lets the closing parenthesis follow the delimiter on its line.
                if let Some(after) = self.rest.strip_prefix(&document.delimiter)
                    && self.depth > 0
                    && after.starts_with(')')
                {
                    self.rest = after;
                    break;
                }
                self.rest = rest;
                let line = if document.strips_tabs { line.trim_start_matches('\t') } else { line };
                if line.trim_end() == document.delimiter {
                    break;
                }
                text.extend([line, "\n"]);
            }
            if let Some(position) = document.command {
                let has_expansion = text.contains(['$', '`']) || text.contains("\\\\") || text.contains("\\\n");
                self.commands[position].expands_stdin = has_expansion && !document.is_quoted;
                self.commands[position].stdin = Some(text);
            }
        }
    }

    fn word(&mut self) -> String {
        let mut word = String::new();
        let ends_word = [' ', '\t', '\r', '\n', ';', '&', '|', '(', ')', '<', '>'];
        while !self.rest.starts_with(ends_word)
            && let Some(next) = self.next_char()
        {
            match next {
                '\'' => {
                    let (quoted, rest) = self.rest.split_once('\'').unwrap_or((self.rest, ""));
                    word.push_str(quoted);
                    self.rest = rest;
                }
                '"' => self.double_quoted(&mut word),
                '\\' => word.extend(self.next_char().filter(|escaped| *escaped != '\n')),
                '$' if self.eat("'") => self.ansi_quoted(&mut word),
                '$' if self.depth < MAX_DEPTH && self.eat("(") => self.substitution(&mut word),
                _ => word.push(next),
            }
        }
        word
    }

    fn double_quoted(&mut self, word: &mut String) {
        while let Some(next) = self.next_char() {
            match next {
                '"' => return,
                '\\' if self.eat("\n") => {}
                '\\' if self.rest.starts_with(['"', '\\', '$', '`']) => word.extend(self.next_char()),
                '$' if self.depth < MAX_DEPTH && self.eat("(") => self.substitution(word),
                _ => word.push(next),
            }
        }
    }

    /// Reads the rest of a `$'…'` string.
    fn ansi_quoted(&mut self, word: &mut String) {
        while let Some(next) = self.next_char() {
            match next {
                '\'' => return,
                '\\' if self.eat("n") => word.push('\n'),
                '\\' if self.eat("t") => word.push('\t'),
                '\\' => word.extend(self.next_char()),
                _ => word.push(next),
            }
        }
    }

    /// Reads the rest of a `$(…)`. It stays in the word as it was written, unless it only prints a here-document.
    fn substitution(&mut self, word: &mut String) {
        let start = self.rest;
        let first = self.commands.len();
        self.depth += 1;
        self.list();
        self.depth -= 1;
        match &self.commands[first..] {
            [SimpleCommand { words, stdin: Some(text), .. }] if words == &["cat"] => {
                word.push_str(text.trim_end_matches('\n'));
            }
            _ => word.extend(["$(", &start[..start.len() - self.rest.len()]]),
        }
    }
}
