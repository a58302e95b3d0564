//! The one way in which a session's text reaches a model, a remote or an export.
//!
//! A [`View`] is the history as one reader may see it. The owner's view has everything as it was written. A
//! [`PrivacyView`] lacks the excluded sessions and redacts the others. Its catalog has no titles, so code that forgets
//! to ask the view for one prints nothing rather than a secret. Saving and hand-offs work on one session, which they
//! take as a [`RedactedSession`]. Only this module can make one.

mod scrub;
mod secrets;

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde_json::{Value, json};

use self::scrub::Scrubber;
use self::secrets::Secrets;
use crate::features::history::History;
use crate::features::semantic;
use crate::index::{Catalog, Entry, Position};
use crate::model::redact::Redactor;
use crate::model::session::{Call, GitActivity, Session, SessionId, ToolKind, Turn, TurnKind};
use crate::platform::environment::Environment;
use crate::search::{self, Filter, Query, Redaction, Results};
use crate::storage::lineage::Segment;

/// A session and its catalog entry, with no secret in either.
pub struct RedactedSession {
    entry: Entry,
    session: Session,
    secret_count: usize,
}

impl RedactedSession {
    /// Redacts a session that was just read. It does not check `exclude`: a user may hand off any session by name.
    pub fn new(history: &History, catalog: &Catalog, entry: &Entry, session: Session) -> Self {
        Self::with_family(entry, session, || Secrets::of_family(history, catalog, entry).redactor)
    }

    fn with_family(entry: &Entry, mut session: Session, family: impl FnOnce() -> Redactor) -> Self {
        let is_alone = entry.subagents.is_empty() && !entry.is_subagent();
        let mut redactor = if is_alone { Redactor::default() } else { family() };
        // The session may have grown since its secrets were cached.
        redactor.learn(&session);
        let mut scrubber = Scrubber::new(&redactor);
        scrubber.session(&mut session);
        Self { entry: redact_entry(entry, &redactor), session, secret_count: scrubber.count }
    }

    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// How many secrets were replaced.
    pub fn secret_count(&self) -> usize {
        self.secret_count
    }
}

/// Returns the commits and pull requests of a session's sub-agents, with no secret in them.
pub fn subagent_git_activity(history: &History, catalog: &Catalog, entry: &Entry) -> GitActivity {
    let mut git = GitActivity::default();
    for subagent in &catalog.with_subagents(entry)[1..] {
        git.commits.extend_from_slice(&subagent.about().git.commits);
        git.pull_requests.extend_from_slice(&subagent.about().git.pull_requests);
    }
    if !git.is_empty() {
        let mut scrubber = Scrubber::new(&Secrets::of_family(history, catalog, entry).redactor);
        for text in git.texts_mut() {
            *text = scrubber.text(text).into_owned();
        }
    }
    git
}

fn redact_entry(entry: &Entry, redactor: &Redactor) -> Entry {
    let mut scrubber = Scrubber::new(redactor);
    entry.map_text(|text| scrubber.text(text).into_owned())
}

/// The history as one reader may see it, at one moment.
pub struct View<'a> {
    pub(crate) history: &'a History,
    catalog: Arc<Catalog>,
    redacts: bool,
    /// The sessions that were taken out of the catalog.
    hidden: HashSet<SessionId>,
    /// The secrets that have been needed so far, by the position of the top-level session.
    secrets: Mutex<HashMap<Position, Arc<Secrets>>>,
    secret_count: AtomicUsize,
}

impl<'a> View<'a> {
    /// Everything as it was written.
    pub fn raw(history: &'a History, catalog: Arc<Catalog>) -> Self {
        Self {
            history,
            catalog,
            redacts: false,
            hidden: HashSet::default(),
            secrets: Mutex::default(),
            secret_count: AtomicUsize::new(0),
        }
    }

    /// The same sessions without their secrets, for an export that the owner has asked for.
    pub fn redacting(self) -> Self {
        Self { redacts: true, ..self }
    }

    pub fn redacts(&self) -> bool {
        self.redacts
    }

