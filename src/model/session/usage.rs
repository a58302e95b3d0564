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
    /// A position in [`SessionMeta::models`](super::SessionMeta::models).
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

/// Requests that are billed at the same rates, added up. Prices can so change without a session being read again.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub model: Option<usize>,
    pub fast: bool,
    /// The greatest of the [`SIZES`](Self::SIZES) that each request's input is over, or 0.
    pub above: u64,
    pub tokens: Tokens,
    pub long_cache_write: u64,
    /// What the agent says that they cost.
    pub recorded: Option<f64>,
}

impl Charge {
    /// The sizes of input, with the cache, over which a price may rise.
    pub const SIZES: [u64; 4] = [100_000, 128_000, 200_000, 272_000];

    /// Its model's name, given those of its session.
    pub fn model_among<'a>(&self, models: &'a [String]) -> Option<&'a str> {
        models.get(self.model?).map(String::as_str)
    }

    pub fn of(request: &Request) -> Self {
        let Request { model, fast, tokens, long_cache_write, cost, .. } = *request;
        let input = Tokens { output: 0, ..tokens }.total();
        let above = Self::SIZES.into_iter().rfind(|size| input > *size).unwrap_or_default();
        // Agents write a cost of zero for a model whose price they do not know.
        Self { model, fast, above, tokens, long_cache_write, recorded: cost.filter(|cost| *cost > 0.0) }
    }

    pub fn all<'a>(requests: impl IntoIterator<Item = &'a Request>) -> Vec<Self> {
        let rates = |charge: &Self| (charge.model, charge.fast, charge.above, charge.recorded.is_some());
        let mut charges = Vec::<Self>::new();
        for next in requests.into_iter().map(Self::of) {
            match charges.iter_mut().find(|charge| rates(charge) == rates(&next)) {
                Some(charge) => {
                    charge.tokens += next.tokens;
                    charge.long_cache_write = charge.long_cache_write.saturating_add(next.long_cache_write);
                    charge.recorded = charge.recorded.zip(next.recorded).map(|(sum, more)| sum + more);
                }
                None => charges.push(next),
            }
        }
        charges
    }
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
