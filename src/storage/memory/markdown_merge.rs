//! Merging two versions of a note, so that what either side wrote stays whole, and what either side deleted goes.
//!
//! Git's union merge brings back deleted lines, and keeps only once the lines that two additions happen to share.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::platform::files;

type RawLine<'a> = &'a [u8];
/// The unit of a merge: a single line, or a whole code block.
type Piece<'a> = &'a [RawLine<'a>];

const BOM: &[u8] = "\u{feff}".as_bytes();
/// A diff that takes longer than this reports more lines as changed than are, so some may be kept twice.
const TIMEOUT: Duration = Duration::from_secs(2);

/// What one side did to the pieces of the ancestor.
struct PieceDiff<'s, 'a> {
    /// For each piece of the ancestor, whether this side still has it.
    kept: Vec<bool>,
    /// What this side inserted before each piece of the ancestor. One more element has what it put after the last.
    added: Vec<&'s [Piece<'a>]>,
}

impl<'s, 'a> PieceDiff<'s, 'a> {
    fn between(old: &[Piece], new: &'s [Piece<'a>]) -> Self {
        let mut diff = Self { kept: vec![false; old.len()], added: vec![&[]; old.len() + 1] };
        // These are the positions just after the last run of equal pieces.
        let mut old_end = 0;
        let mut new_end = 0;
        let changes = capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + TIMEOUT));
        for same in changes.iter().filter(|change| change.tag() == DiffTag::Equal) {
            diff.added[old_end] = &new[new_end..same.new_range().start];
            diff.kept[same.old_range()].fill(true);
            old_end = same.old_range().end;
            new_end = same.new_range().end;
        }
        diff.added[old_end] = &new[new_end..];
        diff
    }
}

/// Merges two versions of a file. `base` is their common ancestor, if they have one.
///
/// The byte order mark and the kind of line end are merged apart from the text: the side that changed one decides.
pub fn keep_both(base: Option<&[u8]>, ours: &[u8], theirs: &[u8]) -> Vec<u8> {
    let merge_property = |has_property: fn(&[u8]) -> bool| {
        let is_ours_unchanged = base.map(has_property) == Some(has_property(ours));
        has_property(if is_ours_unchanged { theirs } else { ours })
    };
    let has_bom = merge_property(|text| text.starts_with(BOM));
    let has_crlf = merge_property(|text| memchr::memmem::find(text, b"\r\n").is_some());
    let line_end = if has_crlf { "\r\n" } else { "\n" };

    let base_lines = base.map(lines);
    let our_lines = lines(ours);
    let their_lines = lines(theirs);
    let ours = pieces(&our_lines);
    let theirs = pieces(&their_lines);
    let base = match &base_lines {
        Some(lines) => pieces(lines),
        None => assumed_ancestor(&ours, &theirs),
    };

    let mut merged = if has_bom { BOM.to_vec() } else { Vec::new() };
    for line in merge(&base, &ours, &theirs, join_markdown) {
        merged.extend_from_slice(line);
        merged.extend_from_slice(line_end.as_bytes());
    }
    merged
}

fn lines(text: &[u8]) -> Vec<RawLine<'_>> {
    let lines = files::strip_bom_bytes(text).split_inclusive(|byte| *byte == b'\n');
    lines.map(|line| line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line)).collect()
}

/// The marks with which a line opens or closes a code block.
fn fence(line: RawLine<'_>) -> Option<&[u8]> {
    let line = line.trim_ascii();
    let mark = line.first().filter(|mark| b"`~".contains(mark))?;
    let (marks, rest) = line.split_at(line.iter().take_while(|byte| *byte == mark).count());
    (marks.len() >= 3 && !rest.contains(&b'`')).then_some(marks)
}

