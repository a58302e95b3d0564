//! The model of a session, which is the same for every agent.
//!
//! A [`Session`] is a list of [`Turn`]s with a [`SessionMeta`]. A reply's turn holds its tool [`Call`]s, and each call
//! holds its output as a [`Body`]. Token usage is kept beside the turns, as one [`Request`] for each request to a
//! model.
//!
//! An adapter does not build these by hand. It reports what it parses to a [`Recorder`], which pairs calls with their
//! results and applies rewinds. The recorder passes tool text through a [`Sink`], which decides how much of it to keep.

mod body;
mod branches;
mod call;
mod change;
mod conclusion;
mod footprint;
mod git;
pub mod handoff;
mod id;
mod operation;
mod recorder;
pub mod shell;
mod stretch;
mod summary;
pub mod text;
mod time;
mod title;
mod usage;
pub mod words;

use serde::{Deserialize, Serialize};

pub use body::{Body, KeepBodies};
pub use branches::Branch;
pub use call::{Call, FileAccess, ToolKind};
pub use change::{Change, Edit};
pub use conclusion::{Conclusion, Interruption};
pub use footprint::Footprint;
pub use git::{Commit, GitActivity, PullRequest};
pub use id::{SessionId, digest, path_digest};
pub use operation::{Excerpt, FileOperation, Operation, Snapshot, SnapshotKind, absolute_path};
pub use recorder::{CallLocation, Problems, Recorder, Sink};
pub use stretch::Stretch;
pub use summary::{Saved, Summary};
pub use time::Time;
pub use usage::{Billing, Charge, Request, Tier, Tokens};

/// A conversation as the user last saw it: rewound turns are set aside, compacted ones are kept.
#[derive(Debug, Default, Clone)]
pub struct Session {
    /// The session's id, project, models and other metadata.
    pub about: SessionMeta,
    /// The conversation, in order. A turn's position in this list is its number.
    pub turns: Vec<Turn>,
    /// The turns that the latest one does not descend from, such as those that were rewound.
    pub branch_turns: Vec<Turn>,
    /// Where those turns leave the conversation, in order.
    pub branches: Vec<Branch>,
    /// Every model request. Those of rewound turns are included, because they were paid for.
    pub requests: Vec<Request>,
    /// The identities of its prompts. A copy of this session shares them, which is how forks are detected.
    pub marks: Vec<Mark>,
    /// The summary from the session's record in the memory repo, if it has been saved.
    pub summary: Option<Summary>,
    /// How the session ended according to its record, if only excerpts are here. See [`conclusion`](Self::conclusion).
    pub recorded_conclusion: Option<Conclusion>,
    /// The directories that the session worked in and the paths that it named.
    pub footprint: Footprint,
}

/// What a store says about a session, apart from its turns.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionMeta {
    /// The agent's own id for the session.
    pub native_id: String,
    /// The id that the session had before the agent gave it a new one. Looking up that id finds this session.
    pub former_id: Option<SessionId>,
    /// The directory that the agent was started in.
    pub project: Option<String>,
    /// A digest of the project directory, usually its [`path_digest`], for stores that do not keep the path.
    pub project_digest: Option<String>,
    /// The name that the user or the agent gave the session.
    pub name: Option<String>,
    /// The git branch that was checked out.
    pub branch: Option<String>,
    /// The URL of the checkout's git remote.
    pub remote: Option<String>,
    /// The machine that the session ran on, or `None` for this machine.
    pub machine: Option<String>,
    /// Where the session was read from.
    pub origin: Origin,
    /// The location and headline of the record, if the session was read from the memory repo.
    pub saved: Option<Box<Saved>>,
    /// The model's provider, as the agent names it.
    pub provider: Option<String>,
    /// The version of the agent that wrote the session.
    pub cli_version: Option<String>,
    /// The names of the models that were used, in order of first use.
    pub models: Vec<String>,
    /// Whether a script ran the session, with nobody at the keyboard.
    pub headless: bool,
    /// The session that this one was forked, handed off or spawned from.
    pub parent: Option<Parent>,
    /// For a sub-agent, the id of the call that started it, when only the sub-agent records the link.
    pub started_by_call: Option<String>,
    /// How many of the first turns and requests were copied from the parent.
    pub inherited: Inherited,
    /// When the session was created, if that is known. A copy is newer than its original.
    pub created: Option<Time>,
    /// When several sources hold one session, the one with the highest precedence is used, and then the latest.
    pub precedence: i64,
    /// The commits and pull requests that the session made. The [`Recorder`] finds them in the calls, so an adapter
    /// adds only those that its store records as such.
    pub git: GitActivity,
}

/// How much of the start of a session was copied from its parent.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inherited {
    /// The number of copied turns.
    pub turns: usize,
    /// The number of copied model requests.
    pub requests: usize,
}

/// Where a session was read from.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// The agent's own store.
    #[default]
    Live,
    /// The archive's copy of a session that the agent has deleted.
    Archive,
    /// A record in the memory repo, with its conversation if that was shared.
    Record,
}

