//! The one rule of the `exclude` setting, as saving, sweeps and models meet it.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::fixtures::{Claude, Codex, thread};
use crate::home::Home;
use crate::mcp::Client;
use crate::repo::{git, whole_history};

fn exclude(home: &Home, entries: &[&str]) {
    let config = format!("exclude = {entries:?}\nsummarizer = \"offline\"\n[capture]\ndays = 60000\nmin_prompts = 1");
    home.write(".config/everywhere/config.toml", config);
}

fn session(id: &str, directory: &str) -> Claude {
    Claude::new(id).within(directory).prompt(format!("Look into the {id}berries.")).reply("Done.")
}

/// A checkout with one commit.
fn checkout(home: &Home, name: &str) -> String {
    let folder = home.folder(name);
    git(Path::new(&folder), &["init", "-q", "-b", "main"]);
    git(Path::new(&folder), &["commit", "-q", "--allow-empty", "-m", "first"]);
    folder
}

/// Checks that a model, `save` and `ctxt sync` all get the same sessions, and returns their ids in order.
#[track_caller]
fn given_out(home: &Home) -> Vec<String> {
    let mut listed = home.listed(&["--redact", "--all"]);
    listed.sort();
    let by_mcp = Client::ready(home).call("list_sessions", json!({"limit": 100, "headless": true}));
    assert_eq!(by_mcp.matches("sess_").count(), listed.len(), "{by_mcp}");
    let for_ctxt = home.run(&["ctxt", "sync", "--dry-run"]).out;
    assert_eq!(for_ctxt.matches("usp/sess_").count(), listed.len(), "{for_ctxt}");
    for id in home.listed(&["--all"]).iter().filter(|id| !listed.contains(id)) {
        let refusal = home.run(&["save", id]);
        assert!(refusal.code == 1 && refusal.err.contains("`exclude`"), "{id}: {}", refusal.err);
    }
    listed
}

#[test]
fn a_session_is_excluded_however_it_came_to_the_folder() {
    let home = Home::with_git();
    let shop = home.folder("shop");
    let acme = home.folder("clients/acme");
    let file = format!("{acme}/notes.md");
    exclude(&home, &["~/clients"]);
    session("began", &acme).write(&home);
    session("moved", &shop).within(&acme).prompt("Go on.").within(&shop).prompt("Back.").write(&home);
    session("read", &shop).call("Read", json!({"file_path": file}), "text").write(&home);
    session("changed", &shop).call("Write", json!({"file_path": "../clients/new.md"}), "ok").write(&home);
    session("searched", &shop).call("Grep", json!({"pattern": "fee", "path": acme}), "notes.md").write(&home);
    session("shell", &shop).bash("head ~/clients/acme/notes.md", "text").write(&home);
    session("typed", &shop).prompt("<bash-input>cd .. && cat clients/acme/notes.md</bash-input>").write(&home);
    session("attached", &shop).prompt("Explain @../clients/acme/notes.md.").write(&home);
    session("wildcard", &shop).bash("cat ~/*/acme/notes.md", "text").write(&home);
    session("above", &shop).bash("cd ..; grep -r fee .", "./clients/acme/notes.md:the fee").write(&home);
    session("delegated", &shop).write(&home);
    session("delegated", &acme).write_subagent(&home, "agent-a");
    let codex = |number| Codex::new(number, json!({"cwd": shop})).prompt("Look.").reply("Done.");
    codex(1).call("c", "exec_command", json!({"cmd": "cat notes.md", "workdir": acme}), "text").write(&home);
    codex(2).line("turn_context", json!({"cwd": acme})).prompt("Go on.").write(&home);
    session("public", &shop).bash("cat ../clients-list.md src/clients/mod.rs", "text").write(&home);

    assert_eq!(given_out(&home), ["public"]);
    home.text(&["setup", "--yes"]);
    home.text(&["sweep"]);
    let saved = whole_history(&home.repo());
    assert_eq!(saved.matches("+session_id:").count(), 1, "{saved}");
    assert!(saved.contains("publicberries"));

    exclude(&home, &[]);
    assert_eq!(given_out(&home).len(), 14, "taking the entry out allows them again");
}

#[test]
fn forks_and_hand_offs_stay_excluded_after_their_source_is_deleted() {
    let home = Home::with_git();
    home.install_echo("codex");
    let shop = home.folder("shop");
    exclude(&home, &["~/clients"]);
    let source = session("source", &home.folder("clients/acme")).write(&home);
    Codex::new(1, json!({"cwd": home.folder("clients/acme")})).prompt("Look.").reply("Done.").write(&home);
    Codex::new(2, json!({"cwd": shop, "forked_from_id": thread(1)})).prompt("Go on.").reply("Done.").write(&home);
    session("public", &shop).write(&home);
    let told = home.run(&["resume", "source", "--cli", "codex", "--dir", &shop, "--no-launch"]).err;
    assert!(told.contains("the new one is never saved or recalled either"), "{told}");
    fs::remove_file(source).unwrap();
    fs::remove_dir_all(home.path.join(".cache")).unwrap();

    assert_eq!(home.listed(&["--all"]).len(), 4);
    assert_eq!(given_out(&home), ["public"]);
}

#[test]
fn a_removed_worktree_stays_excluded_through_a_rebuild() {
    let home = Home::with_git();
    let acme = checkout(&home, "clients/acme");
    git(Path::new(&acme), &["worktree", "add", "-q", "--detach", "../../trees/review"]);
    exclude(&home, &["~/clients"]);
    // The worktree is seen before any session is in it.
    home.text(&["index"]);
    session("tree", &home.folder("trees/review/src")).write(&home);
    session("public", &home.folder("trees/shop")).write(&home);
    git(Path::new(&acme), &["worktree", "remove", "--force", "../../trees/review"]);
    fs::remove_dir_all(home.path.join(".cache")).unwrap();
    assert_eq!(given_out(&home), ["public"]);
}

