//! Copies that were written and then never used, as after `--no-launch` or a change of mind.

use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::running_notice;
use crate::agents::Agent;
use crate::features::history::History;
use crate::index::{Catalog, Entry};
use crate::model::session::Origin;
use crate::model::session::handoff::Handoff;
use crate::platform::environment::Environment;
use crate::storage::lineage;

/// Whether a session holds nothing but a copy of another that is still here.
pub fn is_unused_copy(catalog: &Catalog, entry: &Entry) -> bool {
    let has_source = entry.parent.is_some_and(|parent| catalog.entry(parent.id).is_some());
    has_source && !entry.is_subagent() && entry.own_turns() == 0
}

/// Identifies what a copy holds and where it is written. It leaves out times and ids, which differ with each writing.
pub fn fingerprint(agent: &dyn Agent, environment: &Environment, directory: &Path, handoff: &Handoff) -> String {
    let mut texts = vec![json!([
        agent.profile().name,
        format!("{:?}", agent.folders(environment)),
        directory.to_string_lossy(),
        handoff.title
    ])];
    for message in &handoff.messages {
        texts.push(json!([message.from_user, message.text]));
        texts.extend(message.calls.iter().map(|call| json!([call.name, call.input, call.output, call.failed])));
    }
    hex::encode(&Sha256::digest(Value::Array(texts).to_string())[..8])
}

/// Finds an unused copy of `source` with this fingerprint, which no agent has open.
pub fn find<'a>(history: &History, catalog: &'a Catalog, source: &Entry, fingerprint: &str) -> Option<&'a Entry> {
    catalog.iter().find(|copy| {
        copy.parent.is_some_and(|parent| parent.id == source.id)
            && copy.origin == Origin::Live
            && is_unused_copy(catalog, copy)
            && lineage::fingerprint(&history.environment, copy.id).as_deref() == Some(fingerprint)
            && running_notice(history, copy).is_none()
    })
}
