//! Numbering the distinct tokens of many texts. Every token of every transcript passes through here, so this code
//! avoids branches and cache misses.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::model::session::{digest, words};

/// The table of recent tokens is small enough to stay in the processor's nearest caches.
const RECENT_SLOTS: usize = 1 << 13;
/// Pending tokens are looked up once their texts take this many bytes.
const MAX_PENDING_BYTES: usize = 48 << 10;
/// This follows each text, so that [`hash_token`] can load 16 bytes at any token.
const PADDING: &str = "                ";

/// Gives each distinct token a number, and records the numbers of the tokens that it is given.
///
/// Tokens are compared by hash alone. At the collector's limit, two of them collide about once in 10^9 segments.
pub struct TokenInterner {
    /// The number of each token, by its hash.
    numbers: HashMap<u64, u32>,
    /// The tokens in order of their numbers, each followed by a space.
    tokens: String,
    /// The numbers of the tokens in the order in which they occurred. Most repeats within an epoch are left out.
    occurrences: Vec<u32>,
    /// The hashes of recent tokens, each mixed with its epoch. Four tokens in five are found here and skipped.
    recent: Box<[u64; RECENT_SLOTS]>,
    /// The other tokens wait here to be looked up in `numbers` together, so that their cache misses overlap. Only the
    /// first `pending_count` items are valid.
    pending: Vec<PendingToken>,
    pending_count: usize,
    /// The texts that the pending tokens are in.
    pending_text: String,
}

struct PendingToken {
    hash: u64,
    start: u32,
    end: u32,
}

impl Default for TokenInterner {
    fn default() -> Self {
        Self {
            numbers: HashMap::default(),
            tokens: String::new(),
            occurrences: Vec::new(),
            recent: Box::new([0; RECENT_SLOTS]),
            pending: Vec::new(),
            pending_count: 0,
            pending_text: String::new(),
        }
    }
}

impl TokenInterner {
    pub fn token_count(&self) -> usize {
        self.numbers.len()
    }

    pub fn occurrence_count(&self) -> usize {
        self.occurrences.len()
    }

    pub fn token_bytes(&self) -> usize {
        self.tokens.len()
    }

    /// Records the tokens of a text of less than 4 GiB, and returns the range that they take among the occurrences.
    pub fn add(&mut self, text: &str, is_output: bool, epoch: u32) -> Range<u32> {
        let offset = self.pending_text.len();
        self.pending_text.push_str(text);
        self.pending_text.push_str(PADDING);
        let padded = &self.pending_text.as_bytes()[offset..];
        let salt = (u64::from(epoch) << 1) | u64::from(is_output);
        let pending = &mut self.pending;
        let recent = &mut *self.recent;
        let first = self.pending_count;
        let mut count = first;
        words::for_each_run(text, |run| {
            let hash = hash_token(padded, run.clone());
            // Whether a token is a repeat cannot be predicted, so no branch depends on it. Every token is written to
            // the next free item, and the count moves past it only if it is new.
            let token = PendingToken { hash, start: (offset + run.start) as u32, end: (offset + run.end) as u32 };
            match pending.get_mut(count) {
                Some(free) => *free = token,
                None => pending.push(token),
            }
            let slot = &mut recent[((hash >> 32) as usize % RECENT_SLOTS) ^ usize::from(is_output)];
            let is_new = *slot != hash ^ salt;
            *slot = hash ^ salt;
            count += usize::from(is_new);
        });
        self.pending_count = count;
        let range = (self.occurrences.len() + first) as u32..(self.occurrences.len() + count) as u32;
        if self.pending_text.len() > MAX_PENDING_BYTES {
            self.resolve_pending();
        }
        range
    }

    /// Numbers the pending tokens, and appends them to the occurrences.
    fn resolve_pending(&mut self) {
        let Self { numbers, tokens, occurrences, pending, pending_count, pending_text, .. } = self;
        let number_of = |token: &PendingToken| {
            if let Some(&number) = numbers.get(&token.hash) {
                return number;
            }
            let number = numbers.len() as u32;
            numbers.insert(token.hash, number);
            tokens.push_str(&pending_text[token.start as usize..token.end as usize]);
            tokens.push(' ');
            number
        };
        occurrences.extend(pending[..*pending_count].iter().map(number_of));
        *pending_count = 0;
        pending_text.clear();
    }

    /// Calls `consume` with the tokens and the occurrences, and then clears them. The caller must begin a new epoch.
    pub fn drain<T>(&mut self, consume: impl FnOnce(&str, &[u32]) -> T) -> T {
        self.resolve_pending();
        let result = consume(&self.tokens, &self.occurrences);
        self.numbers.clear();
        self.tokens.clear();
        self.occurrences.clear();
        result
    }
}

/// A short token is loaded as 16 bytes and masked, which needs no branch on its exact length.
#[inline(always)]
fn hash_token(text: &[u8], token: Range<usize>) -> u64 {
    const MASKS: [u128; 16] = {
        let mut masks = [0; 16];
        let mut length = 0;
        while length < 16 {
            masks[length] = (1 << (8 * length)) - 1;
            length += 1;
        }
        masks
    };
    match text[token.start..].first_chunk::<16>().zip(MASKS.get(token.len())) {
        Some((bytes, mask)) => FixedState::default().hash_one(u128::from_le_bytes(*bytes) & mask),
        None => digest(&text[token]),
    }
}