/// A link from a session to the one that it came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parent {
    /// The parent session's id.
    pub id: SessionId,
    /// How the session came from its parent.
    pub relation: Relation,
}

/// How a session came from its parent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Relation {
    /// The parent's conversation was handed over to continue in this session, usually in another agent.
    Handoff,
    /// The session began as a copy of the parent's turns.
    Fork,
    /// A tool call in the parent started this session as a sub-agent.
    Subagent,
}

/// A prompt's identity, which stays the same when a fork copies the prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// A [`digest`] of whatever identifies the prompt, such as the agent's id for it.
    pub key: u64,
    /// The number of the prompt's turn.
    pub turn: usize,
    /// Whether the prompt came with a hand-off. If so, another session that has it need not be this one's original.
    pub carried: bool,
}

/// One prompt, one model reply with its calls, or one notice.
#[derive(Debug, Clone, PartialEq)]
pub struct Turn {
    /// Who the turn is from, and what sort of message it is.
    pub kind: TurnKind,
    /// When the turn took place, if the agent recorded that.
    pub time: Option<Time>,
    /// The message.
    pub text: String,
    /// The model's reasoning before a reply. It is empty if the agent kept none.
    pub reasoning: String,
    /// The tool calls of a reply, in order.
    pub calls: Vec<Call>,
    /// The number of attached images. The images themselves are never kept.
    pub images: usize,
    /// Skills that the user named in this prompt.
    pub skills: Vec<String>,
}

/// Who a turn is from, and what sort of message it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TurnKind {
    /// A message from the user to the model.
    Prompt,
    /// A custom command or a skill, typed as `/name arguments`.
    SlashCommand,
    /// Something that the user typed but that is not a prompt, such as a reason for refusing a call, or an answer.
    Remark,
    /// A `!` command: the first line is the command, the rest is its output.
    Shell,
    /// A message from the model, with its tool calls.
    Reply,
    /// The agent shortened its context here. The text is its summary, if it kept one.
    Compaction,
    /// What a sub-agent or other background work sent back.
    Report,
    /// A message from the agent program itself, such as an error or an interruption.
    Notice,
}

impl TurnKind {
    /// Returns whether this is a prompt or a slash command.
    pub fn is_prompt(self) -> bool {
        matches!(self, Self::Prompt | Self::SlashCommand)
    }

    /// Returns whether this holds the user's own words, in a prompt or elsewhere.
    pub fn is_from_user(self) -> bool {
        self.is_prompt() || self == Self::Remark
    }
}

impl Turn {
    /// Creates a turn that has only text.
    pub fn new(kind: TurnKind, time: Option<Time>, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { kind, time, text, reasoning: String::new(), calls: Vec::new(), images: 0, skills: Vec::new() }
    }

    /// Returns the turn's calls, with each script replaced by the steps that it ran.
    pub fn actions(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().flat_map(Call::actions)
    }

    /// Returns the skills and custom commands that the user or the model invoked in this turn.
    pub fn invoked_skills(&self) -> impl Iterator<Item = &str> {
        self.named_skills().chain(self.actions().filter_map(Call::skill))
    }

    /// Returns the skills and custom commands that the user invoked in this turn.
    pub fn named_skills(&self) -> impl Iterator<Item = &str> {
        let typed = self.text.split_whitespace().next().and_then(|word| word.strip_prefix('/'));
        let typed = typed.filter(|_| self.kind == TurnKind::SlashCommand);
        typed.into_iter().chain(self.skills.iter().map(String::as_str).filter(move |name| Some(*name) != typed))
    }
}

impl SessionMeta {
    /// Returns the id that is derived from [`native_id`](Self::native_id).
    pub fn id(&self) -> SessionId {
        SessionId::of(&self.native_id)
    }

    /// Returns whether another session started this one as a sub-agent.
    pub fn is_subagent(&self) -> bool {
        self.parent.is_some_and(|parent| parent.relation == Relation::Subagent)
    }

    /// Returns the branch, unless it is one that says nothing about the work, such as `main`.
    pub fn topic_branch(&self) -> Option<&str> {
        const DEFAULT_BRANCHES: [&str; 6] = ["main", "master", "trunk", "develop", "dev", "HEAD"];
        self.branch.as_deref().filter(|branch| !branch.is_empty() && !DEFAULT_BRANCHES.contains(branch))
    }

    /// Sets the parent, given the agent's own id for it.
    pub fn set_parent(&mut self, native_id: &str, relation: Relation) {
        self.parent = Some(Parent { id: SessionId::of(native_id), relation });
    }
}

impl Session {
    /// Returns the tool calls of all turns, in order.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.turns.iter().flat_map(|turn| &turn.calls)
    }

    /// Returns each file that was read or changed, once. Paths are absolute if the project is known.
    pub fn files(&self) -> Vec<FileAccess> {
        FileAccess::all(&self.turns, self.about.project.as_deref())
    }
}
