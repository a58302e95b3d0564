//! Asking the resume worker for a menu or a command, and taking its answer.
//!
//! Until the answer comes, input is held back (see `typeahead`), so Enter twice resumes however slow the worker is.

use std::path::PathBuf;
use std::sync::Arc;

use crate::agents::Agent;
use crate::features::resume::ResumeOptions;
use crate::model::session::SessionId;

use super::App;
use crate::ui::tui::event::{Effect, ResumeAnswer, ResumeJob, ResumeTask, Status, Work};
use crate::ui::tui::{Chosen, Ending};

/// The kind of answer that the resume worker owes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Awaited {
    Menu,
    Command,
}

impl App {
    pub fn is_preparing_resume(&self) -> bool {
        self.awaited.is_some()
    }

    /// Without a `directory`, the menu is for the one from the command line, or else the session's own.
    pub(super) fn open_resume_menu(&mut self, id: SessionId, directory: Option<PathBuf>) {
        let directory = directory.or_else(|| self.setup.directory.clone());
        self.awaited = Some(Awaited::Menu);
        self.send_resume_job(id, ResumeTask::Menu { directory });
    }

    /// Goes to a running session, or else opens the resume menu.
    pub(super) fn open_session(&mut self, id: SessionId) {
        self.awaited = Some(Awaited::Menu);
        self.send_resume_job(id, ResumeTask::Open { directory: self.setup.directory.clone() });
    }

    pub(super) fn open_rescue_menu(&mut self, id: SessionId) {
        self.awaited = Some(Awaited::Menu);
        self.send_resume_job(id, ResumeTask::Rescue { directory: self.setup.directory.clone() });
    }

    /// Offers to fork the session in the reader at the prompt that the cursor is in.
    pub(super) fn open_fork_menu(&mut self) {
        let Some(reader) = self.preview.reader.as_ref().filter(|_| !self.preview.shows_diff()) else {
            self.status = Some(Status::Problem("A fork starts from a prompt in the conversation".to_owned()));
            return;
        };
        let id = reader.transcript().main.entry.id;
        let task = ResumeTask::Fork { directory: self.setup.directory.clone(), turn: reader.turn() };
        self.awaited = Some(Awaited::Menu);
        self.send_resume_job(id, task);
    }

    pub(super) fn copy_resume_command(&mut self, id: SessionId) {
        self.awaited = Some(Awaited::Command);
        self.send_resume_job(id, ResumeTask::Command);
    }

    fn send_resume_job(&mut self, id: SessionId, task: ResumeTask) {
        self.resume_ticket += 1;
        let job = ResumeJob {
            ticket: self.resume_ticket,
            id,
            task,
            catalog: Arc::clone(&self.list.results.catalog),
            document: self.preview.reader.as_ref().map(|reader| Arc::clone(&reader.transcript().main)),
            target: self.setup.target,
            theme: self.setup.theme,
            demo: self.setup.demo,
        };
        self.effects.push(Effect::Work(Work::Resume(job)));
    }

    /// Ignores the answer to a job that was cancelled.
    pub(super) fn receive_resume_answer(&mut self, ticket: u64, answer: ResumeAnswer) {
        if ticket != self.resume_ticket || self.awaited.is_none() {
            return;
        }
        self.awaited = None;
        match answer {
            ResumeAnswer::Menu(menu) => self.menu = Some(menu),
            ResumeAnswer::Command(text) => self.effects.push(Effect::Copy { what: "resume command".to_owned(), text }),
            ResumeAnswer::Jumped(message) => {
                // Keys that were typed ahead were meant for a menu.
                self.deferred.clear();
                self.status = Some(Status::Done(message));
            }
            ResumeAnswer::Failed(cause) => self.status = Some(Status::Problem(cause)),
        }
    }

    /// Ends the browser, whose caller then starts the agent.
    pub(super) fn launch(
        &mut self,
        id: SessionId,
        agent: &'static dyn Agent,
        directory: PathBuf,
        options: ResumeOptions,
    ) {
        if self.setup.demo {
            self.status = Some(Status::Done("With a real session, the agent would start now".to_owned()));
            return;
        }
        let catalog = Arc::clone(&self.list.results.catalog);
        self.effects.push(Effect::End(Ending::Resume(Chosen { catalog, id, agent, directory, options })));
    }
}
