//! The structs that the index stores for each session. Changing one of them calls for a new index version.

use serde::{Deserialize, Serialize};

use crate::model::project::Landmarks;
use crate::model::session::{
    Charge, Conclusion, FileAccess, Footprint, Inherited, Parent, Problems, Relation, Request, SessionId, SessionMeta,
    Time, Tokens, ToolKind, TurnKind,
};

/// A kind of text in a session. The variants are in order of weight: a match in an earlier one ranks higher.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Field {
    /// The session's title.
    Title,
    /// The summary, decisions and tags of the session's record in the memory repo.
    Summary,
    /// What the user wrote, including slash commands.
    Prompt,
    /// What the model wrote, including compaction summaries and the reports of sub-agents.
    Reply,
    /// The input of a tool call.
    Input,
    /// The output of a tool call, a shell command that the user ran, or a notice from the agent.
    Output,
}

impl Field {
    /// Every field, in order of weight.
    pub const ALL: [Self; 6] = [Self::Title, Self::Summary, Self::Prompt, Self::Reply, Self::Input, Self::Output];

    /// Returns the name that the `in:` filter and the JSON output use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Title => "title",
            Self::Summary => "summary",
            Self::Prompt => "prompt",
            Self::Reply => "reply",
            Self::Input => "input",
            Self::Output => "output",
        }
    }

    /// Returns the field under which the text of such a turn is indexed.
    pub fn of(kind: TurnKind) -> Self {
        match kind {
            TurnKind::Prompt | TurnKind::SlashCommand | TurnKind::Remark => Self::Prompt,
            TurnKind::Reply | TurnKind::Compaction | TurnKind::Report => Self::Reply,
            TurnKind::Shell | TurnKind::Notice => Self::Output,
        }
    }
}

/// A session's metadata, counts and totals.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionStats {
    pub id: SessionId,
    pub about: SessionMeta,
    pub title: String,
    /// The time of the first turn that is not inherited.
    pub started: Option<Time>,
    pub ended: Option<Time>,
    pub turns: usize,
    pub prompts: usize,
    pub calls: usize,
    /// The tokens of the session's own requests, without inherited requests and those of sub-agents.
    pub tokens: Option<Tokens>,
    pub charges: Vec<Charge>,
    /// The sub-agents that the session's own calls name, sorted by id.
    pub spawned: Vec<SessionId>,
    /// How many calls started a sub-agent without naming it.
    pub unnamed_spawns: usize,
    /// The identity of the remote that the session pushed to. With `landmarks`, it tells the project of a lost folder.
    pub pushed_to: Option<String>,
    pub landmarks: Landmarks,
    pub conclusion: Conclusion,
}

impl SessionStats {
    /// Returns the milliseconds from the session's first own turn to its last.
    pub fn duration(&self) -> Option<i64> {
        Some(self.ended?.millis() - self.started?.millis()).filter(|millis| *millis > 0)
    }
}

/// A session's turns, requests and calls, without their text.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    pub turn_times: Vec<Option<Time>>,
    /// The positions of the turns that are prompts.
    pub prompts: Vec<usize>,
    pub rewound_prompts: Vec<RewoundPrompt>,
    pub requests: Vec<Request>,
    pub calls: Vec<CallEntry>,
}

impl Timeline {
    /// Returns when the session's own turns began.
    pub fn started(&self, inherited_turns: usize) -> Option<Time> {
        self.turn_times.iter().skip(inherited_turns).flatten().next().copied()
    }

    pub fn charges(&self, inherited_requests: usize) -> Vec<Charge> {
        Charge::all(self.requests.iter().skip(inherited_requests))
    }

    /// Adds up the session's own requests. Returns `None` if the agent recorded no request at all.
    pub fn tokens(&self, inherited_requests: usize) -> Option<Tokens> {
        if self.requests.is_empty() {
            return None;
        }
        Some(self.requests.iter().skip(inherited_requests).map(|request| request.tokens).sum())
    }
}

/// A prompt on a branch that the conversation has left.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct RewoundPrompt {
    /// The number of its turn, which is past those of the conversation.
    pub turn: usize,
    pub time: Option<Time>,
}

/// A tool call, or one step of a script that calls tools.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct CallEntry {
    /// The digest of the id of the call or step.
    pub key: u64,
    pub turn: usize,
    /// The call's position in that turn.
    pub call: usize,
    /// A position in [`Facets::tools`]. A script that has steps has none, since its steps are counted instead.
    pub tool: Option<usize>,
    pub failed: bool,
}

/// The tools, files and skills that a session used.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Facets {
    pub tools: Vec<(String, ToolKind)>,
    pub files: Vec<FileAccess>,
    pub skills: Vec<SkillEntry>,
    pub footprint: Footprint,
}

/// One use of a skill.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SkillEntry {
    pub name: String,
    pub turn: usize,
    /// Whether the model called the skill. Otherwise the user named it.
    pub by_model: bool,
    pub failed: bool,
}

/// The text of one turn, or one piece of a summary.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ProseText<'a> {
    pub turn: usize,
    pub place: Field,
    pub text: &'a str,
}

/// What went wrong in reading a source.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReadDiagnostics {
    /// Why the source could not be read at all.
    pub error: Option<String>,
    pub problems: Problems,
}

/// The stats that change when a session turns out to be a fork of another indexed session.
#[derive(Serialize, Deserialize)]
pub struct ForkAdjustment {
    pub parent: SessionId,
    pub inherited: Inherited,
    pub tokens: Option<Tokens>,
    pub charges: Vec<Charge>,
    pub started: Option<Time>,
}

impl ForkAdjustment {
    pub fn apply(self, stats: &mut SessionStats) {
        // A fork of a handed-off session inherits the hand-off note, and would otherwise pass for that session's
        // sibling.
        if stats.about.parent.is_none_or(|parent| parent.relation == Relation::Handoff) {
            stats.about.parent = Some(Parent { id: self.parent, relation: Relation::Fork });
        }
        stats.about.inherited = self.inherited;
        stats.tokens = self.tokens;
        stats.charges = self.charges;
        stats.started = self.started.or(stats.started);
    }
}
