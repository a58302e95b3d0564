//! Where a reader puts what it finds.
//!
//! The [`Recorder`] builds sessions out of turns, calls and requests. Tool text passes through a [`Sink`] on the way,
//! which keeps it for display, or only takes its words, or only looks for a match. One reader so serves them all.

use std::cell::Cell;
use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::handoff::{self, Seam};
use super::{
    Body, Call, Inherited, Mark, Origin, Request, Session, SessionMeta, Summary, Time, ToolKind, Turn, TurnKind, digest,
};

/// Where a piece of tool text belongs.
#[derive(Debug, Clone, Copy)]
pub struct CallLocation {
    /// Which of the source's sessions.
    pub part: usize,
    /// How many turns that session has so far.
    pub turns: usize,
    /// The [`digest`] of the call's id.
    pub call: u64,
}

/// Receives tool text, and returns what the session should keep of it.
pub trait Sink {
    fn input(&mut self, spot: CallLocation, input: Value) -> Value;

    fn output(&mut self, spot: CallLocation, text: &str) -> Body;

    /// The session went back to having `turns` turns.
    fn rewind(&mut self, _part: usize, _turns: usize) {}

    /// Whether this unparsed record is worth parsing. A sink that declines any gets tool text but no usable session.
    fn wants(&self, _record: &[u8]) -> bool {
        true
    }

    /// Whether reading may stop.
    fn is_done(&self) -> bool {
        false
    }
}

/// What a reader had to pass over.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Problems {
    pub unknown_records: BTreeMap<String, usize>,
    pub damaged_records: usize,
    pub first_damage: Option<String>,
}

#[derive(Clone, Copy)]
struct Position {
    turn: usize,
    call: usize,
    step: Option<usize>,
}

#[derive(Default)]
struct Part {
    session: Session,
    calls: HashMap<u64, Position>,
    requests: HashMap<u64, usize>,
    /// The note of a hand-off, if the user has rewound past it.
    rewound: Option<Seam>,
}

pub struct Recorder<'a> {
    sink: &'a mut dyn Sink,
    parts: Vec<Part>,
    current: usize,
    problems: Problems,
    needs: Vec<String>,
    /// The source has more than the sessions show, because the sink declined a record or turns were rewound.
    has_omitted: Cell<bool>,
}

impl<'a> Recorder<'a> {
    const MAX_UNKNOWN_TYPES: usize = 50;

    pub fn new(sink: &'a mut dyn Sink) -> Self {
        Self {
            sink,
            parts: vec![Part::default()],
            current: 0,
            problems: Problems::default(),
            needs: Vec::new(),
            has_omitted: Cell::new(false),
        }
    }

    /// The sessions by part, what was passed over, and the keys of the other sources that were [needed](Self::need).
    pub fn finish(mut self) -> (Vec<Session>, Problems, Vec<String>) {
        self.parts.iter_mut().for_each(|part| handoff::recognize(&mut part.session, part.rewound));
        (self.parts.into_iter().map(|part| part.session).collect(), self.problems, self.needs)
    }

    pub fn wants(&self, record: &[u8]) -> bool {
        let is_wanted = self.sink.wants(record);
        if !is_wanted {
            self.has_omitted.set(true);
        }
        is_wanted
    }

    /// Whether the source, as far as it could be read, has no prompt and no reply of its own.
    pub fn found_nothing(&self) -> bool {
        let sessions = self.parts.iter().map(|part| &part.session);
        let mut own_turns = sessions.flat_map(|session| session.turns.iter().skip(session.about.inherited.turns));
        let has_conversation = own_turns.any(|turn| turn.kind.is_prompt() || turn.kind == TurnKind::Reply);
        !has_conversation && !self.has_omitted.get() && !self.is_done()
    }

    /// Drops the sessions, so that another copy of the source can be read in their place. The problems stay.
    pub fn restart(&mut self) {
        (0..self.parts.len()).for_each(|part| self.sink.rewind(part, 0));
        self.parts = vec![Part::default()];
        self.current = 0;
    }

    pub fn set_origin(&mut self, origin: Origin) {
        self.parts.iter_mut().for_each(|part| part.session.about.origin = origin);
    }

    pub fn is_done(&self) -> bool {
        self.sink.is_done()
    }

    /// About how many bytes the sessions take so far, without tool text. It visits every turn.
    pub fn weight(&self) -> usize {
        let call = |call: &Call| size_of::<Call>() * (1 + call.steps.len()) + call.id.len() + call.name.len();
        let turn = |it: &Turn| {
            size_of::<Turn>() + it.text.len() + it.reasoning.len() + it.calls.iter().map(call).sum::<usize>()
        };
        let session = |it: &Session| size_of_val(&it.requests[..]) + it.turns.iter().map(turn).sum::<usize>();
        self.parts.iter().map(|part| size_of::<Part>() + session(&part.session)).sum()
    }

