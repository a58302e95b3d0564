//! Which sessions count as one project.

mod moves;
mod spellings;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::fixtures::{Claude, Codex};
use crate::home::{Home, column};
use crate::repo::git;

/// Makes a repository with one commit, which no other repository has.
fn checkout(home: &Home, name: &str, remote: Option<&str>) -> PathBuf {
    let path = PathBuf::from(home.folder(name));
    git(&path, &["init", "-q", "-b", "main"]);
    git(&path, &["commit", "-q", "--allow-empty", "-m", &format!("Start {name} of {remote:?}")]);
    if let Some(remote) = remote {
        git(&path, &["remote", "add", "origin", remote]);
    }
    path
}

fn session(id: &str, directory: impl AsRef<Path>) -> Claude {
    Claude::new(id).within(directory.as_ref().to_str().unwrap()).prompt("Fix the cart.").reply("Done.")
}

fn on_branch(session: Claude, branch: &str) -> Claude {
    session.with(json!({"gitBranch": branch}))
}

fn editing(session: Claude, files: &[&str]) -> Claude {
    files.iter().fold(session, |session, file| {
        let path = format!("{}/{file}", session.cwd);
        session.call("Edit", json!({"file_path": path, "old_string": "a", "new_string": "b"}), "ok")
    })
}

fn pushing(session: Claude, remote: &str) -> Claude {
    session.bash("git push", &format!("To {remote}\n   1a2b3c4..5d6e7f8  main -> main"))
}

/// Each project's name and number of sessions, sorted.
fn projects(home: &Home) -> Vec<String> {
    let listed = home.json(&["project", "list"]);
    let describe =
        |project: &serde_json::Value| format!("{} {}", project["name"].as_str().unwrap(), project["sessions"]);
    sorted(listed.as_array().unwrap().iter().map(describe).collect())
}

fn sorted(mut items: Vec<String>) -> Vec<String> {
    items.sort();
    items
}

fn touching(home: &Home, path: &str) -> Vec<String> {
    sorted(column(&home.json(&["session", "files", path]), "native_id"))
}

#[test]
fn a_worktree_that_was_seen_stays_in_its_repository_without_the_cache() {
    let mut home = Home::new();
    let shop = checkout(&home, "shop", None);
    git(&shop, &["worktree", "add", "-q", "--detach", "../elsewhere/1"]);
    session("main", &shop).write(&home);
    editing(session("tree", home.path.join("elsewhere/1")), &["src/cart.py"]).write(&home);
    assert_eq!(projects(&home), ["shop 2"]);

    git(&shop, &["worktree", "remove", "../elsewhere/1"]);
    fs::remove_dir_all(home.path.join(".cache")).unwrap();
    home.cwd = shop.clone();
    assert_eq!(projects(&home), ["shop 2"]);
    assert_eq!(sorted(home.listed(&["--project", "."])), ["main", "tree"]);
    assert_eq!(sorted(home.listed(&["--project", "shop"])), ["main", "tree"]);
    assert_eq!(touching(&home, "./src/cart.py"), ["tree"]);
    assert_eq!(column(&home.json(&["stats", "--by", "project"])["rows"], "key"), [shop.to_str().unwrap()]);
    assert_eq!(home.save("main").parent(), home.save("tree").parent());
}

#[test]
fn worktrees_that_were_never_seen_are_known_by_their_layout() {
    let mut home = Home::new();
    let shop = checkout(&home, "code/shop", None);
    git(&shop, &["branch", "tax"]);
    session("main", &shop).write(&home);
    let worktrees = [
        ("code/shop/.worktrees/1", "main"),
        ("code/shop/.worktrees/fix/cart", "main"),
        ("code/shop/.claude/worktrees/brave-otter", "main"),
        ("code/shop/worktrees/2", "main"),
        ("code/shop-worktrees/3", "main"),
        ("code/shop.worktrees/4", "main"),
        ("code/shop-wt5", "main"),
        ("code/shop.fix-totals", "fix-totals"),
        ("code/tax", "tax"),
        (".codex/worktrees/a1b2/shop", "main"),
        (".cursor/worktrees/shop/xyz", "main"),
        ("conductor/workspaces/shop/oslo", "main"),
    ];
    for (number, (folder, branch)) in worktrees.iter().enumerate() {
        let edited = editing(session(&format!("tree-{number}"), home.path.join(folder)), &["src/cart.py"]);
        on_branch(edited, branch).write(&home);
    }
    assert_eq!(projects(&home), ["shop 13"]);
    home.cwd = shop;
    assert_eq!(touching(&home, "./src/cart.py").len(), worktrees.len());
}

