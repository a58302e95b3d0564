//! Summarizing a session into its record in the memory repo.
//!
//! [`save`] reads the session, redacts it, and splits it into *exchanges*, each a prompt and what came of it. A
//! summarizer turns those into a `Digest`. [`SummarizerChoice`] says which one is used: an agent's model, the user's own
//! command, or the `offline` one, which also stands in when a model fails.
//!
//! A `Draft` compares the session with its existing record, decides whether a model has to be asked at all, and builds
//! the new record. `artifacts` writes the two files that come straight from the transcript, `location` picks the
//! record's folder, and `sharing` prepares the conversation if that is to be saved too.

mod artifacts;
mod exchanges;
mod location;
mod offline;
mod sharing;
mod summarizer;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

pub use location::{folder_of_records, new_folder};
pub use summarizer::SummarizerChoice;

use self::exchanges::Exchange;
use self::location::RecordLocation;
use crate::features::history::History;
use crate::features::privacy::{self, RedactedSession};
use crate::features::reports::{Selection, activity};
use crate::index::{Catalog, Entry};
use crate::model::redact::{self, line};
use crate::model::session::{
    GitActivity, Origin, Session, Stretch, Summary, Time, Turn, TurnKind, path_digest, text, words,
};
use crate::platform::files;
use crate::storage::memory::conversation::Conversation;
use crate::storage::memory::{self, Meta, Record, Repo, SessionDescription, SummarizedBy, TextFile, Texts};

const MIN_TAGS: usize = 3;
const MAX_TAGS: usize = 8;

/// What a summarizer makes of a session. It has been redacted.
struct Digest {
    summary: String,
    decisions: Vec<String>,
    tags: Vec<String>,
    /// The numbers of the exchanges that are most worth rereading, the best first. They count from 1.
    exchanges: Vec<usize>,
}

pub struct SaveOutcome {
    pub folder: PathBuf,
    pub headline: String,
    /// Nothing had to be written.
    pub unchanged: bool,
    /// The summarizer that was meant to be used.
    pub summarizer: SummarizerChoice,
    /// Why it gave no summary. The record is marked to be tried again.
    pub failure: Option<String>,
}

/// Whether the catalog shows that a session has had no turn since it was saved, with its conversation if that is wanted.
pub fn seems_saved(entry: &Entry, shares: bool) -> bool {
    let Some(record) = &entry.record else { return false };
    record.ended >= entry.ended && !record.saved().retry && (record.saved().is_shared || !shares)
}

fn turns_without_notices(session: &Session) -> impl Iterator<Item = &Turn> {
    session.turns.iter().filter(|turn| turn.kind != TurnKind::Notice)
}

/// A digest of what a record is made from. It is stored, so it has to be the same in every release.
fn fingerprint(session: &Session) -> String {
    let sizes: String = turns_without_notices(session)
        .map(|turn| format!("{}.{},", turn.text.len(), turn.calls.iter().filter(|call| call.output.is_some()).count()))
        .collect();
    path_digest(&sizes)[..12].to_owned()
}

pub struct SaveOptions<'a> {
    pub summarizer: SummarizerChoice,
    /// Whether the session has ended. Otherwise the record is a snapshot.
    pub is_final: bool,
    /// No model is asked about a session in which nothing was said since then.
    pub since: Option<Time>,
    /// Whether the conversation goes with the record.
    pub shares: bool,
    /// This is called before a model is asked. An error from it counts as the model's failure.
    pub permit: &'a mut dyn FnMut() -> Result<()>,
}

