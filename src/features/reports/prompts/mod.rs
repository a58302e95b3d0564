//! What the user typed to any agent, once each, like a shell's history. `matching` narrows that list by a query.

mod matching;

use std::cmp::Reverse;

use anyhow::Result;
use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

pub use self::matching::PromptQuery;
use super::Selection;
use crate::features::privacy::View;
use crate::index::{Entry, Field, Timeline};
use crate::model::session::{SessionId, Time, text};
use crate::search::Filter;

/// How the prompts start that an agent writes in the user's name.
const GENERATED_OPENINGS: [&str; 2] =
    ["Implement the following plan:\n", "A previous agent produced the plan below to accomplish the user's task."];

/// A text that the user has typed. All but `count` is about the last time.
pub struct Prompt {
    pub text: String,
    /// The text in lowercase, for matching.
    lowercase: String,
    pub count: usize,
    pub last_used: Option<Time>,
    pub session_id: SessionId,
    pub cli: &'static str,
    pub project: String,
}

impl Serialize for Prompt {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let item = serde_json::json!({
            "text": self.text,
            "count": self.count,
            "last_used": self.last_used.map(|time| time.to_string()),
            "session_id": self.session_id.to_string(),
        });
        item.serialize(serializer)
    }
}

/// One time that the user typed something.
struct Use<'a> {
    text: String,
    time: Option<Time>,
    entry: &'a Entry,
    turn: usize,
}

/// Returns the prompts of the sessions that pass a filter, the latest first. A script's prompts and a sub-agent's task
/// were not typed, and a record's excerpts are not whole, so those are left out.
pub fn list(view: &View, filter: &Filter) -> Result<Vec<Prompt>> {
    let (mut entries, _) = view.list(filter, false)?;
    entries.retain(|entry| !entry.is_summary_only() && !filter.hides(entry));
    let selection = Selection::of_roots(view.catalog(), []).during(filter);
    let by_session: Vec<Vec<Use>> =
        entries.par_iter().map(|entry| uses_in(view, &selection, entry)).collect::<Result<_>>()?;
    let mut uses: Vec<&Use> = by_session.iter().flatten().collect();
    uses.sort_by_key(|it| (Reverse(it.time), it.entry.root, Reverse(it.turn)));

    let mut prompts = Vec::<Prompt>::new();
    let mut positions = HashMap::<&str, usize>::default();
    for Use { text, time, entry, .. } in uses {
        let position = *positions.entry(text.as_str()).or_insert(prompts.len());
        if position == prompts.len() {
            prompts.push(Prompt {
                text: text.clone(),
                lowercase: text.to_lowercase(),
                count: 0,
                last_used: *time,
                session_id: entry.id,
                cli: entry.cli(),
                project: view.text(entry, entry.project_name()).into_owned(),
            });
        }
        prompts[position].count += 1;
    }
    Ok(prompts)
}

fn uses_in<'a>(view: &View, selection: &Selection, entry: &'a Entry) -> Result<Vec<Use<'a>>> {
    let index = &view.history.index;
    let timeline: Timeline = index.detail(entry)?;
    let mut times = HashMap::<usize, Option<Time>>::default();
    for &turn in &timeline.prompts {
        times.extend(selection.own_turn(entry, &timeline, turn).map(|time| (turn, time)));
    }
    for prompt in &timeline.rewound_prompts {
        // A fork may have copied the rewound prompts of its parent.
        let is_inherited = entry.inherited.turns > 0 && prompt.time < entry.started;
        let time = prompt.time.or(entry.started);
        if !is_inherited && selection.covers(time) {
            times.insert(prompt.turn, time);
        }
    }
    index.passages(entry.row, |passages| {
        let mut uses = Vec::new();
        for passage in passages.iter().filter(|passage| passage.place == Field::Prompt) {
            let Some(&time) = times.get(&passage.turn) else { continue };
            let text = text::strip_controls(&view.text(entry, passage.text)).trim().to_owned();
            if !text.is_empty() && !GENERATED_OPENINGS.iter().any(|opening| text.starts_with(opening)) {
                uses.push(Use { text, time, entry, turn: passage.turn });
            }
        }
        uses
    })
}
