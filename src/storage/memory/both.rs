//! Merging two versions of a note, so that what either side wrote stays whole, and what either side deleted goes.
//!
//! Git's union merge brings back deleted lines, and keeps only once the lines that two additions happen to share.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

type Line<'a> = &'a [u8];
/// A line, or a whole code block.
type Piece<'a> = &'a [Line<'a>];

const BOM: &[u8] = "\u{feff}".as_bytes();
/// After this, more lines count as changed than are, and some may be kept twice.
const TIMEOUT: Duration = Duration::from_secs(2);

/// What one side did to the pieces of the ancestor.
struct Edits<'s, 'a> {
    kept: Vec<bool>,
    /// What it put before each, and after the last.
    added: Vec<&'s [Piece<'a>]>,
}

impl<'s, 'a> Edits<'s, 'a> {
    fn between(old: &[Piece], new: &'s [Piece<'a>]) -> Self {
        let mut edits = Self { kept: vec![false; old.len()], added: vec![&[]; old.len() + 1] };
        let (mut gap, mut taken) = (0, 0);
        let changes = capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + TIMEOUT));
        for same in changes.iter().filter(|change| change.tag() == DiffTag::Equal) {
            edits.added[gap] = &new[taken..same.new_range().start];
            edits.kept[same.old_range()].fill(true);
            (gap, taken) = (same.old_range().end, same.new_range().end);
        }
        edits.added[gap] = &new[taken..];
        edits
    }
}

/// A byte order mark and the kind of line end are merged as two more facts about the file.
pub fn keep_both(base: Option<&[u8]>, ours: &[u8], theirs: &[u8]) -> Vec<u8> {
    let has = |test: fn(&[u8]) -> bool| test(if Some(test(ours)) == base.map(test) { theirs } else { ours });
    let start = if has(|text| text.starts_with(BOM)) { BOM } else { b"" };
    let end = if has(|text| memchr::memmem::find(text, b"\r\n").is_some()) { "\r\n" } else { "\n" };
    let (base, ours, theirs) = (base.map(lines), lines(ours), lines(theirs));
    let (ours, theirs) = (pieces(&ours), pieces(&theirs));
    let base = base.as_deref().map_or_else(|| frame(&ours, &theirs), pieces);
    let merged = merge([&base, &ours, &theirs], join).into_iter().flat_map(|line| [line, end.as_bytes()]);
    [start].into_iter().chain(merged).flatten().copied().collect()
}

fn lines(text: &[u8]) -> Vec<Line<'_>> {
    let lines = text.strip_prefix(BOM).unwrap_or(text).split_inclusive(|byte| *byte == b'\n');
    lines.map(|line| line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line)).collect()
}

/// The marks with which a line opens or closes a code block.
fn fence(line: Line<'_>) -> Option<&[u8]> {
    let line = line.trim_ascii();
    let mark = line.first().filter(|mark| b"`~".contains(mark))?;
    let (marks, rest) = line.split_at(line.iter().take_while(|byte| *byte == mark).count());
    (marks.len() >= 3 && !rest.contains(&b'`')).then_some(marks)
}

fn pieces<'a>(mut lines: &'a [Line<'a>]) -> Vec<Piece<'a>> {
    let mut pieces = Vec::new();
    while let [first, rest @ ..] = lines {
        let closes = |marks, line: Line| fence(line).is_some_and(|it| it == line.trim_ascii() && it.starts_with(marks));
        let block = |marks| rest.iter().position(|line| closes(marks, line)).map_or(rest.len(), |last| last + 1);
        let (piece, after) = lines.split_at(1 + fence(first).map_or(0, block));
        pieces.push(piece);
        lines = after;
    }
    pieces
}

/// What stands in for the ancestor of two files that have none: their common start, main headings and comments.
fn frame<'a>(ours: &[Piece<'a>], theirs: &[Piece<'a>]) -> Vec<Piece<'a>> {
    let is_frame = |piece: &Piece| piece[0].starts_with(b"## ") || piece[0].starts_with(b"<!--");
    let start = ours.iter().zip(theirs).take_while(|(ours, theirs)| ours == theirs).count();
    // The blank line after it belongs to what each goes on with.
    let start = ours[..start].iter().rposition(|piece| !is_blank(piece)).map_or(0, |last| last + 1);
    let shared = ours.iter().zip(Edits::between(ours, theirs).kept).enumerate();
    shared.filter(|(at, (piece, kept))| *at < start || (*kept && is_frame(piece))).map(|(_, it)| *it.0).collect()
}

/// `join` takes what the two sides added at one place, theirs first.
fn merge<'a>([base, ours, theirs]: [&[Piece<'a>]; 3], join: fn([&[Piece<'a>]; 2]) -> Vec<Piece<'a>>) -> Vec<Line<'a>> {
    let (sides, mut merged) = ([theirs, ours].map(|side| Edits::between(base, side)), Vec::new());
    for at in 0..=base.len() {
        let (mut added, old) = (sides.each_ref().map(|side| side.added[at]), base.get(at));
        let keepers = sides.iter().filter(|side| side.kept.get(at) == Some(&true)).count();
        if let (Some(old), [Some(theirs), Some(ours)], 0) = (old, added.map(<[_]>::first), keepers)
            && [old, ours, theirs].iter().all(|piece| piece.len() > 1)
        {
            // Both changed this code block.
            let [old, ours, theirs] = [old, ours, theirs].map(|block| block.chunks(1).collect::<Vec<_>>());
            merged.extend(merge([&old, &ours, &theirs], one_after_the_other));
            added = added.map(|pieces| &pieces[1..]);
        }
        merged.extend(join(added).into_iter().chain(old.copied().filter(|_| keepers == 2)).flatten());
    }
    merged
}

fn is_blank(piece: &Piece) -> bool {
    piece[0].trim_ascii().is_empty()
}

fn one_after_the_other<'a>([first, second]: [&[Piece<'a>]; 2]) -> Vec<Piece<'a>> {
    match (first.starts_with(second), second.starts_with(first)) {
        (true, _) => first.to_vec(),
        (_, true) => second.to_vec(),
        _ => [first, second].concat(),
    }
}

