//! The digest as JSON or YAML.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{Effort, ProjectWork, SessionWork, WorkDigest};
use crate::features::present::git::{CommitItem, PullRequestItem};

impl Serialize for WorkDigest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = json!({
            "since": self.since.map(|time| time.to_string()),
            "until": self.until.to_string(),
            "projects": Vec::from_iter(self.projects.iter().map(project)),
        });
        with_effort(fields, self.effort).serialize(serializer)
    }
}

fn project(work: &ProjectWork) -> Value {
    let sessions = Vec::from_iter(work.sessions.iter().map(session));
    with_effort(json!({"name": work.name, "path": work.path, "sessions": sessions}), work.effort)
}

fn session(work: &SessionWork) -> Value {
    let conclusion = &work.conclusion;
    let fields = json!({
        "session_id": work.id.to_string(),
        "cli": work.cli,
        "title": work.title,
        "branch": work.branch,
        "machine": work.machine,
        "commits": Vec::from_iter(work.commits.iter().map(CommitItem::of)),
        "unconfirmed_commits": Vec::from_iter(work.unconfirmed_commits.iter().map(CommitItem::of)),
        "pull_requests": Vec::from_iter(work.pull_requests.iter().map(PullRequestItem::of)),
        "outcome": conclusion.outcome,
        "unfinished": conclusion.is_unfinished(),
        "open_todos": conclusion.open_todos,
        "question": conclusion.question,
        "interruption": conclusion.interruption,
    });
    with_effort(fields, Effort::of([work]))
}

/// Adds time and cost to an object, and drops its fields that have no value.
fn with_effort(mut object: Value, effort: Effort) -> Value {
    object["active_seconds"] = json!(effort.millis / 1000);
    object["cost_usd"] = json!(effort.cost.rounded());
    object["cost_is_lower_bound"] = json!(effort.cost.is_lower_bound().then_some(true));
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
