//! `recall` and `context`.

use crate::features::history::History;
use crate::features::privacy::PrivacyView;
use crate::features::recall;
use crate::model::project::Project;
use crate::model::redact;
use anyhow::Result;

use super::args::{Format, Page};
use super::scope::Scope;
use super::{fresh, output};

const RECALLED: usize = 5;

pub fn recall(history: &History, text: &str, scope: &Scope, page: &Page) -> Result<()> {
    rayon::spawn(redact::warm_up);
    let query = scope.query(text, &history.environment);
    let limit = page.limit.map_or(RECALLED, |limit| if limit == 0 { usize::MAX } else { limit });
    let recalled = history.recovering(|| recall::recall(&privacy_view(history)?, &query, limit))?;
    output::print(page.output.format, &recalled, |out| write!(out, "{recalled}"))
}

pub fn context(history: &History, project: &str) -> Result<()> {
    rayon::spawn(redact::warm_up);
    let project = Project::parse(project, &history.environment);
    let text = history.recovering(|| recall::context(&privacy_view(history)?, &project))?;
    output::print(Format::Table, &(), |out| out.write_all(text.as_bytes()))
}

/// These two commands are meant for a model, whoever runs them.
fn privacy_view(history: &History) -> Result<PrivacyView<'_>> {
    PrivacyView::new(history, &*fresh::catalog(history)?)
}
