//! Finds the records that make up the conversation: those on the way from the last one back through `parentUuid`.

use std::path::Path;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use crate::agents::support::json::{self, Str};
use crate::agents::support::records::{self, Lines};
use crate::model::session::digest;

pub const RESPONSE_EVENT: &str = "qwen-code.api_response";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Header<'a> {
    uuid: Str<'a>,
    parent_uuid: Str<'a>,
    subtype: Str<'a>,
}

struct Link {
    id: u64,
    parent: Option<u64>,
    is_rewind: bool,
}

#[derive(Default)]
pub struct Chain {
    /// The digests of the ids of the records that were rewound.
    pub abandoned: HashSet<u64>,
    /// Whether the file has telemetry of its requests, which is more complete than the usage on replies.
    pub has_telemetry: bool,
}

impl Chain {
    pub fn of(path: &Path) -> Result<Self> {
        let mut lines = Lines::open(path)?;
        let mut links = Vec::new();
        let mut has_telemetry = false;
        let mut positions = HashMap::default();
        while let Some(line) = lines.next()? {
            has_telemetry = has_telemetry || json::mentions(line.bytes, &format!("\"{RESPONSE_EVENT}\""));
            let link = records::leniently(line.bytes, |record| json::parse(record).map(Link::of));
            if let Ok(Some(link)) = link
                && !positions.contains_key(&link.id)
            {
                positions.insert(link.id, links.len());
                links.push(link);
            }
        }
        let mut abandoned: HashSet<u64> = positions.keys().copied().collect();
        let mut next = links.len().checked_sub(1);
        while let Some(at) = next {
            let link = &links[at];
            abandoned.remove(&link.id);
            let parent = link.parent.and_then(|parent| positions.get(&parent).copied()).filter(|parent| *parent < at);
            // A link that is broken must not cost all that came before it.
            next = parent.or(at.checked_sub(1));
            // A rewind with no parent starts the conversation over.
            if link.is_rewind && link.parent.is_none() {
                break;
            }
        }
        Ok(Self { abandoned, has_telemetry })
    }
}

impl Link {
    /// Returns `None` for the kinds of record that are not part of the chain.
    fn of(header: Header) -> Option<Self> {
        const ASIDE: [&str; 3] = ["session_artifact_", "session_sources_snapshot", "managed_session_"];
        let is_aside = ASIDE.iter().any(|start| header.subtype.starts_with(start));
        if is_aside {
            return None;
        }
        let id = digest(header.uuid.present()?);
        Some(Self { id, parent: header.parent_uuid.present().map(digest), is_rewind: &*header.subtype == "rewind" })
    }
}
