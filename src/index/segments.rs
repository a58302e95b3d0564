//! Which sessions have a word in their tool text, as sorted lists that are written once and merged now and then.
//!
//! FTS5 would take each word of each session again, on one thread. Readers have these lists nearly for free.

use anyhow::Result;
use foldhash::HashSet;
use rusqlite::{Connection, params};

use super::database::DecodeError;
use super::database::decode_required;

/// Two blocks fill a page.
const BLOCK_BYTES: usize = 4000;
/// Smaller segments are merged once there are too many of them. Larger ones only when most of their sessions are gone.
const FULL_BYTES: usize = 512 << 10;
const MAX_SMALL: usize = 12;
/// A merge is done in memory.
const MERGE_BYTES: usize = 4 << 20;

/// Names the inputs or the outputs of the session in this row.
pub fn text_key(row: i64, output: bool) -> i64 {
    row * 2 + i64::from(output)
}

/// The row, and whether it is the outputs.
pub fn text_of(key: i64) -> (i64, bool) {
    (key / 2, key % 2 == 1)
}

#[derive(Default)]
pub struct Segment {
    /// The least key of its texts, which the others are counted from.
    base: i64,
    rows: Vec<i64>,
    /// Each with its last word. A block is a series of [`Entry`].
    blocks: Vec<(String, Vec<u8>)>,
}

/// A word, and the gaps between the keys of the texts that have it.
type Entry<'a> = (&'a str, &'a [u8]);

fn entries(mut block: &[u8]) -> impl Iterator<Item = Result<Entry<'_>, DecodeError>> {
    std::iter::from_fn(move || {
        let taken = (!block.is_empty()).then(|| postcard::take_from_bytes(block))?;
        block = taken.as_ref().map_or(&[], |(_, rest)| rest);
        Some(taken.map(|(entry, _)| entry))
    })
}

/// The keys of the texts that have a word, in order.
#[derive(Clone)]
pub struct Keys<'a> {
    latest: i64,
    gaps: &'a [u8],
}

impl Iterator for Keys<'_> {
    type Item = i64;

    #[inline]
    fn next(&mut self) -> Option<i64> {
        let gap: u64;
        (gap, self.gaps) = postcard::take_from_bytes(self.gaps).ok()?;
        self.latest = self.latest.wrapping_add(gap as i64);
        Some(self.latest)
    }
}

pub struct SegmentBuilder {
    segment: Segment,
    gaps: Vec<u8>,
}

#[inline]
fn append(buffer: &mut Vec<u8>, value: &impl serde::Serialize) {
    // Neither these values nor a vector can fail.
    let _ = postcard::to_extend(value, buffer);
}

impl SegmentBuilder {
    /// For the texts with these keys, in order.
    pub fn new(keys: impl Iterator<Item = i64>) -> Self {
        let mut rows: Vec<i64> = keys.map(|key| text_of(key).0).collect();
        rows.dedup();
        let base = text_key(rows.first().copied().unwrap_or_default(), false);
        Self { segment: Segment { base, rows, blocks: Vec::new() }, gaps: Vec::new() }
    }

    /// Words and keys must come in order.
    pub fn add(&mut self, word: &str, keys: impl Iterator<Item = i64>) {
        let (blocks, gaps, mut latest) = (&mut self.segment.blocks, &mut self.gaps, self.segment.base);
        gaps.clear();
        for key in keys {
            match (key - std::mem::replace(&mut latest, key)) as u64 {
                small @ ..0x80 => gaps.push(small as u8),
                gap => append(gaps, &gap),
            }
        }
        if gaps.is_empty() {
            return;
        }
        if blocks.last().is_none_or(|(_, block)| block.len() + word.len() + gaps.len() > BLOCK_BYTES) {
            blocks.push((String::new(), Vec::with_capacity(BLOCK_BYTES + 8)));
        }
        if let Some((last, block)) = blocks.last_mut() {
            word.clone_into(last);
            append(block, &(word, Gaps(gaps)));
        }
    }

    pub fn finish(self) -> Segment {
        self.segment
    }
}

/// Written in one piece, where a slice would be written byte by byte.
struct Gaps<'a>(&'a [u8]);

impl serde::Serialize for Gaps<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

impl Segment {
    pub fn bytes(&self) -> usize {
        self.blocks.iter().map(|(_, block)| block.len()).sum()
    }

    pub fn write(&self, database: &Connection) -> Result<()> {
        if self.blocks.is_empty() {
            return Ok(());
        }
        let values = params![self.base, self.bytes() as i64, postcard::to_vec(&self.rows)?];
        let id = database.prepare_cached("INSERT INTO segments VALUES (NULL, ?, ?, ?)")?.insert(values)?;
        let mut insert = database.prepare_cached("INSERT INTO blocks VALUES (?, ?, ?)")?;
        Ok(self.blocks.iter().try_for_each(|(last, block)| insert.execute(params![id, last, block]).map(drop))?)
    }

