//! A record's `meta.yaml`, with a typed accessor for each key that we use.
//!
//! The user may add keys and comments of their own. [`Meta`] therefore keeps the file's lines, and a setter replaces
//! only the lines of its own key.

use std::fmt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::record::META;
use super::yaml::Mapping;
use crate::model::session::{Conclusion, GitActivity, Parent, Relation, SessionId, Stretch, Time, Tokens};
use crate::platform::files;
use crate::platform::limits;

/// Defines [`Key`], the name of each key and the list of all keys from one table.
macro_rules! keys {
    ($($variant:ident = $name:literal,)*) => {
        /// A key that a save writes. Every other key in the file is the user's.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(super) enum Key {
            $($variant,)*
        }

        impl Key {
            const ALL: &[Self] = &[$(Self::$variant,)*];

            pub(super) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

keys! {
    SessionId = "session_id",
    ShortId = "session_id_short",
    ProjectPath = "project_path",
    ProjectName = "project_name",
    Agent = "agent",
    StartedAt = "started_at",
    IsFinal = "is_final",
    SnapshotCount = "snapshot_count",
    Tags = "tags",
    EndedAt = "ended_at",
    FormatVersion = "format_version",
    Title = "title",
    DerivedTitle = "derived_title",
    Machine = "machine",
    ProjectRoot = "project_root",
    Remote = "remote",
    Branch = "branch",
    Parent = "parent",
    ParentRelation = "parent_relation",
    Models = "models",
    Usage = "usage",
    TurnCount = "turn_count",
    Commits = "git_commits",
    PullRequests = "git_pull_requests",
    Conclusion = "conclusion",
    Activity = "activity",
    Summarizer = "summarizer",
    Fingerprint = "content",
    Retry = "retry",
    WrittenDigests = "written",
    ConversationDigest = "conversation",
}

const FORMAT_VERSION: u64 = 1;
/// Only the latest commits and pull requests are listed, which keeps the file within its size limit.
const MAX_GIT_ITEMS: usize = 400;
/// Likewise for the stretches of work.
const MAX_STRETCHES: usize = 200;

/// What wrote a record's summary.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SummarizedBy {
    Offline,
    /// The user's own command. The command line is not stored, because it could hold an API key.
    Command,
    /// The agent of this name.
    Agent(String),
}

impl SummarizedBy {
    fn parse(name: String) -> Self {
        match name.as_str() {
            "offline" => Self::Offline,
            "command" => Self::Command,
            _ => Self::Agent(name),
        }
    }

    fn name(&self) -> &str {
        match self {
            Self::Offline => "offline",
            Self::Command => "command",
            Self::Agent(name) => name,
        }
    }
}

/// What a save knows about a session apart from its summary. See [`Meta::describe`].
pub struct SessionDescription<'a> {
    pub session_id: &'a str,
    pub short_id: Option<&'a str>,
    pub project_path: String,
    pub project_name: Option<&'a str>,
    pub project_root: Option<String>,
    pub remote: Option<String>,
    pub branch: Option<String>,
    pub agent: &'a str,
    pub machine: String,
    pub title: Option<String>,
    pub derived_title: Option<String>,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub is_final: bool,
    pub parent: Option<Parent>,
    pub models: Vec<String>,
    pub usage: Option<Tokens>,
    pub turn_count: usize,
    pub git: &'a GitActivity,
    pub conclusion: Conclusion,
    pub activity: &'a [Stretch],
}

/// The content of a `meta.yaml`. Any key may be missing, since the user can edit the file.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Meta(Mapping);

impl Meta {
    /// Reads the `meta.yaml` in a record's folder. The result is empty if the file cannot be read.
    pub fn read(folder: &Path) -> Self {
        Self::parse(&files::try_read_text(&folder.join(META), limits::SETTINGS).unwrap_or_default())
    }

