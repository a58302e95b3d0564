//! Gets a file's lines back from the output of a call that read it, without the numbers and notes that agents add.

use std::borrow::Cow;

use super::printing::{self, PrintedFile};
use crate::model::session::{Call, Excerpt, ToolKind};

/// Unless it is told otherwise, no agent's reading tool returns more lines than this.
const DEFAULT_LINE_LIMIT: usize = 2000;
/// Kimi stops at this many.
const KIMI_LINE_LIMIT: usize = 1000;
/// The input fields that ask for only a part of a file.
const RANGE_FIELDS: [&str; 11] = [
    "offset",
    "limit",
    "line_offset",
    "n_lines",
    "start_line",
    "end_line",
    "StartLine",
    "EndLine",
    "view_range",
    "read_range",
    "pages",
];
/// What follows a line's number, in the formats of all agents.
const NUMBER_SEPARATORS: [&str; 6] = ["\t", "→", ": ", "| ", "|", ". "];
/// Agents put one of these where they have cut something out of a long output or a long line.
const TRUNCATION_MARKS: [&str; 9] = [
    " tokens truncated…",
    " chars truncated…",
    " lines truncated]",
    " characters truncated]",
    "... [truncated]",
    "... (line truncated to",
    "[... omitted ",
    "<persisted-output>",
    "\nShell cwd was reset to ",
];
/// The outputs of a reading tool that are not a file's text.
const NOT_TEXT: [&str; 9] = [
    "[image]",
    "[document]",
    "<system-reminder>",
    "<path>",
    "Wasted call",
    "File unchanged since",
    "Cannot display content of binary file",
    "Binary content",
    "Image read successfully",
];
/// These tools return files without line numbers. Those that are named `Read` differ by agent.
const PLAIN_READERS: [&str; 6] =
    ["read_file", "file_system.read_file", "file_system_read_file", "view", "view_file", "Read"];

impl Call {
    /// Returns the path and the lines of the file that this call printed, through a reading tool or a shell.
    pub fn file_read(&self) -> Option<(Cow<'_, str>, Excerpt)> {
        self.file_read_if(|_| true)
    }

    /// Like [`file_read`](Self::file_read), but looks at the output only if the path is wanted.
    pub(crate) fn file_read_if(&self, is_wanted: impl Fn(&str) -> bool) -> Option<(Cow<'_, str>, Excerpt)> {
        let output = self.output.as_ref().filter(|_| !self.failed)?;
        if self.kind == ToolKind::Read {
            let path = self.path().filter(|path| is_wanted(path))?;
            return Some((path.into(), self.tool_excerpt(&output.text())?));
        }
        let printed = printing::printed_file(&self.command()?, self.working_directory().as_deref())?;
        let excerpt = is_wanted(&printed.path).then(|| self.shell_excerpt(&printed, &output.text()))??;
        Some((printed.path.into(), excerpt))
    }

    fn tool_excerpt(&self, output: &str) -> Option<Excerpt> {
        if is_truncated(output) || self.path()?.ends_with(".ipynb") {
            return None;
        }
        let is_ranged = RANGE_FIELDS.iter().any(|name| !self.input[name].is_null());
        // Gemini CLI, Qwen Code and Vibe never number lines, so numbers in their output are the file's own.
        let may_be_numbered = !self.name.ends_with("read_file");
        if may_be_numbered && let Some(numbered) = NumberedLines::find(output) {
            return Some(numbered.into_excerpt(is_ranged));
        }
        if let Some(excerpt) = announced_range(output).or_else(|| vibe_fields(output)) {
            return Some(excerpt);
        }
        let is_text = PLAIN_READERS.contains(&&*self.name)
            && !NOT_TEXT.iter().any(|start| output.starts_with(start))
            && !output.is_empty()
            && !output.starts_with("IMPORTANT: The file content has been truncated");
        (is_text && !is_ranged).then(|| Excerpt::whole(output.to_owned()))
    }

    fn shell_excerpt(&self, printed: &PrintedFile, output: &str) -> Option<Excerpt> {
        const CODEX_HEADERS: [&str; 3] = ["Chunk ID: ", "Command: ", "Exit code: "];
        let has_header = CODEX_HEADERS.iter().any(|header| output.starts_with(header));
        // Codex passes on the output as it is. Claude Code trims it, and the others add notes of their own.
        let (text, is_trimmed) = match &*self.name {
            _ if has_header => {
                let (header, text) = output.split_once("\nOutput:\n")?;
                if header.contains("Process running") {
                    return None;
                }
                (text, false)
            }
            "exec_command" | "shell" | "local_shell" => (output, false),
            "Bash" | "bash" => (output, true),
            _ => return None,
        };
        let is_error = ["cat: ", "sed: ", "nl: ", "head: ", "(Bash completed"].iter().any(|it| text.starts_with(it));
        if text.is_empty() || is_error || is_truncated(text) {
            return None;
        }
        let mut text = if printed.is_numbered {
            let lines = text.split_inclusive('\n').map(|line| Some(line.split_once('\t')?.1));
            lines.collect::<Option<String>>()?
        } else {
            text.to_owned()
        };
        if is_trimmed && !text.ends_with('\n') {
            text.push('\n');
        }
        let start = printed.first_line - 1;
        let count = text.lines().count();
        let reaches_end = match printed.line_count {
            None => true,
            Some(asked) if count == asked => false,
            // The missing lines may be blank ones that were trimmed from either end.
            Some(asked) if count > asked || is_trimmed => return None,
            Some(_) => true,
        };
        Some(Excerpt { start, text, file_lines: reaches_end.then_some(start.saturating_add(count)) })
    }
}

