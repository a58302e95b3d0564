//! The stored form of [`SessionStats`].
//!
//! A command needs a few fields of every session, and all fields of only a few sessions. So the bytes are a checksum,
//! then a [`Header`] with those few fields, then the rest. The header can be decoded without touching the rest, and its
//! strings are borrowed.

use std::mem::take;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::blob;
use super::errors::DamagedValue;
use super::stored::SessionStats;
use crate::model::project::Landmarks;
use crate::model::session::{Charge, Inherited, Origin, Parent, SessionId, Time, Tokens};

const CHECKSUM_BYTES: usize = size_of::<u64>();

/// Encoded [`SessionStats`] whose checksum has been verified, so that decoding them later cannot fail.
#[derive(Clone)]
pub struct PackedStats(Arc<[u8]>);

/// The fields that the catalog needs to sort, link and add up sessions.
#[derive(Serialize, Deserialize)]
pub struct Header<'a> {
    /// The title and the native id come first, so that [`PackedStats::title_and_native_id`] can decode them alone. Here
    /// they are bytes, which spares checking their UTF-8 for every session.
    title: &'a [u8],
    native_id: &'a [u8],
    pub id: SessionId,
    pub former_id: Option<SessionId>,
    pub parent: Option<Parent>,
    pub origin: Origin,
    pub precedence: i64,
    pub started: Option<Time>,
    pub ended: Option<Time>,
    pub inherited: Inherited,
    pub turns: usize,
    pub headless: bool,
    pub is_named: bool,
    /// For a record, whether the user has edited its title.
    pub has_edited_title: bool,
    /// An encoded [`Workspace`]. Many sessions have the same one, which [`WorkspaceCache`] decodes only once.
    workspace: &'a [u8],
    /// For a record in the memory repo, the agent that it names.
    pub recorded_agent: Option<&'a str>,
    pub tokens: Option<Tokens>,
    pub charges: Vec<Charge>,
    pub spawned: Vec<SessionId>,
    pub unnamed_spawns: usize,
    pub landmarks: Landmarks,
}

/// Where a session took place, and with which models.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Workspace {
    pub project: Option<String>,
    pub project_digest: Option<String>,
    pub remote: Option<String>,
    /// The identity of the remote that the session pushed to.
    pub pushed_to: Option<String>,
    pub branch: Option<String>,
    pub models: Vec<String>,
    /// For a record, its project's folder in the memory repo: `projects/<name>`.
    pub project_folder: String,
}

/// The workspaces that have been decoded so far, by their encoded bytes.
#[derive(Default)]
pub struct WorkspaceCache(HashMap<Box<[u8]>, Arc<Workspace>>);

impl WorkspaceCache {
    pub fn decode(&mut self, header: &Header) -> Arc<Workspace> {
        if let Some(cached) = self.0.get(header.workspace) {
            return Arc::clone(cached);
        }
        let workspace: Arc<Workspace> = Arc::new(decode_verified(header.workspace));
        self.0.insert(header.workspace.into(), Arc::clone(&workspace));
        workspace
    }
}

impl PackedStats {
    /// Encodes stats. Large fields are moved into the header and not stored twice; [`unpack`](Self::unpack) moves them
    /// back.
    pub fn pack(mut stats: SessionStats) -> Result<Self> {
        let title = take(&mut stats.title);
        let about = &mut stats.about;
        let native_id = take(&mut about.native_id);
        // Every command loads these bytes, and only a session that is read whole shows more than a subject.
        for commit in &mut about.git.commits {
            commit.body.clear();
        }
        let workspace = Workspace {
            project: about.project.take(),
            project_digest: about.project_digest.take(),
            remote: about.remote.take(),
            pushed_to: stats.pushed_to.take(),
            branch: about.branch.take(),
            models: take(&mut about.models),
            project_folder: about.saved.as_ref().map(|saved| saved.project_folder().to_owned()).unwrap_or_default(),
        };
        let recorded_agent = about.saved.as_mut().map(|saved| take(&mut saved.agent));
        let header = Header {
            title: title.as_bytes(),
            native_id: native_id.as_bytes(),
            id: stats.id,
            former_id: about.former_id,
            parent: about.parent,
            origin: about.origin,
            precedence: take(&mut about.precedence),
            started: stats.started.take(),
            ended: stats.ended.take(),
            inherited: about.inherited,
            turns: stats.turns,
            headless: about.headless,
            is_named: about.name.is_some(),
            has_edited_title: about.saved.as_ref().is_some_and(|saved| saved.has_edited_title),
            workspace: &postcard::to_vec(&workspace)?,
            recorded_agent: recorded_agent.as_deref(),
            tokens: stats.tokens.take(),
            charges: take(&mut stats.charges),
            spawned: take(&mut stats.spawned),
            unnamed_spawns: stats.unnamed_spawns,
            landmarks: take(&mut stats.landmarks),
        };
        let body = postcard::to_vec(&(header, &stats))?;
        let checksum = xxh3_64(&body).to_le_bytes();
        Ok(Self([&checksum, &body[..]].concat().into()))
    }

