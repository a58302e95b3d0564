//! Where skills and custom slash commands were used, and by whom.

use anyhow::Result;
use serde::Serialize;

use super::{EventSource, Latest, Selection};
use crate::features::privacy::View;
use crate::index::{Facets, Timeline};
use crate::model::session::text;

const QUERY_CHARS: usize = 240;

#[derive(Serialize)]
pub struct SkillUse<'a> {
    #[serde(flatten)]
    pub source: EventSource<'a>,
    pub skill_name: String,
    /// Either `user` or `model`.
    pub invoked_by: &'static str,
    /// The number of the prompt that led to this use.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_text")]
    pub trigger_turn_id: Option<usize>,
    /// The start of that prompt, without the command's name.
    pub trigger_query: String,
    /// The whole of that prompt.
    #[serde(skip)]
    pub prompt: String,
    /// Either `invoked` or `errored`.
    pub outcome: &'static str,
}

fn as_text<S: serde::Serializer>(turn: &Option<usize>, serializer: S) -> Result<S::Ok, S::Error> {
    turn.map(|turn| turn.to_string()).serialize(serializer)
}

/// Returns the latest `limit` uses of the skills whose names contain `name`.
pub fn find<'a>(
    view: &View,
    selection: &Selection<'a>,
    name: Option<&str>,
    limit: usize,
) -> Result<Latest<SkillUse<'a>>> {
    let name_part = name.unwrap_or_default().trim_start_matches('/').to_lowercase();
    let mut uses = Vec::new();
    view.history.index.each_detail(&selection.entries, |entry, Facets { mut skills, .. }| {
        skills.retain(|skill| skill.name.to_lowercase().contains(&name_part));
        if skills.is_empty() {
            return Ok(());
        }
        let timeline: Timeline = view.history.index.detail(entry)?;
        uses.extend(skills.into_iter().filter_map(|skill| {
            Some(SkillUse {
                source: EventSource { entry, time: selection.own_turn(entry, &timeline, skill.turn)? },
                invoked_by: if skill.by_model { "model" } else { "user" },
                trigger_turn_id: timeline.prompts.iter().copied().rfind(|prompt| *prompt <= skill.turn),
                trigger_query: String::new(),
                prompt: String::new(),
                outcome: if skill.failed { "errored" } else { "invoked" },
                skill_name: skill.name,
            })
        }));
        Ok(())
    })?;
    let mut latest = Latest::of(uses, limit, |used| used.source.time);
    for used in &mut latest.items {
        used.prompt = view.history.index.passages(used.source.entry.row, |passages| {
            let prompt = passages
                .iter()
                .find(|passage| Some(passage.turn) == used.trigger_turn_id)
                .map_or("", |passage| passage.text);
            view.text(used.source.entry, prompt).into_owned()
        })?;
        let arguments = used.prompt.strip_prefix('/').and_then(|rest| rest.strip_prefix(&used.skill_name));
        let query = arguments.filter(|_| used.invoked_by == "user").unwrap_or(&used.prompt);
        used.trigger_query = text::one_line(query, QUERY_CHARS);
    }
    Ok(latest)
}
