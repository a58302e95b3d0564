//! What model requests consumed.

use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Time;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// Without what was read from or written to the cache.
    pub input: u64,
    /// With reasoning.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

/// One request to a model.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// A [`digest`](super::digest) of the request's id, which a fork's copy shares.
    pub key: Option<u64>,
    pub time: Option<Time>,
    /// A position in [`About::models`](super::About::models).
    pub model: Option<usize>,
    /// How many turns the session had once this request was answered.
    pub turns: usize,
    pub tokens: Tokens,
    /// The share of `tokens.cache_write` that is kept for an hour, at a higher price.
    pub long_cache_write: u64,
    /// Served at the vendor's faster, dearer speed.
    pub fast: bool,
    /// In US dollars, where the agent records it.
    pub cost: Option<f64>,
}

impl Tokens {
    pub fn total(self) -> u64 {
        [self.output, self.cache_read, self.cache_write].into_iter().fold(self.input, u64::saturating_add)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
    }
}

impl Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut total, tokens| {
            total += tokens;
            total
        })
    }
}