    pub fn parse(text: &str) -> Self {
        Self(Mapping::parse(text))
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether a later release wrote the record. The Everywhere plugin's records have no version at all.
    pub fn is_too_new(&self) -> bool {
        self.0.number(Key::FormatVersion.name()).is_some_and(|version| version > FORMAT_VERSION)
    }

    /// The agent's own id of the session.
    pub fn session_id(&self) -> Option<String> {
        self.0.text(Key::SessionId.name())
    }

    /// The part of the id that is in the name of the record's folder.
    pub fn short_id(&self) -> Option<String> {
        self.0.text(Key::ShortId.name())
    }

    /// The session's working directory, on the machine that saved it.
    pub fn project_path(&self) -> Option<String> {
        self.0.text(Key::ProjectPath.name())
    }

    /// The name of the project's folder in the memory repo.
    pub fn project_name(&self) -> Option<String> {
        self.0.text(Key::ProjectName.name())
    }

    /// The project's main checkout. It is stored only if it differs from [`project_path`](Self::project_path).
    pub fn project_root(&self) -> Option<String> {
        self.0.text(Key::ProjectRoot.name())
    }

    pub fn remote(&self) -> Option<String> {
        self.0.text(Key::Remote.name())
    }

    pub fn branch(&self) -> Option<String> {
        self.0.text(Key::Branch.name())
    }

    pub fn agent(&self) -> Option<String> {
        self.0.text(Key::Agent.name())
    }

    pub fn machine(&self) -> Option<String> {
        self.0.text(Key::Machine.name())
    }

    pub fn title(&self) -> Option<String> {
        self.0.text(Key::Title.name())
    }

    /// The title that a session with no name has on its own machine.
    pub fn derived_title(&self) -> Option<String> {
        self.0.text(Key::DerivedTitle.name())
    }

    pub fn tags(&self) -> Vec<String> {
        self.0.list(Key::Tags.name())
    }

    pub fn models(&self) -> Vec<String> {
        self.0.list(Key::Models.name())
    }

    pub fn usage(&self) -> Option<Tokens> {
        serde_json::from_str(self.0.raw(Key::Usage.name())?).ok()
    }

    pub fn turn_count(&self) -> Option<u64> {
        self.0.number(Key::TurnCount.name())
    }

    pub fn git(&self) -> GitActivity {
        GitActivity {
            commits: self.objects(Key::Commits),
            pull_requests: self.objects(Key::PullRequests),
            ..GitActivity::default()
        }
    }

    pub fn conclusion(&self) -> Option<Conclusion> {
        serde_json::from_str(self.0.raw(Key::Conclusion.name())?).ok()
    }

    /// When the session and its sub-agents were worked on, and what that cost on the machine that saved it.
    pub fn activity(&self) -> Vec<Stretch> {
        self.objects(Key::Activity)
    }

    fn objects<T: DeserializeOwned>(&self, key: Key) -> Vec<T> {
        self.0.raw(key.name()).and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default()
    }

    pub fn started_at(&self) -> Option<Time> {
        self.0.time(Key::StartedAt.name())
    }

    /// When the session last had a turn. The plugin stored only one time, which is when it wrote the record.
    pub fn last_activity(&self) -> Option<Time> {
        self.0.time(Key::EndedAt.name()).or_else(|| self.started_at())
    }

    /// The session that this one was forked or handed off from.
    pub fn parent(&self) -> Option<Parent> {
        let id = SessionId::parse(&self.0.text(Key::Parent.name())?)?;
        let relation = match self.0.text(Key::ParentRelation.name()).as_deref() {
            Some("fork") => Relation::Fork,
            _ => Relation::Handoff,
        };
        Some(Parent { id, relation })
    }

    /// Whether the session had ended when it was saved. Otherwise the record is a snapshot.
    pub fn is_final(&self) -> bool {
        self.0.is_true(Key::IsFinal.name())
    }

    pub fn summarizer(&self) -> Option<SummarizedBy> {
        self.0.text(Key::Summarizer.name()).map(SummarizedBy::parse)
    }

    /// Whether a later save should ask a model for the summary again.
    pub fn needs_retry(&self) -> bool {
        self.0.is_true(Key::Retry.name())
    }

    /// A digest of the session as it was when it was saved.
    pub fn fingerprint(&self) -> Option<String> {
        self.0.text(Key::Fingerprint.name())
    }

    /// The digests of the record's files, tags and title as we wrote them. They reveal what the user has edited.
    pub(super) fn written_digests(&self) -> Vec<String> {
        self.0.list(Key::WrittenDigests.name())
    }

    /// The digest of the conversation's files, if the conversation is shared.
    pub(super) fn conversation_digest(&self) -> Option<String> {
        self.0.text(Key::ConversationDigest.name())
    }

    /// Sets the keys that describe the session. In a new file, the plugin's keys come first and in the plugin's order.
    pub fn describe(&mut self, session: &SessionDescription) {
        let snapshots = self.0.number(Key::SnapshotCount.name()).unwrap_or_default() + u64::from(!session.is_final);
        // The tags are set later. Writing the present ones now gives the key its position.
        let tags = self.tags();
        let yaml = &mut self.0;
        yaml.set(Key::SessionId.name(), session.session_id);
        yaml.set(Key::ShortId.name(), session.short_id);
        yaml.set(Key::ProjectPath.name(), &session.project_path);
        yaml.set(Key::ProjectName.name(), session.project_name);
        yaml.set(Key::Agent.name(), session.agent);
        yaml.set(Key::StartedAt.name(), session.started_at.map(Time::precise));
        yaml.set(Key::IsFinal.name(), session.is_final);
        yaml.set(Key::SnapshotCount.name(), snapshots);
        yaml.set(Key::Tags.name(), tags);
        yaml.set(Key::EndedAt.name(), session.ended_at.map(Time::precise));
        yaml.set(Key::FormatVersion.name(), FORMAT_VERSION);
        yaml.set(Key::Title.name(), session.title.as_ref());
        yaml.set(Key::DerivedTitle.name(), session.derived_title.as_ref());
        yaml.set(Key::Machine.name(), &session.machine);
        yaml.set_if_some(Key::ProjectRoot.name(), session.project_root.as_ref());
        yaml.set_if_some(Key::Remote.name(), session.remote.as_ref());
        yaml.set_if_some(Key::Branch.name(), session.branch.as_ref());
        if let Some(parent) = session.parent {
            yaml.set(Key::Parent.name(), parent.id.to_string());
            yaml.set(Key::ParentRelation.name(), parent.relation);
        }
        yaml.set(Key::Models.name(), &session.models);
        yaml.set_if_some(Key::Usage.name(), session.usage);
        yaml.set(Key::TurnCount.name(), session.turn_count);
        yaml.set_if_some(Key::Commits.name(), git_items(&session.git.commits));
        yaml.set_if_some(Key::PullRequests.name(), git_items(&session.git.pull_requests));
        yaml.set(Key::Conclusion.name(), &session.conclusion);
        yaml.set(Key::Activity.name(), &session.activity[session.activity.len().saturating_sub(MAX_STRETCHES)..]);
    }

    /// Sets the name of the project's folder, and its remote, by which other machines group the record.
    pub(super) fn set_project(&mut self, name: &str, remote: Option<&str>) {
        self.0.set(Key::ProjectName.name(), name);
        self.0.set(Key::Remote.name(), remote);
    }

    pub(super) fn set_short_id(&mut self, id: &str) {
        self.0.set(Key::ShortId.name(), id);
    }

    pub fn mark_final(&mut self) {
        self.0.set(Key::IsFinal.name(), true);
    }

    pub fn set_tags(&mut self, tags: &[String]) {
        self.0.set(Key::Tags.name(), tags);
    }

    pub fn set_summarizer(&mut self, summarizer: &SummarizedBy) {
        self.0.set(Key::Summarizer.name(), summarizer.name());
    }

    /// Setting this to false removes the key.
    pub fn set_needs_retry(&mut self, needs_retry: bool) {
        self.0.set(Key::Retry.name(), needs_retry.then_some(true));
    }

    pub fn set_fingerprint(&mut self, fingerprint: &str) {
        self.0.set(Key::Fingerprint.name(), fingerprint);
    }

    pub(super) fn set_written_digests(&mut self, digests: &[String]) {
        self.0.set(Key::WrittenDigests.name(), digests);
    }

    pub(super) fn set_conversation_digest(&mut self, digest: Option<String>) {
        self.0.set(Key::ConversationDigest.name(), digest);
    }

    /// Takes over a key exactly as it is written in `other`.
    pub(super) fn copy(&mut self, key: Key, other: &Self) {
        self.0.copy(key.name(), &other.0);
    }

    /// Takes over the keys that `other` has added since `base`, and its changes to the user's keys.
    ///
    /// Its changes to our own keys are ignored. They describe one state of a session, so a merge takes them all from
    /// one side. An added `retry` is ignored too, because a successful save removes that key.
    pub(super) fn merge_user_keys(&mut self, other: &Self, base: &Self) {
        let accepts_change = |name: &str| Key::ALL.iter().all(|key| key.name() != name);
        let accepts_addition = |name: &str| name != Key::Retry.name();
        self.0.merge(&other.0, &base.0, accepts_change, accepts_addition);
    }
}

/// Returns commits or pull requests as objects without their empty fields, or `None` if there are none.
fn git_items(items: &[impl Serialize]) -> Option<Vec<Value>> {
    let mut objects = Vec::new();
    for item in &items[items.len().saturating_sub(MAX_GIT_ITEMS)..] {
        let mut object = serde_json::to_value(item).ok()?;
        let is_empty = |value: &Value| value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty);
        object.as_object_mut()?.retain(|_, value| !is_empty(value));
        objects.push(object);
    }
    Some(objects).filter(|objects| !objects.is_empty())
}

impl fmt::Display for Meta {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
