//! The JSON shape of a session. An unknown value is left out, and is never written as zero.

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::git::{CommitItem, PullRequestItem};
use crate::features::status::Live;
use crate::index::{Entry, Field};
use crate::model::session::{Body, Call, FileAccess, Origin, Session, Turn, TurnKind};
use crate::model::status::Status;
use crate::search::Hit;
use crate::storage::lineage::Link;

#[derive(Serialize)]
pub struct Envelope<'a> {
    id: String,
    native_id: &'a str,
    cli: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<&'a str>,
    title: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    started_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ended_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resets_at: Option<String>,
    turn_count: usize,
    prompt_count: usize,
    tool_call_count: usize,
    subagent_count: usize,
    models: &'a [String],
    #[serde(skip_serializing_if = "is_false")]
    headless: bool,
    #[serde(skip_serializing_if = "is_false")]
    pinned: bool,
    #[serde(skip_serializing_if = "is_false")]
    hidden: bool,
    /// The user's own tags. Those of the saved summary are in `record`.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tags: &'a [String],
    /// Whether the agent has deleted the session.
    #[serde(skip_serializing_if = "is_false")]
    archived: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<Link>,
    metadata: serde_json::Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    commits: Vec<CommitItem<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pull_requests: Vec<PullRequestItem<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    record: Option<RecordItem<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hits: Option<Vec<HitItem<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<Vec<FileAccess>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    turns: Option<Vec<TurnItem<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_branches: Vec<BranchItem<'a>>,
}

#[derive(Serialize)]
struct BranchItem<'a> {
    /// How many of the conversation's turns come before the branch.
    after: usize,
    /// The number of its first turn, as a hit gives it.
    first_turn: usize,
    turns: Vec<TurnItem<'a>>,
}

#[derive(Serialize)]
struct RecordItem<'a> {
    path: &'a str,
    headline: &'a str,
    tags: &'a [String],
    /// Neither a transcript nor a shared conversation is on this machine.
    #[serde(skip_serializing_if = "is_false")]
    summary_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    machine: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    decisions: Option<&'a str>,
}

#[derive(Serialize)]
struct HitItem<'a> {
    #[serde(rename = "in")]
    place: Field,
    #[serde(skip_serializing_if = "Option::is_none")]
    turn: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subagent_id: Option<String>,
    snippet: &'a str,
}

#[derive(Serialize)]
struct TurnItem<'a> {
    role: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    subtype: Option<&'static str>,
    content: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<String>,
    #[serde(skip_serializing_if = "str::is_empty")]
    reasoning: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    image_count: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skills: Vec<&'a str>,
    #[serde(skip_serializing_if = "is_false")]
    inherited: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<CallItem<'a>>,
}

#[derive(Serialize)]
struct CallItem<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    universal: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<&'static str>,
    #[serde(skip_serializing_if = "Value::is_null")]
    input: &'a Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<Output<'a>>,
    failed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    subagent_id: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps: Vec<CallItem<'a>>,
}

/// A tool's output. It may be on disk, so it is read only at the moment that it is serialized.
struct Output<'a>(&'a Body);

