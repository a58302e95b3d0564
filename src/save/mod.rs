//! Summarizing a session into its record in the memory repo.

mod artifacts;
mod exchanges;
mod model;
mod offline;
mod place;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use foldhash::HashSet;

pub use model::Summarizer;

use self::exchanges::line;
use self::place::Place;
use crate::history::History;
use crate::index::{Catalog, Entry};
use crate::memory::{Meta, Record, Repo};
use crate::session::{Origin, Session, Summary, Time, Turn, TurnKind, path_digest, text, words};

/// What a summarizer makes of a session. It has been redacted.
struct Digest {
    summary: String,
    decisions: Vec<String>,
    tags: Vec<String>,
    /// Counted from 1, the best first.
    exchanges: Vec<usize>,
}

pub struct Saving {
    pub folder: PathBuf,
    pub headline: String,
    /// Nothing had to be written.
    pub unchanged: bool,
    /// The name of the summarizer that was meant to be used.
    pub summarizer: Summarizer,
    /// Why it gave no summary. The record is marked to be tried again.
    pub failure: Option<String>,
}

/// Whether the catalog shows that a session has had no turn since it was saved.
pub fn seems_saved(entry: &Entry) -> bool {
    entry.record.as_ref().is_some_and(|record| record.ended >= entry.ended && !record.saved.retry)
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

pub struct Occasion<'a> {
    pub summarizer: Summarizer,
    /// Otherwise it is a snapshot of a session that goes on.
    pub is_final: bool,
    /// No model is asked about a session in which nothing was said since then.
    pub since: Option<Time>,
    /// Is asked before a model is. Its refusal counts as the model's failure.
    pub permit: &'a mut dyn FnMut() -> Result<()>,
}

/// Saves a session because the user asks.
pub fn save(history: &History, catalog: &Catalog, entry: &Entry) -> Result<Saving> {
    let summarizer = Summarizer::for_session(history, entry)?;
    save_on(history, catalog, entry, Occasion { summarizer, is_final: true, since: None, permit: &mut || Ok(()) })
}

