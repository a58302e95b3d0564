//! Finds the files that make up a session. A fork or a rewind names the rollout that it continues, and holds no copy of
//! it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::TimeDelta;
use uuid::Uuid;

use super::lines::{FirstLine, Header};
use super::{ARCHIVED, FileName, SESSIONS};
use crate::agents::support::records;
use crate::agents::{Scan, Source};
use crate::model::session::{Recorder, Time};

pub struct Rollout {
    pub path: PathBuf,
    pub id: String,
    pub thread: String,
    pub header: Header,
    /// Whether its lines have no envelopes, as in the earliest releases.
    pub bare: bool,
}

/// A rollout and the share of it that is in the conversation: the lines with an ordinal below `limit`.
pub struct Link {
    pub rollout: Rollout,
    pub limit: u64,
}

impl Rollout {
    fn open(root: &Path, file: &str) -> Result<Option<Self>> {
        let Some(name) = FileName::parse(file) else { return Ok(None) };
        let path = root.join(file);
        let (header, bare) = match records::first_line::<FirstLine>(&path)? {
            Some(FirstLine { payload: Some(header), kind: Some(kind), .. }) if kind == "session_meta" => {
                (header, false)
            }
            Some(FirstLine { kind: None, id: id @ Some(_), timestamp, git, .. }) => {
                (Header { id, timestamp, git, ..Header::default() }, true)
            }
            _ => (Header::default(), false),
        };
        Ok(Some(Self { path, id: name.rollout.to_owned(), thread: name.thread.to_owned(), header, bare }))
    }

    pub fn created(&self) -> Option<Time> {
        self.header.timestamp.as_deref().and_then(Time::parse)
    }
}

/// Returns a session's own rollouts, oldest first. Of two copies of one, the uncompressed and unarchived file is used.
pub fn own_rollouts(root: &Path, source: &Source) -> Result<Vec<Rollout>> {
    let mut files: Vec<&String> = source.files.iter().collect();
    files.sort_by_key(|file| (file.ends_with(".zst"), file.starts_with(ARCHIVED), *file));
    let mut rollouts = Vec::<Rollout>::new();
    for file in files {
        let known = |name: FileName| rollouts.iter().any(|rollout| rollout.id == name.rollout);
        if !FileName::parse(file).is_some_and(known) {
            rollouts.extend(Rollout::open(root, file)?);
        }
    }
    rollouts.sort_by_key(Rollout::created);
    Ok(rollouts)
}

/// Returns the rollouts to read, in order. The session's current file is the last of the conversation. Its files that
/// the conversation does not go through have a limit of 0, since all of them was rewound.
pub fn links(root: &Path, source: &Source, recorder: &mut Recorder) -> Result<Vec<Link>> {
    let mut own = own_rollouts(root, source)?;
    let mut chain = Vec::from_iter(own.pop().map(|rollout| Link { rollout, limit: u64::MAX }));
    while let Some(Link { rollout: latest, limit }) = chain.last()
        && let Some(base) = &latest.header.history_base
        && chain.iter().all(|link| link.rollout.id != base.thread_id)
    {
        let limit = base.end_ordinal_exclusive.min(*limit);
        let rollout = match own.iter().position(|rollout| rollout.id == base.thread_id) {
            Some(at) => own.remove(at),
            None => {
                let found = find(root, &base.thread_id);
                let missing = latest.header.forked_from_id.as_ref().unwrap_or(&base.thread_id);
                recorder.need(found.as_ref().map_or(missing, |rollout| &rollout.thread));
                let Some(rollout) = found else { break };
                rollout
            }
        };
        chain.push(Link { rollout, limit });
    }
    chain.reverse();
    for rollout in own {
        let is_later =
            |link: &Link| link.rollout.thread == rollout.thread && link.rollout.created() > rollout.created();
        let at = chain.iter().position(is_later).unwrap_or(chain.len());
        chain.insert(at, Link { rollout, limit: 0 });
    }
    Ok(chain)
}

/// Looks for another session's rollout: first on the day that its id tells, give or take a time zone.
pub fn find(root: &Path, id: &str) -> Option<Rollout> {
    let seconds = Uuid::try_parse(id).ok().and_then(|uuid| uuid.get_timestamp()).map(|time| time.to_unix().0);
    let created = seconds.and_then(|seconds| Time::from_millis(seconds as i64 * 1000)).map(Time::utc);
    let days = [0, -1, 1].into_iter().filter_map(|days| Some(created? + TimeDelta::days(days)));
    let likely = days.map(|day| format!("{SESSIONS}/{}", day.format("%Y/%m/%d")));
    likely.chain([ARCHIVED.to_owned(), SESSIONS.to_owned()]).find_map(|folder| {
        let mut files = Vec::new();
        Scan::default().walk(root, &folder, &mut |_, folder, found| {
            if FileName::parse(&found.name).is_some_and(|name| name.rollout == id) {
                files.push([folder, &found.name].join("/"));
            }
        });
        Rollout::open(root, files.iter().min()?).ok()?
    })
}
