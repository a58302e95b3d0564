//! What requests would cost at API list prices: the table in `assets/prices.toml`, and the user's additions to it.

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::AddAssign;
use std::sync::LazyLock;

use serde::{Deserialize, Deserializer, de};

use crate::model::session::Charge;

static BUILT_IN: LazyLock<Prices> =
    LazyLock::new(|| toml::from_str(include_str!("../../assets/prices.toml")).unwrap_or_default());

/// Prices by model. The user's prices override the built-in ones.
#[derive(Debug, Default, Clone, Deserialize)]
#[serde(from = "BTreeMap<String, Price>")]
pub struct Prices(BTreeMap<String, Price>);

/// One model's rates, in US dollars per million tokens. A missing rate is the same as `input`, except that
/// `cache_write_1h` falls back to `cache_write` first.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Price {
    input: Rate,
    output: Rate,
    cache_read: Option<Rate>,
    cache_write: Option<Rate>,
    cache_write_1h: Option<Rate>,
    fast_input: Option<Rate>,
    large: Option<Surcharge>,
}

/// What the rates are multiplied by for a request with more input than `above`.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Surcharge {
    #[serde(deserialize_with = "known_size")]
    above: u64,
    input: Rate,
    output: Rate,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Rate(f64);

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(rate: f64) -> Result<Self, Self::Error> {
        if rate.is_finite() && rate >= 0.0 { Ok(Self(rate)) } else { Err("a price is a number from 0 up") }
    }
}

fn known_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let size = Some(u64::deserialize(deserializer)?).filter(|size| Charge::SIZES.contains(size));
    size.ok_or_else(|| de::Error::custom(format!("`above` must be one of {:?}", Charge::SIZES)))
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Cost {
    /// The cost in US dollars, or `None` if nothing had a price.
    pub usd: Option<f64>,
    /// The tokens that `usd` leaves out.
    pub unpriced_tokens: u64,
}

impl Cost {
    /// Returns the cost without the rounding noise of floating-point sums.
    pub fn rounded(self) -> Option<f64> {
        self.usd.map(|usd| (usd * 1e8).round() / 1e8)
    }

    pub fn unpriced(self) -> Option<u64> {
        Some(self.unpriced_tokens).filter(|tokens| *tokens > 0)
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.usd = other.usd.map(|usd| usd + self.usd.unwrap_or_default()).or(self.usd);
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(other.unpriced_tokens);
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut total = Self::default();
        for cost in all {
            total += cost;
        }
        total
    }
}

impl From<BTreeMap<String, Price>> for Prices {
    fn from(written: BTreeMap<String, Price>) -> Self {
        Self(written.into_iter().map(|(model, price)| (normalize_model_name(&model), price)).collect())
    }
}

impl Prices {
    /// Returns a function that prices a charge, given its model's name. A cost that the agent recorded takes precedence
    /// over the list price. The function caches its price lookups.
    pub fn calculator(&self) -> impl FnMut(&Charge, Option<&str>) -> Cost {
        let mut cache = foldhash::HashMap::<String, Option<&Price>>::default();
        let mut price_of = move |model: &str| {
            if let Some(price) = cache.get(model) {
                return *price;
            }
            let name = normalize_model_name(model);
            let price = self.0.get(&name).or_else(|| BUILT_IN.0.get(&name));
            cache.insert(model.to_owned(), price);
            price
        };
        move |charge, model| {
            let usd = charge.recorded.or_else(|| Some(price_of(model?)?.of(charge)));
            Cost { usd, unpriced_tokens: if usd.is_some() { 0 } else { charge.tokens.total() } }
        }
    }
}

impl Price {
    fn of(&self, charge: &Charge) -> f64 {
        let tokens = charge.tokens;
        let cache_write = self.cache_write.unwrap_or(self.input);
        let long = charge.long_cache_write.min(tokens.cache_write);
        let input = [
            (tokens.input, self.fast_input.filter(|_| charge.fast).unwrap_or(self.input)),
            (tokens.cache_read, self.cache_read.unwrap_or(self.input)),
            (tokens.cache_write - long, cache_write),
            (long, self.cache_write_1h.unwrap_or(cache_write)),
        ];
        let input: f64 = input.into_iter().map(|(tokens, rate)| tokens as f64 * rate.0).sum();
        let large = self.large.filter(|large| charge.above >= large.above);
        let input_factor = large.map_or(1.0, |large| large.input.0);
        let output_factor = large.map_or(1.0, |large| large.output.0);
        (input * input_factor + tokens.output as f64 * self.output.0 * output_factor) / 1e6
    }
}

/// Returns a model's name without its provider, its date or a suffix such as `[1m]`, in lowercase and with dashes for
/// dots.
fn normalize_model_name(model: &str) -> String {
    let name = model.rsplit('/').next().and_then(|name| name.split(['[', '@']).next()).unwrap_or(model);
    let is_date = |end: &str| end.starts_with("-20") && end.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit());
    let undated = ["-20270131".len(), "-2027-01-31".len()].into_iter().find_map(|length| {
        let (start, end) = name.split_at_checked(name.len().checked_sub(length)?)?;
        is_date(end).then_some(start)
    });
    undated.unwrap_or(name).to_lowercase().replace('.', "-")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::session::{Request, Tokens};

    fn cost(model: &str, request: Request) -> Option<f64> {
        Prices::default().calculator()(&Charge::of(&Request { model: Some(0), ..request }), Some(model)).rounded()
    }

    fn request(input: u64, output: u64) -> Request {
        Request { tokens: Tokens { input, output, ..Tokens::default() }, ..Request::default() }
    }

    #[test]
    fn each_kind_of_token_has_its_rate() {
        let tokens = Tokens { input: 1000, output: 100, cache_read: 10_000, cache_write: 3000 };
        let request = Request { tokens, long_cache_write: 1000, ..Request::default() };
        assert_eq!(cost("claude-opus-5-6", request.clone()), Some(0.026));
        assert_eq!(cost("claude-opus-5-6", Request { fast: true, ..request }), Some(0.03));
    }

    #[test]
    fn a_large_request_costs_more() {
        assert_eq!(cost("gpt-5.4", request(272_000, 1000)), Some(0.695));
        assert_eq!(cost("gpt-5.4", request(300_000, 1000)), Some(1.5225));
    }

    #[test]
    fn a_model_is_known_by_any_spelling_but_not_by_its_start() {
        for name in ["claude-haiku-4-5-20251001", "anthropic/Claude-Haiku-4.5", "claude-haiku-4-5[1m]"] {
            assert_eq!(cost(name, request(1000, 0)), Some(0.001), "{name}");
        }
        assert_eq!(cost("claude-opus-5-9", request(1000, 0)), None);
    }

    #[test]
    fn a_recorded_cost_wins_unless_it_is_zero() {
        let costs = [0.5, 0.0].map(|usd| cost("claude-haiku-4-5", Request { cost: Some(usd), ..request(1000, 0) }));
        assert_eq!(costs, [Some(0.5), Some(0.001)]);
    }
}
