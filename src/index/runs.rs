//! Numbering the runs of letters in tool text. Every run of every transcript passes through here.

use std::mem;
use std::ops::Range;

use foldhash::HashMap;

use crate::session::{digest, words};

/// Few enough to stay in the processor's nearest caches.
const RECENT: usize = 1 << 12;

/// Runs are known by their digest alone. Among the most that are ever held, two share one about once in 10^8 times.
pub struct Runs {
    /// Each run's number, and the epoch of its latest use.
    known: HashMap<u64, (u32, u32)>,
    letters: String,
    /// Runs that were used lately, each with the epoch added. Five in six need no further look.
    recent: Box<[u64; RECENT]>,
    /// The others, which are looked up together so that the waits for memory overlap.
    fresh: Vec<(u64, u32, u32)>,
}

impl Default for Runs {
    fn default() -> Self {
        Self { known: HashMap::default(), letters: String::new(), recent: Box::new([0; RECENT]), fresh: Vec::new() }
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
    match text[run.start..].first_chunk::<16>() {
        _ if run.len() >= 16 => digest(&text[run]),
        Some(bytes) => digest(u128::from_le_bytes(*bytes) & MASKS[run.len()]),
        None => digest(text[run].iter().rev().fold(0, |key, byte| (key << 8) | u128::from(*byte))),
    }
}

impl Runs {
    pub fn count(&self) -> usize {
        self.known.len()
    }

    /// The runs by number, as they were written, each followed by a space.
    pub fn letters(&self) -> &str {
        &self.letters
    }

    /// A new epoch has to follow.
    pub fn clear(&mut self) {
        self.known.clear();
        self.letters.clear();
    }

    /// Adds to `uses` the numbers of a text's runs, but for those that this epoch has used already. The same letters
    /// have one number in inputs and another in outputs. The text is less than 4 GiB.
    pub fn note(&mut self, text: &str, output: bool, epoch: u32, uses: &mut Vec<u32>) {
        let (Self { known, letters, recent, fresh }, mut count) = (self, 0);
        words::for_each_run(text, |run| {
            let key = key(text.as_bytes(), run.clone()) ^ u64::from(output);
            let dated = key.wrapping_add(u64::from(epoch) << 1);
            match fresh.get_mut(count) {
                Some(slot) => *slot = (key, run.start as u32, run.end as u32),
                None => fresh.push((key, run.start as u32, run.end as u32)),
            }
            // Whether a run is fresh cannot be predicted, so it decides no branch.
            count += usize::from(mem::replace(&mut recent[(key >> 32) as usize % RECENT], dated) != dated);
        });
        let mut end = uses.len();
        uses.resize(end + count, 0);
        for &(key, start, stop) in &fresh[..count] {
            let next = known.len() as u32;
            let (number, used) = known.entry(key).or_insert_with(|| {
                letters.extend([&text[start as usize..stop as usize], " "]);
                (next, !epoch)
            });
            uses[end] = *number;
            end += usize::from(mem::replace(used, epoch) != epoch);
        }
        uses.truncate(end);
    }
}
