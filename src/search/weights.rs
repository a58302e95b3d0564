//! Every number that decides the order of results. `score` says how they are combined.
//!
//! They were chosen on the tuning queries of `benches/quality.py`. Measure a change with it.

use super::query::term::Form;
use crate::index::{Entry, Field, Table};

pub struct Weights {
    // What a match is worth, by where it is. A match in a reply is the unit.
    /// A title that was made from the first prompt, which counts as a prompt too.
    pub title: f32,
    /// A title that the user or the agent chose.
    pub chosen_title: f32,
    pub summary: f32,
    pub prompt: f32,
    /// A notice from the agent's program, or a shell command that the user ran.
    pub notice: f32,
    /// A file that a call names was worked on, while one in an output may only have been listed.
    pub tool_input: f32,
    pub tool_output: f32,
    /// The name of the project or the branch.
    pub name: f32,
    /// The best fzf-style abbreviation of a title or a name.
    pub abbreviation: f32,

    // These factors lower the worth of a match.
    /// A sub-agent's prompts were written by a model, and the user may never have read its replies.
    pub subagent: f32,
    pub inflection: f32,
    pub completion: f32,
    /// The parts of an identifier may be together by chance.
    pub split_identifier: f32,

    // How matches add up.
    /// A session's best passages count this much, in order.
    pub best_passages: [f32; 3],
    /// The score of the session as a whole counts this much.
    pub whole_session: f32,
    /// Tool text has no passages. In their place, a term that a session has only there counts this much.
    pub only_in_tools: f32,
    /// This is BM25's `k1` for the whole session. The higher it is, the longer further mentions keep adding.
    pub saturation: f32,
    /// Each session is taken to be this many passages longer, so that a tiny one does not win by its size.
    pub length_padding: f32,

    // These apply only in a search by meaning.
    /// What a similarity of 1 above that of a typical session adds, as a multiple of one reply with all terms.
    pub meaning: f32,
    /// The share of a session's similarity that is its closest passage's. The rest is the mean of its passages.
    pub closest_passage: f32,
    /// A session with a passage this close is a result, even if it has none of the terms.
    pub related_cosine: f32,

    // These factors raise the score of a session.
    pub in_period: f32,
    pub current_project: f32,

    // A result is weak unless it reaches one of these.
    /// The share of the query, by rarity, that is in one passage or in the title and the names.
    pub strong_coverage: f32,
    /// The score, as a multiple of that of one reply with all terms, times the share of the query that the session has.
    pub strong_score: f32,
    /// The cosine of the passage that is closest in meaning.
    pub strong_cosine: f32,
    /// A session with all terms is strong if it has at most this many turns. A longer one may have them by chance.
    pub strong_max_turns: usize,
}

pub const WEIGHTS: Weights = Weights {
    title: 1.0,
    chosen_title: 1.2,
    summary: 1.5,
    prompt: 1.1,
    notice: 0.5,
    tool_input: 0.4,
    tool_output: 0.25,
    name: 0.3,
    abbreviation: 0.1,

    subagent: 0.6,
    inflection: 0.9,
    completion: 0.6,
    split_identifier: 0.5,

    best_passages: [1.0, 0.5, 0.25],
    whole_session: 0.85,
    only_in_tools: 2.0,
    saturation: 2.0,
    length_padding: 5.0,

    meaning: 8.0,
    closest_passage: 0.5,
    related_cosine: 0.3,

    in_period: 2.0,
    current_project: 1.05,

    strong_coverage: 0.85,
    strong_score: 1.6,
    strong_cosine: 0.55,
    strong_max_turns: 20,
};

impl Weights {
    /// Returns the worth of one match in a session or a sub-agent.
    pub fn of_match(&self, table: Table, field: Field, form: Form, entry: &Entry) -> f32 {
        let by_place = match field {
            Field::Title if entry.is_named => self.chosen_title,
            Field::Title => self.title,
            Field::Summary => self.summary,
            Field::Prompt => self.prompt,
            Field::Reply => 1.0,
            Field::Output if table == Table::Prose => self.notice,
            Field::Input => self.tool_input,
            Field::Output => self.tool_output,
        };
        let by_form = match form {
            Form::Exact => 1.0,
            Form::Inflection => self.inflection,
            Form::Completion => self.completion,
        };
        by_place * by_form * self.of_author(entry)
    }

    /// Returns the factor for all text of a session or a sub-agent.
    pub fn of_author(&self, entry: &Entry) -> f32 {
        if entry.is_subagent() { self.subagent } else { 1.0 }
    }
}