impl Serialize for Output<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.text())
    }
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl<'a> Envelope<'a> {
    pub fn of(entry: &'a Entry) -> Self {
        let about = entry.about();
        let tokens = entry.total_tokens;
        let metadata: [(&str, Option<Value>); _] = [
            ("usage.tokens.input", tokens.map(|tokens| tokens.input.into())),
            ("usage.tokens.output", tokens.map(|tokens| tokens.output.into())),
            ("usage.tokens.cache_read", tokens.map(|tokens| tokens.cache_read.into())),
            ("usage.tokens.cache_write", tokens.map(|tokens| tokens.cache_write.into())),
            ("usage.cost_usd", entry.total_cost.rounded().map(Value::from)),
            ("usage.unpriced_tokens", entry.total_cost.unpriced().map(Value::from)),
            ("usage.cost_is_lower_bound", entry.total_cost.is_lower_bound().then_some(Value::Bool(true))),
            ("performance.duration_ms", entry.stats().duration().map(Value::from)),
            ("cli_version", about.cli_version.as_deref().map(Value::from)),
            ("git.branch", about.branch.as_deref().map(Value::from)),
            ("git.remote", about.remote.as_deref().map(|url| crate::model::project::remote_identity(url).into())),
        ];
        Self {
            id: entry.id.to_string(),
            native_id: &about.native_id,
            cli: entry.cli(),
            project: about.project.as_deref(),
            title: entry.title(),
            started_at: entry.started.map(|time| time.to_string()),
            ended_at: entry.ended.map(|time| time.to_string()),
            status: None,
            resets_at: None,
            turn_count: entry.turns,
            prompt_count: entry.stats().prompts,
            tool_call_count: entry.stats().calls,
            subagent_count: entry.subagent_count,
            models: &about.models,
            headless: about.headless,
            pinned: entry.is_pinned(),
            hidden: entry.is_hidden(),
            tags: entry.tags(),
            archived: about.origin == Origin::Archive,
            parent: about.parent.map(Link::from),
            metadata: metadata.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect(),
            commits: about.git.commits.iter().map(CommitItem::of).collect(),
            pull_requests: about.git.pull_requests.iter().map(PullRequestItem::of).collect(),
            record: entry.saved().map(|saved| RecordItem {
                path: &saved.folder,
                headline: &saved.headline,
                tags: &saved.tags,
                summary_only: entry.is_summary_only(),
                machine: about.machine.as_deref(),
                summary: None,
                decisions: None,
            }),
            hits: None,
            files: None,
            turns: None,
            other_branches: Vec::new(),
        }
    }

    pub fn with_status(self, live: Option<&Live>) -> Self {
        let resets_at = live.and_then(|live| live.resets_at).map(|time| time.to_string());
        Self { status: live.map(|live| live.status), resets_at, ..self }
    }

    pub fn with_hits(self, hits: &'a [Hit]) -> Self {
        let item = |hit: &'a Hit| {
            let subagent_id = hit.subagent.map(|id| id.to_string());
            HitItem { place: hit.place, turn: hit.turn, subagent_id, snippet: &hit.snippet }
        };
        Self { hits: Some(hits.iter().map(item).collect()), ..self }
    }

    pub fn with_files(self, files: Vec<FileAccess>) -> Self {
        Self { files: Some(files), ..self }
    }

    pub fn with_turns(mut self, session: &'a Session) -> Self {
        if let Some((record, summary)) = self.record.as_mut().zip(session.summary.as_ref()) {
            record.summary = Some(&*summary.text);
            record.decisions = Some(&*summary.decisions);
        }
        self.commits = session.about.git.commits.iter().map(CommitItem::with_message).collect();
        let turns =
            session.turns.iter().enumerate().map(|(at, turn)| TurnItem::of(turn, at < session.about.inherited.turns));
        for branch in &session.branches {
            self.other_branches.push(BranchItem {
                after: branch.after,
                first_turn: session.turn_numbers(branch).start,
                turns: session.branch_turns[branch.turns.clone()]
                    .iter()
                    .map(|turn| TurnItem::of(turn, false))
                    .collect(),
            });
        }
        Self { files: Some(session.files()), turns: Some(turns.collect()), ..self }
    }
}

impl<'a> TurnItem<'a> {
    fn of(turn: &'a Turn, inherited: bool) -> Self {
        let (role, subtype) = match turn.kind {
            TurnKind::Prompt => ("user", None),
            TurnKind::SlashCommand => ("user", Some("slash-command")),
            TurnKind::Remark => ("user", Some("notice")),
            TurnKind::Shell => ("user", Some("shell")),
            TurnKind::Reply => ("assistant", None),
            TurnKind::Compaction => ("system", Some("compaction")),
            TurnKind::Notice | TurnKind::Report => ("system", Some("notice")),
        };
        Self {
            role,
            subtype,
            content: &turn.text,
            timestamp: turn.time.map(|time| time.to_string()),
            reasoning: &turn.reasoning,
            image_count: Some(turn.images).filter(|images| *images > 0),
            skills: turn.invoked_skills().collect(),
            inherited,
            tool_calls: turn.calls.iter().map(CallItem::of).collect(),
        }
    }
}

impl<'a> CallItem<'a> {
    fn of(call: &'a Call) -> Self {
        let (universal, category) = call.kind.taxonomy();
        Self {
            name: &call.name,
            universal,
            category,
            input: &call.input,
            output: call.output.as_ref().map(Output),
            failed: call.failed,
            subagent_id: call.subagent.map(|id| id.to_string()),
            steps: call.steps.iter().map(Self::of).collect(),
        }
    }
}