/// Two plain lists become one. Otherwise both stay whole, and one that goes on with the text above comes first.
fn join<'a>(mut sides: [&[Piece<'a>]; 2]) -> Vec<Piece<'a>> {
    let is_item = |piece: &Piece| piece[0].starts_with(b"- ") || piece[0].starts_with(b"* ");
    if sides.iter().all(|side| !side.is_empty() && side.iter().all(is_item)) {
        let known: HashSet<&Piece> = sides[0].iter().collect();
        return sides[0].iter().chain(sides[1].iter().filter(|item| !known.contains(item))).copied().collect();
    }
    let is_heading = |piece: &Piece| piece[0].starts_with(b"#");
    sides.sort_by_key(|side| {
        let opens_with_heading = side.iter().find(|piece| !is_blank(piece)).is_some_and(is_heading);
        (side.iter().any(is_heading), opens_with_heading, side.first().is_some_and(is_blank))
    });
    one_after_the_other(sides)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn merged(base: Option<&str>, ours: &str, theirs: &str) -> String {
        String::from_utf8(keep_both(base.map(str::as_bytes), ours.as_bytes(), theirs.as_bytes())).unwrap()
    }

    #[test]
    fn what_both_added_stays_whole_whatever_lines_it_shares() {
        for addition in [
            "\n## @\n\n- Test.\n\n```\nmake @\n```\n",
            "\n## @\n### Fix\nRestart @.\n",
            "\n| @ | Port |\n|---|---|\n| @ | 1 |\n",
            "\n**@**\n- Migrate.\n- Restart.\n",
        ] {
            let [ours, theirs] = ["a", "b"].map(|name| addition.replace('@', name));
            for base in [Some("# Notes\n"), None] {
                let both = merged(base, &format!("# Notes\n{ours}"), &format!("# Notes\n{theirs}"));
                assert_eq!(both, format!("# Notes\n{theirs}{ours}"));
            }
        }
    }

    #[test]
    fn an_item_stays_under_its_heading_and_is_there_once() {
        assert_eq!(merged(Some("# A\n"), "# A\n- a\n- b\n", "# A\n- b\n- c\n"), "# A\n- b\n- c\n- a\n");
        assert_eq!(merged(Some("# A\n"), "# A\n- a\n", "# A\n# B\n- a\n"), "# A\n- a\n# B\n- a\n");
    }

    #[test]
    fn code_blocks_keep_their_fences() {
        let block = |code: &str| format!("```\n{code}\n```\n");
        let [old, a, b] = ["make", "make a", "make b"].map(block);
        assert_eq!(merged(Some(&old), &format!("{a}{old}"), &format!("{b}{old}")), format!("{b}{a}{old}"));
        assert_eq!(merged(Some(&old), "", &a), a);
        let [a, b] = ["make\nif a\nfi", "make\nif b\nfi"].map(block);
        assert_eq!(merged(Some(&old), &a, &b), block("make\nif b\nfi\nif a\nfi"));
    }

    #[test]
    fn a_deleted_line_stays_deleted_unless_it_was_changed() {
        assert_eq!(merged(Some("one\ntwo\nthree\n"), "two\nthree\n", "one\nTWO\nthree\n"), "TWO\nthree\n");
        assert_eq!(merged(Some("one\ntwo\n"), "two\n", "ONE\ntwo"), "ONE\ntwo\n");
    }

    #[test]
    fn an_editors_line_ends_and_mark_change_no_line() {
        let (saved, added) = ("\u{feff}a\r\nb\r\n", "a\nb\nc\n");
        for (ours, theirs) in [(saved, added), (added, saved)] {
            assert_eq!(merged(Some("a\nb\n"), ours, theirs), "\u{feff}a\r\nb\r\nc\r\n");
        }
    }

    proptest! {
        #[test]
        fn no_new_line_is_lost_and_one_sides_change_is_taken_as_it_is(
            [base, ours, theirs] in prop::array::uniform3("((|```|# a|# b|- c|- d|  e|f|g)\n){0,9}")
        ) {
            let both = merged(Some(&base), &ours, &theirs);
            for line in ours.lines().chain(theirs.lines()).filter(|line| !base.lines().any(|old| old == *line)) {
                prop_assert!(line.is_empty() || both.lines().any(|kept| kept == line));
            }
            prop_assert_eq!([merged(Some(&base), &ours, &base), merged(Some(&base), &base, &ours)], [&*ours, &*ours]);
        }
    }
}
