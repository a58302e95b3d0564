//! Tool calls across sessions. The index finds them, and only the sessions of those that are shown are read.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use super::{EventSource, Latest, Selection};
use crate::features::history::History;
use crate::features::present;
use crate::features::privacy::View;
use crate::index::{CallEntry, Entry, Facets, RowId, Timeline};
use crate::model::session::{Call, ToolKind, digest};

/// A call's output is cut here, since one list may hold thousands.
const MAX_OUTPUT_BYTES: usize = 2000;

/// Which tool calls to report.
#[derive(Debug, Default, Clone, Copy)]
pub struct CallFilter<'a> {
    /// Any part of the agent's name for the tool, or of the universal one.
    pub name: Option<&'a str>,
    pub category: Option<&'a str>,
    pub failed: bool,
}

#[derive(Serialize)]
pub struct ToolUse<'a> {
    #[serde(flatten)]
    pub source: EventSource<'a>,
    pub turn_id: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub universal: Option<&'static str>,
    pub label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub category: Option<&'static str>,
    /// JSON in a string, or the text itself for a tool that takes free text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    pub failed: bool,
    /// What it acted on, in a few words.
    #[serde(skip)]
    pub subject: String,
}

impl CallFilter<'_> {
    fn admits(&self, name: &str, kind: ToolKind) -> bool {
        self.name.is_none_or(|part| label(name, kind).to_lowercase().contains(&part.to_lowercase()))
            && self.category.is_none_or(|wanted| kind.taxonomy().1.is_some_and(|it| it.eq_ignore_ascii_case(wanted)))
    }
}

fn label(name: &str, kind: ToolKind) -> String {
    kind.taxonomy().0.map_or_else(|| format!("[native:{name}]"), |universal| format!("{universal} ({name})"))
}

/// Visits each wanted call in the index, with its tool's name and kind.
fn for_each_call<'a>(
    history: &History,
    selection: &Selection<'a>,
    wanted: CallFilter,
    mut visit: impl FnMut(EventSource<'a>, CallEntry, &(String, ToolKind)),
) -> Result<()> {
    history.index.each_detail(&selection.entries, |entry, (Facets { tools, .. }, timeline): (_, Timeline)| {
        let tools: Vec<_> = tools.iter().map(|tool| wanted.admits(&tool.0, tool.1).then_some(tool)).collect();
        for call in timeline.calls.iter().filter(|call| call.turn < entry.turns && (call.failed || !wanted.failed)) {
            if let Some(tool) = call.tool.and_then(|at| *tools.get(at)?)
                && let Some(time) = selection.own_turn(entry, &timeline, call.turn)
            {
                visit(EventSource { entry, time }, *call, tool);
            }
        }
        Ok(())
    })
}

/// Returns how often each tool was called, the most frequent first. A tool goes by its universal name if it has one.
pub fn counts(history: &History, selection: &Selection) -> Result<Vec<(String, usize)>> {
    let mut counts = BTreeMap::<String, usize>::new();
    for_each_call(history, selection, CallFilter::default(), |_, _, (name, kind)| {
        let name = kind.taxonomy().0.unwrap_or(name);
        match counts.get_mut(name) {
            Some(count) => *count += 1,
            None => {
                counts.insert(name.to_owned(), 1);
            }
        }
    })?;
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    Ok(counts)
}

/// Returns the latest `limit` wanted calls, with their input and output.
pub fn find<'a>(
    view: &View,
    selection: &Selection<'a>,
    wanted: CallFilter,
    limit: usize,
) -> Result<Latest<ToolUse<'a>>> {
    let mut calls = Vec::new();
    for_each_call(view.history, selection, wanted, |source, call, _| calls.push((source, call)))?;
    let Latest { items: calls, total } = Latest::of(calls, limit, |(source, _)| source.time);
    let mut by_session = BTreeMap::<RowId, (&Entry, Vec<_>)>::new();
    for (source, call) in calls {
        by_session.entry(source.entry.row).or_insert((source.entry, Vec::new())).1.push((source, call));
    }
    let read = by_session.into_par_iter().map(|(_, (entry, calls))| {
        let (_, session) = view.read(entry)?;
        let described = calls.into_iter().filter_map(|(source, at)| {
            let actions = session.turns.get(at.turn)?.calls.get(at.call)?.actions();
            Some(ToolUse::new(source, at.turn, actions.iter().find(|call| digest(call.id.as_str()) == at.key)?))
        });
        Ok(described.collect::<Vec<_>>())
    });
    let mut items: Vec<ToolUse> = read.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    items.sort_by_key(|used| used.source.time);
    Ok(Latest { items, total })
}

impl<'a> ToolUse<'a> {
    fn new(source: EventSource<'a>, turn: usize, call: &Call) -> Self {
        let (universal, category) = call.kind.taxonomy();
        let output = call.output.as_ref().map(|body| {
            let text = body.text();
            let start = &text[..text.floor_char_boundary(MAX_OUTPUT_BYTES)];
            format!("{start}{}", if start.len() < text.len() { "…" } else { "" })
        });
        Self {
            source,
            turn_id: turn.to_string(),
            name: call.name.clone(),
            universal,
            label: label(&call.name, call.kind),
            category,
            input: match &call.input {
                Value::Null => None,
                Value::String(text) => Some(text.clone()),
                fields => Some(fields.to_string()),
            },
            output,
            failed: call.failed,
            subject: present::subject(source.entry, call).into_owned(),
        }
    }
}
