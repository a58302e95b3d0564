//! Storing, searching and merging segments in the `segments` and `blocks` tables.

use anyhow::Result;
use foldhash::HashSet;
use rusqlite::{Connection, params};

use super::Table;
use super::segment::{Block, Keys, Segment, TextKey, decode_block};
use crate::index::RowId;
use crate::index::db::{blob, decode_required};

/// A segment of this size is rewritten only when most of its sessions are gone.
const LARGE_SEGMENT_BYTES: usize = 512 << 10;
/// Smaller segments are merged once there are more of them than this.
const MAX_SMALL_SEGMENTS: usize = 12;
/// A merge is done in memory, so it takes no more segments once it has this many bytes.
const MAX_MERGE_BYTES: usize = 4 << 20;

pub fn insert(database: &Connection, segment: &Segment) -> Result<()> {
    if segment.blocks.is_empty() {
        return Ok(());
    }
    let values = params![segment.table as i64, segment.base, segment.bytes() as i64, postcard::to_vec(&segment.rows)?];
    let id = database.prepare_cached("INSERT INTO segments VALUES (NULL, ?, ?, ?, ?)")?.insert(values)?;
    let mut insert_block = database.prepare_cached("INSERT INTO blocks VALUES (?, ?, ?)")?;
    for block in &segment.blocks {
        insert_block.execute(params![id, block.last_word, block.bytes])?;
    }
    Ok(())
}

/// Deletes a segment from the database, and returns it.
fn remove(database: &Connection, table: Table, id: i64) -> Result<Segment> {
    let mut query = database.prepare_cached("SELECT last, block FROM blocks WHERE segment = ? ORDER BY last")?;
    let blocks = query.query_map([id], |row| Ok(Block { last_word: row.get(0)?, bytes: row.get(1)? }))?;
    let blocks = blocks.collect::<rusqlite::Result<_>>()?;
    database.execute("DELETE FROM blocks WHERE segment = ?", [id])?;
    let segment =
        database.query_row_and_then("DELETE FROM segments WHERE id = ? RETURNING base, rows", [id], |row| {
            anyhow::Ok(Segment { table, base: row.get(0)?, rows: decode_required(row, 1)?, blocks })
        })?;
    // A merge would silently skip the words of a damaged block, so damage is reported here.
    for block in &segment.blocks {
        for word in decode_block(&block.bytes, segment.base) {
            word?;
        }
    }
    Ok(segment)
}

/// Visits the word `wanted` once for each segment that has it. With `is_prefix`, it visits all words that start with
/// `wanted`. The keys may include those of deleted sessions.
pub fn for_each_word(
    database: &Connection,
    table: Table,
    wanted: &str,
    is_prefix: bool,
    mut visit: impl FnMut(&str, Keys),
) -> Result<()> {
    let mut segment_query = database.prepare_cached("SELECT id, base FROM segments WHERE kind = ?")?;
    let mut block_query =
        database.prepare_cached("SELECT block FROM blocks WHERE segment = ? AND last >= ? ORDER BY last")?;
    let mut segments = segment_query.query([table as i64])?;
    'segments: while let Some(segment) = segments.next()? {
        let id: i64 = segment.get(0)?;
        let base: TextKey = segment.get(1)?;
        let mut blocks = block_query.query(params![id, wanted])?;
        while let Some(block) = blocks.next()? {
            for decoded in decode_block(blob(block, 0)?, base) {
                let (word, keys) = decoded?;
                if word < wanted {
                    continue;
                }
                let is_match = if is_prefix { word.starts_with(wanted) } else { word == wanted };
                if !is_match {
                    continue 'segments;
                }
                visit(word, keys);
            }
        }
    }
    Ok(())
}

/// Merges small segments, and rewrites those whose sessions are mostly gone. Unless `force` is set, this happens only
/// if there are too many small segments, or if the newest segment is a large one.
pub fn compact(database: &Connection, table: Table, force: bool) -> Result<()> {
    if !force && !has_too_many_small_segments(database, table)? && !is_newest_segment_large(database, table)? {
        return Ok(());
    }
    let mut query = database.prepare("SELECT id FROM sessions")?;
    let live: HashSet<RowId> = query.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
    loop {
        let ids = choose_segments_to_merge(database, table, &live)?;
        if ids.is_empty() {
            return Ok(());
        }
        let segments = ids.into_iter().map(|id| remove(database, table, id)).collect::<Result<Vec<_>>>()?;
        insert(database, &Segment::merge(table, &segments, |row| live.contains(&row)))?;
    }
}

fn has_too_many_small_segments(database: &Connection, table: Table) -> Result<bool> {
    let sql = "SELECT count(*) FROM segments WHERE kind = ? AND bytes < ?";
    let count: u32 = database.query_row(sql, [table as i64, LARGE_SEGMENT_BYTES as i64], |row| row.get(0))?;
    Ok(count as usize > MAX_SMALL_SEGMENTS)
}

fn is_newest_segment_large(database: &Connection, table: Table) -> Result<bool> {
    let sql = "SELECT 1 FROM segments WHERE id = (SELECT max(id) FROM segments WHERE kind = ?) AND bytes >= ?";
    Ok(database.prepare(sql)?.exists([table as i64, LARGE_SEGMENT_BYTES as i64])?)
}

/// Returns the ids of the segments for one merge, starting from the smallest.
fn choose_segments_to_merge(database: &Connection, table: Table, live: &HashSet<RowId>) -> Result<Vec<i64>> {
    let is_crowded = has_too_many_small_segments(database, table)?;
    let mut query = database.prepare_cached("SELECT id, bytes, rows FROM segments WHERE kind = ? ORDER BY bytes")?;
    let mut segments = query.query([table as i64])?;
    let mut chosen = Vec::new();
    let mut chosen_bytes = 0;
    while chosen_bytes < MAX_MERGE_BYTES
        && let Some(segment) = segments.next()?
    {
        let bytes = segment.get::<_, u32>(1)? as usize;
        let rows: Vec<RowId> = decode_required(segment, 2)?;
        let is_mostly_gone = rows.iter().filter(|row| live.contains(row)).count() * 2 < rows.len();
        // A segment that is larger than the others together would be rewritten again and again for little gain.
        let is_worth_merging = bytes < LARGE_SEGMENT_BYTES && (chosen.len() < 4 || bytes <= chosen_bytes);
        if (is_crowded && is_worth_merging) || is_mostly_gone {
            chosen.push(segment.get(0)?);
            chosen_bytes += bytes;
        }
    }
    Ok(chosen)
}
