//! Codex locks a file for each open session, and its rollout records where each turn starts and ends. A request for
//! permission is not recorded, but it changes the terminal's title.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::{Codex, PROFILE};
use crate::agents::support::{json, tail, usage_limit};
use crate::agents::{Activity, LiveStatus, OpenSession, Quota, Scan, Source, TranscriptEnd};
use crate::model::session::{Time, ToolKind};
use crate::platform::limits;

const LOCKS: &str = "thread-writer-locks";
/// This folder exists once Codex has run its sessions in a background server.
const DAEMON: &str = "app-server-daemon";

#[derive(Deserialize)]
struct Line {
    timestamp: String,
    payload: Payload,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    #[serde(rename = "type")]
    kind: String,
    role: Option<String>,
    phase: Option<String>,
    name: Option<String>,
    call_id: Option<String>,
    error: Option<Failure>,
    rate_limits: Option<RateLimits>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Failure {
    message: String,
    codex_error_info: Value,
}

#[derive(Deserialize)]
struct RateLimits {
    primary: Option<Window>,
    secondary: Option<Window>,
}

#[derive(Deserialize)]
struct Window {
    used_percent: f64,
    window_minutes: Option<i64>,
    resets_at: Option<i64>,
}

/// Names start with the time, so the greatest is the rollout that is written to.
fn latest_rollout(root: &Path, source: &Source) -> Option<PathBuf> {
    let plain = source.files.iter().filter(|file| file.ends_with(".jsonl"));
    plain.max_by_key(|file| file.rsplit('/').next()).map(|file| root.join(file))
}

impl Codex {
    fn activity_after(&self, root: &Path, source: &Source, failure: &Failure, time: Option<Time>) -> Activity {
        if failure.codex_error_info != "usage_limit_exceeded" && !usage_limit::is_mentioned(&failure.message) {
            return Activity::Idle;
        }
        let used_up = self.quotas(root, source).into_iter().filter(|quota| quota.used_percent >= 100.0);
        let recorded = used_up.map(|quota| quota.resets_at).max();
        Activity::Limited { resets_at: recorded.or_else(|| usage_limit::reset_time(&failure.message, time?)) }
    }
}

impl LiveStatus for Codex {
    fn open_sessions(&self, root: &Path) -> Option<Vec<OpenSession>> {
        let folder = Some(root.join(LOCKS)).filter(|folder| folder.is_dir())?;
        let outlives_terminal = root.join(DAEMON).is_dir();
        let mut open = Vec::new();
        for found in Scan::default().list(&folder) {
            if let Some(id) = found.name.strip_suffix(".lock").filter(|id| !id.starts_with('.'))
                && let Ok((file, _)) = limits::open(&found.path())
                && matches!(file.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock))
            {
                open.push(OpenSession { native_id: id.to_owned(), outlives_terminal, ..OpenSession::default() });
            }
        }
        Some(open)
    }

    fn open_sessions_folder(&self, root: &Path) -> Option<PathBuf> {
        Some(root.join(LOCKS))
    }

    fn transcript_end(&self, root: &Path, source: &Source) -> Option<TranscriptEnd> {
        let mut answered_calls = Vec::new();
        tail::find_last(&latest_rollout(root, source)?, |line| {
            let Line { timestamp, payload } = json::parse(line).ok()?;
            let time = Time::parse(&timestamp);
            let activity = match payload.kind.as_str() {
                "task_complete" => match &payload.error {
                    Some(failure) => self.activity_after(root, source, failure, time),
                    None => Activity::Idle,
                },
                "turn_aborted" => Activity::Idle,
                "task_started" | "user_message" | "reasoning" => Activity::Working,
                "message" if payload.role.as_deref() == Some("assistant") => {
                    let goes_on = payload.phase.as_deref() == Some("commentary") || !answered_calls.is_empty();
                    if goes_on { Activity::Working } else { Activity::Idle }
                }
                "function_call_output" | "custom_tool_call_output" => {
                    answered_calls.push(payload.call_id);
                    return None;
                }
                "function_call" | "custom_tool_call" if !answered_calls.contains(&payload.call_id) => {
                    match payload.name.as_deref().unwrap_or_default() {
                        // This waits for a command that an earlier call started.
                        "write_stdin" => Activity::Working,
                        "request_permissions" => Activity::Calling(ToolKind::Ask),
                        name => Activity::Calling(PROFILE.tool_kind(name)),
                    }
                }
                _ => return None,
            };
            Some(TranscriptEnd { activity, time })
        })
    }

    /// The id has the time in it.
    fn created(&self, _: &Path, source: &Source) -> Option<Time> {
        let (seconds, nanos) = Uuid::try_parse(&source.key).ok()?.get_timestamp()?.to_unix();
        Time::from_millis(seconds as i64 * 1000 + i64::from(nanos / 1_000_000))
    }

    fn activity_in_title(&self, title: &str) -> Option<Activity> {
        let is_spinner = |first: char| ('\u{2801}'..='\u{28ff}').contains(&first);
        if title.starts_with('[') && title.contains("] Action Required") {
            Some(Activity::Waiting)
        } else {
            title.starts_with(is_spinner).then_some(Activity::Working)
        }
    }

    fn quotas(&self, root: &Path, source: &Source) -> Vec<Quota> {
        let limits = latest_rollout(root, source).and_then(|rollout| {
            tail::find_last(&rollout, |line| {
                memchr::memmem::find(line, b"\"rate_limits\"")?;
                json::parse::<Line>(line).ok()?.payload.rate_limits
            })
        });
        let windows = limits.into_iter().flat_map(|limits| [limits.primary, limits.secondary]).flatten();
        let quota = |window: Window| {
            let resets_at = Time::from_millis(window.resets_at?.saturating_mul(1000))?;
            Some(Quota { used_percent: window.used_percent, window_minutes: window.window_minutes, resets_at })
        };
        windows.filter_map(quota).collect()
    }
}