    /// Starts another session in the same source, and returns its part. The first session is part 0.
    pub fn add_part(&mut self) -> usize {
        self.parts.push(Part::default());
        self.parts.len() - 1
    }

    /// Directs what follows to this part.
    pub fn enter(&mut self, part: usize) {
        self.current = part;
    }

    pub fn about(&mut self) -> &mut SessionMeta {
        &mut self.parts[self.current].session.about
    }

    /// Notes the agent's working directory. The first one is the session's project.
    pub fn work_in(&mut self, directory: &str) {
        let session = &mut self.parts[self.current].session;
        if session.about.project.is_none() && !directory.is_empty() {
            session.about.project = Some(directory.to_owned());
        }
        session.footprint.enter(session.about.project.as_deref().unwrap_or_default(), directory);
    }

    /// Like [`work_in`](Self::work_in), for an agent that resumes a session in its latest directory. That one becomes
    /// the project, so the relative paths that were named so far are made absolute.
    pub fn move_project(&mut self, directory: &str) {
        if directory.is_empty() {
            return;
        }
        let Session { about, footprint, .. } = &mut self.parts[self.current].session;
        if let Some(former) = about.project.replace(directory.to_owned()).filter(|former| former != directory) {
            let absolute = |path: String| if path.starts_with(['/', '~']) { path } else { format!("{former}/{path}") };
            footprint.paths = std::mem::take(&mut footprint.paths).into_iter().map(absolute).collect();
            footprint.directories.insert(former);
        }
        self.work_in(directory);
    }

    pub fn turns(&mut self) -> &mut [Turn] {
        &mut self.parts[self.current].session.turns
    }

    pub fn summarize(&mut self, summary: Summary) {
        self.parts[self.current].session.summary = Some(summary);
    }

    /// Adds a turn and returns its number.
    pub fn push(&mut self, turn: Turn) -> usize {
        let session = &mut self.parts[self.current].session;
        session.footprint.add_typed(&turn);
        session.turns.push(turn);
        session.turns.len() - 1
    }

    /// Adds a prompt, unless it has neither text nor images.
    pub fn prompt(&mut self, time: Option<Time>, text: &str, images: usize) -> Option<usize> {
        let said = images > 0 || !text.trim().is_empty();
        said.then(|| self.push(Turn { images, ..Turn::new(TurnKind::Prompt, time, text) }))
    }

    /// The latest turn if it is a reply, or else a new reply. This is for stores that log a reply piece by piece.
    pub fn reply(&mut self, time: Option<Time>) -> usize {
        match self.turns() {
            [earlier @ .., last] if last.kind == TurnKind::Reply => earlier.len(),
            _ => self.push(Turn::new(TurnKind::Reply, time, "")),
        }
    }

    /// Like [`reply`](Self::reply), for text: what is said after a call belongs to the next reply.
    pub fn reply_before_calls(&mut self, time: Option<Time>) -> usize {
        match self.turns().last() {
            Some(last) if !last.calls.is_empty() => self.push(Turn::new(TurnKind::Reply, time, "")),
            _ => self.reply(time),
        }
    }

    /// Dates the last turn and the first, where they have no time of their own.
    pub fn date_ends(&mut self, start: Option<Time>, end: Option<Time>) {
        if let Some(last) = self.turns().last_mut() {
            last.time = last.time.or(end).or(start);
        }
        if let Some(first) = self.turns().first_mut() {
            first.time = first.time.or(start).or(end);
        }
    }

    /// Adds a notice, unless it says nothing.
    pub fn notice(&mut self, time: Option<Time>, text: &str) {
        if !text.trim().is_empty() {
            self.push(Turn::new(TurnKind::Notice, time, text.trim()));
        }
    }

    /// Gives the latest turn, a prompt, an identity that its copies share.
    pub fn mark(&mut self, key: u64) {
        let session = &mut self.parts[self.current].session;
        session.marks.push(Mark { key, turn: session.turns.len().saturating_sub(1), carried: false });
    }

    /// Adds a paragraph to a turn's text.
    pub fn say(&mut self, turn: usize, text: &str) {
        add_paragraph(&mut self.turns()[turn].text, text);
    }

    pub fn think(&mut self, turn: usize, text: &str) {
        add_paragraph(&mut self.turns()[turn].reasoning, text);
    }

    pub fn call(&mut self, turn: usize, call: Call) {
        let position = Position { turn, call: self.turns()[turn].calls.len(), step: None };
        let call = self.admit(call, position);
        self.turns()[turn].calls.push(call);
    }

