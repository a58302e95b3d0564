//! Turning a session into the values that the index stores.

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use crate::index::db::packed::PackedStats;
use crate::index::db::stored::RewoundPrompt;
use crate::index::terms::pairs::PairFilterBuilder;
use crate::index::{
    CallEntry, Facets, Field, IndexedEdit, ProseText, RowId, SessionStats, SkillEntry, Timeline, cut_passages,
};
use crate::model::project::Landmarks;
use crate::model::session::{Conclusion, Session, ToolKind, Turn, TurnKind, digest, handoff, text};

/// A session that is encoded and ready to be written. The reader threads build it, so that the single writer has
/// little left to do.
pub struct Document {
    /// The row is assigned once the whole source has been read.
    pub row: RowId,
    /// The session's position among those of its source.
    pub part: usize,
    pub stats: PackedStats,
    pub marks: Option<Vec<u8>>,
    pub facets: Vec<u8>,
    pub timeline: Vec<u8>,
    pub edits: Option<Vec<u8>>,
    pub passages: Vec<u8>,
    /// How many passages the prose makes.
    pub length: u32,
    /// The title to index. A sub-agent's is empty.
    pub title: String,
    pub prose_pairs: Vec<u8>,
    pub tool_pairs: Vec<u8>,
}

impl Document {
    /// Returns `None` for a session that has no id, or has no prompt, reply or summary.
    pub fn new(part: usize, session: &Session, tool_pairs: Vec<u8>, edits: &[IndexedEdit]) -> Result<Option<Self>> {
        let is_message = |turn: &Turn| turn.kind.is_prompt() || turn.kind == TurnKind::Reply;
        let has_content = session.summary.is_some() || session.turns.iter().any(is_message);
        if session.about.native_id.is_empty() || !has_content {
            return Ok(None);
        }
        let timeline = timeline(session);
        let stats = stats(session, &timeline);
        let tags = session.about.saved.as_ref().map(|saved| format!("#{}", saved.tags.join(" #")));
        let passages = passages(session, tags.as_deref());
        let title = if session.about.is_subagent() { String::new() } else { stats.title.clone() };
        let mut prose_pairs = PairFilterBuilder::default();
        for text in passages.iter().map(|passage| passage.text).chain([title.as_str()]) {
            prose_pairs.add(&text::without_escapes(text));
        }
        Ok(Some(Self {
            row: RowId::default(),
            part,
            stats: PackedStats::pack(stats)?,
            marks: if session.marks.is_empty() { None } else { Some(postcard::to_vec(&session.marks)?) },
            facets: postcard::to_vec(&facets(session))?,
            timeline: postcard::to_vec(&timeline)?,
            edits: if edits.is_empty() { None } else { Some(postcard::to_vec(edits)?) },
            passages: postcard::to_vec(&passages)?,
            length: cut_passages(&passages).len() as u32,
            title,
            prose_pairs: prose_pairs.finish(),
            tool_pairs,
        }))
    }

    /// Returns roughly how much memory the document holds.
    pub fn bytes(&self) -> usize {
        let pairs = self.prose_pairs.len() + self.tool_pairs.len();
        let edits = self.edits.as_ref().map_or(0, Vec::len);
        pairs + edits + self.stats.bytes().len() + self.facets.len() + self.timeline.len() + self.passages.len()
    }
}

#[cfg(any(test, feature = "internals"))]
impl SessionStats {
    /// Works out the figures of a session that is not in any index, for tests.
    pub fn of(session: &Session) -> Self {
        stats(session, &timeline(session))
    }
}

fn passages<'a>(session: &'a Session, tags: Option<&'a str>) -> Vec<ProseText<'a>> {
    let mut passages = Vec::new();
    for (number, turn) in session.all_turns().enumerate() {
        // Indexing our own note would make every handed-off session a hit for the note's words.
        let is_handoff_note = turn.kind == TurnKind::Notice && turn.text.starts_with(handoff::NOTE);
        if !turn.text.is_empty() && !is_handoff_note {
            passages.push(ProseText { turn: number, place: Field::of(turn.kind), text: &turn.text });
        }
    }
    let summary = session.summary.iter().flat_map(|summary| summary.decisions().chain([summary.text.as_str()]));
    passages.extend(summary.chain(tags).map(|text| ProseText { turn: 0, place: Field::Summary, text }));
    passages
}

