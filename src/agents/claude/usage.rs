//! What Claude Code's requests consumed, including what is recorded beside the main counters.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::rows::ApiMessage;
use crate::agents::support::json::{self, Content, Count, Str};
use crate::model::session::{Billing, Recorder, Request, Tier, Time, Tokens, digest};

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Usage<'a> {
    input_tokens: Count,
    output_tokens: Count,
    cache_read_input_tokens: Count,
    cache_creation_input_tokens: Count,
    #[serde(deserialize_with = "json::if_object")]
    cache_creation: Option<CacheCreation>,
    speed: Str<'a>,
    inference_geo: Str<'a>,
    /// The steps that the server took to answer. Each is a `Usage` with the two fields below.
    iterations: Content<'a, Usage<'a>>,
    #[serde(rename = "type")]
    kind: Str<'a>,
    model: Str<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CacheCreation {
    ephemeral_1h_input_tokens: Count,
}

/// Whether a row was written while its reply was still arriving, which a `stop_reason` of null shows. Its count of
/// output tokens is then that of the first few. Some releases never write the final count.
#[derive(Default, Deserialize)]
#[serde(from = "Option<IgnoredAny>")]
pub struct Unfinished(bool);

impl From<Option<IgnoredAny>> for Unfinished {
    fn from(stop_reason: Option<IgnoredAny>) -> Self {
        Self(stop_reason.is_none())
    }
}

impl Usage<'_> {
    pub fn request(&self) -> Request {
        let tokens = Tokens {
            input: self.input_tokens.0,
            output: self.output_tokens.0,
            cache_read: self.cache_read_input_tokens.0,
            cache_write: self.cache_creation_input_tokens.0,
        };
        let long = self.cache_creation.as_ref().map(|cache| cache.ephemeral_1h_input_tokens.0);
        let billing = Billing { tier: Tier::named(&self.speed), is_us_only: &*self.inference_geo == "us" };
        Request { tokens, long_cache_write: long.unwrap_or_default(), billing, ..Request::default() }
    }
}

/// A request, with its model still as a name.
pub struct NamedRequest {
    model: String,
    request: Request,
}

impl NamedRequest {
    pub fn record(self, recorder: &mut Recorder) {
        let model = recorder.model(&self.model);
        recorder.request(Request { model, ..self.request });
    }
}

/// Returns the request that a message answers, followed by those that the server made for it and bills separately: to an
/// advisor model, or to compact the context. The main counters leave those out.
pub fn requests(message: &ApiMessage, key: u64, time: Option<Time>) -> Vec<NamedRequest> {
    let Some(usage) = &message.usage else { return Vec::new() };
    let request = Request { key: Some(key), time, is_partial: message.stop_reason.0, ..usage.request() };
    let mut requests = vec![NamedRequest { model: message.model.to_string(), request }];
    for (position, step) in usage.iterations.parts.iter().enumerate() {
        if matches!(&*step.kind, "advisor_message" | "compaction") {
            let model = step.model.present().unwrap_or(&message.model).to_owned();
            let request = Request { key: Some(digest((key, position))), time, ..step.request() };
            requests.push(NamedRequest { model, request });
        }
    }
    requests
}
