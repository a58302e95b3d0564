//! The one typed model of a session, whichever agent wrote it.

mod body;
mod call;
mod change;
mod footprint;
pub mod handoff;
mod id;
mod recorder;
mod summary;
pub mod text;
mod time;
mod usage;
pub mod words;

use serde::{Deserialize, Serialize};

pub use body::{Body, KeepBodies};
pub use call::{Call, FileAccess, ToolKind};
pub use change::{Change, Edit};
pub use footprint::Footprint;
pub use id::{SessionId, digest, path_digest};
pub use recorder::{CallLocation, Problems, Recorder, Sink};
pub use summary::{Saved, Summary};
pub use time::Time;
pub use usage::{Charge, Request, Tokens};

/// A conversation as the user last saw it: rewound turns are gone, compacted ones are kept.
#[derive(Debug, Default, Clone)]
pub struct Session {
    pub about: SessionMeta,
    pub turns: Vec<Turn>,
    /// Every model request, those of rewound turns included, since they were paid for.
    pub requests: Vec<Request>,
    /// Prompts that a copy of this session would share with it.
    pub marks: Vec<Mark>,
    /// From its record, if it has been saved.
    pub summary: Option<Summary>,
    pub footprint: Footprint,
}

/// What a store says about a session, apart from its turns.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionMeta {
    pub native_id: String,
    /// The id that it had before the agent gave it a new one. That id now names this session.
    pub former_id: Option<SessionId>,
    /// The directory that the agent was started in.
    pub project: Option<String>,
    /// A digest of that directory, usually its [`path_digest`], for stores that keep nothing else.
    pub project_digest: Option<String>,
    /// The name that the user or the agent gave it.
    pub name: Option<String>,
    pub branch: Option<String>,
    pub remote: Option<String>,
    /// Absent for this machine.
    pub machine: Option<String>,
    pub origin: Origin,
    /// For a session that is read from its record.
    pub saved: Option<Box<Saved>>,
    /// Who served its model, in the agent's own words, if the agent says.
    pub provider: Option<String>,
    pub cli_version: Option<String>,
    pub models: Vec<String>,
    /// Run by a script, with nobody at the keyboard.
    pub headless: bool,
    pub parent: Option<Parent>,
    /// For a sub-agent, the id of the call that started it, when only the sub-agent records the link.
    pub started_by_call: Option<String>,
    /// How many of the first turns and requests were copied from the parent.
    pub inherited: Inherited,
    /// When the session came to be, if known. A copy is younger than its original.
    pub created: Option<Time>,
    /// Of several copies of one session, the one with the greatest precedence counts, then the latest.
    pub precedence: i64,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inherited {
    pub turns: usize,
    pub requests: usize,
}

/// Where a session was read from.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// The agent's own store.
    #[default]
    Live,
    /// Our copy of a session that the agent has deleted.
    Archive,
    /// A record in the memory repo, with its conversation if that was shared.
    Record,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parent {
    pub id: SessionId,
    pub relation: Relation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Relation {
    Handoff,
    Fork,
    Subagent,
}

/// A prompt's identity, which stays the same when a fork copies the prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub key: u64,
    pub turn: usize,
    /// The prompt came with a hand-off, so a session that has it too need not be this one's original.
    pub carried: bool,
}

/// One prompt, one model reply with its calls, or one notice.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    pub kind: TurnKind,
    pub time: Option<Time>,
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<Call>,
    /// Images are counted, never kept.
    pub images: usize,
    /// Skills that the user named in this prompt.
    pub skills: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TurnKind {
    Prompt,
    /// A custom command or a skill, typed as `/name arguments`.
    SlashCommand,
    /// Something the user typed that is no prompt, such as a reason for refusing a call.
    Remark,
    /// A `!` command: the first line is the command, the rest is its output.
    Shell,
    Reply,
    /// The agent shortened its context here. The text is its summary, if it kept one.
    Compaction,
    /// What a sub-agent or other background work sent back.
    Report,
    Notice,
}

impl TurnKind {
    pub fn is_prompt(self) -> bool {
        matches!(self, Self::Prompt | Self::SlashCommand)
    }
}

impl Turn {
    pub fn new(kind: TurnKind, time: Option<Time>, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { kind, time, text, reasoning: String::new(), calls: Vec::new(), images: 0, skills: Vec::new() }
    }

    /// What was done in this turn: its calls, with each script replaced by the steps that it ran.
    pub fn actions(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().flat_map(Call::actions)
    }

    /// Skills and custom commands invoked here, by the user or by the model.
    pub fn invoked_skills(&self) -> impl Iterator<Item = &str> {
        self.named_skills().chain(self.actions().filter_map(Call::skill))
    }

    /// Those that the user invoked.
    pub fn named_skills(&self) -> impl Iterator<Item = &str> {
        let typed = self.text.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
        let typed = typed.filter(|_| self.kind == TurnKind::SlashCommand);
        typed.into_iter().chain(self.skills.iter().map(String::as_str).filter(move |name| Some(*name) != typed))
    }
}

impl SessionMeta {
    pub fn id(&self) -> SessionId {
        SessionId::of(&self.native_id)
    }

    pub fn is_subagent(&self) -> bool {
        self.parent.is_some_and(|parent| parent.relation == Relation::Subagent)
    }

    pub fn set_parent(&mut self, native_id: &str, relation: Relation) {
        self.parent = Some(Parent { id: SessionId::of(native_id), relation });
    }
}

impl Session {
    const TITLE_CHARS: usize = 120;

    /// The session's name, or else the start of its first prompt.
    pub fn title(&self) -> String {
        let said = |turn: &&Turn| !turn.text.trim().is_empty();
        let first = |wanted: fn(TurnKind) -> bool| self.turns.iter().filter(said).find(|turn| wanted(turn.kind));
        let turn = || first(TurnKind::is_prompt).or_else(|| first(|kind| kind == TurnKind::Reply));
        let title = self.about.name.as_deref().or_else(|| turn().map(|turn| turn.text.as_str()));
        text::one_line(title.unwrap_or("(untitled)"), Self::TITLE_CHARS)
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.turns.iter().flat_map(|turn| &turn.calls)
    }

    /// Each file that was read or changed, once, by absolute path where the project is known.
    pub fn files(&self) -> Vec<FileAccess> {
        FileAccess::all(&self.turns, self.about.project.as_deref())
    }
}
