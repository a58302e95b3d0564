//! A conversation's database of protobuf messages. It is the only record of tokens. Its calls are not decoded.

use std::path::Path;

use anyhow::Result;
use prost::Message;
use rusqlite::Connection;

use crate::agents::TableRows;
use crate::agents::support::{paths, sqlite};
use crate::model::session::{Recorder, Request, Time, Tokens, Turn, TurnKind};

/// What the archive keeps of a conversation's database: the tables that are read.
pub const TABLES: &[TableRows] = &[
    TableRows { table: "steps", query: "SELECT * FROM steps", lookup_column: None },
    TableRows { table: "gen_metadata", query: "SELECT * FROM gen_metadata", lookup_column: None },
    TableRows {
        table: "trajectory_metadata_blob",
        query: "SELECT * FROM trajectory_metadata_blob",
        lookup_column: None,
    },
];

#[derive(Message)]
struct Step {
    #[prost(message, optional, tag = "5")]
    metadata: Option<StepMetadata>,
    #[prost(message, optional, tag = "19")]
    prompt: Option<Prompt>,
    #[prost(message, optional, tag = "20")]
    reply: Option<Reply>,
    #[prost(message, optional, tag = "30")]
    checkpoint: Option<Checkpoint>,
}

#[derive(Message)]
struct StepMetadata {
    #[prost(message, optional, tag = "1")]
    created: Option<Timestamp>,
}

#[derive(Message)]
struct Timestamp {
    #[prost(int64, tag = "1")]
    seconds: i64,
}

#[derive(Message)]
struct Prompt {
    #[prost(string, tag = "2")]
    text: String,
}

#[derive(Message)]
struct Reply {
    #[prost(string, tag = "1")]
    text: String,
    #[prost(string, tag = "3")]
    thinking: String,
}

#[derive(Message)]
struct Checkpoint {
    #[prost(string, tag = "4")]
    title: String,
}

#[derive(Message)]
struct Generated {
    #[prost(message, optional, tag = "1")]
    generation: Option<Generation>,
}

#[derive(Message)]
struct Generation {
    #[prost(message, optional, tag = "4")]
    usage: Option<Usage>,
    #[prost(string, tag = "19")]
    model_id: String,
    #[prost(string, tag = "21")]
    model_name: String,
}

#[derive(Message)]
struct Usage {
    #[prost(uint64, tag = "2")]
    input: u64,
    #[prost(uint64, tag = "3")]
    output: u64,
    #[prost(uint64, tag = "5")]
    cache_read: u64,
}

#[derive(Message)]
struct Trajectory {
    #[prost(message, repeated, tag = "1")]
    workspaces: Vec<Workspace>,
    #[prost(string, repeated, tag = "7")]
    uris: Vec<String>,
}

#[derive(Message)]
struct Workspace {
    #[prost(string, tag = "1")]
    uri: String,
    #[prost(string, tag = "2")]
    root_uri: String,
}

pub struct Database(Connection);

impl Database {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self(sqlite::open(path)?))
    }

    /// Adds the tokens and the directory, and the turns if no transcript gave them.
    pub fn read(&self, recorder: &mut Recorder) -> Result<()> {
        if recorder.turns().is_empty() {
            self.for_each_row("steps", "step_payload", recorder, step)?;
        }
        // Requests have no time of their own, but there is one for each reply.
        let replies = recorder.turns().iter().filter(|turn| turn.kind == TurnKind::Reply);
        let mut times = replies.map(|turn| turn.time).collect::<Vec<_>>().into_iter();
        let mut time = None;
        self.for_each_row("gen_metadata", "data", recorder, |recorder, row: Generated| {
            let Generation { usage, model_id, model_name } = row.generation.unwrap_or_default();
            let model = recorder.model(if model_name.is_empty() { &model_id } else { &model_name });
            time = times.next().flatten().or(time);
            if let Some(Usage { input, output, cache_read }) = usage {
                let tokens = Tokens { input, output, cache_read, cache_write: 0 };
                recorder.request(Request { time, model, tokens, ..Request::default() });
            }
        })?;
        self.for_each_row("trajectory_metadata_blob", "data", recorder, |recorder, row: Trajectory| {
            let uris = row.workspaces.into_iter().flat_map(|workspace| [workspace.uri, workspace.root_uri]);
            recorder.about().project = uris.chain(row.uris).find_map(|uri| paths::from_uri(&uri));
        })
    }

    fn for_each_row<Decoded: Message + Default>(
        &self,
        table: &str,
        column: &str,
        recorder: &mut Recorder,
        mut visit: impl FnMut(&mut Recorder, Decoded),
    ) -> Result<()> {
        if !self.0.table_exists(None, table)? {
            return Ok(());
        }
        let order = if self.0.column_exists(None, table, "idx")? { "ORDER BY idx" } else { "" };
        let mut query = self.0.prepare(&format!("SELECT {column} FROM {table} {order}"))?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            match Decoded::decode(sqlite::bytes(row, 0)?) {
                Ok(decoded) => visit(recorder, decoded),
                Err(error) => recorder.damaged(|| format!("a row of {table}: {error}")),
            }
        }
        Ok(())
    }
}

fn step(recorder: &mut Recorder, step: Step) {
    let created = step.metadata.and_then(|metadata| metadata.created);
    let time = created.and_then(|created| Time::from_millis(created.seconds.checked_mul(1000)?));
    if let Some(prompt) = step.prompt {
        recorder.prompt(time, prompt.text.trim(), 0);
    } else if let Some(reply) = step.reply {
        let turn = recorder.push(Turn::new(TurnKind::Reply, time, reply.text));
        recorder.think(turn, &reply.thinking);
    } else if let Some(checkpoint) = step.checkpoint.filter(|checkpoint| !checkpoint.title.is_empty()) {
        recorder.about().name.get_or_insert(checkpoint.title);
    }
}
