//! What the index keeps of a session.

use serde::{Deserialize, Serialize};

use super::packed::Packed;
use crate::model::session::{
    Charge, FileAccess, Footprint, Mark, Request, Session, SessionId, SessionMeta, Time, Tokens, ToolKind, Turn,
    TurnKind, digest,
};
use crate::model::session::{handoff, text, words};

/// The kinds of text in a session, from the most telling to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Field {
    Title,
    Summary,
    Prompt,
    Reply,
    Input,
    Output,
}

impl Field {
    pub const ALL: [Self; 6] = [Self::Title, Self::Summary, Self::Prompt, Self::Reply, Self::Input, Self::Output];

    pub fn name(self) -> &'static str {
        ["title", "summary", "prompt", "reply", "input", "output"][self as usize]
    }

    pub fn of(kind: TurnKind) -> Self {
        match kind {
            TurnKind::Prompt | TurnKind::SlashCommand | TurnKind::Remark => Self::Prompt,
            TurnKind::Reply | TurnKind::Compaction | TurnKind::Report => Self::Reply,
            TurnKind::Shell | TurnKind::Notice => Self::Output,
        }
    }
}

/// What a list shows of a session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionStats {
    pub id: SessionId,
    pub about: SessionMeta,
    pub title: String,
    /// The time of its first turn that is not inherited.
    pub started: Option<Time>,
    pub ended: Option<Time>,
    pub turns: usize,
    pub prompts: usize,
    pub calls: usize,
    /// Of its own requests: not those it inherited, nor those of its sub-agents.
    pub tokens: Option<Tokens>,
    pub charges: Vec<Charge>,
    /// The sub-agents that its own calls name, and how many more those calls started.
    pub spawned: Vec<SessionId>,
    pub unnamed_spawns: usize,
}

/// A session's requests and calls, without their text.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    pub turn_times: Vec<Option<Time>>,
    /// The turns that are prompts.
    pub prompts: Vec<usize>,
    pub requests: Vec<Request>,
    pub calls: Vec<CallEntry>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct CallEntry {
    /// The digest of the id of a call or a step.
    pub key: u64,
    pub turn: usize,
    /// The call's position in that turn.
    pub call: usize,
    /// A position in [`Facets::tools`]. A script has none if its steps stand for it.
    pub tool: Option<usize>,
    pub failed: bool,
}

impl Timeline {
    /// When the session's own turns began.
    pub fn started(&self, inherited: usize) -> Option<Time> {
        self.turn_times.iter().skip(inherited).flatten().next().copied()
    }

    pub fn charges(&self, inherited: usize) -> Vec<Charge> {
        Charge::all(self.requests.iter().skip(inherited))
    }

    pub fn tokens(&self, inherited: usize) -> Option<Tokens> {
        (!self.requests.is_empty()).then(|| self.requests.iter().skip(inherited).map(|request| request.tokens).sum())
    }
}

/// The tools, files and skills that a session used.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Facets {
    pub tools: Vec<(String, ToolKind)>,
    pub files: Vec<FileAccess>,
    pub skills: Vec<SkillEntry>,
    pub footprint: Footprint,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SkillEntry {
    pub name: String,
    pub turn: usize,
    pub by_model: bool,
    pub failed: bool,
}

/// The text of one turn.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Passage<'a> {
    pub turn: usize,
    pub place: Field,
    pub text: &'a str,
}

/// A session, ready to be written. Readers build it, so that the one writer has little left to do.
pub struct Document {
    /// Given just before it is written, since FTS5 is quickest when rows come in order.
    pub row: i64,
    pub part: usize,
    pub stats: Packed,
    pub marks: Option<Vec<u8>>,
    pub facets: Vec<u8>,
    pub timeline: Vec<u8>,
    pub passages: Vec<u8>,
    /// The text of each [`Field`].
    pub prose: [String; 6],
}

