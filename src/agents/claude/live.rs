//! Each running Claude Code keeps `sessions/PID.json`, with its session and what it is doing. The file outlives a crash,
//! and says `idle` at a usage limit, which only the transcript records.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::Claude;
use crate::agents::support::{json, records, tail, usage_limit};
use crate::agents::{Activity, LiveStatus, OpenSession, Scan, Source, Status, TranscriptEnd};
use crate::model::session::Time;
use crate::platform::processes::Process;

const PROCESSES: &str = "sessions";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProcessFile {
    pid: i32,
    session_id: String,
    status: Option<String>,
    started_at: Option<i64>,
    /// On Linux, the start of the process in clock ticks.
    #[serde(default, deserialize_with = "json::if_valid")]
    proc_start: Option<String>,
}

impl ProcessFile {
    /// Whether the process that wrote the file still runs. Another may have been given its id since.
    fn is_current(&self) -> bool {
        const CLOCK_SLACK_MILLIS: i64 = 5000;
        let Some(process) = Process::with_id(self.pid) else { return false };
        let recorded_ticks = self.proc_start.as_ref().and_then(|ticks| ticks.parse::<u64>().ok());
        if let Some((recorded, actual)) = recorded_ticks.zip(process.start_ticks) {
            return recorded == actual;
        }
        self.started_at.is_none_or(|recorded| Time::from(process.started).millis() - CLOCK_SLACK_MILLIS <= recorded)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row {
    #[serde(rename = "type")]
    kind: String,
    timestamp: String,
    is_meta: bool,
    is_sidechain: bool,
    is_api_error_message: bool,
    error: Value,
    quota_limits: Option<QuotaLimits>,
    message: Message,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QuotaLimits {
    resets_at: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    stop_reason: Option<String>,
    content: Value,
}

impl Row {
    fn text(&self) -> &str {
        let content = &self.message.content;
        content.as_str().or(content[0]["text"].as_str()).unwrap_or_default()
    }

    fn activity(&self) -> Option<Activity> {
        let text = self.text();
        let is_local_command = ["<command-", "<local-command-", "<bash-"].iter().any(|tag| text.starts_with(tag));
        if self.is_meta || self.is_sidechain || is_local_command {
            return None;
        }
        match self.kind.as_str() {
            "user" if text.starts_with("[Request interrupted") => Some(Activity::Idle),
            "user" => Some(Activity::Working),
            "assistant" if self.is_at_limit() => Some(Activity::Limited { resets_at: self.resets_at() }),
            "assistant" if self.message.stop_reason.as_deref() == Some("tool_use") => Some(Activity::Working),
            "assistant" => Some(Activity::Idle),
            _ => None,
        }
    }

    fn is_at_limit(&self) -> bool {
        self.is_api_error_message && (self.error == "rate_limit" || usage_limit::is_mentioned(self.text()))
    }

    /// Older releases have the time only in the message.
    fn resets_at(&self) -> Option<Time> {
        match self.quota_limits.as_ref().and_then(|limits| limits.resets_at) {
            Some(seconds) => Time::from_millis(seconds.saturating_mul(1000)),
            None => usage_limit::reset_time(self.text(), Time::parse(&self.timestamp)?),
        }
    }
}

impl LiveStatus for Claude {
    fn open_sessions(&self, root: &Path) -> Option<Vec<OpenSession>> {
        let folder = Some(root.join(PROCESSES)).filter(|folder| folder.is_dir())?;
        let files = Scan::default().list(&folder).into_iter().filter(|found| found.name.ends_with(".json"));
        let processes = files.filter_map(|found| records::document::<ProcessFile>(&found.path()).ok());
        let open = processes.filter(ProcessFile::is_current).map(|file| OpenSession {
            status: match file.status.as_deref() {
                Some("busy") => Some(Status::Working),
                Some("waiting") => Some(Status::Waiting),
                Some("idle") => Some(Status::Idle),
                _ => None,
            },
            native_id: file.session_id,
            process: Some(file.pid),
            outlives_terminal: false,
        });
        Some(open.collect())
    }

    fn open_sessions_folder(&self, root: &Path) -> Option<PathBuf> {
        Some(root.join(PROCESSES))
    }

    fn transcript_end(&self, root: &Path, source: &Source) -> Option<TranscriptEnd> {
        tail::find_last(&root.join(&source.key), |line| {
            let row: Row = json::parse(line).ok()?;
            Some(TranscriptEnd { activity: row.activity()?, time: Time::parse(&row.timestamp) })
        })
    }
}
