//! Summarizing a session into its record in the memory repo.

mod artifacts;
mod exchanges;
mod model;
mod offline;
mod place;
mod sharing;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use foldhash::HashSet;

pub use model::SummarizerChoice;

use self::exchanges::Exchange;
use self::place::RecordLocation;
use crate::features::history::History;
use crate::features::privacy::RedactedSession;
use crate::index::{Catalog, Entry};
use crate::model::redact::{self, line};
use crate::model::session::{Origin, Session, Summary, Time, Turn, TurnKind, path_digest, text, words};
use crate::platform::files;
use crate::storage::memory::conversation::Conversation;
use crate::storage::memory::{self, Meta, Record, Repo};

/// What a summarizer makes of a session. It has been redacted.
struct Digest {
    summary: String,
    decisions: Vec<String>,
    tags: Vec<String>,
    /// Counted from 1, the best first.
    exchanges: Vec<usize>,
}

pub struct SaveOutcome {
    pub folder: PathBuf,
    pub headline: String,
    /// Nothing had to be written.
    pub unchanged: bool,
    /// The name of the summarizer that was meant to be used.
    pub summarizer: SummarizerChoice,
    /// Why it gave no summary. The record is marked to be tried again.
    pub failure: Option<String>,
}

/// Whether the catalog shows that a session has had no turn since it was saved, with its conversation if that is wanted.
pub fn seems_saved(entry: &Entry, shares: bool) -> bool {
    entry
        .record
        .as_ref()
        .is_some_and(|it| it.ended >= entry.ended && !it.saved().retry && (it.saved().is_shared || !shares))
}

fn spoken(session: &Session) -> impl Iterator<Item = &Turn> {
    session.turns.iter().filter(|turn| turn.kind != TurnKind::Notice)
}

/// A digest of what a record is made from. It is stored, so it has to be the same in every release.
fn fingerprint(session: &Session) -> String {
    let sizes: String = spoken(session)
        .map(|turn| format!("{}.{},", turn.text.len(), turn.calls.iter().filter(|call| call.output.is_some()).count()))
        .collect();
    path_digest(&sizes)[..12].to_owned()
}

pub struct SaveOptions<'a> {
    pub summarizer: SummarizerChoice,
    /// Otherwise it is a snapshot of a session that goes on.
    pub is_final: bool,
    /// No model is asked about a session in which nothing was said since then.
    pub since: Option<Time>,
    /// Whether the conversation goes with the record.
    pub shares: bool,
    /// Is asked before a model is. Its refusal counts as the model's failure.
    pub permit: &'a mut dyn FnMut() -> Result<()>,
}

pub fn save(history: &History, catalog: &Catalog, entry: &Entry, occasion: SaveOptions) -> Result<SaveOutcome> {
    let SaveOptions { summarizer, is_final, since, shares, permit } = occasion;
    if let Some(exclusion) = history.exclusion(catalog, entry) {
        return Err(exclusion.into());
    }
    ensure!(entry.origin != Origin::Record, "this session is here only as a record, so there is nothing to save");
    let (session, root) = (history.read(catalog, entry)?, history.memory_root());
    let last_said = spoken(&session).filter_map(|turn| turn.time).max();
    let summarizer = if last_said < since {
        SummarizerChoice::Offline(Some("it is older than the setup".to_owned()))
    } else {
        summarizer
    };
    let place = RecordLocation::of(history, catalog, entry)?;
    let content = fingerprint(&session);
    let redacted = RedactedSession::new(history, catalog, entry, session);
    let entry = redacted.entry();
    let session = redacted.session();
    let exchanges = exchanges::exchanges(session);
    let draft = Draft { history, entry, session, exchanges, place, content, summarizer, is_final };

    let needs_model = draft.needs_model(&root);
    if needs_model && let Some(operation) = memory::unfinished_operation(&root)? {
        return Err(operation.into());
    }
    // The repo is not locked while a model is at work.
    let answer = needs_model.then(|| permit().and_then(|()| draft.ask()));
    let failure = answer.as_ref().and_then(|it| it.as_ref().err()).map(|error| line(&format!("{error:#}"), 400));
    let shared = if shares { sharing::conversation(&redacted)? } else { Conversation::default() };

    let repo = Repo::open(&root)?;
    repo.restore_missing_around(&draft.existing(&root).0)?;
    ensure!(history.tombstones().understood()?.covering(entry.about()).is_none(), "this session has been forgotten");
    let (folder, old) = draft.existing(&root);
    ensure!(!files::has_link(&root, &folder), "{folder} is reached through a symbolic link, which could lead anywhere");
    Record::ensure_readable(&root.join(&folder))?;
    ensure!(
        old.as_ref().and_then(|old| old.meta.number("format_version")) <= Some(Meta::FORMAT_VERSION),
        "{folder} was written by a later release; upgrade everywhere to save it again"
    );
    repo.commit_edits_around(&folder)?;
    let shared = old.as_ref().is_none_or(|old| !draft.is_behind(old)).then_some(&shared);
    let (record, unchanged) = match old {
        Some(old) if draft.is_current(&old) && old.texts.iter().all(|text| !text.is_empty()) => {
            complete(old, &root.join(&folder), is_final, shared.filter(|_| shares))?
        }
        old => {
            let record = draft.record(&folder, old.as_ref(), answer);
            (repo.write_record(&folder, record, old.as_ref(), shared)?, false)
        }
    };
    let headline = line(&record.summary().headline(), 160);
    let [project, short] = ["project_name", "session_id_short"].map(|key| record.meta.text(key).unwrap_or_default());
    repo.commit_record(&folder, &format!("session: {project} {short} - {}", text::one_line(&headline, 120)))?;
    repo.add_lineage(&history.environment, entry.id)?;
    Ok(SaveOutcome { folder: root.join(folder), headline, unchanged, summarizer: draft.summarizer, failure })
}

