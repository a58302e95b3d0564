//! Saving records, and getting them back.

use std::fs;

use serde_json::json;

use crate::fixtures::Claude;
use crate::home::{Home, column};
use crate::repo::{append, assert_sound, git, read, whole_history};

pub fn session(id: &str) -> Claude {
    session_in(id, "/work/shop")
}

pub fn session_in(id: &str, cwd: &str) -> Claude {
    Claude::new(id)
        .within(cwd)
        .prompt("Why are shoppers logged out after an hour?")
        .bash("cargo test refresh", "1 failed")
        .call("Edit", json!({"file_path": "/work/shop/src/auth.rs", "old_string": "a", "new_string": "b"}), "done")
        .reply("I chose a mutex over a queue because only one refresh may run at a time. The tests pass.")
}

#[test]
fn a_save_makes_the_repo_and_commits_one_record() {
    let home = Home::new();
    session("first").write(&home);
    let record = home.save("first");
    assert!(record.ends_with("sessions/2026-03-01-first"), "{record:?}");
    let meta = read(&record, "meta.yaml");
    for line in ["agent: \"claude-code\"", "format_version: 1", "branch: \"main\"", "machine: ", "usage: "] {
        assert!(meta.contains(line), "{line} is not in {meta}");
    }
    assert!(read(&record, "summary.md").contains("logged out after an hour"));
    assert!(read(&record, "decisions.md").contains("mutex over a queue because"));
    assert!(["src/auth.rs", "cargo test refresh"].iter().all(|it| read(&record, "artifacts.md").contains(it)));
    assert!(read(&record, "excerpts.md").contains("**User:** Why are shoppers logged out after an hour?"));
    assert!(read(&home.repo(), "INDEX.md").contains("](projects/shop-"));
    assert!(read(&record, "../../PROJECT.md").contains("](sessions/2026-03-01-first/summary.md)"));
    assert!((3..=8).contains(&home.show("first")["record"]["tags"].as_array().unwrap().len()));
    assert_eq!(home.listed(&[]), ["first"]);
    assert_sound(&home.repo());
}

#[test]
fn a_session_keeps_its_record_and_what_the_user_wrote_in_it() {
    let home = Home::new();
    session("first").write(&home);
    let record = home.save("first");
    let head = git(&home.repo(), &["rev-parse", "HEAD"]);
    assert_eq!(home.json(&["save", "first"])["unchanged"], true);
    assert_eq!(git(&home.repo(), &["rev-parse", "HEAD"]), head);

    append(&record, "decisions.md", "- Mine.\n");
    append(&record, "../../PROJECT.md", "\n## Deploys\n\nOnly on Mondays.\n");
    home.write("agent-memory/stray.txt", "not for the repo");
    for prompt in ["Now rotate the walrus keys", "And the penguin keys"] {
        session("first").prompt(prompt).reply("Rotated.").write(&home);
        assert_eq!(home.save("first"), record);
        assert!(read(&record, "excerpts.md").contains(prompt));
        assert!(read(&record, "decisions.md").ends_with("- Mine.\n"));
    }
    assert!(read(&record, "../../PROJECT.md").ends_with("Only on Mondays.\n"));
    assert_eq!(git(&home.repo(), &["status", "--porcelain"]), "?? stray.txt\n");
}

#[test]
fn ids_that_start_alike_get_a_record_each() {
    let home = Home::new();
    let ids = ["019caa00-0000-7000-8000-000000000001", "019caa00-0000-7000-8000-000000000002"];
    for id in &ids {
        session(id).write(&home);
    }
    let records = ids.map(|id| home.save(id));
    assert_ne!(records[0], records[1]);
    assert_eq!(ids.map(|id| home.save(id)), records);
}

#[test]
fn checkouts_of_one_remote_file_together() {
    let home = Home::new();
    let projects =
        [("one", "git@example.com:dev/shop.git"), ("two", "https://example.com/dev/shop")].map(|(id, url)| {
            git(&home.path, &["init", "--quiet", id]);
            git(&home.path.join(id), &["remote", "add", "origin", url]);
            session_in(id, &home.folder(&format!("{id}/src"))).prompt(id).write(&home);
            home.save(id).ancestors().nth(2).unwrap().to_owned()
        });
    assert_eq!(projects[0], projects[1]);
}

#[test]
fn no_secret_reaches_the_repo_or_recall() {
    let home = Home::new();
    let secret = format!("ghp_{}", "aB3d".repeat(9));
    let said = format!("Deploy the walrus with {secret}");
    Claude::new("first").prompt(&*said).bash(&format!("login {secret}"), &said).reply(&said).titled(&said).write(&home);
    home.save("first");
    let all =
        [whole_history(&home.repo()), home.text(&["recall", "walrus"]), home.text(&["context", "--project", "shop"])];
    for text in all {
        assert!(text.contains("walrus") && !text.to_lowercase().contains("ab3d"), "{text}");
    }
}

