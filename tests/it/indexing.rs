use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::Duration;

use everywhere::features::history::History;
use everywhere::index::{Freshness, Progress};
use everywhere::platform::environment::Environment;
use serde_json::json;

use crate::fixtures::{Claude, Codex, thread};
use crate::home::Home;

pub fn index_file(home: &Home) -> std::path::PathBuf {
    let files = home.path.join(".cache/everywhere").read_dir().unwrap().map(|entry| entry.unwrap().path());
    files.into_iter().find(|path| path.extension().is_some_and(|extension| extension == "db")).unwrap()
}

#[test]
fn only_what_changed_is_read_again_and_only_the_cache_is_written() {
    let home = Home::new();
    let first_file = Claude::new("a").prompt("One").write(&home);
    Claude::new("b").prompt("Old").write(&home);
    let before = home.contents();
    let counts =
        |read, removed, sessions| json!({"sessions": sessions, "read": read, "removed": removed, "unreadable": 0});
    assert_eq!([home.json(&["index"]), home.json(&["index"])], [counts(2, 0, 2), counts(0, 0, 2)]);
    assert_eq!(home.contents(), before);
    let mode = |path: std::path::PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([index_file(&home), home.path.join(".cache/everywhere")].map(mode), [0o600, 0o700]);
    Claude::new("b").prompt("New").write(&home);
    fs::remove_file(first_file).unwrap();
    assert_eq!(home.json(&["index"]), counts(1, 1, 1));
    assert_eq!((home.found("new").len(), home.found("old").len()), (1, 0));
    assert_eq!(home.json(&["index", "--rebuild"]), counts(1, 0, 1));
}

#[test]
fn after_a_large_clean_up_searches_have_no_deleted_words_to_step_over() {
    let home = Home::new();
    Claude::new("kept").prompt("The walrus").write(&home);
    let files: Vec<_> = (0..120).map(|id| Claude::new(&format!("old{id}")).prompt("The quagga").write(&home)).collect();
    let pages = || -> u32 {
        home.text(&["index"]);
        let index = rusqlite::Connection::open(index_file(&home)).unwrap();
        let sql = "SELECT count(*) FROM blocks WHERE instr(block, CAST('uagga' AS BLOB))";
        index.query_row(sql, [], |row| row.get(0)).unwrap()
    };
    assert!(pages() > 0);
    for file in files {
        fs::remove_file(file).unwrap();
    }
    assert_eq!((pages(), home.found("walrus").len()), (0, 1));
}

#[test]
fn indexes_of_other_releases_and_drafts_go_after_a_week_untouched() {
    let home = Home::new();
    let ages = [
        ("index-v1.db", 8, false),
        ("index-v1.lock", 30, false),
        (".everywhere-draft-old", 8, false),
        (".everywhere-draft-new", 0, true),
        ("index-v2.db", 30, true),
        ("index-v2.db-shm", 1, true),
        ("notes.txt", 30, true),
    ];
    let paths = ages.map(|(name, days, _)| {
        let path = home.write(&format!(".cache/everywhere/{name}"), "x");
        crate::archive::age(&path, days);
        path
    });
    Claude::new("a").prompt("Hello").write(&home);
    home.text(&["index"]);
    assert_eq!(paths.map(|path| path.exists()), ages.map(|(.., stays)| stays));
}

#[test]
fn processes_that_start_together_share_one_index() {
    let home = Home::new();
    for id in 0..40 {
        Claude::new(&format!("s{id}")).prompt("Hello").bash("ls", "world").write(&home);
    }
    let commands =
        [&["index"][..], &["session", "search", "world"], &["index", "--rebuild"], &["session", "show", "s39"]];
    let children: Vec<_> = commands
        .iter()
        .cycle()
        .take(8)
        .map(|arguments| home.command(arguments).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap())
        .collect();
    for done in children.into_iter().map(|child| child.wait_with_output().unwrap()) {
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    }
    assert_eq!(home.listed(&[]).len(), 40);
}

