//! Groups rows into replies. Claude Code writes one row for each block of a reply, and they share the id that the API
//! gave the message. That id is not always unique: some gateways give every message the same one.

use foldhash::HashMap;

use super::rows::{ApiMessage, Record};
use crate::model::session::{Recorder, Turn, TurnKind, digest};

/// An id that is shorter than this was not made to be unique.
const MIN_UNIQUE_ID_BYTES: usize = 16;

/// The reply that a row belongs to.
#[derive(Clone, Copy)]
pub struct Reply {
    pub turn: usize,
    /// What identifies the reply's request, here and in the session's forks.
    pub key: u64,
}

/// The latest reply with some message id.
struct Latest {
    reply: Reply,
    /// The digests of the time of the first row with this message id, of the reply's request id, and of its latest row.
    first_time: u64,
    request: Option<u64>,
    row: u64,
    input_tokens: Option<u64>,
    /// How many prompts and tool results the session had at the reply's latest row.
    prompts: usize,
    results: usize,
}

/// The replies of one session.
#[derive(Default)]
pub struct Replies {
    by_message_id: HashMap<u64, Latest>,
    prompts: usize,
    results: usize,
}

impl Replies {
    pub fn note_prompt(&mut self) {
        self.prompts += 1;
    }

    pub fn note_result(&mut self) {
        self.results += 1;
    }

    /// Returns the reply that a row belongs to, and starts its turn if it is new.
    pub fn reply_of(&mut self, recorder: &mut Recorder, row: &Record, message: &ApiMessage) -> Reply {
        let id = match message.id.present().or(row.uuid.present()) {
            Some(id) => digest(id),
            None => digest((&*row.timestamp, recorder.turns().len())),
        };
        let time = digest(&*row.timestamp);
        let latest = self.by_message_id.get(&id);
        let first_time = latest.map_or(time, |latest| latest.first_time);
        let reply = match latest {
            Some(latest) if self.continues(latest, id, row, message) => latest.reply,
            _ => {
                // A copy of a reply has its time and its request, and is not paid for again.
                let is_same_request = |latest: &Latest| latest.request.is_some() && latest.request == request_of(row);
                let is_reused = latest.is_some_and(|latest| time != first_time || !is_same_request(latest));
                let key = if is_reused { digest((id, &*row.uuid, time)) } else { id };
                Reply { turn: recorder.push(Turn::new(TurnKind::Reply, row.timestamp.time(), "")), key }
            }
        };
        let latest = Latest {
            reply,
            first_time,
            request: request_of(row),
            row: digest(&*row.uuid),
            input_tokens: input_tokens(message),
            prompts: self.prompts,
            results: self.results,
        };
        self.by_message_id.insert(id, latest);
        reply
    }

    /// Returns whether a row adds to the latest reply with its message id.
    fn continues(&self, latest: &Latest, id: u64, row: &Record, message: &ApiMessage) -> bool {
        let request = request_of(row);
        if request.is_some() && latest.request.is_some() && request != latest.request {
            return false;
        }
        // A second terminal may have written its own rows in between.
        if row.parent_uuid.present().map(digest) == Some(latest.row) {
            return true;
        }
        if latest.prompts != self.prompts {
            return false;
        }
        if latest.results == self.results || request.is_some() {
            return true;
        }
        // A call starts as soon as it has arrived, so its result may be written before the reply's next call. A new
        // request would have that result in its input.
        let seems_unique = message.id.len() >= MIN_UNIQUE_ID_BYTES && latest.reply.key == id;
        let has_only_calls = message.content.parts.iter().all(|block| &*block.kind == "tool_use");
        seems_unique && has_only_calls && latest.input_tokens == input_tokens(message)
    }
}

fn request_of(row: &Record) -> Option<u64> {
    row.request_id.present().map(digest)
}

fn input_tokens(message: &ApiMessage) -> Option<u64> {
    let tokens = message.usage.as_ref()?.request().tokens;
    Some(tokens.input.saturating_add(tokens.cache_read).saturating_add(tokens.cache_write))
}