    /// Reads a segment, and deletes it from the database.
    fn take(database: &Connection, id: i64) -> Result<Self> {
        let mut blocks = database.prepare_cached("SELECT last, block FROM blocks WHERE segment = ? ORDER BY last")?;
        let blocks = blocks.query_map([id], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<rusqlite::Result<_>>()?;
        database.execute("DELETE FROM blocks WHERE segment = ?", [id])?;
        let segment =
            database.query_row_and_then("DELETE FROM segments WHERE id = ? RETURNING base, rows", [id], |row| {
                anyhow::Ok(Self { base: row.get(0)?, rows: decode_required(row, 1)?, blocks })
            })?;
        segment.blocks.iter().flat_map(|(_, block)| entries(block)).try_for_each(|entry| entry.map(drop))?;
        Ok(segment)
    }

    pub fn words(&self) -> impl Iterator<Item = (&str, Keys<'_>)> {
        let all = self.blocks.iter().flat_map(|(_, block)| entries(block)).flatten();
        all.map(|(word, gaps)| (word, Keys { latest: self.base, gaps }))
    }

    /// One segment in place of several, with only the rows that are wanted.
    pub fn merged(segments: &[Self], is_wanted: impl Fn(i64) -> bool) -> Self {
        let mut rows: Vec<i64> =
            segments.iter().flat_map(|it| it.rows.iter().copied()).filter(|row| is_wanted(*row)).collect();
        let mut words: Vec<_> = segments.iter().flat_map(Self::words).collect();
        rows.sort_unstable();
        words.sort_by_key(|(word, _)| *word);
        let (mut merged, mut keys) = (SegmentBuilder::new(rows.iter().map(|row| text_key(*row, false))), Vec::new());
        for alike in words.chunk_by(|a, b| a.0 == b.0) {
            keys.extend(alike.iter().flat_map(|(_, keys)| keys.clone()).filter(|key| is_wanted(text_of(*key).0)));
            keys.sort_unstable();
            keys.dedup();
            merged.add(alike[0].0, keys.drain(..));
        }
        merged.finish()
    }
}

/// Visits `start`, and with `longer` the words that go on from it, once for each segment that has them.
/// Keys of sessions that are gone may be among them.
pub fn for_each_word(
    database: &Connection,
    start: &str,
    longer: bool,
    mut visit: impl FnMut(&str, Keys),
) -> Result<()> {
    let mut segments = database.prepare_cached("SELECT id, base FROM segments")?;
    let mut blocks =
        database.prepare_cached("SELECT block FROM blocks WHERE segment = ? AND last >= ? ORDER BY last")?;
    let mut segments = segments.query([])?;
    'segments: while let Some(segment) = segments.next()? {
        let (mut blocks, base) = (blocks.query(params![segment.get::<_, i64>(0)?, start])?, segment.get(1)?);
        while let Some(block) = blocks.next()? {
            for entry in entries(block.get_ref(0)?.as_blob().map_err(rusqlite::Error::from)?) {
                match entry? {
                    (word, _) if word < start => {}
                    (word, gaps) if word == start || (longer && word.starts_with(start)) => {
                        visit(word, Keys { latest: base, gaps });
                    }
                    _ => continue 'segments,
                }
            }
        }
    }
    Ok(())
}

/// Merges small segments if there are many, and leaves out the sessions that are gone, then or `at_once`.
pub fn tidy(database: &Connection, at_once: bool) -> Result<()> {
    let (sql, full) = ("SELECT count(*) FROM segments WHERE bytes < ?", [FULL_BYTES as i64]);
    let is_crowded = || database.query_row(sql, full, |row| Ok(row.get::<_, u32>(0)? as usize > MAX_SMALL));
    let latest_is_full = "SELECT 1 FROM segments WHERE id = (SELECT max(id) FROM segments) AND bytes >= ?";
    if !at_once && !is_crowded()? && !database.prepare(latest_is_full)?.exists(full)? {
        return Ok(());
    }
    let mut sessions = database.prepare("SELECT id FROM sessions")?;
    let live: HashSet<i64> = sessions.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
    let mut query = database.prepare("SELECT id, bytes, rows FROM segments ORDER BY bytes")?;
    loop {
        let (crowded, mut segments) = (is_crowded()?, query.query([])?);
        let (mut group, mut bytes) = (Vec::new(), 0);
        while let Some(segment) = segments.next()?.filter(|_| bytes < MERGE_BYTES) {
            let (size, rows) = (segment.get::<_, u32>(1)? as usize, decode_required::<Vec<i64>>(segment, 2)?);
            let is_mostly_gone = rows.iter().filter(|row| live.contains(row)).count() * 2 < rows.len();
            // One that is larger than the rest together would be rewritten again and again for little.
            if (crowded && size < FULL_BYTES && (group.len() < 4 || size <= bytes)) || is_mostly_gone {
                group.push(segment.get(0)?);
                bytes += size;
            }
        }
        drop(segments);
        if group.is_empty() {
            return Ok(());
        }
        let group = group.into_iter().map(|id| Segment::take(database, id)).collect::<Result<Vec<_>>>()?;
        Segment::merged(&group, |row| live.contains(&row)).write(database)?;
    }
}