#[test]
fn a_worktree_that_was_never_seen_is_known_by_its_branch_or_its_remote() {
    let home = Home::with_git();
    let acme = checkout(&home, "clients/acme");
    git(Path::new(&acme), &["branch", "fix-fees"]);
    git(Path::new(&acme), &["remote", "add", "origin", "git@example.com:acme/books.git"]);
    let clone = checkout(&home, "copy");
    git(Path::new(&clone), &["remote", "add", "origin", "https://example.com/acme/books"]);
    exclude(&home, &["~/clients"]);
    session("branch", "/gone/one").prompt("Go on.").with(json!({"gitBranch": "fix-fees"})).write(&home);
    let header = json!({"cwd": "/gone/two", "git": {"repository_url": "https://example.com/acme/books.git"}});
    Codex::new(1, header).prompt("Look.").reply("Done.").write(&home);
    session("clone", &clone).write(&home);
    session("public", "/gone/three").write(&home);
    assert_eq!(given_out(&home), ["public"]);
}

#[test]
fn an_excluded_subfolder_is_excluded_in_every_worktree() {
    let home = Home::with_git();
    let shop = checkout(&home, "shop");
    git(Path::new(&shop), &["worktree", "add", "-q", "../tree"]);
    exclude(&home, &["~/shop/payroll"]);
    let tree = home.folder("tree");
    session("read", &tree).call("Read", json!({"file_path": "payroll/march.csv"}), "text").write(&home);
    session("public", &tree).call("Read", json!({"file_path": "cart.py"}), "text").write(&home);
    assert_eq!(given_out(&home), ["public"]);
}

#[test]
fn a_renamed_folder_is_excluded_under_both_of_its_names() {
    let home = Home::with_git();
    let acme = checkout(&home, "acme");
    git(Path::new(&acme), &["worktree", "add", "-q", "../tree"]);
    exclude(&home, &["~/acme"]);
    session("before", &acme).write(&home);
    session("tree", &home.folder("tree")).write(&home);
    session("public", &home.folder("shop")).write(&home);
    home.text(&["index"]);

    fs::rename(&acme, home.path.join("acme-corp")).unwrap();
    session("after", &home.folder("acme-corp")).write(&home);
    fs::remove_dir_all(home.path.join(".cache")).unwrap();
    assert_eq!(given_out(&home), ["public"]);
    exclude(&home, &["~/acme-corp"]);
    assert_eq!(given_out(&home), ["public"]);
}

#[test]
fn an_entry_may_use_the_home_variable_and_globs() {
    let home = Home::with_git();
    for (id, folder) in [("a", "clients/acme"), ("b", "work/private-notes/2027"), ("c", "x/y/hr"), ("public", "work")] {
        session(id, &home.folder(folder)).write(&home);
    }
    session("d", &home.folder("x")).bash("cat y/hr/pay.csv", "text").write(&home);
    session("words", &home.folder("work")).bash("sed -i s/hr/people/ a.txt; git push origin fix/hr", "").write(&home);
    exclude(&home, &["$HOME/clients", "~/work/private-*", "**/hr"]);
    assert_eq!(given_out(&home), ["public", "words"]);
}

#[test]
fn an_entry_in_the_home_folder_covers_records_from_another_home() {
    let home = Home::with_git();
    for (id, project) in [("laptop", "/Users/me/clients/acme"), ("public", "/Users/me/shop")] {
        let transcript = session(id, project).write(&home);
        home.save(id);
        fs::remove_file(transcript).unwrap();
    }
    exclude(&home, &["~/clients"]);
    assert_eq!(given_out(&home), ["public"]);
    assert!(!home.text(&["context"]).contains("acme"));
}

#[test]
fn a_session_in_a_folder_that_cannot_be_read_is_held_back_with_the_reason() {
    let home = Home::with_git();
    exclude(&home, &["~/clients"]);
    // Root can read any folder, but nobody can follow a link to itself.
    let unreadable = home.folder("tree");
    std::os::unix::fs::symlink(".git", home.path.join("tree/.git")).unwrap();
    session("unknown", &unreadable).write(&home);
    session("public", &home.folder("shop")).write(&home);
    assert_eq!(given_out(&home), ["public"]);
    let refusal = home.run(&["save", "unknown"]).err;
    assert!(refusal.contains(&format!("the folder {unreadable} cannot be read")), "{refusal}");

    fs::remove_file(home.path.join("tree/.git")).unwrap();
    assert_eq!(given_out(&home), ["public", "unknown"]);
}

#[test]
fn a_checkout_that_libgit2_cannot_open_is_still_one_project() {
    let mut home = Home::with_git();
    let shop = checkout(&home, "shop");
    git(Path::new(&shop), &["remote", "add", "origin", "https://example.com/dev/shop.git"]);
    git(Path::new(&shop), &["worktree", "add", "-q", "../tree"]);
    git(Path::new(&shop), &["config", "core.repositoryFormatVersion", "1"]);
    git(Path::new(&shop), &["config", "extensions.fromTheFuture", "true"]);
    session("main", &home.folder("shop/src")).write(&home);
    session("tree", &home.folder("tree")).write(&home);

    assert_eq!(home.save("main").parent(), home.save("tree").parent());
    assert!(whole_history(&home.repo()).contains("example.com/dev/shop"));
    home.cwd = home.path.join("tree");
    assert_eq!(home.listed(&["--project", "."]).len(), 2);
    exclude(&home, &["~/shop"]);
    assert!(given_out(&home).is_empty());
}