fn stats(session: &Session, timeline: &Timeline) -> SessionStats {
    let Session { about, turns, .. } = session;
    let mut spawned = Vec::new();
    let mut unnamed_spawns = 0;
    for call in turns.iter().skip(about.inherited.turns).flat_map(|turn| &turn.calls) {
        if call.subagent.is_some() || (call.kind == ToolKind::Spawn && !call.failed) {
            spawned.extend(call.actions().iter().filter_map(|action| action.subagent));
            match call.subagent {
                Some(subagent) => spawned.push(subagent),
                None => unnamed_spawns += 1,
            }
        }
    }
    spawned.sort_unstable();
    spawned.dedup();
    let started = timeline.started(about.inherited.turns).or(about.created).or(timeline.started(0));
    let last_turn = timeline.turn_times.iter().flatten().max().copied();
    SessionStats {
        id: about.id(),
        about: about.clone(),
        title: session.title(),
        started,
        ended: last_turn.max(started),
        turns: turns.len(),
        prompts: timeline.prompts.len(),
        calls: session.calls().count(),
        tokens: timeline.tokens(about.inherited.requests),
        charges: timeline.charges(about.inherited.requests),
        spawned,
        unnamed_spawns,
        pushed_to: session.footprint.pushed_to().map(str::to_owned),
        landmarks: Landmarks::of(session),
        // Nothing shows how a sub-agent ended, and every command loads these bytes.
        conclusion: if about.is_subagent() { Conclusion::default() } else { session.conclusion() },
    }
}

fn timeline(session: &Session) -> Timeline {
    let tools = distinct_tools(session).into_iter().enumerate();
    let tool_numbers: HashMap<_, _> = tools.map(|(number, (name, kind))| ((name, kind as u8), number)).collect();
    let mut timeline = Timeline { requests: session.requests.clone(), ..Timeline::default() };
    for (turn_number, turn) in session.turns.iter().enumerate() {
        timeline.turn_times.push(turn.time);
        if turn.kind.is_prompt() {
            timeline.prompts.push(turn_number);
        }
    }
    for (turn_number, turn) in session.all_turns().enumerate() {
        if turn_number >= session.turns.len() && turn.kind.is_prompt() {
            timeline.rewound_prompts.push(RewoundPrompt { turn: turn_number, time: turn.time });
        }
        for (call_number, call) in turn.calls.iter().enumerate() {
            for step in std::iter::once(call).chain(&call.steps) {
                let tool = tool_numbers.get(&(&*step.name, step.kind as u8)).copied();
                timeline.calls.push(CallEntry {
                    key: digest(step.id.as_str()),
                    turn: turn_number,
                    call: call_number,
                    tool: if step.steps.is_empty() { tool } else { None },
                    failed: step.failed,
                });
            }
        }
    }
    timeline
}

/// Lists each tool that the session used once, in order of first use.
fn distinct_tools(session: &Session) -> Vec<(&str, ToolKind)> {
    let mut seen = HashSet::default();
    let mut tools = Vec::new();
    for call in session.calls().flat_map(|call| std::iter::once(call).chain(&call.steps)) {
        if seen.insert((&call.name, call.kind as u8)) {
            tools.push((&*call.name, call.kind));
        }
    }
    tools
}

fn facets(session: &Session) -> Facets {
    let tools = distinct_tools(session).into_iter().map(|(name, kind)| (name.to_owned(), kind)).collect();
    let mut skills = Vec::new();
    for (number, turn) in session.turns.iter().enumerate() {
        for name in turn.named_skills() {
            skills.push(SkillEntry { name: name.to_owned(), turn: number, by_model: false, failed: false });
        }
        for call in turn.actions() {
            if let Some(name) = call.skill() {
                skills.push(SkillEntry { name: name.to_owned(), turn: number, by_model: true, failed: call.failed });
            }
        }
    }
    Facets { tools, files: session.files(), skills, footprint: session.footprint.clone() }
}
