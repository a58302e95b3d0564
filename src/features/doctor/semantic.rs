//! Checks that search by meaning has a whole model, and says how many sessions it covers.

use anyhow::Result;

use super::Check;
use crate::features::history::History;
use crate::features::present::human;
use crate::features::semantic::{self, Coverage, ModelSource};
use crate::index::{Catalog, VectorStore};
use crate::model::embedding::Workload;

const NAME: &str = "Meaning";

pub fn check_semantic(history: &History, catalog: &Catalog) -> Check {
    if !semantic::is_on(&history.environment) {
        return Check::passed(NAME, "off; `everywhere index --semantic` turns search by meaning on");
    }
    match describe(history, catalog) {
        Ok(finding) => Check::passed(NAME, finding),
        Err(error) => Check::failed(NAME, format!("{error:#}"), "until then, sessions are found by words alone"),
    }
}

fn describe(history: &History, catalog: &Catalog) -> Result<String> {
    let source = ModelSource::of(history)?;
    let model = source.load(Workload::Queries)?;
    let coverage = Coverage::of(history, catalog, &model.checksum)?;
    let size = VectorStore::path_in(&history.environment.cache_folder()).metadata()?.len();
    let rest = if coverage.is_complete() {
        ""
    } else if semantic::is_embedding(&history.environment) {
        "; embedding is under way"
    } else {
        "; `everywhere index` embeds the rest"
    };
    let sessions = human::count(coverage.total, "session");
    Ok(format!("{}, {} of {sessions} embedded ({}){rest}", source.name(), coverage.done, human::size(size)))
}