    pub fn unpack(&self) -> SessionStats {
        let (header, mut stats): (Header, SessionStats) = self.decode_start();
        let (title, native_id) = self.title_and_native_id();
        let workspace: Workspace = decode_verified(header.workspace);
        stats.title = title.to_owned();
        stats.started = header.started;
        stats.ended = header.ended;
        stats.tokens = header.tokens;
        stats.charges = header.charges;
        stats.spawned = header.spawned;
        stats.landmarks = header.landmarks;
        stats.pushed_to = workspace.pushed_to;
        let about = &mut stats.about;
        about.native_id = native_id.to_owned();
        about.precedence = header.precedence;
        about.project = workspace.project;
        about.project_digest = workspace.project_digest;
        about.remote = workspace.remote;
        about.branch = workspace.branch;
        about.models = workspace.models;
        if let Some(saved) = &mut about.saved
            && let Some(agent) = header.recorded_agent
        {
            saved.agent = agent.to_owned();
        }
        stats
    }

    /// Fails if the bytes do not match their checksum.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        match bytes.split_first_chunk() {
            Some((checksum, body)) if u64::from_le_bytes(*checksum) == xxh3_64(body) => Ok(Self(bytes.into())),
            _ => Err(DamagedValue.into()),
        }
    }

    pub fn from_column(row: &rusqlite::Row, column: usize) -> Result<Self> {
        Self::from_bytes(blob(row, column)?)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn title_and_native_id(&self) -> (&str, &str) {
        self.decode_start()
    }

    pub fn header(&self) -> Header<'_> {
        self.decode_start()
    }

    /// Decodes as much as `T` needs, and ignores the bytes after that.
    fn decode_start<'a, T: Deserialize<'a>>(&'a self) -> T {
        decode_verified(&self.0[CHECKSUM_BYTES..])
    }
}

fn decode_verified<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> T {
    postcard::from_bytes(bytes).expect("the index's version changes with what it stores")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::session::{Request, Saved, Session, SessionMeta};

    fn stats(name: &str, headline: &str) -> SessionStats {
        let text = |text: &str| Some(text.to_owned());
        let saved = Saved { agent: "codex".into(), headline: headline.into(), ..Saved::default() };
        let about = SessionMeta {
            native_id: "native".into(),
            project: text("/shop"),
            project_digest: text("digest"),
            remote: text("example.com/dev/shop"),
            branch: text("main"),
            name: text(name),
            saved: Some(Box::new(saved)),
            models: vec!["one".into(), "two".into()],
            precedence: -3,
            created: Time::from_millis(1000),
            ..SessionMeta::default()
        };
        let requests = vec![Request { tokens: Tokens { input: 5, ..Tokens::default() }, ..Request::default() }];
        SessionStats {
            spawned: vec![SessionId::of("child")],
            ..SessionStats::of(&Session { about, requests, ..Session::default() })
        }
    }

    #[test]
    fn stats_come_back_as_they_were() -> Result<()> {
        for stats in [stats("Cart", "Asked “Cart”."), stats("Cart", ""), stats("", "Totals")] {
            let packed = PackedStats::from_bytes(PackedStats::pack(stats.clone())?.bytes())?;
            assert_eq!((packed.title_and_native_id(), packed.unpack()), ((&*stats.title, "native"), stats.clone()));
        }
        Ok(())
    }

    #[test]
    fn any_changed_byte_is_noticed() -> Result<()> {
        let packed = PackedStats::pack(stats("Cart", "Totals"))?;
        for offset in 0..packed.bytes().len() {
            let mut bytes = packed.bytes().to_vec();
            bytes[offset] ^= 1;
            assert!(PackedStats::from_bytes(&bytes).is_err());
        }
        Ok(())
    }
}
