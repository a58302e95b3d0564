//! Finds the model, the sandbox and the approval policy that a session last ran with.

use std::path::Path;

use serde::Deserialize;

use super::chain;
use crate::agents::support::records;
use crate::agents::{Setting, Source};

const SANDBOX_FLAG: &str = "--sandbox";
const APPROVAL_FLAG: &str = "--ask-for-approval";
const BYPASS_FLAG: &str = "--dangerously-bypass-approvals-and-sandbox";
pub const RIVAL_FLAGS: &[&[&str]] = &[
    &["--model", "-m"],
    &["--profile", "-p"],
    &[SANDBOX_FLAG, "-s", BYPASS_FLAG, "--yolo", "--full-auto", "--approve-for-me"],
    &[APPROVAL_FLAG, "-a", BYPASS_FLAG, "--yolo", "--full-auto", "--approve-for-me"],
];

#[derive(Deserialize)]
struct Line {
    #[serde(rename = "type")]
    kind: String,
    payload: TurnContext,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TurnContext {
    model: String,
    /// This is an object if the user has a policy for each kind of request, which no flag can select.
    approval_policy: serde_json::Value,
    sandbox_policy: Option<SandboxPolicy>,
}

#[derive(Deserialize)]
struct SandboxPolicy {
    #[serde(rename = "type", alias = "mode")]
    kind: String,
}

pub fn settings(root: &Path, source: &Source) -> Vec<Setting> {
    let rollouts = chain::own_rollouts(root, source).unwrap_or_default();
    let last_context = |rollout: &chain::Rollout| {
        records::side_lines::<Line>(&rollout.path).into_iter().rfind(|line| line.kind == "turn_context")
    };
    let Some(Line { payload: context, .. }) = rollouts.iter().rev().find_map(last_context) else { return Vec::new() };
    let sandbox = context.sandbox_policy.map(|policy| policy.kind).unwrap_or_default();
    let approval = context.approval_policy.as_str().unwrap_or_default();
    let settings = [
        Setting::model(&context.model),
        Setting::mode(SANDBOX_FLAG, &sandbox, &["read-only", "workspace-write"], &["danger-full-access"]),
        Setting::mode(APPROVAL_FLAG, approval, &["on-request"], &["never"]),
    ];
    settings.into_iter().flatten().collect()
}
