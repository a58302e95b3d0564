//! `recall` and `context`.

use anyhow::Result;
use everywhere::history::History;
use everywhere::project::Project;
use everywhere::search::Query;
use everywhere::{recall, redact};

use super::args::{Format, Page};
use super::scope::Scope;
use super::{fresh, output};

const RECALLED: usize = 5;

pub fn recall(history: &History, text: &str, scope: &Scope, page: &Page) -> Result<()> {
    rayon::spawn(redact::warm_up);
    let query = Query { redacted: true, ..scope.query(text, &history.environment) };
    let limit = page.limit.map_or(RECALLED, |limit| if limit == 0 { usize::MAX } else { limit });
    let recalled = history.recovering(|| fresh::search(history, &query, |it| recall::recall(history, it, limit)))?;
    output::print(page.output.format, &recalled, |out| write!(out, "{recalled}"))
}

pub fn context(history: &History, project: &str) -> Result<()> {
    rayon::spawn(redact::warm_up);
    let project = Project::parse(project, &history.environment);
    let text = history.recovering(|| fresh::answer(history, |it| Ok(recall::context(history, &it, &project))))?;
    output::print(Format::Table, &(), |out| out.write_all(text.as_bytes()))
}
