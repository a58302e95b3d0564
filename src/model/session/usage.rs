//! What model requests consumed.

use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::Time;

/// Token counts, split by how they are billed. No token is counted twice.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// Input tokens that were neither read from nor written to the prompt cache.
    pub input: u64,
    /// Output tokens, including reasoning.
    pub output: u64,
    /// Input tokens that were read from the prompt cache.
    pub cache_read: u64,
    /// Input tokens that were written to the prompt cache.
    pub cache_write: u64,
}

/// The speed at which a request was served. Vendors charge a multiple of their standard rates for the others.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tier {
    /// The usual speed.
    #[default]
    Standard,
    /// Anthropic's fast mode, or OpenAI's priority tier.
    Fast,
    /// OpenAI's fastest tier.
    Ultrafast,
    /// OpenAI's slower and cheaper tier.
    Flex,
}

impl Tier {
    /// Reads a vendor's name for a tier. An unknown one counts as the standard tier.
    pub fn named(name: &str) -> Self {
        match name {
            "fast" | "priority" => Self::Fast,
            "ultrafast" => Self::Ultrafast,
            "flex" => Self::Flex,
            _ => Self::Standard,
        }
    }
}

/// The options of a request that change its rates.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Billing {
    /// The speed at which it was served.
    pub tier: Tier,
    /// Whether it had to be served in the United States.
    pub is_us_only: bool,
}

/// One request to a model.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// A [`digest`](super::digest) of the request's id, which a fork's copy shares.
    pub key: Option<u64>,
    /// When the request was made, if the agent recorded that.
    pub time: Option<Time>,
    /// The model, as an index into [`SessionMeta::models`](super::SessionMeta::models).
    pub model: Option<usize>,
    /// How many turns the session had once this request was answered.
    pub turns: usize,
    /// The tokens that the request used.
    pub tokens: Tokens,
    /// The share of `tokens.cache_write` that is kept for an hour, at a higher price.
    pub long_cache_write: u64,
    /// The options that change its rates.
    pub billing: Billing,
    /// Whether the agent recorded the tokens before the reply was complete, so that they are too few.
    pub is_partial: bool,
    /// The cost in US dollars, if the agent recorded it.
    pub cost: Option<f64>,
}

/// The sum of requests that are billed at the same rates.
///
/// The index stores charges rather than costs, so that prices can change without sessions being read again.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    /// The model, as an index into [`SessionMeta::models`](super::SessionMeta::models).
    pub model: Option<usize>,
    /// The options that change the rates.
    pub billing: Billing,
    /// Whether the tokens of any of the requests are too few.
    pub is_partial: bool,
    /// The largest of the [`SIZES`](Self::SIZES) that each request's input exceeds, or 0.
    pub above: u64,
    /// The tokens of all the requests.
    pub tokens: Tokens,
    /// The share of `tokens.cache_write` that is kept for an hour, at a higher price.
    pub long_cache_write: u64,
    /// The cost in US dollars, if the agent recorded it.
    pub recorded: Option<f64>,
}

impl Charge {
    /// The input sizes, cached tokens included, above which a price may rise.
    pub const SIZES: [u64; 6] = [32_000, 100_000, 128_000, 200_000, 256_000, 272_000];

    /// Returns the model's name, given the session's list of models.
    pub(crate) fn model_among<'a>(&self, models: &'a [String]) -> Option<&'a str> {
        models.get(self.model?).map(String::as_str)
    }

    /// Returns the charge for one request.
    pub(crate) fn of(request: &Request) -> Self {
        let Request { model, billing, is_partial, tokens, long_cache_write, cost, .. } = *request;
        let input = Tokens { output: 0, ..tokens }.total();
        let above = Self::SIZES.into_iter().rfind(|size| input > *size).unwrap_or_default();
        // Agents write a cost of zero for a model whose price they do not know.
        Self { model, billing, is_partial, above, tokens, long_cache_write, recorded: cost.filter(|cost| *cost > 0.0) }
    }

    /// Groups requests by their rates, and adds up each group.
    pub(crate) fn all<'a>(requests: impl IntoIterator<Item = &'a Request>) -> Vec<Self> {
        let rates = |charge: &Self| (charge.model, charge.billing, charge.above, charge.recorded.is_some());
        let mut charges = Vec::<Self>::new();
        for next in requests.into_iter().map(Self::of) {
            match charges.iter_mut().find(|charge| rates(charge) == rates(&next)) {
                Some(charge) => {
                    charge.tokens += next.tokens;
                    charge.is_partial |= next.is_partial;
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
    /// Returns the sum of all four counts.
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
        let mut total = Self::default();
        for tokens in all {
            total += tokens;
        }
        total
    }
}
