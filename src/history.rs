//! A user's whole history: the stores, the index over them, and reading a session from either.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::agents::{self, Agent, Registry, Source, Store, fetch};
use crate::archive::{ARCHIVE, Archive, Kept, Shelf};
use crate::config::Config;
use crate::environment::Environment;
use crate::exclusions::Exclusions;
use crate::forgotten::Forgotten;
use crate::index::{self, Catalog, Entry, Freshness, Index, LookupError, Progress, Refresh};
use crate::lineage::{self, Segment};
use crate::memory::{self, Record};
use crate::session::{KeepBodies, Origin, Recorder, Session, SessionId, Sink, ToolKind};

#[derive(Debug, thiserror::Error)]
#[error("the session {0} has just been deleted, or is no longer in its file")]
struct Gone(SessionId);

pub struct History {
    pub environment: Environment,
    pub config: Config,
    pub agents: Registry,
    pub index: Index,
    /// Where to look, each place once.
    pub folders: Vec<Store>,
    pub exclusions: Exclusions,
}

impl History {
    /// The history of the agents that everywhere knows. Nothing is read until it is asked for.
    pub fn open(environment: Environment) -> Result<Self> {
        Self::with_agents(environment, agents::ALL)
    }

    pub fn with_agents(environment: Environment, agents: Registry) -> Result<Self> {
        let config = Config::load(&environment)?;
        let folders = folders(&environment, &config, agents)?;
        let exclusions = Exclusions::new(&environment, &config.exclude);
        Ok(Self { exclusions, index: Index::at(&environment.cache_folder()), environment, config, agents, folders })
    }

    /// All that the index reads: the agents' stores, their shelves in the archive, and the memory repo.
    pub fn stores(&self) -> Vec<Store> {
        let shelves = self.archive().shelves();
        let mut stores = self.agents_stores(&shelves);
        stores.extend(shelves.into_iter().map(|Shelf { root }| Store { agent: ARCHIVE, root, configured: false }));
        stores.push(Store { agent: memory::MEMORY, root: self.memory_root(), configured: false });
        stores
    }

    fn agents_stores(&self, shelves: &[Shelf]) -> Vec<Store> {
        let mut stores = Vec::<Store>::new();
        for folder in self.folders.iter() {
            for store in folder.agent.stores(&folder.root).into_iter().map(|root| Store { root, ..folder.clone() }) {
                let same = |other: &Store| {
                    other.root == store.root && other.agent.profile().name == store.agent.profile().name
                };
                if !stores.iter().any(same) {
                    stores.push(store);
                }
            }
        }
        // A hook may have seen a store that this run's variables do not name. One that left the config file stays out.
        for shelf in shelves {
            if !stores.iter().any(|store| shelf.is_of(store)) {
                stores.extend(shelf.store().ok().filter(|store| !store.configured));
            }
        }
        stores
    }

    pub fn archive(&self) -> Archive {
        Archive::of(&self.environment)
    }

    /// Brings the archive's copies of the sessions of the `wanted` agents up to date.
    pub fn keep_copies(&self, wanted: impl Fn(&str) -> bool) -> Result<Kept> {
        let mut stores = self.agents_stores(&self.archive().shelves());
        stores.retain(|store| wanted(store.agent.profile().name));
        self.archive().keep(&stores, &self.environment, &self.memory_root())
    }

    pub fn forgotten(&self) -> Forgotten {
        Forgotten::load(&self.environment, &self.memory_root())
    }

    /// Whether the user keeps this session from being saved, and from being given to an agent.
    pub fn is_excluded(&self, entry: &Entry) -> bool {
        self.exclusions.has_session(entry)
    }

    pub fn memory_root(&self) -> PathBuf {
        memory::root(&self.environment, &self.config)
    }

    /// This machine's name in the records.
    pub fn machine(&self) -> String {
        let host = || rustix::system::uname().nodename().to_string_lossy().trim_end_matches(".local").to_owned();
        self.config.machine.clone().unwrap_or_else(host)
    }