/// Writes or updates a session's record, and commits it.
pub fn save(history: &History, catalog: &Catalog, entry: &Entry, options: SaveOptions) -> Result<SaveOutcome> {
    let SaveOptions { summarizer, is_final, since, shares, permit } = options;
    if let Some(exclusion) = history.exclusion(catalog, entry) {
        return Err(exclusion.into());
    }
    ensure!(entry.origin != Origin::Record, "this session is here only as a record, so there is nothing to save");
    let session = history.read(catalog, entry)?;
    let root = history.memory_root();
    let last_said = turns_without_notices(&session).filter_map(|turn| turn.time).max();
    let summarizer = if last_said < since {
        SummarizerChoice::Offline(Some("it is older than the setup".to_owned()))
    } else {
        summarizer
    };
    let location = RecordLocation::of(history, catalog, entry)?;
    let fingerprint = fingerprint(&session);
    let delegated = privacy::subagent_git_activity(history, catalog, entry);
    let stretches = activity::by_session(history, &Selection::of_session(catalog, entry))?;
    let activity = stretches.into_values().flatten().collect();
    let redacted = RedactedSession::new(history, catalog, entry, session);
    let entry = redacted.entry();
    let session = redacted.session();
    let exchanges = exchanges::exchanges(session);
    let mut git = entry.about().git.clone();
    git.add_delegated(delegated, session.turns.len().saturating_sub(1));
    let draft =
        Draft { history, entry, session, exchanges, git, activity, location, fingerprint, summarizer, is_final };

    let needs_model = draft.needs_model(&root);
    if needs_model && let Some(operation) = memory::unfinished_operation(&root)? {
        return Err(operation.into());
    }
    // The repo is not locked while a model is at work.
    let answer = if needs_model { Some(permit().and_then(|()| draft.ask())) } else { None };
    let failure = match &answer {
        Some(Err(error)) => Some(line(&format!("{error:#}"), 400)),
        _ => None,
    };
    let shared = if shares { sharing::conversation(&redacted)? } else { Conversation::default() };

    let repo = Repo::open(&root)?;
    repo.restore_missing_around(&draft.existing(&root).0)?;
    ensure!(
        history.tombstones().ensure_complete()?.covering(entry.about()).is_none(),
        "this session has been forgotten"
    );
    let (folder, old) = draft.existing(&root);
    ensure!(!files::has_link(&root, &folder), "{folder} is reached through a symbolic link, which could lead anywhere");
    Record::ensure_readable(&root.join(&folder))?;
    ensure!(
        !old.as_ref().is_some_and(|old| old.meta.is_too_new()),
        "{folder} was written by a later release; upgrade everywhere to save it again"
    );
    repo.commit_edits_around(&folder)?;
    let shared = old.as_ref().is_none_or(|old| !draft.is_behind(old)).then_some(&shared);
    let (record, unchanged) = match old {
        Some(old) if draft.is_current(&old) && old.texts.is_complete() => {
            update_without_summarizing(old, &root.join(&folder), is_final, shared.filter(|_| shares))?
        }
        old => {
            let record = draft.record(&folder, old.as_ref(), answer);
            (repo.write_record(&folder, record, old.as_ref(), shared)?, false)
        }
    };
    let headline = line(&record.summary().headline(), 160);
    let project = record.meta.project_name().unwrap_or_default();
    let short = record.meta.short_id().unwrap_or_default();
    repo.commit_record(&folder, &format!("session: {project} {short} - {}", text::one_line(&headline, 120)))?;
    repo.add_lineage(&history.environment, entry.id)?;
    Ok(SaveOutcome { folder: root.join(folder), headline, unchanged, summarizer: draft.summarizer, failure })
}

