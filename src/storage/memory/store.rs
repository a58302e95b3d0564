//! The memory repo as one more store for the index, so that records from every machine are listed and searched.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use rustix::fs::{AtFlags, statat};
use rustix::io::Errno;

use super::Meta;
use super::Record;
use super::record::{FILES, META, TITLE};
use crate::model::session::{Origin, Parent, Recorder, Relation, Request, Saved, SessionId, Time, Turn, TurnKind};
use crate::model::store::{Scan, ScanEntry, Source, Stamp, Store, StoreId, StoreKind};

/// Each record is a source.
pub struct MemoryStore {
    pub root: PathBuf,
}

impl Store for MemoryStore {
    fn id(&self) -> StoreId {
        StoreId { kind: StoreKind::Memory, agent: String::new(), root: self.root.clone() }
    }

    /// Saving and syncing end in a commit, which spares watching the folder of every record.
    fn watched(&self) -> Vec<(PathBuf, bool)> {
        vec![(self.root.join(".git/refs"), true), (self.root.join(".git/reftable"), false)]
    }

    fn discover(&self, scan: &mut Scan) {
        let root = &self.root;
        let projects = scan.list(&root.join("projects")).into_iter().filter(|found| found.is_real_folder());
        let projects = projects.take(if root.join("projects").is_symlink() { 0 } else { usize::MAX });
        let folders: Vec<String> = projects.map(|project| format!("projects/{}/sessions", project.name)).collect();
        scan.each(&folders, |scan, folder| records(root, folder, scan));
    }

    fn read(&self, source: &Source, recorder: &mut Recorder) -> Result<()> {
        let root = &self.root;
        let record = Record::read(&root.join(&source.key));
        if (record.meta == Meta::default() || record.texts.iter().any(String::is_empty))
            && let Err(error) = Record::ensure_readable(&root.join(&source.key))
        {
            if record == Record::default() {
                return Err(error);
            }
            recorder.damaged(|| format!("{error:#}"));
        }
        let (meta, summary) = (&record.meta, record.summary());
        let name = source.key.rsplit('/').next().unwrap_or_default();
        let started = meta.time("started_at").or_else(|| Time::parse(&format!("{}T00:00:00Z", name.get(..10)?)));
        let about = recorder.about();
        // A record that has lost its `meta.yaml` is still worth finding.
        about.native_id = meta
            .text("session_id")
            .or((!summary.text.is_empty()).then(|| name.to_owned()))
            .context("it has neither an id nor a summary")?;
        (about.origin, about.precedence, about.created) = (Origin::Record, i64::MIN, started);
        (about.project, about.remote, about.branch) =
            (meta.text("project_path"), meta.text("remote"), meta.text("branch"));
        (about.machine, about.models) = (meta.text("machine"), meta.list("models"));
        about.name = meta.text(TITLE).or(Some(summary.title())).filter(|title| !title.is_empty());
        let relation =
            if meta.text("parent_relation").as_deref() == Some("fork") { Relation::Fork } else { Relation::Handoff };
        about.parent = meta.text("parent").and_then(|id| SessionId::parse(&id)).map(|id| Parent { id, relation });
        let agent = meta.text("agent").unwrap_or_default();
        about.saved = Some(Box::new(Saved {
            folder: source.key.clone(),
            agent,
            tags: record.tags(),
            headline: summary.headline(),
            retry: meta.is_true("retry"),
            ..Saved::default()
        }));
        recorder.summarize(summary);
        if !super::conversation::read(&root.join(&source.key), meta, recorder) {
            read_excerpts(recorder, &record.texts[3]);
            recorder.push(Turn::new(TurnKind::Notice, None, record.texts[2].trim()));
        }
        let turns = recorder.turns();
        turns.first_mut().into_iter().for_each(|first| first.time = started);
        turns.last_mut().into_iter().for_each(|last| last.time = meta.activity().or(started));
        meta.tokens()
            .into_iter()
            .for_each(|tokens| recorder.request(Request { time: started, tokens, ..Request::default() }));
        Ok(())
    }
}

/// Any of a record's five files may be edited in place, and there are thousands. Short relative paths and all cores
/// keep that quick.
fn records(root: &Path, sessions: &str, scan: &mut Scan) {
    let path = root.join(sessions);
    let mut found = if path.is_symlink() { Vec::new() } else { scan.list(&path) };
    found.retain(ScanEntry::is_real_folder);
    let Some(Ok(folder)) = (!found.is_empty()).then(|| std::fs::File::open(&path)) else { return };
    scan.sources.par_extend(found.par_iter().with_min_len(32).map_init(String::new, |relative, found| {
        let mut stamp = Stamp::default();
        for (number, file) in FILES.into_iter().chain([META]).enumerate() {
            relative.clear();
            relative.extend([&found.name, "/", file]);
            match statat(&folder, &*relative, AtFlags::SYMLINK_NOFOLLOW) {
                Ok(stat) => stamp.add((number, stat.st_size, stat.st_ctime, stat.st_ctime_nsec)),
                Err(Errno::NOENT) => {}
                // Reading it will tell the cause.
                Err(_) => stamp.add(number),
            }
        }
        Source { key: [sessions, &found.name].join("/"), stamp, ..Source::default() }
    }));
    scan.sources.retain(|source| source.stamp.fingerprint != 0);
}

fn read_excerpts(recorder: &mut Recorder, excerpts: &str) {
    let mut open = None;
    for paragraph in
        excerpts.split("\n\n").map(str::trim).filter(|paragraph| !paragraph.is_empty() && !paragraph.starts_with("## "))
    {
        let speakers = [("**User:**", TurnKind::Prompt), ("**Assistant:**", TurnKind::Reply)];
        let said =
            speakers.into_iter().find_map(|(label, kind)| Some((kind, paragraph.strip_prefix(label)?.trim_start())));
        match (said, open) {
            (None, Some(turn)) => recorder.say(turn, paragraph),
            (said, _) => {
                let (kind, text) = said.unwrap_or((TurnKind::Reply, paragraph));
                open = Some(recorder.push(Turn::new(kind, None, text)));
            }
        }
    }
}