impl Document {
    /// `None` for a session in which nothing was said.
    pub fn new(part: usize, session: &Session) -> anyhow::Result<Option<Self>> {
        let says = |turn: &Turn| turn.kind.is_prompt() || turn.kind == TurnKind::Reply;
        if session.about.native_id.is_empty() || !(session.summary.is_some() || session.turns.iter().any(says)) {
            return Ok(None);
        }
        let timeline = timeline(session);
        let stats = stats(session, &timeline);
        // Our own note would make every handed-over session a hit for its words.
        let is_ours = |turn: &Turn| turn.kind == TurnKind::Notice && turn.text.starts_with(handoff::NOTE);
        let turns = session.turns.iter().enumerate().filter(|(_, turn)| !turn.text.is_empty() && !is_ours(turn));
        let mut passages: Vec<_> =
            turns.map(|(turn, it)| Passage { turn, place: Field::of(it.kind), text: &it.text }).collect();
        let tags = session.about.saved.as_ref().map(|saved| format!("#{}", saved.tags.join(" #")));
        let saved = session.summary.iter().flat_map(|summary| summary.decisions().chain([summary.text.as_str()]));
        passages.extend(saved.chain(tags.as_deref()).map(|text| Passage { turn: 0, place: Field::Summary, text }));
        let marks: Option<&[Mark]> = Some(&*session.marks).filter(|marks| !marks.is_empty());
        Ok(Some(Self {
            row: 0,
            part,
            prose: Field::ALL.map(|place| match place {
                Field::Title if session.about.is_subagent() => String::new(),
                Field::Title => in_order([stats.title.as_str()]),
                _ => in_order(passages.iter().filter(|passage| passage.place == place).map(|passage| passage.text)),
            }),
            stats: Packed::of(stats)?,
            marks: marks.map(postcard::to_vec).transpose()?,
            facets: postcard::to_vec(&facets(session))?,
            timeline: postcard::to_vec(&timeline)?,
            passages: postcard::to_vec(&passages)?,
        }))
    }

    pub fn bytes(&self) -> usize {
        let words: usize = self.prose.iter().map(String::len).sum();
        words + self.stats.bytes().len() + self.facets.len() + self.timeline.len() + self.passages.len()
    }
}

impl SessionStats {
    pub fn of(session: &Session) -> Self {
        stats(session, &timeline(session))
    }

    /// From its first own turn to its last, in milliseconds.
    pub fn duration(&self) -> Option<i64> {
        Some(self.ended?.millis() - self.started?.millis()).filter(|millis| *millis > 0)
    }
}

fn stats(session: &Session, timeline: &Timeline) -> SessionStats {
    let Session { about, turns, .. } = session;
    let own_calls = turns.iter().skip(about.inherited.turns).flat_map(|turn| &turn.calls);
    let spawns: Vec<_> =
        own_calls.filter(|call| call.subagent.is_some() || (call.kind == ToolKind::Spawn && !call.failed)).collect();
    let mut spawned: Vec<_> =
        spawns.iter().flat_map(|call| call.actions().iter().chain([*call])).filter_map(|call| call.subagent).collect();
    spawned.sort_unstable();
    spawned.dedup();
    let started = timeline.started(about.inherited.turns).or(about.created).or(timeline.started(0));
    SessionStats {
        id: about.id(),
        about: about.clone(),
        title: session.title(),
        started,
        ended: timeline.turn_times.iter().copied().max().flatten().max(started),
        turns: turns.len(),
        prompts: turns.iter().filter(|turn| turn.kind.is_prompt()).count(),
        calls: session.calls().count(),
        tokens: timeline.tokens(about.inherited.requests),
        charges: timeline.charges(about.inherited.requests),
        spawned,
        unnamed_spawns: spawns.iter().filter(|call| call.subagent.is_none()).count(),
    }
}

