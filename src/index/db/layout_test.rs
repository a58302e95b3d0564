//! Compares the stored layout with the snapshot for this index version, so that a forgotten version bump fails.
//!
//! Postcard stores no field names. Within each sample the fields have different values, so that a reordering shows too.

use std::fs;
use std::path::Path;

use serde::Serialize;

use super::packed::PackedStats;
use super::stored::{ForkAdjustment, RewoundPrompt};
use super::{FILE_NAME, SCHEMA};
use crate::index::catalog::startup::{SnapshotFile, SnapshotRow};
use crate::index::terms::pairs::PairFilterBuilder;
use crate::index::terms::segment::SegmentBuilder;
use crate::index::{
    CallEntry, EditKind, Facets, Field, FoundSecrets, HashedLine, IndexedEdit, Posting, ProseText, ReadDiagnostics,
    RowId, SessionStats, SkillEntry, Table, Timeline,
};
use crate::model::pricing::Cost;
use crate::model::project::Landmarks;
use crate::model::session::{
    Billing, Charge, Commit, Conclusion, FileAccess, Footprint, GitActivity, Inherited, Interruption, Mark, Origin,
    Parent, Problems, PullRequest, Relation, Request, Saved, SessionId, SessionMeta, Stretch, Tier, Time, Tokens,
    ToolKind,
};
use crate::model::store::{Source, StoreKind};

const TOKENS: Tokens = Tokens { input: 1, output: 2, cache_read: 3, cache_write: 4 };
const INHERITED: Inherited = Inherited { turns: 5, requests: 6 };
const BILLING: Billing = Billing { tier: Tier::Flex, is_us_only: true };
const CHARGE: Charge = Charge {
    model: Some(7),
    billing: BILLING,
    is_partial: false,
    above: 8,
    tokens: TOKENS,
    long_cache_write: 9,
    recorded: Some(0.5),
};

fn text(value: &str) -> Option<String> {
    Some(value.to_owned())
}

fn git() -> GitActivity {
    let commit = Commit {
        hash: text("hash"),
        former_hashes: vec!["former".into()],
        subject: "subject".into(),
        body: "body".into(),
        branch: text("branch"),
        turn: 1,
        time: Time::from_millis(4000),
    };
    let pull_request = PullRequest {
        number: 2,
        url: "url".into(),
        title: text("title"),
        opened: true,
        turn: 3,
        time: Time::from_millis(5000),
    };
    let unconfirmed_commits = vec![Commit { hash: None, ..commit.clone() }];
    GitActivity { commits: vec![commit], pull_requests: vec![pull_request], unconfirmed_commits }
}

fn stats() -> SessionStats {
    let start = Time::from_millis(6000).unwrap();
    let cost = Cost { usd: Some(0.75), unpriced_tokens: 16, is_incomplete: true };
    let saved = Saved {
        folder: "projects/shop/sessions/cart".into(),
        agent: "agent".into(),
        tags: vec!["tag".into()],
        headline: "headline".into(),
        retry: true,
        is_shared: false,
        turns: Some(10),
        has_edited_title: true,
        activity: vec![Stretch { start, end: start.plus_millis(1), cost }],
    };
    let about = SessionMeta {
        native_id: "native".into(),
        former_id: Some(SessionId::of("former")),
        project: text("project"),
        project_digest: text("digest"),
        name: text("name"),
        branch: text("branch"),
        remote: text("remote"),
        machine: text("machine"),
        origin: Origin::Record,
        saved: Some(Box::new(saved)),
        provider: text("provider"),
        cli_version: text("version"),
        models: vec!["model".into()],
        headless: false,
        parent: Some(Parent { id: SessionId::of("parent"), relation: Relation::Fork }),
        started_by_call: text("call"),
        inherited: INHERITED,
        created: Time::from_millis(1000),
        precedence: -11,
        git: git(),
    };
    SessionStats {
        id: SessionId::of("native"),
        about,
        title: "title".into(),
        started: Time::from_millis(2000),
        ended: Time::from_millis(3000),
        turns: 12,
        prompts: 13,
        calls: 14,
        tokens: Some(TOKENS),
        charges: vec![CHARGE],
        spawned: vec![SessionId::of("child")],
        unnamed_spawns: 15,
        pushed_to: text("pushed"),
        landmarks: Landmarks::default(),
        conclusion: Conclusion {
            outcome: text("outcome"),
            open_todos: vec!["item".into()],
            question: text("question"),
            interruption: Some(Interruption::MidWork),
        },
    }
}

fn timeline() -> Timeline {
    let request = Request {
        key: Some(5),
        time: Time::from_millis(2000),
        model: Some(6),
        turns: 7,
        tokens: TOKENS,
        long_cache_write: 8,
        billing: BILLING,
        is_partial: false,
        cost: Some(0.25),
    };
    Timeline {
        turn_times: vec![Time::from_millis(1000), None],
        prompts: vec![9],
        rewound_prompts: vec![RewoundPrompt { turn: 14, time: Time::from_millis(3000) }],
        requests: vec![request],
        calls: vec![CallEntry { key: 10, turn: 11, call: 12, tool: Some(13), failed: true }],
    }
}

