//! Decides the status of an open session from all that is known of it.

use super::Live;
use crate::agents::{Activity, TranscriptEnd};
use crate::model::session::{Time, ToolKind};
use crate::model::status::Status;

/// An allowed call has started its command, or has changed its file, after this long.
const CALL_GRACE_MILLIS: i64 = 1000;

#[derive(Default)]
pub struct Evidence {
    /// What the agent says of itself.
    pub reported: Option<Status>,
    /// What its tmux pane shows.
    pub shown: Option<Activity>,
    pub end: Option<TranscriptEnd>,
    pub process: Option<i32>,
    /// When the process started.
    pub started: Option<Time>,
}

impl Evidence {
    /// Returns what the transcript says. A turn that broke off before this process started is not going on.
    pub fn recorded(&self) -> Activity {
        let Some(end) = self.end else { return Activity::Idle };
        let is_inherited = end.time.is_some() && end.time < self.started;
        match end.activity {
            Activity::Working | Activity::Calling(_) if is_inherited => Activity::Idle,
            activity => activity,
        }
    }

    /// `runs_command` says whether a command that the agent started at the given time or later still runs.
    pub fn judge(&self, now: Time, runs_command: impl FnOnce(Time) -> bool) -> Live {
        let since = self.end.and_then(|end| end.time);
        let activity = match (self.reported, self.shown, self.recorded()) {
            (Some(Status::Working), ..) => Activity::Working,
            (_, _, limited @ Activity::Limited { resets_at }) if resets_at.is_none_or(|time| time > now) => limited,
            (Some(Status::Waiting), ..) => Activity::Waiting,
            (Some(_), ..) => Activity::Idle,
            (None, _, Activity::Calling(ToolKind::Ask)) => Activity::Waiting,
            (None, Some(shown), _) => shown,
            (None, None, recorded) => recorded,
        };
        let mut resets_at = None;
        let status = match activity {
            Activity::Working => Status::Working,
            Activity::Waiting => Status::Waiting,
            Activity::Idle => Status::Idle,
            Activity::Calling(kind) => status_of_call(kind, since.unwrap_or(now), now, runs_command),
            Activity::Limited { resets_at: Some(time) } if time <= now => Status::Idle,
            Activity::Limited { resets_at: time } => {
                resets_at = time;
                Status::Limited
            }
        };
        Live { status, resets_at, is_open: true, process: self.process, since }
    }
}

/// A transcript looks the same whether a call is running or waiting for permission. But an edit takes no time, and a
/// command needs a process. Any other tool may simply be slow.
fn status_of_call(kind: ToolKind, called: Time, now: Time, runs_command: impl FnOnce(Time) -> bool) -> Status {
    let is_overdue = called.plus_millis(CALL_GRACE_MILLIS) <= now;
    match kind {
        ToolKind::Edit | ToolKind::Write if is_overdue => Status::Waiting,
        // The agent may record a call just after starting its command.
        ToolKind::Shell if is_overdue && !runs_command(called.plus_millis(-CALL_GRACE_MILLIS)) => Status::Waiting,
        _ => Status::Working,
    }
}
