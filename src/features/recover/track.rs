//! Follows the file at one path through the events that concern it.

use std::mem;

use super::draft::{Agreement, Draft, Indentation};
use super::hunks;
use crate::model::session::{Excerpt, Operation};

/// A part of a file's history that has ended.
pub enum Stage {
    /// These edits were made before something outside the transcripts changed the file.
    Edited(Draft),
    /// This edit fell among lines that no session had seen.
    Unplaced { old: String, new: String },
}

#[derive(Default)]
pub struct Track {
    /// What is known to be in the file.
    pub draft: Draft,
    /// The last whole content with the edits since, for as long as the draft has gaps.
    pub guess: Option<Draft>,
    pub stages: Vec<Stage>,
    pub is_deleted: bool,
    /// The path that the file had at first, if it has been moved.
    pub former_path: Option<String>,
}

impl Track {
    /// Returns the best content that there is.
    pub fn text(&self) -> String {
        if let Some(guess) = &self.guess {
            return guess.text();
        }
        let mut text = self.draft.text();
        for stage in self.stages.iter().filter(|_| !self.draft.is_whole()) {
            if let Stage::Unplaced { new, .. } = stage {
                text += &format!("[… an edit put this at an unknown place …]\n{}\n", new.trim_end_matches('\n'));
            }
        }
        text
    }

    pub fn lines(&self) -> usize {
        self.guess.as_ref().unwrap_or(&self.draft).known_lines()
    }

    /// Returns why the content may be incomplete, or `None` if it is complete.
    pub fn doubt(&self) -> Option<String> {
        if self.draft.is_whole() {
            return self.draft.doubt().map(str::to_owned);
        }
        Some(match (&self.guess, self.draft.file_lines()) {
            (Some(_), _) => "something else changed it, and no session saw all of it afterwards".to_owned(),
            (None, Some(all)) => format!("only {} of its {all} lines are known", self.draft.known_lines()),
            (None, None) => "only a part of it is known".to_owned(),
        })
    }

    pub fn is_changed(&self) -> bool {
        self.draft.is_changed || !self.stages.is_empty()
    }

    /// Returns whether all that is known is some lines that a session read.
    pub fn is_fragment(&self) -> bool {
        !self.draft.is_whole() && self.guess.is_none() && !self.is_changed()
    }

    /// Gives up the draft, because the file is not what it says.
    fn restart(&mut self) {
        let draft = mem::take(&mut self.draft);
        if draft.is_whole() && !self.is_deleted {
            self.guess = Some(draft.clone());
        }
        if draft.is_changed {
            self.stages.push(Stage::Edited(draft));
        }
    }

    pub fn observe(&mut self, excerpt: &Excerpt, indentation: Indentation) -> Agreement {
        let was_deleted = mem::take(&mut self.is_deleted);
        if was_deleted {
            self.draft.set_doubt("it was deleted, and something else put it back".to_owned());
        }
        let agreement = self.draft.observe(excerpt, indentation);
        if agreement == Agreement::Contradicts {
            self.restart();
            self.draft.observe(excerpt, indentation);
        }
        if self.draft.is_whole() {
            self.guess = None;
        } else if let Some(guess) = self.guess.as_mut().filter(|_| indentation == Indentation::Exact) {
            guess.merge(excerpt);
        }
        if was_deleted { Agreement::Contradicts } else { agreement }
    }

    /// Notes that there is no file at the path.
    pub fn observe_absence(&mut self) {
        if !self.is_deleted && !self.is_changed() {
            self.draft = Draft::absent();
        }
    }

    pub fn write(&mut self, text: &str) {
        if !self.draft.is_whole() {
            // A file that was never seen is taken to be new.
            let has_existed = self.draft.known_lines() > 0 || self.is_changed() || self.is_deleted;
            if has_existed {
                self.lose("", text);
            }
            self.draft = Draft::absent();
        }
        self.draft.write(text);
        self.guess = None;
        self.is_deleted = false;
    }

    /// Gives the file the content of another one, which may be unknown.
    pub fn copy(&mut self, source: Option<&Self>) {
        match source {
            Some(source) if source.draft.is_whole() => {
                self.write(&source.draft.text());
                if let Some(doubt) = source.draft.doubt() {
                    self.draft.set_doubt(doubt.to_owned());
                }
            }
            _ => {
                self.lose("", "");
                self.draft = source.map(|source| source.draft.restarted()).unwrap_or_default();
                self.guess = source.and_then(|source| source.guess.clone());
                self.is_deleted = false;
            }
        }
    }

    /// Applies an operation that changes a part of the file.
    pub fn edit(&mut self, operation: &Operation) {
        if self.is_deleted {
            if let Operation::Append(text) = operation {
                return self.write(text);
            }
            self.is_deleted = false;
            self.draft.set_doubt("it was deleted, and something else put it back".to_owned());
        }
        let hunks = if let Operation::Patch(patch) = operation { hunks::parse(patch) } else { Vec::new() };
        let apply_by_content = |draft: &mut Draft| match operation {
            Operation::Append(text) => draft.append(text),
            Operation::Replace { old, new, all } => draft.replace(old, new, *all),
            _ => draft.apply_by_search(&hunks),
        };
        let excerpts: Vec<Excerpt> = hunks.iter().filter_map(|hunk| hunk.excerpt(&hunk.old)).collect();
        // A later hunk may contradict the draft, and the new one then lacks the earlier hunks' lines.
        for excerpt in excerpts.iter().chain(&excerpts) {
            if self.draft.observe(excerpt, Indentation::Exact) == Agreement::Contradicts {
                self.observe(excerpt, Indentation::Exact);
            }
        }
        let fits =
            if excerpts.is_empty() { apply_by_content(&mut self.draft) } else { self.draft.apply_numbered(&hunks) };
        if !fits && hunks.is_empty() {
            let (old, new) = operation.before_and_after().unwrap_or_default();
            self.lose(&old, &new);
        } else if !fits {
            for hunk in &hunks {
                self.lose(&hunk.old.text, &hunk.new.text);
            }
        }
        if self.draft.is_whole() {
            self.guess = None;
        } else if let Some(guess) = &mut self.guess {
            apply_by_content(guess);
        }
    }

    /// Notes an edit that cannot be placed. The lines after it have moved, so none has a known number any more.
    fn lose(&mut self, old: &str, new: &str) {
        self.restart();
        self.stages.push(Stage::Unplaced { old: old.to_owned(), new: new.to_owned() });
    }
}