    /// Adds something that the call `script` ran.
    pub fn step(&mut self, script: &str, step: Call) {
        let position = self.parts[self.current].calls.get(&digest(script)).copied();
        match (position, self.call_mut(script).map(|call| call.steps.len())) {
            (Some(position), Some(steps)) => {
                let step = self.admit(step, Position { step: Some(steps), ..position });
                self.turns()[position.turn].calls[position.call].steps.push(step);
            }
            _ => {
                let spot = self.spot(&step.id);
                self.sink.input(spot, step.input);
            }
        }
    }

    fn admit(&mut self, mut call: Call, position: Position) -> Call {
        let spot = self.spot(&call.id);
        self.parts[self.current].calls.insert(spot.call, position);
        self.parts[self.current].session.footprint.add_call(&call);
        // A skill's name is in the input, and the index needs it.
        let kept = (call.kind == ToolKind::Skill).then(|| call.input.clone());
        let returned = self.sink.input(spot, call.input);
        call.input = kept.unwrap_or(returned);
        call
    }

    /// The call or step with this id, unless it was rewound.
    pub fn call_mut(&mut self, id: &str) -> Option<&mut Call> {
        let part = &mut self.parts[self.current];
        let position = *part.calls.get(&digest(id))?;
        let call = part.session.turns.get_mut(position.turn)?.calls.get_mut(position.call)?;
        let call = match position.step {
            Some(step) => call.steps.get_mut(step)?,
            None => call,
        };
        (call.id == id).then_some(call)
    }

    /// Gives a call its output. Returns whether the call is known.
    pub fn result(&mut self, id: &str, output: &str, failed: bool) -> bool {
        let spot = self.spot(id);
        let body = self.sink.output(spot, output);
        let Some(call) = self.call_mut(id) else { return false };
        call.output = Some(body);
        call.failed |= failed;
        true
    }

    fn spot(&self, call: &str) -> CallLocation {
        CallLocation { part: self.current, turns: self.parts[self.current].session.turns.len(), call: digest(call) }
    }

    /// Notes that a model was used, and returns its position for [`Request::model`].
    pub fn model(&mut self, name: &str) -> Option<usize> {
        let models = &mut self.about().models;
        models.iter().position(|known| known == name).or_else(|| {
            (!name.is_empty() && models.len() < crate::platform::limits::MODELS)
                .then(|| models.push(name.to_owned()))?;
            Some(models.len() - 1)
        })
    }

    /// Adds a request. One with the key of an earlier one replaces it, since the last figures are the final ones.
    pub fn request(&mut self, request: Request) {
        let Part { session, requests, .. } = &mut self.parts[self.current];
        let (request, next) = (Request { turns: session.turns.len(), ..request }, session.requests.len());
        match request.key.map_or(next, |key| *requests.entry(key).or_insert(next)) {
            earlier if earlier < next => session.requests[earlier] = request,
            _ => session.requests.push(request),
        }
    }

    /// Says that everything so far was copied from the parent.
    pub fn inherit(&mut self) {
        let session = &mut self.parts[self.current].session;
        session.about.inherited = Inherited { turns: session.turns.len(), requests: session.requests.len() };
    }

    /// Drops all but the first `turns` turns.
    pub fn rewind(&mut self, turns: usize) {
        let Part { session, rewound, .. } = &mut self.parts[self.current];
        *rewound = Seam::rewound(*rewound, session, turns);
        *self.has_omitted.get_mut() |= turns < session.turns.len();
        session.turns.truncate(turns);
        session.about.inherited.turns = session.about.inherited.turns.min(turns);
        self.sink.rewind(self.current, turns);
    }

    /// Says that this reading depends on another source of the same store, present or not.
    pub fn need(&mut self, key: &str) {
        self.needs.push(key.to_owned());
    }

    pub fn unknown(&mut self, record_type: &str) {
        let known = &mut self.problems.unknown_records;
        let name = super::text::one_line(if record_type.is_empty() { "(no type)" } else { record_type }, 80);
        let fits = known.len() < Self::MAX_UNKNOWN_TYPES || known.contains_key(&name);
        *known.entry(if fits { name } else { "(others)".to_owned() }).or_default() += 1;
    }

    pub fn damaged(&mut self, describe: impl FnOnce() -> String) {
        self.problems.damaged_records += 1;
        self.problems.first_damage.get_or_insert_with(describe);
    }
}

fn add_paragraph(whole: &mut String, text: &str) {
    if text.trim().is_empty() {
        return;
    }
    if !whole.is_empty() {
        whole.push_str("\n\n");
    }
    whole.push_str(text);
}
