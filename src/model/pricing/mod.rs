//! What requests would cost at API list prices: the table in `assets/prices.toml`, and the user's additions to it.

mod names;

use std::collections::BTreeMap;
use std::iter::Sum;
use std::ops::AddAssign;
use std::sync::LazyLock;

use foldhash::HashMap;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::model::session::{Charge, Tier};

/// The line of each built-in price, by the model's normalized name. Every command prices a few models, so only their
/// lines are parsed.
static BUILT_IN: LazyLock<HashMap<String, &str>> = LazyLock::new(|| {
    let lines = include_str!("../../../assets/prices.toml").lines();
    lines.filter_map(|line| Some((names::normalize(line.strip_prefix('"')?.split('"').next()?), line))).collect()
});

fn built_in_price(name: &str) -> Option<Price> {
    toml::from_str::<Prices>(BUILT_IN.get(name)?).ok()?.0.into_values().next()
}

/// Prices by model. The user's prices override the built-in ones.
#[derive(Debug, Default, Clone, Deserialize)]
#[serde(from = "BTreeMap<String, Price>")]
pub struct Prices(BTreeMap<String, Price>);

/// One model's rates, in US dollars per million tokens. A missing rate is the same as `input`, except that
/// `cache_write_1h` falls back to `cache_write` first.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Price {
    input: Rate,
    output: Rate,
    cache_read: Option<Rate>,
    cache_write: Option<Rate>,
    cache_write_1h: Option<Rate>,
    /// The rate of uncached input in the fast tier. It takes the place of `fast`.
    fast_input: Option<Rate>,
    /// These four multiply every rate.
    fast: Option<Rate>,
    ultrafast: Option<Rate>,
    flex: Option<Rate>,
    us_only: Option<Rate>,
    large: Option<Surcharge>,
    /// Several surcharges, of which the one with the largest size applies.
    #[serde(default)]
    steps: Vec<Surcharge>,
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

#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cost {
    /// The cost in US dollars, or `None` if nothing had a price.
    pub usd: Option<f64>,
    /// The tokens that `usd` leaves out.
    pub unpriced_tokens: u64,
    /// Whether `usd` is too low for another reason: the agent's counts are incomplete, a sub-agent's transcript is
    /// missing, or the price of a faster tier is unknown.
    pub is_incomplete: bool,
}

impl Cost {
    /// Returns the cost without the rounding noise of floating-point sums.
    pub fn rounded(self) -> Option<f64> {
        self.usd.map(|usd| (usd * 1e8).round() / 1e8)
    }

    /// Returns whether there is a cost, and the true one is known to be higher.
    pub fn is_lower_bound(self) -> bool {
        self.usd.is_some() && (self.is_incomplete || self.unpriced_tokens > 0)
    }

    pub fn unpriced(self) -> Option<u64> {
        Some(self.unpriced_tokens).filter(|tokens| *tokens > 0)
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.usd = other.usd.map(|usd| usd + self.usd.unwrap_or_default()).or(self.usd);
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(other.unpriced_tokens);
        self.is_incomplete = self.is_incomplete || other.is_incomplete;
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
        Self(written.into_iter().map(|(model, price)| (names::normalize(&model), price)).collect())
    }
}

impl Prices {
    /// Returns a function that prices a charge, given its model's name. A cost that the agent recorded takes precedence
    /// over the list price. The function caches its price lookups.
    pub fn calculator(&self) -> impl FnMut(&Charge, Option<&str>) -> Cost {
        let mut cache = HashMap::<String, Option<Price>>::default();
        move |charge, model| {
            if charge.recorded.is_some() {
                return Cost { usd: charge.recorded, ..Cost::default() };
            }
            let model = model.unwrap_or_default();
            if !cache.contains_key(model) {
                cache.insert(model.to_owned(), self.price_of(model));
            }
            match &cache[model] {
                Some(price) => price.of(charge),
                None => Cost { unpriced_tokens: charge.tokens.total(), ..Cost::default() },
            }
        }
    }

    fn price_of(&self, model: &str) -> Option<Price> {
        names::spellings(model).iter().find_map(|name| self.0.get(name).cloned().or_else(|| built_in_price(name)))
    }
}

impl Price {
    fn of(&self, charge: &Charge) -> Cost {
        let tokens = charge.tokens;
        let tier = charge.billing.tier;
        let fast_input = self.fast_input.filter(|_| tier == Tier::Fast);
        let cache_write = self.cache_write.unwrap_or(self.input);
        let long = charge.long_cache_write.min(tokens.cache_write);
        let input = [
            (tokens.input, fast_input.unwrap_or(self.input)),
            (tokens.cache_read, self.cache_read.unwrap_or(self.input)),
            (tokens.cache_write - long, cache_write),
            (long, self.cache_write_1h.unwrap_or(cache_write)),
        ];
        let mut input: f64 = input.into_iter().map(|(tokens, rate)| tokens as f64 * rate.0).sum();
        let mut output = tokens.output as f64 * self.output.0;
        let surcharges = self.large.iter().chain(&self.steps).filter(|surcharge| charge.above >= surcharge.above);
        if let Some(surcharge) = surcharges.max_by_key(|surcharge| surcharge.above) {
            input *= surcharge.input.0;
            output *= surcharge.output.0;
        }
        let tier_factor = match tier {
            Tier::Standard => Some(Rate(1.0)),
            Tier::Fast if fast_input.is_some() => Some(Rate(1.0)),
            Tier::Fast => self.fast,
            Tier::Ultrafast => self.ultrafast,
            Tier::Flex => self.flex.or(Some(Rate(1.0))),
        };
        let region_factor = self.us_only.filter(|_| charge.billing.is_us_only);
        let factor: f64 = tier_factor.into_iter().chain(region_factor).map(|factor| factor.0).product();
        let is_incomplete = charge.is_partial || tier_factor.is_none();
        Cost { usd: Some((input + output) * factor / 1e6), unpriced_tokens: 0, is_incomplete }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::session::{Billing, Request, Tokens};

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
        let billing = Billing { tier: Tier::Fast, ..Billing::default() };
        assert_eq!(cost("claude-opus-5-6", Request { billing, ..request }), Some(0.052));
    }

    #[test]
    fn every_built_in_price_can_be_read() {
        assert!(BUILT_IN.len() > 100);
        for name in BUILT_IN.keys() {
            assert!(built_in_price(name).is_some(), "{name}");
        }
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