#[test]
fn while_another_process_writes_a_command_answers_and_says_so() {
    let home = Home::new();
    Claude::new("a").prompt("One").write(&home);
    home.text(&["index"]);
    Claude::new("b").prompt("Two").write(&home);
    let lock = File::open(index_file(&home).with_extension("lock")).unwrap();
    lock.lock().unwrap();
    let outcome = home.run(&["session", "list"]);
    assert!(
        outcome.code == 0
            && outcome.out.contains("One")
            && !outcome.out.contains("Two")
            && outcome.err.contains("unfinished")
    );
}

#[test]
fn a_store_that_a_variable_named_outlives_a_run_without_it() {
    let mut home = Home::new();
    home.write_lines("moved/projects/p/a.jsonl", &Claude::new("a").prompt("One").rows);
    home.variables.push(("CLAUDE_CONFIG_DIR", home.path.join("moved")));
    assert_eq!(home.listed(&[]), ["a"]);
    home.variables.pop();
    assert_eq!(home.show("a")["title"], "One");
    fs::remove_dir_all(home.path.join("moved")).unwrap();
    assert!(home.listed(&[]).is_empty());
}

#[test]
fn the_config_file_adds_stores_and_homes_and_a_copy_counts_once() {
    let home = Home::new();
    let session = Claude::new("a").prompt("One");
    let rollout = Codex::new(1, json!({})).prompt("Two");
    session.write(&home);
    home.write_lines("second/projects/p/a.jsonl", &session.prompt("Longer").rows);
    home.write_lines(&format!("laptop/.codex/sessions/{}", rollout.name()), &rollout.lines);
    let config = home.write(".config/everywhere/config.toml", "homes = [\"~/laptop\"]\nstores.claude = [\"~/second\"]");
    assert_eq!((home.listed(&[]), &home.show("a")["prompt_count"]), (vec![thread(1), "a".to_owned()], &json!(2)));
    fs::remove_file(config).unwrap();
    assert_eq!((home.listed(&[]), &home.show("a")["prompt_count"]), (vec!["a".to_owned()], &json!(1)));
}

#[test]
fn tool_words_stay_right_and_compact_through_many_small_changes() {
    let home = Home::new();
    let write = |id: usize, round: usize| {
        Claude::new(&format!("s{id}"))
            .prompt("Go")
            .bash(&format!("cat in{id}x"), &format!("shared round{round}x"))
            .write(&home)
    };
    // Each of seven sessions is rewritten again and again, and each change is indexed by itself.
    for round in 0..40 {
        write(round % 7, round);
        home.text(&["index"]);
    }
    assert_eq!(
        [home.found("shared").len(), home.found("round3").len(), home.found("in:input shared").len()],
        [7, 7, 0]
    );
    for round in 0..40 {
        let expected = Vec::from_iter((round >= 33).then(|| format!("s{}", round % 7)));
        assert_eq!(home.found(&format!("\"round{round}x\"")), expected);
    }
    assert_eq!(home.found("in:input in4x"), ["s4"]);
    let database = rusqlite::Connection::open(index_file(&home)).unwrap();
    let sql = "SELECT max(count) FROM (SELECT count(*) AS count FROM segments GROUP BY kind)";
    assert!(database.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap() <= 12);
}

#[test]
fn a_stopped_run_leaves_no_session_without_its_tool_words() {
    let home = Home::new();
    for id in 0..60 {
        Claude::new(&format!("s{id}")).prompt("Go").bash("ls", "wombat").write(&home);
    }
    let history = History::open(Environment::at(&home.path)).unwrap();
    let outcome =
        history.refresh(Duration::MAX, &mut |progress| !matches!(progress, Progress::Reading { done: 13.., .. }));
    assert_eq!((outcome.unwrap(), history.catalog().unwrap().len()), (Freshness::Unfinished, 13));
    assert_eq!(home.json(&["session", "search", "wombat", "--limit", "0"]).as_array().unwrap().len(), 60);
}