fn pieces<'a>(mut lines: &'a [RawLine<'a>]) -> Vec<Piece<'a>> {
    let mut pieces = Vec::new();
    while let [first, rest @ ..] = lines {
        let length = match fence(first) {
            Some(opening) => match rest.iter().position(|line| closes_block(line, opening)) {
                Some(code_lines) => code_lines + 2,
                None => lines.len(),
            },
            None => 1,
        };
        let (piece, after) = lines.split_at(length);
        pieces.push(piece);
        lines = after;
    }
    pieces
}

/// A closing fence stands alone on its line, and is at least as long as the opening one.
fn closes_block(line: RawLine<'_>, opening: &[u8]) -> bool {
    fence(line).is_some_and(|marks| marks == line.trim_ascii() && marks.starts_with(opening))
}

/// Makes up an ancestor for two files that have none: their common start, and their common main headings and comments.
fn assumed_ancestor<'a>(ours: &[Piece<'a>], theirs: &[Piece<'a>]) -> Vec<Piece<'a>> {
    let common = ours.iter().zip(theirs).take_while(|(ours, theirs)| ours == theirs).count();
    // A blank line after the common start belongs to the text that each side continues with.
    let common = ours[..common].iter().rposition(|piece| !is_blank(piece)).map_or(0, |last| last + 1);
    let in_both = PieceDiff::between(ours, theirs).kept;
    let mut ancestor = Vec::new();
    for (position, piece) in ours.iter().enumerate() {
        let is_heading_or_comment = piece[0].starts_with(b"## ") || piece[0].starts_with(b"<!--");
        if position < common || (in_both[position] && is_heading_or_comment) {
            ancestor.push(*piece);
        }
    }
    ancestor
}

/// Combines what the two sides added at the same position. The first element is theirs.
type Join<'a> = fn([&[Piece<'a>]; 2]) -> Vec<Piece<'a>>;

/// Keeps each piece of `base` that both sides kept, and everything that either side added.
fn merge<'a>(base: &[Piece<'a>], ours: &[Piece<'a>], theirs: &[Piece<'a>], join: Join<'a>) -> Vec<RawLine<'a>> {
    let their_diff = PieceDiff::between(base, theirs);
    let our_diff = PieceDiff::between(base, ours);
    let mut merged = Vec::new();
    for position in 0..=base.len() {
        let mut we_added = our_diff.added[position];
        let mut they_added = their_diff.added[position];
        let we_kept = our_diff.kept.get(position) == Some(&true);
        let they_kept = their_diff.kept.get(position) == Some(&true);
        if !we_kept
            && !they_kept
            && let Some(old) = base.get(position)
            && let [our_block, our_rest @ ..] = we_added
            && let [their_block, their_rest @ ..] = they_added
            && [old, our_block, their_block].iter().all(|piece| piece.len() > 1)
        {
            // Both sides changed this code block, so it is merged line by line.
            let by_line = |block: Piece<'a>| block.chunks(1).collect::<Vec<_>>();
            merged.extend(merge(&by_line(old), &by_line(our_block), &by_line(their_block), concatenate));
            we_added = our_rest;
            they_added = their_rest;
        }
        merged.extend(join([they_added, we_added]).into_iter().flatten());
        if we_kept && they_kept {
            merged.extend_from_slice(base[position]);
        }
    }
    merged
}

fn is_blank(piece: &Piece) -> bool {
    piece[0].trim_ascii().is_empty()
}

/// Puts one addition after the other, unless one of them already starts with the other.
fn concatenate<'a>([first, second]: [&[Piece<'a>]; 2]) -> Vec<Piece<'a>> {
    if first.starts_with(second) {
        first.to_vec()
    } else if second.starts_with(first) {
        second.to_vec()
    } else {
        [first, second].concat()
    }
}

/// Two plain lists become one. Otherwise both additions stay whole, and one that continues the text above comes first.
fn join_markdown<'a>(mut sides: [&[Piece<'a>]; 2]) -> Vec<Piece<'a>> {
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
    concatenate(sides)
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
        let saved = "\u{feff}a\r\nb\r\n";
        let added = "a\nb\nc\n";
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