/// A record whose summary is up to date may still have to become final, or get its conversation. Also returns whether
/// its content is unchanged.
fn update_without_summarizing(
    old: Record,
    folder: &Path,
    is_final: bool,
    shared: Option<&Conversation>,
) -> Result<(Record, bool)> {
    let mut record = old.clone();
    record.share(folder, shared)?;
    let unchanged = record == old;
    if is_final && !old.meta.is_final() {
        record.meta.mark_final();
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
    /// These two include the sub-agents, which other machines do not have.
    git: GitActivity,
    activity: Vec<Stretch>,
    location: RecordLocation,
    fingerprint: String,
    summarizer: SummarizerChoice,
    is_final: bool,
}

impl Draft<'_> {
    /// The record's folder, and the record if there is one.
    fn existing(&self, root: &Path) -> (String, Option<Record>) {
        let folder = self.location.record_folder(root, self.entry);
        let record = root.join(&folder).is_dir().then(|| Record::read(&root.join(&folder)));
        (folder, record)
    }

    /// Whether another machine has saved a later state of the session than this machine has.
    fn is_behind(&self, old: &Record) -> bool {
        old.meta.fingerprint().is_some() && old.meta.last_activity() > self.entry.ended
    }

    /// Whether a record was made from the session as it is now.
    fn has_same_fingerprint(&self, meta: &Meta) -> bool {
        meta.fingerprint().as_ref() == Some(&self.fingerprint)
    }

    /// Whether summarizing again would not improve the record.
    fn is_current(&self, old: &Record) -> bool {
        let could_be_better = !self.summarizer.is_offline()
            && (old.meta.needs_retry() || old.meta.summarizer() == Some(SummarizedBy::Offline));
        self.is_behind(old) || (self.has_same_fingerprint(&old.meta) && !could_be_better)
    }

    fn needs_model(&self, root: &Path) -> bool {
        if self.summarizer.is_offline() {
            return false;
        }
        let (_, Some(old)) = self.existing(root) else { return true };
        !self.is_current(&old) || old.texts.summary.is_empty() || old.texts.decisions.is_empty()
    }

    fn ask(&self) -> Result<Digest> {
        let input = exchanges::for_model(self.entry, &self.exchanges, summarizer::transcript_budget(self.history));
        self.summarizer.ask(self.history, self.entry, &input)
    }

    /// Whether the old record's summary is to be kept when only an offline one can be made now.
    ///
    /// An offline summary replaces a model's only if that is out of date and the user has chosen offline summaries.
    fn outranks_offline(&self, old: &Record) -> bool {
        let has_summary = !old.texts.summary.is_empty() || !old.texts.decisions.is_empty();
        let is_from_model = old.meta.summarizer() != Some(SummarizedBy::Offline);
        let is_up_to_date = self.is_current(old) || old.meta.last_activity() > self.entry.ended;
        let user_chose_offline = matches!(self.summarizer, SummarizerChoice::Offline(None));
        has_summary && is_from_model && (is_up_to_date || !user_chose_offline)
    }

    /// Builds the new record. `answer` is the model's, if one was asked.
    fn record(&self, folder: &str, old: Option<&Record>, answer: Option<Result<Digest>>) -> Record {
        let Self { entry, session, exchanges, .. } = self;
        let has_failed = matches!(answer, Some(Err(_)));
        let answer = answer.and_then(Result::ok);
        let offline = offline::summarize(entry, session, exchanges);
        let digest = answer.as_ref().unwrap_or(&offline);

        let mut meta = old.map(|old| old.meta.clone()).unwrap_or_default();
        // Retrying a summary does not turn a final record back into a snapshot.
        let is_final = self.is_final || (meta.is_final() && self.has_same_fingerprint(&meta));
        meta.describe(&self.description(folder, is_final));
        let mut texts = Texts {
            summary: text::escape_markdown(&digest.summary) + "\n",
            decisions: decisions_text(&digest.decisions),
            artifacts: artifacts::artifacts(entry, session, exchanges),
            excerpts: artifacts::excerpts(exchanges, &digest.exchanges),
        };
        let mut tags = tags(digest, &offline, entry);

        let kept = old.filter(|old| answer.is_none() && self.outranks_offline(old));
        if let Some(old) = kept {
            for file in [TextFile::Summary, TextFile::Decisions] {
                if !old.texts[file].is_empty() {
                    texts[file].clone_from(&old.texts[file]);
                }
            }
            if old.tags().len() >= MIN_TAGS {
                tags = old.tags();
            }
        } else if answer.is_some() {
            meta.set_summarizer(&self.summarizer.recorded_as());
        } else {
            meta.set_summarizer(&SummarizedBy::Offline);
        }
        meta.set_tags(&tags);
        meta.set_fingerprint(&self.fingerprint);
        meta.set_needs_retry(has_failed || kept.is_some_and(|old| !self.is_current(old)));
        Record { meta, texts }
    }

    /// `folder` is the record's: `projects/<project>/sessions/<date>-<short id>`.
    fn description<'b>(&'b self, folder: &'b str, is_final: bool) -> SessionDescription<'b> {
        let entry = self.entry;
        let about = entry.about();
        let redacted = |text: &str| exchanges::start_of(&redact::clean(text), 1024);
        let project_root = self.location.checkout.as_deref().filter(|root| Some(*root) != about.project.as_deref());
        SessionDescription {
            session_id: &about.native_id,
            short_id: folder.rsplit(['/', '-']).next(),
            project_path: about.project.as_deref().map(redacted).unwrap_or_default(),
            project_name: folder.split('/').nth(1),
            project_root: project_root.map(redacted),
            remote: self.location.remote.as_deref().map(redacted),
            branch: about.branch.as_deref().map(redacted),
            agent: entry.agent.recorded_as(),
            machine: self.history.machine(),
            title: about.name.as_deref().map(|name| line(name, 120)),
            derived_title: about.name.is_none().then(|| line(&self.session.title(), 120)),
            started_at: entry.started,
            ended_at: entry.ended,
            is_final,
            parent: about.parent,
            models: about.models.iter().map(|model| line(model, 100)).collect(),
            usage: entry.total_tokens,
            turn_count: entry.own_turns(),
            git: &self.git,
            conclusion: self.session.conclusion(),
            activity: &self.activity,
        }
    }
}

fn decisions_text(decisions: &[String]) -> String {
    if decisions.is_empty() {
        return format!("{}\n", Summary::NO_DECISIONS);
    }
    decisions.iter().map(|decision| format!("- {}\n", text::escape_markdown(decision))).collect()
}

/// Returns the summarizer's tags in kebab case. If it gave too few, offline and generic ones are added.
fn tags(chosen: &Digest, offline: &Digest, entry: &Entry) -> Vec<String> {
    let mut tags = Vec::new();
    add_tags(&mut tags, chosen.tags.iter().map(String::as_str), MAX_TAGS);
    let fallbacks = offline.tags.iter().map(String::as_str).chain([entry.cli(), "conversation", "session"]);
    add_tags(&mut tags, fallbacks, MIN_TAGS);
    tags
}

/// Adds the usable candidates that `tags` lacks, until it has `wanted` tags.
fn add_tags<'a>(tags: &mut Vec<String>, candidates: impl Iterator<Item = &'a str>, wanted: usize) {
    for candidate in candidates {
        if tags.len() >= wanted {
            break;
        }
        let tag = kebab_case(candidate);
        if (1..=40).contains(&tag.len()) && !tag.contains("redacted") && !tags.contains(&tag) {
            tags.push(tag);
        }
    }
}

/// Words that are not ASCII after folding are left out.
fn kebab_case(text: &str) -> String {
    let mut folded = String::new();
    words::for_each_word(text, |word| {
        for part in text[word].split('_') {
            words::fold(part, &mut folded);
            folded.push('-');
        }
    });
    let parts: Vec<&str> = folded.split('-').filter(|part| !part.is_empty() && part.is_ascii()).collect();
    parts.join("-")
}