/// A record whose summary is up to date may still have to become final, or get its conversation. Also returns whether
/// its content is unchanged.
fn complete(old: Record, folder: &Path, is_final: bool, shared: Option<&Conversation>) -> Result<(Record, bool)> {
    let mut record = old.clone();
    record.share(folder, shared)?;
    let unchanged = record == old;
    if is_final && !old.meta.is_true("is_final") {
        record.meta.set("is_final", true);
    }
    if record != old {
        record.write_meta(folder)?;
    }
    Ok((record, unchanged))
}

/// What a record is made from.
struct Draft<'a> {
    history: &'a History,
    entry: &'a Entry,
    session: &'a Session,
    exchanges: Vec<Exchange<'a>>,
    place: RecordLocation,
    /// The session's [`fingerprint`].
    content: String,
    summarizer: SummarizerChoice,
    is_final: bool,
}

impl Draft<'_> {
    /// The record's folder, and the record if there is one.
    fn existing(&self, root: &Path) -> (String, Option<Record>) {
        let folder = self.place.record_folder(root, self.entry);
        let record = root.join(&folder).is_dir().then(|| Record::read(&root.join(&folder)));
        (folder, record)
    }

    /// Another machine may have seen more of the session than this one has.
    fn is_behind(&self, Record { meta, .. }: &Record) -> bool {
        meta.text("content").is_some() && meta.activity() > self.entry.ended
    }

    fn is_current(&self, old: &Record) -> bool {
        let could_be_better = !self.summarizer.is_offline()
            && (old.meta.is_true("retry") || old.meta.text("summarizer").as_deref() == Some("offline"));
        self.is_behind(old) || (old.meta.text("content").as_ref() == Some(&self.content) && !could_be_better)
    }

    fn needs_model(&self, root: &Path) -> bool {
        let is_enough = |old: Record| self.is_current(&old) && old.texts[..2].iter().all(|text| !text.is_empty());
        !self.summarizer.is_offline() && !self.existing(root).1.is_some_and(is_enough)
    }

    fn ask(&self) -> Result<Digest> {
        let input = exchanges::for_model(self.entry, &self.exchanges, model::room(self.history));
        self.summarizer.ask(self.history, self.entry, &input)
    }

    /// An offline summary takes the place of a model's only if the user has chosen offline ones.
    fn outranks_offline(&self, old: &Record) -> bool {
        let is_enough = self.is_current(old) || old.meta.activity() > self.entry.ended;
        !old.texts[..2].concat().is_empty()
            && old.meta.text("summarizer").as_deref() != Some("offline")
            && (is_enough || !matches!(self.summarizer, SummarizerChoice::Offline(None)))
    }

    /// `answer` is the model's, if one was to be asked.
    fn record(&self, folder: &str, old: Option<&Record>, answer: Option<Result<Digest>>) -> Record {
        let Self { entry, session, exchanges, content, .. } = self;
        let (has_failed, answer) = (matches!(answer, Some(Err(_))), answer.and_then(Result::ok));
        let offline = offline::summarize(entry, session, exchanges);
        let digest = answer.as_ref().unwrap_or(&offline);
        let mut meta = old.map(|old| old.meta.clone()).unwrap_or_default();
        // Trying a summary again does not reopen a session.
        let is_final = self.is_final || (meta.is_true("is_final") && meta.text("content").as_ref() == Some(content));
        describe(&mut meta, self.history, entry, &self.place, folder, is_final);
        let excerpts = artifacts::excerpts(exchanges, &digest.exchanges);
        let mut texts = texts(digest, artifacts::artifacts(entry, session, exchanges), excerpts);
        let mut tags = tags(digest, &offline, entry);
        let kept = old.filter(|old| answer.is_none() && self.outranks_offline(old));
        match kept {
            Some(old) => {
                (0..2).filter(|at| !old.texts[*at].is_empty()).for_each(|at| texts[at].clone_from(&old.texts[at]));
                tags = Some(old.tags()).filter(|tags| tags.len() >= 3).unwrap_or(tags);
            }
            None => meta.set("summarizer", if answer.is_some() { self.summarizer.name() } else { "offline" }),
        }
        meta.set("tags", tags);
        meta.set("content", content);
        meta.set("retry", (has_failed || kept.is_some_and(|old| !self.is_current(old))).then_some(true));
        Record { meta, texts }
    }
}

