//! Reading the `sessions` table into entries.

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::Connection;

use super::{Catalog, diverged};
use crate::agents::{self, Agent, Registry};
use crate::index::db::packed::{PackedStats, WorkspaceCache};
use crate::index::db::stored::ForkAdjustment;
use crate::index::db::stores::indexed_stores;
use crate::index::{Entry, RowId, db};
use crate::model::pricing::Prices;
use crate::model::session::{Charge, Origin};
use crate::model::store::StoreKind;
use crate::platform::environment::Environment;

impl Catalog {
    pub(in crate::index) fn load(
        database: &Connection,
        agents: Registry,
        prices: &Prices,
        environment: &Environment,
    ) -> Result<Self> {
        let snapshot = database.unchecked_transaction()?;
        let stores = store_owners(&snapshot, agents)?;
        let mut entries = Vec::with_capacity(db::count_sessions(&snapshot)?);
        let mut workspaces = WorkspaceCache::default();
        let mut cost = prices.calculator();
        let mut set_cost = |entry: &mut Entry, charges: &[Charge]| {
            entry.total_cost =
                charges.iter().map(|charge| cost(charge, charge.model_among(&entry.workspace.models))).sum();
        };
        let mut query = snapshot.prepare_cached("SELECT id, store, source, part, facts, settled FROM sessions")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let store: RowId = row.get(1)?;
            let Some(&(store_kind, store_agent)) = stores.get(&store) else { continue };
            let mut packed = PackedStats::from_column(row, 4)?;
            if let Some(adjustment) = db::decode::<ForkAdjustment>(row, 5)? {
                let mut stats = packed.unpack();
                adjustment.apply(&mut stats);
                packed = PackedStats::pack(stats)?;
            }
            let header = packed.header();
            let agent = header.recorded_agent.and_then(|name| agent_recorded_as(agents, name)).unwrap_or(store_agent);
            let mut entry = Entry::new(agent, row.get(0)?, &packed, &header, workspaces.decode(&header));
            entry.store_kind = store_kind;
            entry.store = store;
            entry.source = row.get(2)?;
            entry.part = row.get::<_, u32>(3)? as usize;
            if store_kind == StoreKind::Archive {
                entry.origin = Origin::Archive;
            }
            set_cost(&mut entry, &header.charges);
            entries.push(entry);
        }
        diverged::separate(&snapshot, &mut entries, set_cost)?;
        let mut catalog = Self::new(entries);
        catalog.group_projects(environment);
        Ok(catalog)
    }
}

/// Returns the kind of each store and the agent whose sessions it holds, by the store's row. The stores of agents that
/// are not in the registry are left out.
fn store_owners(database: &Connection, agents: Registry) -> Result<HashMap<RowId, (StoreKind, &'static dyn Agent)>> {
    let mut owners = HashMap::default();
    for store in indexed_stores(database)? {
        let agent = match store.id.kind {
            // Each record names its own agent.
            StoreKind::Memory => Some(agents::UNKNOWN),
            StoreKind::Agent | StoreKind::Archive => agents::named(agents, &store.id.agent),
        };
        if let Some(agent) = agent {
            owners.insert(store.row, (store.id.kind, agent));
        }
    }
    Ok(owners)
}

/// Finds the agent that a record in the memory repo names.
fn agent_recorded_as(agents: Registry, name: &str) -> Option<&'static dyn Agent> {
    agents
        .iter()
        .copied()
        .find(|agent| agent.recorded_as().eq_ignore_ascii_case(name) || agent.profile().name.eq_ignore_ascii_case(name))
}