#[test]
fn unrelated_repositories_stay_apart() {
    let home = Home::new();
    let starter = checkout(&home, "starter", None);
    for name in ["blog", "wiki"] {
        git(&home.path, &["clone", "-q", starter.to_str().unwrap(), name]);
        session(name, home.path.join(name)).write(&home);
        home.listed(&[]);
        git(&home.path.join(name), &["remote", "set-url", "origin", &format!("git@example.com:me/{name}.git")]);
    }
    editing(session("one", "/clients/one/api"), &["src/main.rs", "README.md"]).write(&home);
    editing(session("two", "/clients/two/api"), &["src/main.rs", "README.md"]).write(&home);
    session("live", checkout(&home, "api", Some("git@example.com:me/api.git"))).write(&home);
    session("beside", home.path.join("api-docs")).write(&home);
    pushing(session("outer", "/srv/site"), "example.com:me/site.git").write(&home);
    pushing(session("inner", "/srv/site/theme"), "example.com:them/theme.git").write(&home);
    session("visitor", "/srv/notes").bash("cd ../site && git push", "To example.com:me/site.git").write(&home);
    let expected = ["api 1", "api 1", "api 1", "api-docs 1", "blog 1", "notes 1", "site 1", "theme 1", "wiki 1"];
    assert_eq!(projects(&home), expected);
}

#[test]
fn a_fresh_clone_finds_the_sessions_of_folders_that_are_gone() {
    let mut home = Home::new();
    let files = ["till/receipts/print.go", "README.md"];
    let remote = json!({"cwd": "/old/shop", "git": {"repository_url": "https://example.com/me/shop.git"}});
    Codex::new(1, remote).prompt("Look around.").write(&home);
    editing(session("same-folder", "/old/shop"), &files).write(&home);
    editing(session("subfolder", "/old/shop/docs"), &["README.md"]).write(&home);
    editing(pushing(session("pushed", "/old/copy"), "example.com:me/shop.git"), &files).write(&home);
    editing(session("same-files", "/other/shop"), &files).write(&home);
    editing(pushing(session("mirror", "/old/mirrored"), "mirror.example:me/shop.git"), &files).write(&home);
    editing(session("only-name", "/third/shop"), &["README.md"]).write(&home);
    home.cwd = checkout(&home, "fresh", Some("git@example.com:me/shop.git"));

    assert_eq!(touching(&home, "./README.md"), ["mirror", "pushed", "same-files", "same-folder"]);
    assert_eq!(touching(&home, "./docs/README.md"), ["subfolder"]);
    for command in [&["session", "files", "./README.md"][..], &["session", "list", "--project", "."]] {
        let told = home.run(command).err;
        assert!(told.contains("1 session in /third/shop") && told.contains("project move /third/shop"), "{told}");
    }
}

#[test]
fn a_clone_with_no_known_remote_is_recognized_by_its_files() {
    let mut home = Home::new();
    let files = ["till/receipts/print.go", "till/drawer/open.go", "till/scanner/read.go"];
    editing(session("old", "/old/shop"), &files).write(&home);
    editing(session("other", "/old/blog"), &["posts/drafts/one.md"]).write(&home);
    home.cwd = checkout(&home, "fresh", None);
    for file in files {
        home.write(&format!("fresh/{file}"), "");
    }
    git(&home.cwd, &["add", "."]);
    assert_eq!(home.listed(&["--project", "."]), ["old"]);
}

#[test]
fn exclude_covers_the_worktrees_that_are_inferred() {
    let home = Home::new();
    let shop = checkout(&home, "shop", None);
    session("main", &shop).write(&home);
    editing(session("private", home.path.join(".cursor/worktrees/shop/a")), &["payroll/may.csv"]).write(&home);
    editing(session("public", home.path.join(".cursor/worktrees/shop/b")), &["src/cart.py"]).write(&home);
    session("other", "/work/blog").write(&home);

    home.write(".config/everywhere/config.toml", "exclude = ['~/shop/payroll']");
    assert_eq!(sorted(home.listed(&["--redact"])), ["main", "other", "public"]);
    home.write(".config/everywhere/config.toml", "exclude = ['~/shop']");
    assert_eq!(home.listed(&["--redact"]), ["other"]);
    assert!(!home.text(&["project", "list", "--redact"]).contains("shop"));
    assert!(home.failure(&["project", "move", "/work/blog", "~/shop", "--redact"]).contains("your own terminal"));
}

#[test]
fn forgetting_the_last_session_of_a_folder_forgets_the_folder() {
    let home = Home::new();
    session("kept", checkout(&home, "shop", None)).write(&home);
    session("secret", checkout(&home, "merger", Some("git@example.com:me/merger.git"))).write(&home);
    let remembered = || fs::read_to_string(home.path.join(".local/share/everywhere/folders.jsonl")).unwrap();
    home.listed(&[]);
    assert!(remembered().contains("merger"));
    home.text(&["forget", "secret", "--yes"]);
    assert!(!remembered().contains("merger") && remembered().contains("shop"), "{}", remembered());
}