fn facets() -> Facets {
    let mut footprint = Footprint::default();
    footprint.directories.insert("directory".into());
    footprint.paths.insert("path".into());
    Facets {
        tools: vec![("tool".into(), ToolKind::Edit)],
        files: vec![FileAccess { path: "file".into(), changed: true }],
        skills: vec![SkillEntry { name: "skill".into(), turn: 2, by_model: true, failed: false }],
        footprint,
    }
}

fn edit() -> IndexedEdit {
    IndexedEdit {
        path: "path".into(),
        turn: 2,
        call: 3,
        time: Time::from_millis(1000),
        kind: EditKind::Replace { may_start_mid_line: true, may_end_mid_line: false },
        lines: vec![HashedLine { hash: 4, length: 5, first: 6, is_added: true }],
        removed: Vec::new(),
    }
}

fn tool_kinds() -> Vec<ToolKind> {
    use ToolKind::*;
    vec![
        Shell, Script, Read, Search, WebSearch, WebFetch, Write, Edit, Todo, Spawn, Coordinate, Plan, Skill, Ask,
        Message, Browser, Mcp, Other,
    ]
}

fn encoded(value: impl Serialize) -> String {
    hex::encode(postcard::to_vec(&value).unwrap())
}

fn segment(table: Table) -> String {
    let texts = [(3, Field::Input), (3, Field::Output), (500, Field::Output)];
    let keys = texts.map(|(row, field)| table.key(Posting { row: RowId(row), field, passage: 2 }));
    let mut builder = SegmentBuilder::new(table, vec![RowId(3), RowId(500)]);
    builder.add("word", keys.into_iter());
    let segment = builder.finish();
    encoded((segment.base, &segment.rows, &segment.blocks[0].last_word, &segment.blocks[0].bytes))
}

fn pair_filter() -> String {
    let mut builder = PairFilterBuilder::default();
    builder.add("Fix parseConfig, Crème");
    hex::encode(builder.finish())
}

fn layout() -> String {
    let source = Source {
        key: "key".into(),
        files: vec!["file".into()],
        name: text("name"),
        lines: vec!["line".into()],
        stamp: Default::default(),
    };
    let problems =
        Problems { unknown_records: [("kind".to_owned(), 2)].into(), damaged_records: 3, first_damage: text("damage") };
    let adjustment = ForkAdjustment {
        parent: SessionId::of("parent"),
        inherited: INHERITED,
        tokens: Some(TOKENS),
        charges: vec![CHARGE],
        started: Time::from_millis(1000),
    };
    let startup_row = SnapshotRow {
        agent: "agent",
        row: RowId(4),
        origin: Origin::Archive,
        project: Some("project"),
        project_name: "name",
        packed: &[5],
    };
    let samples = [
        ("PackedStats", hex::encode(PackedStats::pack(stats()).unwrap().bytes())),
        ("SessionStats", encoded(stats())),
        ("ForkAdjustment", encoded(adjustment)),
        ("Mark", encoded(Mark { key: 2, turn: 3, carried: true })),
        ("Timeline", encoded(timeline())),
        ("Facets", encoded(facets())),
        ("IndexedEdit", encoded(edit())),
        ("ProseText", encoded(ProseText { turn: 1, place: Field::Reply, text: "text" })),
        ("Source", encoded(source)),
        ("ReadDiagnostics", encoded(ReadDiagnostics { error: text("error"), problems })),
        ("FoundSecrets", encoded(FoundSecrets { values: vec!["value".into()], removed_text: "removed".into() })),
        ("SnapshotFile", encoded(SnapshotFile { sessions: 2, headless: 3, rows: vec![startup_row] })),
        ("Prose segment", segment(Table::Prose)),
        ("Tool segment", segment(Table::Tools)),
        ("Pair filter", pair_filter()),
        ("Field", encoded(Field::ALL)),
        ("Origin", encoded([Origin::Live, Origin::Archive, Origin::Record])),
        ("Relation", encoded([Relation::Handoff, Relation::Fork, Relation::Subagent])),
        ("ToolKind", encoded(tool_kinds())),
        ("StoreKind", encoded([StoreKind::Agent as u8, StoreKind::Archive as u8, StoreKind::Memory as u8])),
    ];
    let lines: Vec<String> = samples.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
    format!("{}{SCHEMA}", lines.concat())
}

#[test]
fn the_stored_layout_changes_only_with_the_index_version() {
    let snapshot = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/index/db").join(FILE_NAME).with_extension("layout");
    let Ok(expected) = fs::read_to_string(&snapshot) else {
        fs::write(&snapshot, layout()).unwrap();
        panic!("This index version had no snapshot. Commit {}, and delete the old one.", snapshot.display());
    };
    assert_eq!(
        layout(),
        expected,
        "What the index stores has changed. Raise the index version in FILE_NAME in src/index/db/mod.rs, then run this \
         test again to record the new layout."
    );
}