#[test]
fn records_of_every_generation_open_and_a_save_leaves_the_others_alone() {
    let home = Home::new();
    let old = [
        ("shop/sessions/2026-02-01-aaaaaa", "aaaaaa-1", "tags: [typed, by-model]\nagent: claude-code"),
        ("shop-12345678/sessions/2026-02-02-bbbbbb", "bbbbbb-2", "tags:\r\n  - second\r\nagent: \"codex\""),
        ("shop-12345678/sessions/2026-02-03-cccccc3", "cccccc-3", "tags: [\"third\"]\nagent: \"claude-code\""),
    ];
    for (folder, id, rest) in old {
        let meta = format!("\u{feff}session_id: {id}\nproject_path: /work/shop\nmine: kept\n{rest}\n");
        home.write(&format!("agent-memory/projects/{folder}/meta.yaml"), meta);
        home.write(&format!("agent-memory/projects/{folder}/summary.md"), format!("Tamed the walrus in {id}.\n"));
    }
    for arguments in [&["init", "--quiet", "--initial-branch=main"][..], &["add", "."], &["commit", "-qm", "old"]] {
        git(&home.repo(), arguments);
    }
    assert_eq!(home.listed(&[]), ["cccccc-3", "bbbbbb-2", "aaaaaa-1"]);
    assert_eq!(home.found("walrus").len(), 3);
    assert_eq!([home.found("tag:by-model"), home.found("tag:second")], [["aaaaaa-1"], ["bbbbbb-2"]]);
    assert_eq!(home.show("bbbbbb-2")["cli"], "codex");

    session("aaaaaa-1").write(&home);
    let record = home.save("aaaaaa-1");
    assert!(record.ends_with(old[0].0) && read(&record, "meta.yaml").contains("mine: kept"));
    let changed = git(&home.repo(), &["diff", "--name-only", "HEAD^"]);
    let is_expected = |path: &str| path.contains(old[0].0) || ["INDEX.md", "projects/shop/PROJECT.md"].contains(&path);
    assert!(changed.lines().all(is_expected), "{changed}");
}

#[test]
fn recall_and_context_outlive_the_transcript_and_include_notes() {
    let home = Home::new();
    let transcript = session("first").write(&home);
    let record = home.save("first");
    append(&record, "../../PROJECT.md", "\n## Locks\n\nEvery mutex needs a timeout.\n");
    append(&home.repo(), "global/cross-session-insights.md", "\n- Never hold a mutex across an await.\n");
    fs::remove_file(transcript).unwrap();
    assert_eq!(home.show("first")["record"]["summary_only"], true);
    for text in [home.text(&["recall", "mutex"]), home.text(&["context", "--project", "/work/shop"])] {
        for part in ["2026-03-01", "mutex over a queue", "needs a timeout", "across an await", "sess_"] {
            assert!(text.contains(part), "{part} is not in {text}");
        }
    }
    append(&home.repo(), "global/cross-session-insights.md", &"- A long life of insights.\n".repeat(5000));
    let context = home.text(&["context", "--project", "/work/shop"]);
    assert!(context.chars().count() < 10_000 && context.contains("mutex over a queue"));
}

#[test]
fn a_backfill_asks_first_and_skips_what_is_saved() {
    let home = Home::new();
    for id in ["first", "second", "third"] {
        session(id).prompt(id).write(&home);
    }
    let refused = home.run(&["save", "--since", "2026-01-01"]);
    assert!(refused.code == 1 && refused.err.contains("3 sessions to save") && !home.repo().exists());
    home.save("first");
    assert_eq!(column(&home.json(&["save", "--since", "2026-01-01", "--yes"]), "summarizer"), ["offline"; 2]);
}

#[test]
fn a_secret_that_the_cut_of_a_title_without_spaces_split_is_not_recalled() {
    let home = Home::new();
    Claude::new("a")
        .within("/work/shop")
        .prompt(format!("{}：ghp_{}", "请".repeat(100), "aB3d".repeat(9)))
        .write(&home);
    for text in [home.text(&["recall", "请"]), home.text(&["context", "--project", "shop"])] {
        assert!(text.contains(&"请".repeat(100)) && !text.contains("aB3d"), "{text}");
    }
}

#[test]
fn recall_leaves_out_the_notes_of_a_project_that_the_query_excludes() {
    let home = Home::new();
    session("first").write(&home);
    append(home.save("first").ancestors().nth(2).unwrap(), "PROJECT.md", "\nThe walrus needs a timeout.\n");
    assert!(home.text(&["recall", "walrus", "-project:blog"]).contains("needs a timeout"));
    assert!(!home.text(&["recall", "walrus", "-project:shop"]).contains("needs a timeout"));
}
