//! The memory repo as one more store for the index, so that records from every machine are listed and searched.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use rustix::fs::{AtFlags, statat};
use rustix::io::Errno;

use super::record::{FILES, META};
use super::{Record, SummarizedBy};
use crate::model::session::{Origin, Recorder, Request, Saved, Time, Turn, TurnKind};
use crate::model::store::{Scan, ScanEntry, Source, Stamp, Store, StoreId, StoreKind};

/// The memory repo as a [`Store`]. Each record is one source, and its key is the record's folder.
pub struct MemoryStore {
    pub root: PathBuf,
}

impl Store for MemoryStore {
    fn id(&self) -> StoreId {
        StoreId { kind: StoreKind::Memory, agent: String::new(), root: self.root.clone() }
    }

    /// Every save and sync ends in a commit, so it is enough to watch git's references.
    fn watched(&self) -> Vec<(PathBuf, bool)> {
        vec![(self.root.join(".git/refs"), true), (self.root.join(".git/reftable"), false)]
    }

    fn discover(&self, scan: &mut Scan) {
        let root = &self.root;
        let mut projects = scan.list(&root.join("projects"));
        if root.join("projects").is_symlink() {
            projects.clear();
        }
        let projects = projects.into_iter().filter(ScanEntry::is_real_folder);
        let folders: Vec<String> = projects.map(|project| format!("projects/{}/sessions", project.name)).collect();
        scan.each(&folders, |scan, folder| discover_records(root, folder, scan));
    }

    fn read(&self, source: &Source, recorder: &mut Recorder) -> Result<()> {
        let folder = self.root.join(&source.key);
        let record = Record::read(&folder);
        if (record.meta.is_empty() || !record.texts.is_complete())
            && let Err(error) = Record::ensure_readable(&folder)
        {
            if record == Record::default() {
                return Err(error);
            }
            recorder.damaged(|| format!("{error:#}"));
        }
        let meta = &record.meta;
        let summary = record.summary();
        let name = source.key.rsplit('/').next().unwrap_or_default();
        let started = meta.started_at().or_else(|| Time::parse(&format!("{}T00:00:00Z", name.get(..10)?)));
        let about = recorder.about();
        // A record that has lost its `meta.yaml` is still worth finding.
        about.native_id = meta
            .session_id()
            .or((!summary.text.is_empty()).then(|| name.to_owned()))
            .context("it has neither an id nor a summary")?;
        about.origin = Origin::Record;
        about.precedence = i64::MIN;
        about.created = started;
        about.project = meta.project_path();
        about.remote = meta.remote();
        about.branch = meta.branch();
        about.machine = meta.machine();
        about.models = meta.models();
        // A model's headline makes a better title than the one that was derived without it.
        let derived_title = meta.derived_title().filter(|_| meta.summarizer() == Some(SummarizedBy::Offline));
        about.name = meta.title().or(derived_title).or(Some(summary.title())).filter(|title| !title.is_empty());
        about.parent = meta.parent();
        about.git = meta.git();
        about.saved = Some(Box::new(Saved {
            folder: source.key.clone(),
            agent: meta.agent().unwrap_or_default(),
            tags: record.tags(),
            headline: summary.headline(),
            has_edited_title: record.has_edited_title(),
            retry: meta.needs_retry(),
            activity: meta.activity(),
            ..Saved::default()
        }));
        recorder.summarize(summary);
        if !super::conversation::read(&folder, meta, recorder) {
            // Excerpts do not show how a session ended, so an older record says nothing about that.
            recorder.conclude(meta.conclusion().unwrap_or_default());
            read_excerpts(recorder, &record.texts.excerpts);
            recorder.push(Turn::new(TurnKind::Notice, None, record.texts.artifacts.trim()));
        }
        let turns = recorder.turns();
        if let Some(first) = turns.first_mut() {
            first.time = started;
        }
        if let Some(last) = turns.last_mut() {
            last.time = meta.last_activity().or(started);
        }
        if let Some(tokens) = meta.usage() {
            recorder.request(Request { time: started, tokens, ..Request::default() });
        }
        Ok(())
    }
}

/// Adds a source for each record in one project's `sessions` folder.
///
/// The user may edit any of a record's five files in place, so the stamp covers them all. There are thousands of
/// records, so this uses all cores and short relative paths.
fn discover_records(root: &Path, sessions: &str, scan: &mut Scan) {
    let path = root.join(sessions);
    let mut found = if path.is_symlink() { Vec::new() } else { scan.list(&path) };
    found.retain(ScanEntry::is_real_folder);
    if found.is_empty() {
        return;
    }
    let Ok(folder) = std::fs::File::open(&path) else { return };
    scan.sources.par_extend(found.par_iter().with_min_len(32).map_init(String::new, |relative, found| {
        let mut stamp = Stamp::default();
        for (number, file) in FILES.into_iter().chain([META]).enumerate() {
            relative.clear();
            relative.extend([&found.name, "/", file]);
            match statat(&folder, &*relative, AtFlags::SYMLINK_NOFOLLOW) {
                Ok(stat) => stamp.add((number, stat.st_size, stat.st_ctime, stat.st_ctime_nsec)),
                Err(Errno::NOENT) => {}
                // The cause is reported when the record is read.
                Err(_) => stamp.add(number),
            }
        }
        Source { key: [sessions, &found.name].join("/"), stamp, ..Source::default() }
    }));
    scan.sources.retain(|source| source.stamp.fingerprint != 0);
}

/// Turns the paragraphs of `excerpts.md` into turns. A paragraph that names no speaker continues the turn before it.
fn read_excerpts(recorder: &mut Recorder, excerpts: &str) {
    let mut current_turn = None;
    for paragraph in excerpts.split("\n\n").map(str::trim) {
        if paragraph.is_empty() || paragraph.starts_with("## ") {
            continue;
        }
        let turn = if let Some(text) = paragraph.strip_prefix("**User:**") {
            Turn::new(TurnKind::Prompt, None, text.trim_start())
        } else if let Some(text) = paragraph.strip_prefix("**Assistant:**") {
            Turn::new(TurnKind::Reply, None, text.trim_start())
        } else if let Some(turn) = current_turn {
            recorder.say(turn, paragraph);
            continue;
        } else {
            Turn::new(TurnKind::Reply, None, paragraph)
        };
        current_turn = Some(recorder.push(turn));
    }
}
