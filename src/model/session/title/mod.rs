//! Chooses a session's title, with no model.
//!
//! A name that the user or the agent gave wins. Without one, the title is the first of these that says what the session
//! was about: a plan's heading, a prompt, a commit's subject, the branch, or the files that were changed. `vocabulary`
//! decides whether a text has a subject, and `phrase` makes a title of a message.

mod phrase;
mod vocabulary;

use self::vocabulary::subject_count;
use super::{Session, ToolKind, Turn, TurnKind, text};

const MAX_CHARS: usize = 120;
/// A session that has named no subject after this many prompts is unlikely to do so in the next.
const MAX_PROMPTS: usize = 8;
/// A request that has no subject is cut to this length, which leaves room for the branch after it.
const MAX_REQUEST_BYTES: usize = 36;
/// A prompt that refers to earlier turns says more than the changed files if it has this many subject words.
const MIN_LATER_SUBJECTS: usize = 4;

impl Session {
    /// Returns the session's name as one short line. Without a name, it derives one from the session's plan, prompts,
    /// commits or branch.
    pub fn title(&self) -> String {
        let title = match self.about.name.as_deref().filter(|name| !name.trim().is_empty()) {
            Some(name) => self.completed_name(name),
            None => self.derived_title(),
        };
        text::one_line(&title, MAX_CHARS)
    }

    /// Agents name many sessions alike, as in "Review branch changes". The branch or a commit then tells them apart.
    fn completed_name(&self, name: &str) -> String {
        let is_generic = name.split_whitespace().count() >= 3 && subject_count(name) == 0;
        if !is_generic || self.about.is_subagent() {
            return name.to_owned();
        }
        match self.about.topic_branch().map(str::to_owned).or_else(|| self.commit_subject()) {
            Some(context) if !name.contains(&context) => format!("{name} ({context})"),
            _ => name.to_owned(),
        }
    }

    fn derived_title(&self) -> String {
        let opening = self.first_text(TurnKind::is_prompt);
        if opening.is_some_and(vocabulary::starts_like_report)
            && let Some(subject) = self.commit_subject()
        {
            return subject;
        }
        if let Some(title) = self.stated_goal().or_else(|| self.commit_subject()) {
            return title;
        }
        let request = opening.filter(|opening| vocabulary::is_task(opening)).map(phrase::request);
        if let Some(branch) = self.about.topic_branch() {
            return with_context(request.as_deref(), branch);
        }
        let later_prompts: Vec<String> =
            self.exchanges().filter_map(|exchange| phrase::subject(&exchange[0].text)).collect();
        if let Some(title) = later_prompts.iter().find(|title| subject_count(title) >= MIN_LATER_SUBJECTS) {
            return title.clone();
        }
        if let Some(files) = self.changed_files() {
            return with_context(request.as_deref(), &files);
        }
        if let Some(title) = later_prompts.into_iter().find(|title| !vocabulary::is_remark(title)) {
            return title;
        }
        let reply = self.first_text(|kind| kind == TurnKind::Reply);
        match request.filter(|request| !request.is_empty()) {
            Some(request) => request,
            None => opening.or(reply).unwrap_or("(untitled)").to_owned(),
        }
    }

    /// Returns the first prompts, each with the turns that answer it.
    fn exchanges(&self) -> impl Iterator<Item = &[Turn]> {
        let exchanges = self.turns.chunk_by(|_, next| !next.kind.is_prompt());
        exchanges.filter(|exchange| exchange[0].kind.is_prompt()).take(MAX_PROMPTS)
    }

    /// Returns the first prompt that has a subject and stands on its own. A plan that answers it says the same better.
    fn stated_goal(&self) -> Option<String> {
        let mut finished_tasks = 0;
        for (number, exchange) in self.exchanges().enumerate() {
            let prompt = &exchange[0].text;
            let stands_alone = |title: &String| match finished_tasks {
                0 => number == 0 || !vocabulary::is_remark(title),
                // Once the agent has done some work, most prompts are about details of that work.
                _ => vocabulary::is_new_request(title),
            };
            let plan = exchange.iter().find_map(proposed_plan_heading);
            if let Some(title) = plan.or_else(|| phrase::subject(prompt).filter(stands_alone)) {
                return Some(title);
            }
            if vocabulary::is_task(prompt) && exchange.iter().any(|turn| !turn.calls.is_empty()) {
                finished_tasks += 1;
            }
            if finished_tasks > 1 {
                break;
            }
        }
        None
    }

    fn commit_subject(&self) -> Option<String> {
        let mut subjects = self.about.git.commits.iter().map(|commit| &commit.subject);
        subjects.find(|subject| vocabulary::is_telling_commit(subject)).cloned()
    }

    fn first_text(&self, is_wanted: fn(TurnKind) -> bool) -> Option<&str> {
        let turn = self.turns.iter().find(|turn| is_wanted(turn.kind) && !turn.text.trim().is_empty())?;
        Some(&turn.text)
    }

    /// Names the first files that the session changed.
    fn changed_files(&self) -> Option<String> {
        let files = self.files();
        let changed = files.iter().filter(|file| file.changed);
        let names: Vec<&str> = changed.filter_map(|file| file.path.rsplit(['/', '\\']).next()).take(3).collect();
        Some(names.join(", ")).filter(|names| !names.is_empty())
    }
}

/// Completes a request that has no subject, as in "Review the changes (fix/cart-totals)".
fn with_context(request: Option<&str>, context: &str) -> String {
    let mut start = String::new();
    for word in request.unwrap_or_default().split_whitespace() {
        if start.len() + word.len() > MAX_REQUEST_BYTES {
            start = format!("{}… ", start.trim_end());
            break;
        }
        start.extend([word, " "]);
    }
    if start.is_empty() { context.to_owned() } else { format!("{start}({context})") }
}

/// Claude Code proposes a plan through a tool, and Codex in an element of its reply.
fn proposed_plan_heading(turn: &Turn) -> Option<String> {
    if turn.kind != TurnKind::Reply {
        return None;
    }
    let mut calls = turn.calls.iter().filter(|call| call.kind == ToolKind::Plan);
    let plan = calls.find_map(|call| call.field(&["plan"])).or_else(|| text::element(&turn.text, "proposed_plan"))?;
    phrase::heading(plan)
}
