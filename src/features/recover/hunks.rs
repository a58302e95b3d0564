//! Parses the hunks of a unified diff, or of a patch in Codex's format, whose hunks have no line numbers.

use crate::model::session::Excerpt;

#[derive(Debug, Default)]
pub struct Hunk {
    /// A line that comes somewhere before the hunk. Codex's format has this in place of line numbers.
    pub anchor: Option<String>,
    pub old: Side,
    pub new: Side,
    /// Whether the last line is an unchanged one.
    has_trailing_context: bool,
}

/// The lines of a hunk before or after the change.
#[derive(Debug, Default)]
pub struct Side {
    /// How many lines of the file come before these, if the hunk says.
    pub start: Option<usize>,
    pub text: String,
}

impl Side {
    pub fn len(&self) -> usize {
        self.text.lines().count()
    }
}

impl Hunk {
    /// Returns one of this hunk's sides as lines of the file, if the hunk has line numbers.
    pub fn excerpt(&self, side: &Side) -> Option<Excerpt> {
        let start = side.start?;
        // A diff lacks context only at the end of a file.
        let file_lines = (!self.has_trailing_context).then(|| start.saturating_add(side.len()));
        Some(Excerpt { start, text: side.text.clone(), file_lines })
    }

    fn from_header(header: &str) -> Self {
        let mut ranges = header.split_whitespace();
        let old = ranges.next().and_then(|range| start_of(range.strip_prefix('-')?));
        let new = ranges.next().and_then(|range| start_of(range.strip_prefix('+')?));
        let anchor = Some(header.trim()).filter(|anchor| old.is_none() && !anchor.is_empty());
        Self {
            anchor: anchor.map(str::to_owned),
            old: Side { start: old, text: String::new() },
            new: Side { start: new, text: String::new() },
            has_trailing_context: false,
        }
    }
}

/// Reads a range such as `12,3`. An empty range names the line before it, and any other its own first line.
fn start_of(range: &str) -> Option<usize> {
    let (first, count) = range.split_once(',').unwrap_or((range, "1"));
    let first: usize = first.parse().ok()?;
    Some(if count == "0" { first } else { first.saturating_sub(1) })
}

pub fn parse(patch: &str) -> Vec<Hunk> {
    let mut hunks = Vec::new();
    let mut hunk = Hunk::default();
    let mut lines = patch.split_terminator('\n').peekable();
    while let Some(line) = lines.next() {
        if let Some(header) = line.strip_prefix("@@") {
            hunks.push(std::mem::replace(&mut hunk, Hunk::from_header(header)));
            continue;
        }
        let lacks_line_break = lines.next_if(|next| next.starts_with('\\')).is_some();
        let text = [line.get(1..).unwrap_or_default(), if lacks_line_break { "" } else { "\n" }];
        if !line.starts_with('+') {
            hunk.old.text.extend(text);
        }
        if !line.starts_with('-') {
            hunk.new.text.extend(text);
        }
        hunk.has_trailing_context = !line.starts_with(['+', '-']);
    }
    hunks.push(hunk);
    hunks.retain(|hunk| !hunk.old.text.is_empty() || !hunk.new.text.is_empty());
    hunks
}
