//! What holds for any input. The property tests and the fuzzers in `tests/fuzz` both call these, and they fail by
//! panicking.

pub mod exports;
pub mod query;
pub mod readers;
pub mod redactor;

use std::sync::Arc;

use everywhere::agents::demo::Demo;
use everywhere::features::history::History;
use everywhere::index::Catalog;
use everywhere::platform::environment::Environment;

/// Lends out the demo's history, which is indexed once for each thread.
fn with_demo<T>(work: impl FnOnce(&History, &Arc<Catalog>) -> T) -> T {
    thread_local!(static DEMO: (History, Arc<Catalog>, Demo) = {
        let demo = Demo::create().unwrap();
        let history = History::with_agents(demo.environment(&Environment::at("/none")), Demo::agents()).unwrap();
        let catalog = history.complete_catalog().unwrap();
        (history, catalog, demo)
    });
    DEMO.with(|(history, catalog, _)| work(history, catalog))
}