    pub fn environment(&self) -> &'a Environment {
        &self.history.environment
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    /// An entry of the catalog with its title and its record's headline, as they may be shown.
    pub fn entry<'e>(&self, entry: &'e Entry) -> Cow<'e, Entry> {
        if self.redacts { Cow::Owned(redact_entry(entry, &self.secrets(entry).redactor)) } else { Cow::Borrowed(entry) }
    }

    /// The same for many entries, on all cores.
    pub fn entries<'e>(&self, entries: &[&'e Entry]) -> Vec<Cow<'e, Entry>> {
        if self.redacts {
            entries.par_iter().map(|entry| self.entry(entry)).collect()
        } else {
            entries.iter().map(|entry| Cow::Borrowed(*entry)).collect()
        }
    }

    /// A session with all its turns, and its entry, as they may be shown.
    pub fn read(&self, entry: &Entry) -> Result<(Entry, Session)> {
        let session = self.history.read(&self.catalog, entry)?;
        if !self.redacts {
            return Ok((entry.clone(), session));
        }
        let redacted = RedactedSession::with_family(entry, session, || self.secrets(entry).redactor.clone());
        self.secret_count.fetch_add(redacted.secret_count, Ordering::Relaxed);
        Ok((redacted.entry, redacted.session))
    }

    /// How many secrets [`read`](Self::read) has replaced so far.
    pub fn secret_count(&self) -> usize {
        self.secret_count.load(Ordering::Relaxed)
    }

    /// One whole text of a session, as it may be shown. Cut it only afterwards.
    pub fn text<'t>(&self, entry: &Entry, text: &'t str) -> Cow<'t, str> {
        if self.redacts { Scrubber::new(&self.secrets(entry).redactor).text(text) } else { Cow::Borrowed(text) }
    }

    /// The content of a file that was rebuilt from these sessions, as it may be shown, and how many secrets it lost.
    pub fn file_text(&self, sessions: &[&Entry], path: &str, text: String) -> (String, usize) {
        if !self.redacts {
            return (text, 0);
        }
        let families: HashMap<Position, &Entry> = sessions.iter().map(|entry| (entry.root, *entry)).collect();
        let secrets: Vec<_> = Vec::from_iter(families.values()).par_iter().map(|entry| self.secrets(entry)).collect();
        let mut redactor = Redactor::with_known_values(secrets.iter().flat_map(|it| it.redactor.known_values()));
        // The file may have lines that no call shows, so its own secrets are learned as if a call had written it.
        let write = Call::new("", "Write", ToolKind::Write, json!({"path": path, "content": text}));
        let turn = Turn { calls: vec![write], ..Turn::new(TurnKind::Reply, None, "") };
        redactor.learn(&Session { turns: vec![turn], ..Session::default() });
        let mut scrubber = Scrubber::new(&redactor);
        let clean = scrubber.text(&text).into_owned();
        // The scrubber also drops carriage returns, which a file without secrets should keep.
        if scrubber.count == 0 { (text, 0) } else { (clean, scrubber.count) }
    }

    /// The top-level sessions that pass a filter, the latest first, and how many headless runs were left out.
    pub fn list(&self, filter: &Filter, with_headless: bool) -> Result<(Vec<&Entry>, usize)> {
        search::list(self.history, &self.catalog, filter, with_headless)
    }

    /// Finds up to `limit` sessions. In a view that redacts, nothing matches inside a secret.
    pub fn search(&self, query: &Query, limit: usize) -> Result<Results> {
        let mut query = query.clone();
        let note = semantic::add_meaning(self.history, &self.catalog, &mut query);
        query.remarks.extend(note);
        self.find(&query, limit)
    }

    /// Like [`search`](Self::search), for a query that already has its similarities.
    pub fn find(&self, query: &Query, limit: usize) -> Result<Results> {
        let redaction = self.redacts.then_some(self as &dyn Redaction);
        search::find(self.history, &self.catalog, redaction, query, limit)
    }

    /// Whether a text that was made from a session has a value that the session shows to be secret.
    pub(crate) fn has_known_secret(&self, entry: &Entry, text: &str) -> bool {
        self.secrets(entry).redactor.has_known_value(text)
    }

    /// The segments of the records of hand-offs, without those of hidden sessions.
    pub fn lineage(&self) -> Vec<Segment> {
        let mut segments = self.history.lineage();
        segments.retain(|segment| SessionId::parse(&segment.id).is_none_or(|id| !self.hidden.contains(&id)));
        segments
    }

    fn secrets(&self, entry: &Entry) -> Arc<Secrets> {
        let known = || self.secrets.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(secrets) = known().get(&entry.root) {
            return Arc::clone(secrets);
        }
        // The lock is not held meanwhile, so that other sessions can be read at the same time.
        let secrets = Arc::new(Secrets::of_family(self.history, &self.catalog, entry));
        known().insert(entry.root, Arc::clone(&secrets));
        secrets
    }
}

impl Redaction for View<'_> {
    fn redact_title(&self, entry: &Entry) -> String {
        self.entry(entry).title().to_owned()
    }

    fn redact_text<'t>(&self, entry: &Entry, text: &'t str) -> Cow<'t, str> {
        self.text(entry, text)
    }

    fn redact_input(&self, entry: &Entry, input: Value) -> Value {
        Scrubber::new(&self.secrets(entry).redactor).input(&input)
    }

    fn removed_text(&self, entry: &Entry) -> Option<Arc<str>> {
        self.secrets(entry).removed_text.clone()
    }
}

/// A [`View`] that is known to hide excluded sessions and to redact the others.
pub struct PrivacyView<'a> {
    view: View<'a>,
    /// The folders of the memory repo in which hidden sessions have records.
    hidden_projects: HashSet<String>,
}

impl<'a> PrivacyView<'a> {
    pub fn new(history: &'a History, catalog: &Catalog) -> Result<Self> {
        let entries = Vec::from_iter(catalog.iter());
        let exclusions = history.exclusions.of_each(&history.index, catalog, &entries)?;
        let mut hidden = HashSet::default();
        let mut hidden_projects = HashSet::default();
        for (entry, _) in entries.iter().zip(&exclusions).filter(|(_, exclusion)| exclusion.is_some()) {
            hidden.insert(entry.id);
            // A session that only read an excluded file does not make its whole project a private one.
            if let Some(record) = &entry.record
                && history.exclusions.has_project(catalog, entry)?
            {
                hidden_projects.insert(record.workspace.project_folder.clone());
            }
        }
        let visible = Arc::new(catalog.without_titles(|position| exclusions[position].is_none()));
        Ok(Self { view: View { hidden, ..View::raw(history, visible).redacting() }, hidden_projects })
    }

    /// Whether the notes of this project of the memory repo may be given out.
    pub(crate) fn shows_project(&self, project: &crate::storage::memory::ProjectFolder) -> Result<bool> {
        let is_hidden = self.hidden_projects.contains(&project.folder)
            || self.history.exclusions.has_directory(&self.catalog, &project.path)?;
        Ok(!is_hidden)
    }

    pub fn into_view(self) -> View<'a> {
        self.view
    }
}

impl<'a> Deref for PrivacyView<'a> {
    type Target = View<'a>;

    fn deref(&self) -> &View<'a> {
        &self.view
    }
}
