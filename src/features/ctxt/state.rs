//! Records what has been sent to each server. The file is a series of [`Sent`] values, and later ones override earlier
//! ones.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Options;
use crate::index::{Catalog, Entry};
use crate::model::session::{Time, path_digest};
use crate::platform::environment::Environment;
use crate::platform::files;
use crate::platform::limits;

const FORMAT_VERSION: u32 = 1;

pub struct State {
    path: PathBuf,
    sent: Sent,
    /// The file, open for appending, once this run has rewritten it.
    log: Option<File>,
    /// This lock keeps a second run from sending the same sessions.
    _lock: Option<File>,
}

#[derive(Serialize, Deserialize)]
struct Sent {
    format_version: u32,
    sessions: BTreeMap<String, SessionVersion>,
}

impl Sent {
    /// Merges the series. It ignores an incomplete last value, which a kill or a full disk may leave.
    fn parse(bytes: &[u8]) -> serde_json::Result<Self> {
        let mut series = serde_json::Deserializer::from_slice(bytes);
        let mut all = Self::deserialize(&mut series)?;
        for more in series.into_iter::<Self>().map_while(Result::ok) {
            all.sessions.extend(more.sessions);
        }
        Ok(all)
    }
}

/// The state of a session when it was sent. If any of it changes, the session is sent again.
#[derive(PartialEq, Serialize, Deserialize)]
struct SessionVersion {
    turns: usize,
    ended: Option<Time>,
    /// A digest of its record's headline and time.
    record: Option<String>,
}

impl SessionVersion {
    fn of(entry: &Entry) -> Self {
        let record = entry.record.as_ref();
        let record =
            record.map(|it| path_digest(&format!("{} {}", it.ended.map_or(0, Time::millis), it.saved().headline)));
        Self { turns: entry.turns, ended: entry.ended, record }
    }
}

impl State {
    pub fn load(environment: &Environment, catalog: &Catalog, options: Options) -> Result<Self> {
        let folder = environment.data_folder().join("ctxt");
        let lock = if options.dry_run {
            None
        } else {
            files::create_folder(&folder)?;
            let lock = File::open(&folder)?;
            lock.try_lock().context("another `everywhere ctxt sync` is running")?;
            Some(lock)
        };
        // The file is named by a digest, because a server's address may contain a password.
        let name = options.server.map_or("default".to_owned(), |server| path_digest(server.trim_end_matches('/')));
        let path = folder.join(name + ".json");
        let sent = match limits::read(&path, limits::DOCUMENT) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Sent {
                format_version: FORMAT_VERSION,
                sessions: sent_by_usp(environment, catalog).unwrap_or_default(),
            }),
            read => read.and_then(|bytes| Ok(Sent::parse(&bytes)?)),
        };
        let sent = sent.with_context(|| format!("cannot read {}; without it, all is sent again", path.display()))?;
        ensure!(sent.format_version <= FORMAT_VERSION, "{} is from a newer everywhere", path.display());
        Ok(Self { path, sent, log: None, _lock: lock })
    }

    pub fn has(&self, entry: &Entry) -> bool {
        self.sent.sessions.get(&entry.id.to_string()) == Some(&SessionVersion::of(entry))
    }

    /// Records a session as sent. It writes at once, so that an interrupted run can resume where it stopped.
    pub fn add(&mut self, entry: &Entry) -> Result<()> {
        let added = (entry.id.to_string(), SessionVersion::of(entry));
        if let Some(log) = &mut self.log {
            let line = serde_json::to_string(&Sent { format_version: FORMAT_VERSION, sessions: [added].into() })?;
            let written = log.write_all(format!("\n{line}").as_bytes());
            return written.with_context(|| format!("cannot write {}", self.path.display()));
        }
        self.sent.sessions.extend([added]);
        files::replace(&self.path, &serde_json::to_vec(&self.sent)?)?;
        self.log = Some(File::options().append(true).open(&self.path)?);
        Ok(())
    }
}

/// Returns the sessions that usp-ctxt has sent: those that started by its checkpoint for their agent, except those that
/// went on after its last run. It never sent a summary, so `record` is left empty.
fn sent_by_usp(environment: &Environment, catalog: &Catalog) -> Option<BTreeMap<String, SessionVersion>> {
    #[derive(Deserialize)]
    struct LastRun {
        per_cli: BTreeMap<String, Checkpoint>,
    }
    #[derive(Deserialize)]
    struct Checkpoint {
        last_started_at: String,
    }
    let path = environment.data_home().join("usp-ctxt/last_run.json");
    let last: LastRun = serde_json::from_slice(&limits::read(&path, limits::SETTINGS).ok()?).ok()?;
    let ran = Time::from(path.metadata().and_then(|file| file.modified()).ok()?);
    let was_sent = |entry: &&Entry| {
        let checkpoint = last.per_cli.get(entry.cli()).and_then(|checkpoint| Time::parse(&checkpoint.last_started_at));
        entry.started.is_some() && entry.started <= checkpoint && entry.ended <= Some(ran)
    };
    let sent = catalog.top_level().filter(was_sent);
    Some(
        sent.map(|entry| (entry.id.to_string(), SessionVersion { record: None, ..SessionVersion::of(entry) }))
            .collect(),
    )
}