    /// Brings the index up to date, waiting at most `patience` for another process that is doing the same.
    pub fn refresh(&self, patience: Duration, report: &mut dyn FnMut(Progress) -> bool) -> Result<Freshness> {
        self.fetch(fetch::PAUSE);
        // Whoever refreshes wants the catalog next, and mostly nothing has changed.
        let (forgotten, meanwhile) = (&self.forgotten(), &|| _ = self.catalog());
        self.index.refresh(&self.stores(), Refresh { patience, rebuild: false, forgotten, meanwhile, report })
    }

    pub fn rebuild(&self, report: &mut dyn FnMut(Progress) -> bool) -> Result<Freshness> {
        self.fetch(Duration::ZERO);
        self.index.refresh(
            &self.stores(),
            Refresh { patience: Duration::MAX, rebuild: true, forgotten: &self.forgotten(), meanwhile: &|| (), report },
        )
    }

    /// Leaves no trace of forgotten sessions in the cache: not in the index's free pages, nor in the files beside it.
    pub fn scrub_index(&self) -> Result<()> {
        self.index.remove_copies();
        let (forgotten, report) = (&self.forgotten(), &mut |_| true);
        self.index.refresh(
            &self.stores(),
            Refresh { patience: Duration::MAX, rebuild: true, forgotten, meanwhile: &|| (), report },
        )?;
        self.index.overwrite_old_pages()
    }

    /// The segments of all records of hand-offs, this machine's and the others'.
    pub fn lineage(&self) -> Vec<Segment> {
        lineage::recorded(&self.environment, &self.memory_root())
    }

    /// The stores that hold copies of what is on a server.
    pub fn fetched_stores(&self) -> impl Iterator<Item = &Store> {
        self.folders
            .iter()
            .filter(|store| store.configured && store.root == fetch::folder(&self.environment, store.agent))
    }

    fn fetch(&self, pause: Duration) {
        let patience = Duration::from_secs(self.config.fetch_seconds.into());
        self.fetched_stores().for_each(|store| fetch::run(&self.environment, store, pause, patience));
    }

    /// Runs `work`, and if the index turns out to be damaged, once more with an empty one. If it misses a session
    /// while another process changes the index, as a rebuild does, it is run again too. `work` should refresh.
    pub fn recovering<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        const MOST_RUNS: usize = 5;
        let is_miss =
            |error: &anyhow::Error| error.is::<Gone>() || matches!(error.downcast_ref(), Some(LookupError::Unknown(_)));
        for _ in 1..MOST_RUNS {
            let revision = self.index.revision().ok();
            match work() {
                Err(error) if index::is_damage(&error) => return self.index.discard().and_then(|()| work()),
                Err(error) if is_miss(&error) && self.index.revision().ok() != revision => {}
                outcome => return outcome,
            }
        }
        work()
    }

    /// The catalog once the index is up to date, however long that takes, with no word of progress.
    pub fn complete_catalog(&self) -> Result<Arc<Catalog>> {
        self.recovering(|| self.refresh(Duration::MAX, &mut |_| true).and_then(|_| self.catalog()))
    }

    pub fn catalog(&self) -> Result<Arc<Catalog>> {
        self.index.catalog(self.agents, &self.config.prices)
    }

    /// The root of the store that a session is in, and its source there.
    pub fn source(&self, entry: &Entry) -> Result<(PathBuf, Source)> {
        self.index.source(entry)?.ok_or_else(|| Gone(entry.id).into())
    }

    /// The root of the agent's store that a session is in, or was deleted from.
    pub fn store_root(&self, entry: &Entry) -> Result<PathBuf> {
        let (root, _) = self.source(entry)?;
        if entry.about.origin == Origin::Archive { Ok(Shelf { root }.store()?.root) } else { Ok(root) }
    }

    /// Passes a session's source through `sink`.
    pub fn read_into(&self, entry: &Entry, sink: &mut dyn Sink) -> Result<Vec<Session>> {
        let (root, source) = self.source(entry)?;
        let mut recorder = Recorder::new(sink);
        entry.reader.read(&root, &source, &mut recorder)?;
        Ok(recorder.finish().0)
    }

    /// Reads a session whole, as it is now, and adds what only the catalog knows.
    pub fn read(&self, catalog: &Catalog, entry: &Entry) -> Result<Session> {
        self.read_until(catalog, entry, &|| false)
    }

    /// Like [`read`](Self::read), but leaves off as soon as `stop` says that the result is no longer wanted.
    pub fn read_until(&self, catalog: &Catalog, entry: &Entry, stop: &dyn Fn() -> bool) -> Result<Session> {
        let mut bodies = KeepBodies::new(self.index.path().parent().unwrap_or(Path::new("/")), stop);
        let found = self.read_into(entry, &mut bodies)?.into_iter().find(|session| session.about.id() == entry.id);
        let mut session = found.ok_or(Gone(entry.id))?;
        let about = &mut session.about;
        (about.parent, about.project) = (entry.about.parent, entry.about.project.clone());
        (about.inherited, about.origin) = (entry.about.inherited, entry.about.origin);
        about.inherited.turns = about.inherited.turns.min(session.turns.len());
        session.summary =
            entry.record.as_ref().map(|record| Record::read(&self.memory_root().join(&record.saved.folder)).summary());
        link_subagents(&mut session, catalog, entry);
        Ok(session)
    }
}