pub fn save_on(history: &History, catalog: &Catalog, entry: &Entry, occasion: Occasion) -> Result<Saving> {
    let Occasion { summarizer, is_final, since, permit } = occasion;
    ensure!(!history.is_excluded(entry), "this session's folder is under `exclude` in the config file");
    ensure!(
        entry.about.origin != Origin::Record,
        "only this session's summary is on this machine, so there is nothing to save"
    );
    let (session, root) = (history.read(catalog, entry)?, history.memory_root());
    let last_said = spoken(&session).filter_map(|turn| turn.time).max();
    let summarizer =
        if last_said < since { Summarizer::Offline(Some("it is older than the setup".to_owned())) } else { summarizer };
    let (place, content) = (Place::of(history, catalog, entry), fingerprint(&session));
    let existing = || {
        let folder = place.record_folder(&root, entry);
        let record = root.join(&folder).is_dir().then(|| Record::read(&root.join(&folder)));
        (folder, record)
    };
    let is_current = |Record { meta, .. }: &Record| {
        let could_be_better = !summarizer.is_offline()
            && (meta.is_true("retry") || meta.text("summarizer").as_deref() == Some("offline"));
        // Another machine may have seen more of the session than this one has.
        let is_ahead = meta.text("content").is_some() && meta.activity() > entry.ended;
        is_ahead || (meta.text("content").as_ref() == Some(&content) && !could_be_better)
    };

    // The repo is not locked while a model is at work.
    let exchanges = exchanges::exchanges(&session);
    let needs_model = !summarizer.is_offline()
        && !existing().1.is_some_and(|old| is_current(&old) && old.texts[..2].iter().all(|text| !text.is_empty()));
    let answer = needs_model.then(|| {
        permit().and_then(|()| {
            summarizer.ask(history, entry, &exchanges::for_model(entry, &exchanges, model::room(history)))
        })
    });
    let failure =
        answer.as_ref().and_then(|answer| answer.as_ref().err()).map(|error| line(&format!("{error:#}"), 400));

    let repo = Repo::open(&root)?;
    let (folder, old) = existing();
    let version = old.as_ref().and_then(|old| old.meta.number("format_version"));
    ensure!(
        version <= Some(Meta::FORMAT_VERSION),
        "{folder} was written by a later release; upgrade everywhere to save it again"
    );
    let unchanged = old.as_ref().is_some_and(|old| is_current(old) && old.texts.iter().all(|text| !text.is_empty()));
    let record = match old {
        Some(mut old) if unchanged => {
            if is_final && !old.meta.is_true("is_final") {
                old.meta.set("is_final", true);
                old.write_meta(&root.join(&folder))?;
            }
            old
        }
        old => {
            let offline = offline::summarize(entry, &session, &exchanges);
            let answer = answer.and_then(Result::ok);
            let digest = answer.as_ref().unwrap_or(&offline);
            let mut meta = old.as_ref().map(|old| old.meta.clone()).unwrap_or_default();
            // Trying a summary again does not reopen a session.
            let is_final = is_final || (meta.is_true("is_final") && meta.text("content").as_ref() == Some(&content));
            describe(&mut meta, history, entry, &place, &folder, is_final);
            let mut texts = texts(
                digest,
                artifacts::artifacts(entry, &session, &exchanges),
                artifacts::excerpts(&exchanges, &digest.exchanges),
            );
            let mut tags = tags(digest, &offline, entry);
            // An offline summary takes the place of a model's only if the user has chosen offline ones.
            let is_kept = |old: &&Record| {
                let is_enough = is_current(old) || old.meta.activity() > entry.ended;
                answer.is_none()
                    && !old.texts[..2].concat().is_empty()
                    && old.meta.text("summarizer").as_deref() != Some("offline")
                    && (is_enough || !matches!(summarizer, Summarizer::Offline(None)))
            };
            let kept = old.as_ref().filter(is_kept);
            match kept {
                Some(old) => {
                    (0..2).filter(|at| !old.texts[*at].is_empty()).for_each(|at| texts[at].clone_from(&old.texts[at]));
                    tags = Some(old.tags()).filter(|tags| tags.len() >= 3).unwrap_or(tags);
                }
                None => meta.set("summarizer", if answer.is_some() { summarizer.name() } else { "offline" }),
            }
            meta.set("tags", tags);
            meta.set("content", &content);
            meta.set("retry", (failure.is_some() || kept.is_some_and(|old| !is_current(old))).then_some(true));
            repo.write_record(&folder, Record { meta, texts }, old.as_ref())?
        }
    };
    let headline = line(&record.summary().headline(), 160);
    let [project, short] = ["project_name", "session_id_short"].map(|key| record.meta.text(key).unwrap_or_default());
    repo.commit_record(&folder, &format!("session: {project} {short} - {}", text::one_line(&headline, 120)))?;
    Ok(Saving { folder: root.join(folder), headline, unchanged, summarizer, failure })
}

fn texts(digest: &Digest, artifacts: String, excerpts: String) -> [String; 4] {
    let decisions: String = digest.decisions.iter().map(|decision| format!("- {}\n", text::inert(decision))).collect();
    let decisions = if decisions.is_empty() { format!("{}\n", Summary::NO_DECISIONS) } else { decisions };
    [text::inert(&digest.summary) + "\n", decisions, artifacts, excerpts]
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
fn describe(meta: &mut Meta, history: &History, entry: &Entry, place: &Place, folder: &str, is_final: bool) {
    let (about, steps) = (&entry.about, folder.split('/').collect::<Vec<_>>());
    let safe = |text: Option<&str>| text.map(|text| exchanges::clean(text, 1024));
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
    meta.set("project_root", safe(place.checkout.as_deref().filter(|root| Some(*root) != about.project.as_deref())));
    meta.set("remote", safe(place.remote.as_deref()));
    meta.set("branch", safe(about.branch.as_deref()));
    meta.set("parent", about.parent.map(|parent| parent.id.to_string()));
    meta.set("parent_relation", about.parent.map(|parent| parent.relation));
    meta.set("models", about.models.iter().map(|model| line(model, 100)).collect::<Vec<_>>());
    meta.set("usage", entry.total_tokens);
}
