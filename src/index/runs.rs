//! Numbering the runs of letters in tool text. Every run of every transcript passes through here.

use std::hash::BuildHasher;
use std::mem;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::model::session::{digest, words};

/// Few enough to stay in the processor's nearest caches.
const RECENT: usize = 1 << 13;
const WAITING_BYTES: usize = 48 << 10;

/// Runs are known by their digest alone. Among the most that are ever held, two share one about once in 10^9 times.
pub struct TokenInterner {
    numbers: HashMap<u64, u32>,
    /// The runs by number, as they were written, each followed by a space.
    letters: String,
    /// The numbers of the runs in the order of their use. Most repeats within an epoch are left out.
    uses: Vec<u32>,
    /// Runs that were used lately, each with the epoch added. Four in five need no further look.
    recent: Box<[u64; RECENT]>,
    /// The others wait, with their texts, to be looked up together. That way the waits for memory overlap.
    waiting: Vec<(u64, u32, u32)>,
    waiting_count: usize,
    texts: String,
}

impl Default for TokenInterner {
    fn default() -> Self {
        let (numbers, letters, uses, waiting, texts) = Default::default();
        Self { numbers, letters, uses, recent: Box::new([0; RECENT]), waiting, waiting_count: 0, texts }
    }
}

/// A short run is loaded as 16 bytes and masked, which needs no branch on its length.
#[inline(always)]
fn key(text: &[u8], run: Range<usize>) -> u64 {
    const MASKS: [u128; 16] = {
        let (mut masks, mut length) = ([0; 16], 0);
        while length < 16 {
            masks[length] = (1 << (8 * length)) - 1;
            length += 1;
        }
        masks
    };
    match text[run.start..].first_chunk::<16>().zip(MASKS.get(run.len())) {
        Some((bytes, mask)) => FixedState::default().hash_one(u128::from_le_bytes(*bytes) & mask),
        None => digest(&text[run]),
    }
}

impl TokenInterner {
    /// How many runs, uses and letters it holds.
    pub fn sizes(&self) -> [usize; 3] {
        [self.numbers.len(), self.uses.len(), self.letters.len()]
    }

    /// Notes the runs of a text of less than 4 GiB, and returns where they are among the uses.
    pub fn note(&mut self, text: &str, output: bool, epoch: u32) -> Range<u32> {
        let (start, first, dating) =
            (self.texts.len(), self.waiting_count, (u64::from(epoch) << 1) | u64::from(output));
        // With this after it, any short run can be loaded as 16 bytes.
        self.texts.extend([text, "                "]);
        let (padded, waiting, recent, mut count) =
            (&self.texts.as_bytes()[start..], &mut self.waiting, &mut *self.recent, first);
        words::for_each_run(text, |run| {
            let key = key(padded, run.clone());
            let (entry, dated) = ((key, (start + run.start) as u32, (start + run.end) as u32), key ^ dating);
            match waiting.get_mut(count) {
                Some(slot) => *slot = entry,
                None => waiting.push(entry),
            }
            // Whether a run is a repeat cannot be predicted, so it decides no branch.
            count += usize::from(
                mem::replace(&mut recent[((key >> 32) as usize % RECENT) ^ usize::from(output)], dated) != dated,
            );
        });
        self.waiting_count = count;
        let noted = (self.uses.len() + first) as u32..(self.uses.len() + count) as u32;
        if self.texts.len() > WAITING_BYTES {
            self.look_up();
        }
        noted
    }

    fn look_up(&mut self) {
        let Self { numbers, letters, uses, waiting, waiting_count, texts, .. } = self;
        uses.extend(waiting[..mem::take(waiting_count)].iter().map(|&(key, start, end)| {
            numbers.get(&key).copied().unwrap_or_else(|| {
                let number = numbers.len() as u32;
                numbers.insert(key, number);
                letters.extend([&texts[start as usize..end as usize], " "]);
                number
            })
        }));
        texts.clear();
    }

    /// Lends out the letters and the uses, and then forgets them. A new epoch has to follow.
    pub fn drain<T>(&mut self, take: impl FnOnce(&str, &[u32]) -> T) -> T {
        self.look_up();
        let taken = take(&self.letters, &self.uses);
        self.numbers.clear();
        self.letters.clear();
        self.uses.clear();
        taken
    }
}