fn texts(digest: &Digest, artifacts: String, excerpts: String) -> [String; 4] {
    let decisions: String =
        digest.decisions.iter().map(|decision| format!("- {}\n", text::escape_markdown(decision))).collect();
    let decisions = if decisions.is_empty() { format!("{}\n", Summary::NO_DECISIONS) } else { decisions };
    [text::escape_markdown(&digest.summary) + "\n", decisions, artifacts, excerpts]
}

/// Three to eight, in kebab case.
fn tags(chosen: &Digest, offline: &Digest, entry: &Entry) -> Vec<String> {
    let mut seen = HashSet::default();
    let mut kebab = |tag: &str| {
        let mut folded = String::new();
        words::for_each_word(tag, |word| {
            tag[word].split('_').for_each(|part| {
                words::fold(part, &mut folded);
                folded.push('-');
            });
        });
        let parts: Vec<&str> = folded.split('-').filter(|part| !part.is_empty() && part.is_ascii()).collect();
        Some(parts.join("-"))
            .filter(|tag| (1..=40).contains(&tag.len()) && !tag.contains("redacted") && seen.insert(tag.clone()))
    };
    let mut tags: Vec<String> = chosen.tags.iter().filter_map(|tag| kebab(tag)).take(8).collect();
    let spare = offline.tags.iter().map(String::as_str).chain([entry.cli(), "conversation", "session"]);
    tags.extend(spare.filter_map(kebab).take(3_usize.saturating_sub(tags.len())));
    tags
}

/// The plugin's keys come first, in its order.
fn describe(meta: &mut Meta, history: &History, entry: &Entry, place: &RecordLocation, folder: &str, is_final: bool) {
    let (about, steps) = (entry.about(), folder.split('/').collect::<Vec<_>>());
    let safe = |text: Option<&str>| text.map(|text| exchanges::start_of(&redact::clean(text), 1024));
    meta.set("session_id", &about.native_id);
    meta.set("session_id_short", steps.last().and_then(|name| name.rsplit('-').next()));
    meta.set("project_path", safe(about.project.as_deref()).unwrap_or_default());
    meta.set("project_name", steps.get(1));
    meta.set("agent", entry.agent.recorded_as());
    meta.set("started_at", entry.started.map(Time::precise));
    meta.set("is_final", is_final);
    meta.set("snapshot_count", meta.number("snapshot_count").unwrap_or_default() + u64::from(!is_final));
    meta.set("tags", meta.list("tags"));
    meta.set("ended_at", entry.ended.map(Time::precise));
    meta.set("format_version", Meta::FORMAT_VERSION);
    meta.set("title", about.name.as_deref().map(|name| line(name, 120)));
    meta.set("machine", history.machine());
    meta.offer("project_root", safe(place.checkout.as_deref().filter(|root| Some(*root) != about.project.as_deref())));
    meta.offer("remote", safe(place.remote.as_deref()));
    meta.offer("branch", safe(about.branch.as_deref()));
    meta.offer("parent", about.parent.map(|parent| parent.id.to_string()));
    meta.offer("parent_relation", about.parent.map(|parent| parent.relation));
    meta.set("models", about.models.iter().map(|model| line(model, 100)).collect::<Vec<_>>());
    meta.offer("usage", entry.total_tokens);
    meta.set("turn_count", entry.own_turns());
}
