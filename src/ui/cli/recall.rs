//! `recall` and `context`.

use anyhow::Result;

use super::args::{Format, ListOptions};
use super::{output, refresh};
use crate::features::history::History;
use crate::features::privacy::PrivacyView;
use crate::features::recall;
use crate::model::project::Project;
use crate::model::redact;
use crate::ui::scope::Scope;

const DEFAULT_LIMIT: usize = 5;

pub fn recall(history: &History, text: &str, scope: &Scope, page: &ListOptions) -> Result<()> {
    rayon::spawn(redact::warm_up);
    let query = scope.query(text, history)?;
    let limit = match page.limit.unwrap_or(DEFAULT_LIMIT) {
        0 => usize::MAX,
        limit => limit,
    };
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
    PrivacyView::new(history, &*refresh::catalog(history)?)
}
