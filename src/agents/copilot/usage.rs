//! Copilot CLI's token counts: per request in recent releases, and before that per run, when it shut down.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::agents::support::json::Count;
use crate::model::session::{Recorder, Request, Time, Tokens};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    model: Option<String>,
    input_tokens: Count,
    output_tokens: Count,
    cache_read_tokens: Count,
    cache_write_tokens: Count,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ModelTotals {
    requests: Requests,
    usage: Usage,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requests {
    count: Count,
}

impl Usage {
    /// Returns what was used since `earlier`. Copilot counts both kinds of cache as input.
    fn since(&self, earlier: &Self) -> Tokens {
        let increase = |count: fn(&Self) -> Count| count(self).0.saturating_sub(count(earlier).0);
        let cache_read = increase(|usage| usage.cache_read_tokens);
        let cache_write = increase(|usage| usage.cache_write_tokens);
        let input = increase(|usage| usage.input_tokens).saturating_sub(cache_read).saturating_sub(cache_write);
        Tokens { input, output: increase(|usage| usage.output_tokens), cache_read, cache_write }
    }

    pub fn record(&self, recorder: &mut Recorder, time: Option<Time>, current_model: &str) {
        charge(recorder, time, self.model.as_deref().unwrap_or(current_model), self.since(&Self::default()));
    }
}

fn charge(recorder: &mut Recorder, time: Option<Time>, model: &str, tokens: Tokens) {
    let model = recorder.model(model);
    recorder.request(Request { time, model, tokens, ..Request::default() });
}

/// Counts the tokens that were used before the first usage record, from the totals that each run wrote at its shutdown.
#[derive(Default)]
pub struct RunUsage {
    has_usage_records: bool,
    last_shutdown: BTreeMap<String, ModelTotals>,
    /// The number of replies since the last shutdown.
    replies_since: u64,
    /// The time, model and output of the replies that no shutdown has covered.
    uncovered: Vec<(Option<Time>, String, u64)>,
}

impl RunUsage {
    pub fn reply(&mut self, time: Option<Time>, model: &str, output: Count) {
        if !self.has_usage_records {
            self.replies_since += 1;
            self.uncovered.push((time, model.to_owned(), output.0));
        }
    }

    pub fn shutdown(&mut self, recorder: &mut Recorder, time: Option<Time>, totals: BTreeMap<String, ModelTotals>) {
        if self.has_usage_records || totals.is_empty() {
            return;
        }
        // From 1.0.69 a shutdown includes the one before. Only its count of requests gives that away.
        let requests = totals.values().map(|model| model.requests.count.0).fold(0, u64::saturating_add);
        let is_cumulative = requests > self.replies_since;
        let nothing = ModelTotals::default();
        for (model, now) in &totals {
            let before = self.last_shutdown.get(model).filter(|_| is_cumulative).unwrap_or(&nothing);
            charge(recorder, time, model, now.usage.since(&before.usage));
        }
        *self = Self { last_shutdown: totals, ..Self::default() };
    }

    /// Charges the replies that no shutdown covered with what is known of them: their output.
    pub fn charge_uncovered(&mut self, recorder: &mut Recorder) {
        for (time, model, output) in self.uncovered.drain(..) {
            charge(recorder, time, &model, Tokens { output, ..Tokens::default() });
        }
    }

    /// From here on, each request has a record of its own.
    pub fn switch_to_usage_records(&mut self) {
        self.uncovered.clear();
        self.has_usage_records = true;
    }
}
