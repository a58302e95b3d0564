//! Going from hit to hit in the reader.

use crate::search::Hit;

use super::Reader;
use super::blocks::Content;
use super::needle::Needle;
use super::page::Position;
use super::transcript::{Target, TurnPart};

#[derive(Default)]
pub struct Hits {
    /// Every target with a hit in it. This is computed when the user first moves between hits.
    targets: Option<Vec<Target>>,
    /// The hit that was last gone to.
    current: Option<(Target, Position)>,
}

impl Hits {
    pub fn forget(&mut self) {
        self.targets = None;
    }
}

impl Reader {
    pub fn set_needle(&mut self, needle: Needle) {
        self.page.needle = needle;
        self.page.invalidate();
        self.hits = Hits::default();
        self.lay_out();
    }

    /// Opens on a hit that a search found.
    pub fn go_to_hit(&mut self, hit: &Hit) {
        let transcript = &self.page.transcript;
        let Some(turn) = hit.turn else { return };
        let above = match hit.subagent {
            Some(id) if id != transcript.main.entry.id => transcript.call_that_started(id),
            _ => Some(Target::default()),
        };
        let Some(above) = above else { return };
        let above = transcript.holder_of(above, turn);
        let mut target = above.child(turn, hit.call.map_or(TurnPart::Text, |call| TurnPart::Call(call, None)));
        if let Some((_, holder, TurnPart::Call(call, _))) = transcript.resolve(&target) {
            let mut parts =
                TurnPart::all(holder).filter(|part| matches!(part, TurnPart::Call(other, _) if *other == call));
            target = parts
                .find(|part| self.page.needle.is_in_part(holder, *part))
                .map_or(target, |part| above.child(turn, part));
        }
        self.show(target, Self::best_hit_in);
    }

    /// Unfolds a target and goes to the hit that `choose` finds in it.
    fn show(&mut self, target: Target, choose: impl FnOnce(&mut Self, &Target) -> Option<Position>) {
        self.page.folds.chosen.insert(target.clone(), true);
        self.open_above(&target);
        let Some(start) = self.page.start_of(&target) else { return };
        let at = choose(self, &target).unwrap_or(start);
        self.go_to_row(target, at);
    }

    fn go_to_row(&mut self, target: Target, at: Position) {
        self.lay_out();
        let margin = self.height / 5;
        if !self.shown.iter().take(self.height - margin).any(|shown| shown.at == at) {
            // Show what the hit is in, too, if that starts near enough.
            let start = self.page.start_of(&target).unwrap_or(at);
            let furthest = self.page.moved(at, -((self.height * 2 / 3) as isize));
            let context = self.page.moved(at, -((self.height / 3) as isize));
            self.top = if start >= furthest { start.min(context) } else { context };
        }
        self.cursor = target.clone();
        self.hits.current = Some((target, at));
        self.lay_out();
    }

    /// Finds the current hit again after a resize, which wraps the rows differently.
    pub(super) fn keep_hit_in_view(&mut self) {
        if let Some((target, _)) = self.hits.current.take().filter(|(target, _)| *target == self.cursor)
            && !self.shown.iter().any(|shown| shown.row.hit)
        {
            self.show(target, Self::best_hit_in);
        }
    }

    /// The first of a target's rows that have the most of the query's terms.
    fn best_hit_in(&mut self, target: &Target) -> Option<Position> {
        let first = self.hit_in(target, None, true)?;
        let slot = first.slot;
        let blocks = self.page.blocks(first.slot);
        let mut best = first;
        let mut fewest = usize::MAX;
        for block in (first.block..blocks.len()).filter(|block| blocks[*block].target == *target) {
            // Only a block that may do better is worth laying out.
            if let Content::Piece { text, range, .. } = &blocks[block].content
                && !text[range.clone()].lines().any(|line| self.page.needle.count_missing(line) < fewest)
            {
                continue;
            }
            let painted = self.page.painted(Position { slot, block, row: 0 });
            for (row, shown) in painted.rows.iter().enumerate().filter(|(_, row)| row.hit) {
                let missing = self.page.needle.count_missing(&shown.line.to_string());
                if missing < fewest {
                    best = Position { slot, block, row };
                    fewest = missing;
                }
            }
            if fewest == 0 {
                break;
            }
        }
        Some(best)
    }

    /// The nearest row with a hit in a target, beyond `from` if that is given.
    fn hit_in(&mut self, target: &Target, from: Option<Position>, forward: bool) -> Option<Position> {
        let slot = target.slot();
        let blocks = self.page.blocks(target.slot());
        let mut own: Vec<usize> = (0..blocks.len()).filter(|block| blocks[*block].target == *target).collect();
        own.retain(|block| from.is_none_or(|from| if forward { *block >= from.block } else { *block <= from.block }));
        if !forward {
            own.reverse();
        }
        let is_long = own.len() > 8;
        own.into_iter().find_map(|block| {
            if let Content::Piece { text, range, .. } = &blocks[block].content
                && is_long
                && !self.page.needle.is_in(&text[range.clone()])
            {
                return None;
            }
            let painted = self.page.painted(Position { slot, block, row: 0 });
            let rows = painted.rows.iter().enumerate().filter(|(_, row)| row.hit).map(|(row, _)| Position {
                slot,
                block,
                row,
            });
            let mut rows = rows.filter(|at| from.is_none_or(|from| if forward { *at > from } else { *at < from }));
            if forward { rows.next() } else { rows.next_back() }
        })
    }

    fn hit_targets(&mut self) -> &[Target] {
        let transcript = &self.page.transcript;
        let needle = &self.page.needle;
        self.hits.targets.get_or_insert_with(|| {
            let mut targets = Vec::new();
            transcript.walk(&mut |document, above, turn, part| {
                if document.session.turn(turn).is_some_and(|turn| needle.is_in_part(turn, part)) {
                    targets.push(above.child(turn, part));
                }
            });
            targets
        })
    }

    /// Goes to the next hit or the previous one, around the end if need be. Returns whether there is any.
    pub fn next_hit(&mut self, forward: bool) -> bool {
        let cursor = self.cursor.clone();
        let current = self.hits.current.clone().filter(|(target, _)| *target == cursor).map(|(_, at)| at);
        if let Some(at) = current.and_then(|from| self.hit_in(&cursor, Some(from), forward)) {
            self.go_to_row(cursor, at);
            return true;
        }
        let targets = self.hit_targets();
        let next = if forward {
            targets.iter().find(|it| **it > cursor || (current.is_none() && **it == cursor)).or(targets.first())
        } else {
            targets.iter().rfind(|it| **it < cursor).or(targets.last())
        };
        let Some(target) = next.cloned() else { return false };
        self.show(target, |reader, target| reader.hit_in(target, None, forward));
        true
    }

    /// Which of the places with hits the reader is at, and how many there are.
    pub fn hit_count(&self) -> Option<(usize, usize)> {
        let targets = self.hits.targets.as_ref()?;
        Some((targets.binary_search(&self.cursor).ok()? + 1, targets.len()))
    }

    /// The row of the hit that was last gone to.
    pub fn current_hit_row(&self) -> Option<usize> {
        let (_, at) = self.hits.current.as_ref()?;
        self.shown.iter().position(|shown| shown.at == *at && shown.row.hit)
    }
}