fn timeline(session: &Session) -> Timeline {
    let numbered = tools(session).into_iter().enumerate().map(|(at, (name, kind))| ((name, kind as u8), at));
    let (mut calls, tools) = (Vec::new(), numbered.collect::<foldhash::HashMap<_, _>>());
    for (turn, holder) in session.turns.iter().enumerate() {
        for (call, made) in holder.calls.iter().enumerate() {
            calls.extend([made].into_iter().chain(&made.steps).map(|it| {
                let tool = tools.get(&(&*it.name, it.kind as u8)).copied().filter(|_| it.steps.is_empty());
                CallEntry { key: digest(it.id.as_str()), turn, call, tool, failed: it.failed }
            }));
        }
    }
    Timeline {
        turn_times: session.turns.iter().map(|turn| turn.time).collect(),
        prompts: (0..session.turns.len()).filter(|at| session.turns[*at].kind.is_prompt()).collect(),
        requests: session.requests.clone(),
        calls,
    }
}

fn tools(session: &Session) -> Vec<(&str, ToolKind)> {
    let mut seen = foldhash::HashSet::default();
    let calls = session.calls().flat_map(|call| [call].into_iter().chain(&call.steps));
    calls.filter(|call| seen.insert((&call.name, call.kind as u8))).map(|call| (&*call.name, call.kind)).collect()
}

fn facets(session: &Session) -> Facets {
    let tools = tools(session).into_iter().map(|(name, kind)| (name.to_owned(), kind)).collect();
    let mut skills = Vec::new();
    for (turn, holder) in session.turns.iter().enumerate() {
        let entry = |name: &str, by_model, failed| SkillEntry { name: name.to_owned(), turn, by_model, failed };
        skills.extend(holder.named_skills().map(|name| entry(name, false, false)));
        skills.extend(holder.actions().filter_map(|call| Some(entry(call.skill()?, true, call.failed))));
    }
    Facets { tools, files: session.files(), skills, footprint: session.footprint.clone() }
}

/// Some texts as FTS5 is to see them. It splits and folds plain ASCII as we do, so only other words are rewritten.
/// The parts of names follow at the end, so that they do not break up phrases.
fn in_order<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    /// A word that no query has, which keeps a phrase from matching across it.
    const BREAK: &str = " ¦ ";
    let (mut whole, mut parts) = (String::new(), String::new());
    for text in texts {
        let (text, mut copied) = (text::without_escapes(text), 0);
        words::for_each_run(&text, |run| {
            if words::is_simple(&text.as_bytes()[run.clone()]) {
                return;
            }
            whole.push_str(&text[std::mem::replace(&mut copied, run.end)..run.start]);
            let run = &text[run];
            words::for_each_word(run, |word| {
                let (word, before) = (&run[word], parts.len());
                words::fold(word, &mut whole);
                whole.push(' ');
                words::for_each_part(word, |part| {
                    if part.len() < word.len() {
                        parts.push(' ');
                        words::fold(&word[part], &mut parts);
                    }
                });
                parts.push_str(if parts.len() > before { BREAK } else { "" });
            });
        });
        whole.extend([&text[copied..], BREAK]);
    }
    whole += &parts;
    let starts = starts_in(&whole);
    whole + &starts
}

const START_MARK: char = '¦';

/// Stands, in prose, for every word that starts with these two ASCII letters or digits. FTS5 would merge the positions
/// of all such words, which takes too long to do as they are typed.
pub fn start_mark(start: &str) -> Option<String> {
    (start.len() == 2 && start.is_ascii()).then(|| format!("{START_MARK}{start}"))
}

fn starts_in(text: &str) -> String {
    let (mut seen, mut marks) = ([0_u128; 128], String::new());
    words::for_each_run(text, |run| {
        if let [first @ ..0x80, second @ ..0x80, ..] = text.as_bytes()[run] {
            let [first, second] = [first, second].map(|byte| byte.to_ascii_lowercase());
            if seen[usize::from(first)] & (1 << second) == 0 {
                seen[usize::from(first)] |= 1 << second;
                marks.extend([' ', START_MARK, first.into(), second.into()]);
            }
        }
    });
    marks
}
