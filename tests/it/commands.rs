use std::process::Stdio;

use serde_json::json;

use crate::fixtures::{Claude, Codex, thread};
use crate::home::{Home, column};

#[test]
fn the_envelope_has_what_is_known_and_nothing_else() {
    let home = Home::new();
    Claude::new("fe2eb947-ecab-4293-a26c-3485062e8e6a").prompt("Fix the cart.").bash("ls", "cart.py").write(&home);
    let expected = json!([{
        "id": "sess_7y5twmfv5b8a9t4v1mgm32x3ka", "native_id": "fe2eb947-ecab-4293-a26c-3485062e8e6a", "cli": "claude",
        "project": "/work/shop", "title": "Fix the cart.", "started_at": "2026-03-01T10:00:00Z", "ended_at": "2026-03-01T10:00:01Z",
        "turn_count": 2, "prompt_count": 1, "tool_call_count": 1, "subagent_count": 0, "models": ["claude-opus-5-6"],
        "metadata": {
            "usage.tokens.input": 10, "usage.tokens.output": 5, "usage.tokens.cache_read": 0, "usage.tokens.cache_write": 0,
            "usage.cost_usd": 0.00014, "performance.duration_ms": 1000, "cli_version": "2.1.358", "git.branch": "main",
        },
    }]);
    assert_eq!(home.json(&["session", "list"]), expected);
    assert_eq!(home.text(&[]), home.text(&["session", "list"]));
}

#[test]
fn a_list_is_latest_first_and_only_counts_headless_runs() {
    let home = Home::new();
    Claude::new("old").on(1).prompt("One").on(5).prompt("Resumed").write(&home);
    Claude::new("new").on(3).prompt("Two").write(&home);
    Claude::new("empty").on(4).prompt("<command-name>/clear</command-name>").write(&home);
    Codex::new(1, json!({"source": "exec"})).prompt("Scripted").write(&home);
    assert_eq!((home.listed(&[]), home.listed(&["--all"]).len()), (vec!["old".to_owned(), "new".to_owned()], 3));
    assert!(home.run(&["session", "list"]).err.contains("1 headless run not listed"));
    assert_eq!(
        [home.listed(&["--since", "2026-03-04"]), home.listed(&["--all", "--cli", "Codex"])],
        [["old".to_owned()], [thread(1)]]
    );
}

#[test]
fn a_project_includes_its_subfolders_and_worktrees() {
    let mut home = Home::new();
    let repository = git2::Repository::init(home.folder("shop")).unwrap();
    let author = git2::Signature::now("a", "a@example.com").unwrap();
    let tree = repository.treebuilder(None).unwrap().write().unwrap();
    repository.commit(Some("HEAD"), &author, &author, "start", &repository.find_tree(tree).unwrap(), &[]).unwrap();
    repository.worktree("side", &home.path.join("side"), None).unwrap();
    for (day, folder) in (1..).zip(["shop", "shop/src", "side", "shopping"]) {
        Claude::new(&folder.replace('/', " ")).on(day).within(&home.folder(folder)).prompt("Hello").write(&home);
    }
    for cwd in ["shop/src", "side"] {
        home.cwd = home.path.join(cwd);
        assert_eq!(home.listed(&["--project", "."]), ["side", "shop src", "shop"]);
    }
}

#[test]
fn every_id_in_a_table_can_be_pasted_back() {
    let home = Home::new();
    for number in 1..4 {
        Codex::new(number, json!({})).prompt(&format!("Number {number}")).write(&home);
    }
    let table = home.text(&["session", "list"]);
    assert_eq!(table.lines().count(), 4);
    for row in table.lines().skip(1) {
        assert!(row.ends_with(home.show(row.split(' ').next().unwrap())["title"].as_str().unwrap()));
    }
}

#[test]
fn exit_codes_tell_failures_apart() {
    let home = Home::new();
    for number in 1..3 {
        Codex::new(number, json!({})).prompt("Hello").write(&home);
    }
    let ambiguous = home.run(&["session", "show", "019caa00"]);
    assert!(ambiguous.code == 1 && ambiguous.err.contains(&thread(1)) && ambiguous.err.contains(&thread(2)));
    let codes = [
        &["session", "show", "nope"][..],
        &["resume", "nope"],
        &["session", "list", "--since", "soon"],
        &["session", "search", "zzyzx"],
    ];
    assert_eq!(codes.map(|arguments| home.run(arguments).code), [3, 3, 2, 0]);
}