/// Gives calls the sub-agents that name them. Those that are left are paired with the calls that are left, in order.
fn link_subagents(session: &mut Session, catalog: &Catalog, entry: &Entry) {
    let named: foldhash::HashSet<_> = session.calls().filter_map(|call| call.subagent).collect();
    let mut unnamed: Vec<&Entry> =
        entry.subagents.iter().map(|at| &catalog[*at]).filter(|it| !named.contains(&it.id)).collect();
    unnamed.sort_by_key(|subagent| subagent.started);
    let (claiming, rest): (Vec<&Entry>, Vec<&Entry>) =
        unnamed.into_iter().partition(|it| it.about.started_by_call.is_some());
    let claims: foldhash::HashMap<_, _> =
        claiming.iter().map(|it| (it.about.started_by_call.as_deref(), it.id)).collect();
    let mut rest = rest.into_iter().map(|subagent| subagent.id);
    let calls = session.turns.iter_mut().flat_map(|turn| &mut turn.calls);
    for call in calls.filter(|call| call.kind == ToolKind::Spawn && call.subagent.is_none()) {
        let next = || if call.failed { None } else { rest.next() };
        call.subagent = claims.get(&Some(call.id.as_str())).copied().or_else(next);
    }
}

fn folders(environment: &Environment, config: &Config, agents: Registry) -> Result<Vec<Store>> {
    let resolve = |path: &toml::Spanned<PathBuf>| match path.get_ref() {
        written if written.is_absolute() || written.starts_with("~") => Ok(environment.resolve(written)),
        _ => Err(config.fault(path.span(), "a folder must start with `/` or `~`")),
    };
    let homes = config.homes.iter().map(|home| resolve(home).map(Environment::at)).collect::<Result<Vec<_>>>()?;
    let mut folders = Vec::new();
    for &agent in agents {
        let own = agent.folders(environment).into_iter().map(|root| (root, false));
        let others = homes.iter().flat_map(|home| agent.folders(home)).map(|root| (root, true));
        folders.extend(own.chain(others).map(|(root, configured)| Store { agent, root, configured }));
    }
    for (name, roots) in &config.stores {
        let agent = agents::require(agents, name.get_ref()).map_err(|cause| config.fault(name.span(), &cause))?;
        for root in roots {
            folders.push(Store { agent, root: resolve(root)?, configured: true });
        }
    }
    for name in &config.fetch {
        let agent = agents::require(agents, name.get_ref()).map_err(|cause| config.fault(name.span(), &cause))?;
        // The demo's stand-ins fetch nothing, but the setting is right or wrong whoever reads it.
        if agents::named(agents::ALL, name.get_ref()).and_then(Agent::fetcher).is_none() {
            return Err(config.fault(name.span(), &format!("{} has no server to fetch from", agent.profile().product)));
        }
        folders.push(Store { agent, root: fetch::folder(environment, agent), configured: true });
    }
    Ok(folders)
}