fn is_truncated(output: &str) -> bool {
    TRUNCATION_MARKS.iter().any(|mark| output.contains(mark))
}

/// The run of consecutively numbered lines in an output, and the text around it.
struct NumberedLines<'a> {
    first_number: usize,
    lines: Vec<&'a str>,
    notes: String,
}

impl<'a> NumberedLines<'a> {
    fn find(output: &'a str) -> Option<Self> {
        const HEADER_STARTS: [&str; 4] = ["<", "File Path: ", "Total Lines: ", "Created At: "];
        let body = if output.starts_with("<path>") { output.split_once("<content>")?.1 } else { output };
        let has_header = HEADER_STARTS.iter().any(|start| output.starts_with(start));
        let mut found = Self { first_number: 0, lines: Vec::new(), notes: String::new() };
        let mut is_over = false;
        for line in body.split('\n') {
            match split_number(line) {
                // A file may start with a bare number or with a list. A tool's numbered lines end in no line break.
                Some(_)
                    if found.lines.is_empty()
                        && (line == "1" || (line.starts_with("1. ") && output.ends_with('\n'))) =>
                {
                    return None;
                }
                Some((number, text)) if found.lines.is_empty() && number > 0 => {
                    found.first_number = number;
                    found.lines.push(text);
                }
                Some((number, text)) if !is_over && number - found.lines.len().min(number) == found.first_number => {
                    found.lines.push(text);
                }
                // The numbers jump, so the lines are not one run.
                Some(_) if !is_over => return None,
                _ if found.lines.is_empty() && !has_header => return None,
                _ => {
                    is_over = !found.lines.is_empty();
                    found.notes.extend([line, "\n"]);
                }
            }
        }
        // Anything else after the lines means that this is a plain file that starts with a numbered list.
        let notes = found.notes.trim_start();
        let is_numbered = has_header || notes.is_empty() || notes.starts_with(['<', '(', '[', '.']);
        Some(found).filter(|found| is_numbered && !found.lines.is_empty())
    }

    fn into_excerpt(mut self, is_ranged: bool) -> Excerpt {
        const TOTALS: [&str; 3] = ["End of file - total ", "Total Lines: ", "full_length=\""];
        const MORE: [&str; 5] = ["Use offset", "Use 'offset'", "more lines", "not shown", "PARTIAL view"];
        let start = self.first_number - 1;
        let end = start.saturating_add(self.lines.len());
        let is_at_limit = self.lines.len() >= DEFAULT_LINE_LIMIT || self.lines.len() == KIMI_LINE_LIMIT;
        let reaches_end = match TOTALS.iter().find_map(|label| number_after(&self.notes, label)) {
            Some(total) => end >= total,
            None => !is_ranged && !is_at_limit && !MORE.iter().any(|note| self.notes.contains(note)),
        };
        // Most agents split a file at its line breaks, and so show an empty line after the last one.
        if reaches_end {
            self.lines.pop_if(|line| line.is_empty());
        }
        let text = self.lines.iter().flat_map(|line| [line, "\n"]).collect();
        Excerpt { start, text, file_lines: reaches_end.then_some(start.saturating_add(self.lines.len())) }
    }
}

fn split_number(line: &str) -> Option<(usize, &str)> {
    let line = line.trim_start_matches(' ');
    let (digits, rest) = line.split_at(line.bytes().take_while(u8::is_ascii_digit).count());
    let text = NUMBER_SEPARATORS.iter().find_map(|separator| rest.strip_prefix(separator));
    // The last line may have been trimmed, and with it the space in its separator.
    Some((digits.parse().ok()?, text.or_else(|| matches!(rest, "" | ":" | ".").then_some(""))?))
}

fn number_after(text: &str, label: &str) -> Option<usize> {
    text.split_once(label)?.1.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

/// Reads a part of a file as Gemini CLI and Qwen Code return it, below a note such as `Showing lines 1-50 of 90`.
fn announced_range(output: &str) -> Option<Excerpt> {
    let (note, text) = match output.trim_start() {
        qwen if qwen.starts_with("Showing lines ") => output.split_once("\n\n---\n\n")?,
        gemini if gemini.starts_with("IMPORTANT: ") => output.split_once("--- FILE CONTENT (truncated) ---\n")?,
        _ => return None,
    };
    let start = number_after(note, "Showing lines ")?.checked_sub(1)?;
    let reaches_end = start.saturating_add(text.split('\n').count()) >= number_after(note, " of ")?;
    let text = if reaches_end { text.to_owned() } else { format!("{text}\n") };
    Some(Excerpt { start, file_lines: reaches_end.then(|| start.saturating_add(text.lines().count())), text })
}

/// Reads the result of an older Vibe, which prints each of its fields on a line.
fn vibe_fields(output: &str) -> Option<Excerpt> {
    let fields = output.strip_prefix("path: ")?.split_once("\ncontent: ")?.1;
    let (text, rest) = fields.rsplit_once("\nlines_read: ")?;
    let (text, start) = match text.rsplit_once("\noffset: ") {
        Some((text, offset)) => (text, offset.parse().ok()?),
        None => (text, 0_usize),
    };
    let file_lines = rest.contains("was_truncated: False").then(|| start.saturating_add(text.lines().count()));
    Some(Excerpt { start, text: text.to_owned(), file_lines })
}
