//! Merging two versions of a note, so that what either side wrote stays, and what either side deleted goes.
//!
//! Git's union merge would do, but that it brings back deleted lines and takes the closing fence from a code block.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

type Line<'a> = &'a [u8];

const BOM: &[u8] = "\u{feff}".as_bytes();
/// After this, more lines count as changed than are, and some may be kept twice.
const PATIENCE: Duration = Duration::from_secs(2);

/// What one side did to the lines of the ancestor.
struct Edits<'a> {
    kept: Vec<bool>,
    /// What it put before each line, and after the last.
    added: Vec<&'a [Line<'a>]>,
}

impl<'a> Edits<'a> {
    fn between(old: &[Line], new: &'a [Line<'a>]) -> Self {
        let mut edits = Self { kept: vec![false; old.len()], added: vec![&[]; old.len() + 1] };
        let (mut line, mut taken) = (0, 0);
        let changes = capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + PATIENCE));
        for same in changes.iter().filter(|change| change.tag() == DiffTag::Equal) {
            edits.added[line] = &new[taken..same.new_range().start];
            edits.kept[same.old_range()].fill(true);
            (line, taken) = (same.old_range().end, same.new_range().end);
        }
        edits.added[line] = &new[taken..];
        edits
    }
}

/// A byte order mark and the kind of line end are merged as two more facts about the file.
pub fn keep_both(base: Option<&[u8]>, ours: &[u8], theirs: &[u8]) -> Vec<u8> {
    let has = |test: fn(&[u8]) -> bool| test(if Some(test(ours)) == base.map(test) { theirs } else { ours });
    let mut merged = if has(|text| text.starts_with(BOM)) { BOM.to_vec() } else { Vec::new() };
    let end = if has(|text| memchr::memmem::find(text, b"\r\n").is_some()) { "\r\n" } else { "\n" };
    let (ours, theirs) = (lines(ours), lines(theirs));
    // With no ancestor, the lines that the two share stand in for one, if they are more than layout.
    let shared = || {
        let kept = ours.iter().zip(Edits::between(&ours, &theirs).kept);
        kept.filter(|(line, kept)| *kept && !is_blank(line) && !is_fence(line)).map(|(line, _)| *line).collect()
    };
    let base = base.map_or_else(shared, lines);
    let [ours, theirs] = [&ours, &theirs].map(|side| Edits::between(&base, side));
    for at in 0..=base.len() {
        let kept = base.get(at).filter(|_| ours.kept[at] && theirs.kept[at]);
        for line in join(theirs.added[at], ours.added[at]).iter().chain(kept) {
            merged.extend(line.iter().chain(end.as_bytes()));
        }
    }
    merged
}

fn lines(text: &[u8]) -> Vec<Line<'_>> {
    let lines = text.strip_prefix(BOM).unwrap_or(text).split_inclusive(|byte| *byte == b'\n');
    lines.map(|line| line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line)).collect()
}

fn is_blank(line: Line) -> bool {
    line.trim_ascii().is_empty()
}

fn is_fence(line: Line) -> bool {
    [b"```", b"~~~"].iter().any(|fence| line.trim_ascii().starts_with(*fence))
}

/// What both sides added at one place. A block that both have under the same heading is there once.
fn join<'a>(first: &[Line<'a>], second: &[Line<'a>]) -> Vec<Line<'a>> {
    if first.is_empty() || second.is_empty() {
        return [first, second].concat();
    }
    let (mut sections, mut headings) = (vec![Vec::new()], HashMap::default());
    let (mut earlier, mut margin) = (HashSet::default(), &[][..]);
    for side in [first, second] {
        let (body, blanks) = side.split_at(side.iter().rposition(|line| !is_blank(line)).map_or(0, |last| last + 1));
        let (mut section, mut had, mut found) = (0, Vec::new(), Vec::new());
        for block in blocks(body) {
            let text = &block[block.iter().take_while(|line| is_blank(line)).count()..];
            if text[0].starts_with(b"#") {
                section = headings.get(text).copied().unwrap_or(sections.len());
                sections.resize_with(sections.len().max(section + 1), Vec::new);
                found.push((text, section));
            }
            sections[section].extend(if earlier.contains(&(section, text)) { &[] } else { block });
            had.push((section, text));
        }
        headings.extend(found);
        earlier.extend(had);
        margin = if blanks.len() > margin.len() { blanks } else { margin };
    }
    sections.into_iter().flatten().chain(margin.iter().copied()).collect()
}

/// Each line at the left edge with the indented ones below it, or a whole code block, with the blank lines before it.
fn blocks<'s, 'a>(lines: &'s [Line<'a>]) -> impl Iterator<Item = &'s [Line<'a>]> {
    let mut is_fenced = false;
    lines.chunk_by(move |line, next| {
        is_fenced ^= is_fence(line);
        is_fenced || is_blank(line) || (!is_blank(next) && next[0].is_ascii_whitespace())
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn merged(base: Option<&str>, ours: &str, theirs: &str) -> String {
        String::from_utf8(keep_both(base.map(str::as_bytes), ours.as_bytes(), theirs.as_bytes())).unwrap()
    }

    #[test]
    fn sections_that_both_added_stay_whole() {
        let [ours, theirs] = ["a", "b"].map(|name| format!("\n## {name}\n\n- Test.\n\n```\nmake {name}\n```\n"));
        for base in [Some("# Notes\n"), None] {
            let both = merged(base, &format!("# Notes\n{ours}"), &format!("# Notes\n{theirs}"));
            assert!(both.contains("```\nmake a\n```\n") && both.contains("```\nmake b\n```\n"), "{both}");
            assert!(base.is_none() || both == format!("# Notes\n{theirs}{ours}"), "{both}");
        }
    }

    #[test]
    fn what_both_added_is_there_once() {
        let both = merged(Some("end\n"), "- a\n- b\n## H\n- c\n\nend\n", "- b\n- a\n## H\n- d\n## I\n\nend\n");
        assert_eq!(both, "- b\n- a\n## H\n- d\n- c\n## I\n\nend\n");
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
