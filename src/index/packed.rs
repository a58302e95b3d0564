//! A session's facts as they are stored. A command needs a little of every session and all of only a few, so that
//! little comes first, where it can be read without allocating or touching the rest.

use std::mem::take;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::database::DamagedValue;
use super::document::SessionStats;
use crate::model::session::{Charge, Inherited, Origin, Parent, SessionId, SessionMeta, Time, Tokens};

/// Whole facts, as a checksum has shown, so that unpacking them later cannot fail.
#[derive(Clone)]
pub struct Packed(Arc<[u8]>);

/// What the catalog orders, links and adds up.
#[derive(Serialize, Deserialize)]
pub struct Head<'a> {
    /// The first two, which [`Packed::names`] reads alone.
    names: (&'a [u8], &'a [u8]),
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
    /// A [`Workspace`]. Many sessions have the same, so it is decoded once for them all.
    workspace: &'a [u8],
    pub recorded_agent: Option<&'a str>,
    pub tokens: Option<Tokens>,
    pub charges: Vec<Charge>,
    pub spawned: Vec<SessionId>,
    pub unnamed_spawns: usize,
}

impl Head<'_> {
    fn workspace(&self) -> Workspace {
        unpack(self.workspace)
    }
}

/// Where a session took place, and with which models.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Workspace {
    pub project: Option<String>,
    pub project_digest: Option<String>,
    pub remote: Option<String>,
    pub branch: Option<String>,
    pub models: Vec<String>,
    /// For a record, `projects/<name>`.
    pub project_folder: String,
}

/// The sites that have been decoded so far.
#[derive(Default)]
pub struct Workspaces(HashMap<Box<[u8]>, Arc<Workspace>>);

impl Workspaces {
    pub fn of(&mut self, head: &Head) -> Arc<Workspace> {
        if let Some(known) = self.0.get(head.workspace) {
            return Arc::clone(known);
        }
        Arc::clone(self.0.entry(head.workspace.into()).or_insert(Arc::new(head.workspace())))
    }
}

const CHECKSUM: usize = size_of::<u64>();

impl Packed {
    /// What is long moves to the head, and [`stats`](Self::stats) puts it back.
    pub fn of(mut stats: SessionStats) -> Result<Self> {
        let (title, about) = (take(&mut stats.title), &mut stats.about);
        let native_id = take(&mut about.native_id);
        let cut_title =
            |other: &mut String| other.find(&title).inspect(|at| other.replace_range(*at..at + title.len(), ""));
        let cuts = other_titles(about).map(|other| other.and_then(cut_title));
        let workspace = Workspace {
            project: about.project.take(),
            project_digest: about.project_digest.take(),
            remote: about.remote.take(),
            branch: about.branch.take(),
            models: take(&mut about.models),
            project_folder: about.saved.as_ref().map(|saved| saved.project_folder().to_owned()).unwrap_or_default(),
        };
        let recorded_agent = about.saved.as_mut().map(|saved| take(&mut saved.agent));
        let head = Head {
            names: (title.as_bytes(), native_id.as_bytes()),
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
            workspace: &postcard::to_vec(&workspace)?,
            recorded_agent: recorded_agent.as_deref(),
            tokens: stats.tokens.take(),
            charges: take(&mut stats.charges),
            spawned: take(&mut stats.spawned),
            unnamed_spawns: stats.unnamed_spawns,
        };
        let body = postcard::to_vec(&(head, cuts, &stats))?;
        Ok(Self([&xxh3_64(&body).to_le_bytes(), &body[..]].concat().into()))
    }

    pub fn stats(&self) -> SessionStats {
        let (head, cuts, mut stats): (Head, [Option<usize>; 2], SessionStats) = self.start();
        let ((title, native_id), workspace, about) = (self.names(), head.workspace(), &mut stats.about);
        for (other, at) in other_titles(about).into_iter().zip(cuts).filter_map(|(other, at)| other.zip(at)) {
            other.insert_str(at, title);
        }
        (about.project, about.project_digest) = (workspace.project, workspace.project_digest);
        (about.remote, about.branch, about.precedence) = (workspace.remote, workspace.branch, head.precedence);
        (about.native_id, about.models) = (native_id.to_owned(), workspace.models);
        about.saved.iter_mut().zip(head.recorded_agent).for_each(|(saved, agent)| saved.agent.push_str(agent));
        let Head { started, ended, tokens, charges, spawned, .. } = head;
        SessionStats { title: title.to_owned(), started, ended, tokens, charges, spawned, ..stats }
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        match bytes.split_first_chunk() {
            Some((sum, body)) if u64::from_le_bytes(*sum) == xxh3_64(body) => Ok(Self(bytes.into())),
            _ => Err(DamagedValue.into()),
        }
    }

    pub fn in_column(row: &rusqlite::Row, column: usize) -> Result<Self> {
        Self::from_bytes(row.get_ref(column)?.as_blob().map_err(rusqlite::Error::from)?)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn start<'a, T: Deserialize<'a>>(&'a self) -> T {
        unpack(&self.0[CHECKSUM..])
    }

    /// Its title and its native id.
    pub fn names(&self) -> (&str, &str) {
        self.start()
    }

    pub fn head(&self) -> Head<'_> {
        self.start()
    }
}

/// They mostly repeat the title.
fn other_titles(about: &mut SessionMeta) -> [Option<&mut String>; 2] {
    [about.name.as_mut(), about.saved.as_mut().map(|saved| &mut saved.headline)]
}

fn unpack<'a, T: Deserialize<'a>>(checked: &'a [u8]) -> T {
    postcard::from_bytes(checked).expect("the index's version changes with what it stores")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::session::{Request, Saved, Session};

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
    fn facts_come_back_as_they_were() -> Result<()> {
        for stats in [stats("Cart", "Asked “Cart”."), stats("Cart", ""), stats("", "Totals")] {
            let packed = Packed::from_bytes(Packed::of(stats.clone())?.bytes())?;
            assert_eq!((packed.names(), packed.stats()), ((&*stats.title, "native"), stats.clone()));
        }
        Ok(())
    }

    #[test]
    fn any_changed_byte_is_noticed() -> Result<()> {
        let packed = Packed::of(stats("Cart", "Totals"))?;
        for at in 0..packed.bytes().len() {
            let mut bytes = packed.bytes().to_vec();
            bytes[at] ^= 1;
            assert!(Packed::from_bytes(&bytes).is_err());
        }
        Ok(())
    }
}