#[test]
fn a_closed_pipe_is_a_clean_exit() {
    let home = Home::new();
    Claude::new("a").prompt("word ".repeat(100_000)).write(&home);
    for format in ["table", "json", "yaml", "html"] {
        let mut child = home
            .command(&["session", "show", "a", "--format", format])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        drop(child.stdout.take());
        let done = child.wait_with_output().unwrap();
        assert!(done.status.success() && done.stderr.is_empty(), "{format}");
    }
}

#[test]
fn doctor_asks_for_versions_and_forgives_absence() {
    let home = Home::new();
    home.install("codex", "echo codex-cli 0.177.4");
    assert_eq!(
        (&home.doctor("codex")["version"], &home.doctor("gemini")["installed"]),
        (&json!("0.177.4"), &json!(false))
    );
    assert!(home.text(&["doctor"]).contains("(gemini): not installed, and there is no ~/.gemini\n"));
    assert!(home.text(&["completions", "zsh"]).contains("--no-launch"));
}

#[test]
fn the_manual_page_has_every_command_with_its_flags() {
    let page = Home::new().text(&["man"]);
    let section =
        |name: &str| page.split("\n.SH ").find(|it| it.starts_with(&format!("\"EVERYWHERE {name}\""))).unwrap();
    assert!(section("SESSION SEARCH").contains(r"\-\-since") && section("SESSION SEARCH").contains("cli:codex"));
    assert!(section("FORGET").contains(r"\-\-undo") && !section("SYNC").contains(r"\-\-undo"));
}

#[test]
fn the_demo_leaves_the_home_folder_alone() {
    let home = Home::new();
    Claude::new("real").prompt("Refresh my token").write(&home);
    let before = home.contents();
    let found = crate::home::column(&home.json(&["--demo", "session", "search", "refresh token"]), "title");
    assert!(found[0] == "Fix token refresh race" && !found.contains(&"Refresh my token".to_owned()));
    assert!(home.contents() == before && !home.path.join(".cache").exists());
}

#[test]
fn only_a_global_flag_may_come_before_a_command() {
    let home = Home::new();
    for words in [["--cli", "gemini", "resume", "--no-launch"], ["--format", "json", "session", "list"]] {
        let outcome = home.run(&words);
        let expected = format!("'{}' cannot come before '{}'", words[0], words[2]);
        assert!(outcome.code == 2 && outcome.err.contains(&expected), "{}", outcome.err);
    }
    // The demo's times count back from the moment of each run.
    let ids = |words: &[&str]| column(&home.json(words), "id");
    assert_eq!(ids(&["--demo", "session", "list"]), ids(&["session", "list", "--demo"]));
}

#[test]
fn sync_only_counts_missing_files_for_a_model_if_anything_is_excluded() {
    let home = Home::with_git();
    crate::memory::session("first").write(&home);
    let record = home.save("first");
    home.text(&["sync", "--remote", &home.bare()]);
    home.write(".config/everywhere/config.toml", "exclude = [\"/work/private\"]");
    std::fs::remove_dir_all(&record).unwrap();
    let told = home.run(&["sync", "--redact"]).err;
    assert!(told.contains("is missing 5 files") && !told.contains("summary.md"), "{told}");
}

#[test]
fn doctor_names_a_bad_key() {
    let home = Home::new();
    home.write(".config/everywhere/config.toml", "[keys]\nteleport = [\"f2\"]");
    let outcome = home.run(&["doctor"]);
    assert!(outcome.code == 1 && outcome.err.contains("line 2, at `teleport`: there is no such"), "{}", outcome.err);
}

#[test]
fn the_demo_refuses_every_command_that_would_write() {
    let home = Home::new();
    for command in ["resume", "session resume", "save", "sync", "setup", "forget a", "uninstall", "sweep", "ctxt sync"]
    {
        let refused = home.run(&["--demo"].into_iter().chain(command.split(' ')).collect::<Vec<_>>());
        assert_eq!((refused.code, refused.err.trim()), (1, "error: the demo only reads"), "{command}");
    }
}
