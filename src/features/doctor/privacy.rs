//! What the report may say when a model reads it.
//!
//! The path of a transcript names its project, and an error can quote its text. A file that cannot be read cannot be
//! checked against `exclude`, so no such file is named while that setting has entries.

use super::Fault;
use crate::features::history::History;
use crate::model::redact;

/// Stands in for whatever was left out.
pub const WITHHELD: &str =
    "the details are withheld because of `exclude`; `everywhere doctor` shows them in a terminal";

/// Redacts or withholds a text that may name or quote a session, if a model is reading.
pub(super) fn screen_text(history: &History, text: &str) -> String {
    if history.withholds_paths() {
        WITHHELD.to_owned()
    } else if history.is_for_model {
        redact::clean(text)
    } else {
        text.to_owned()
    }
}

/// Redacts or removes faults, if a model is reading. Returns how many were removed.
pub fn screen_faults(history: &History, faults: &mut Vec<Fault>) -> usize {
    if history.withholds_paths() {
        return std::mem::take(faults).len();
    }
    for fault in faults {
        fault.path = screen_text(history, &fault.path);
        fault.error = screen_text(history, &fault.error);
    }
    0
}
