//! Folders that were renamed, replaced, or moved with `project move`.

use std::fs;

use serde_json::json;

use super::{checkout, editing, projects, session, sorted, touching};
use crate::home::Home;
use crate::repo::git;

#[test]
fn a_renamed_folder_keeps_its_sessions() {
    for is_repository in [true, false] {
        let mut home = Home::new();
        home.install_echo("claude");
        let shop = if is_repository { checkout(&home, "shop", None) } else { home.folder("shop").into() };
        let transcript = editing(session("cart", &shop), &["cart.py"]).write(&home);
        let written = fs::read(&transcript).unwrap();
        assert_eq!(projects(&home), ["shop 1"]);

        fs::rename(&shop, home.path.join("store")).unwrap();
        assert_eq!(projects(&home), ["store 1"]);
        home.cwd = home.path.join("store");
        let plan = home.json(&["resume", "--no-launch"]);
        assert_eq!((&plan["native_id"], &plan["cwd"]), (&json!("cart"), &json!(home.cwd)));
        assert_eq!(touching(&home, "./cart.py"), ["cart"]);
        assert_eq!(fs::read(&transcript).unwrap(), written);
    }
}

#[test]
fn a_rename_that_was_never_seen_is_followed_by_a_commit_or_pointed_out() {
    let mut home = Home::new();
    home.install_echo("claude");
    session("talk", home.path.join("shop")).write(&home);
    home.cwd = checkout(&home, "store", None);
    let outcome = home.run(&["resume", "--no-launch"]);
    assert_eq!(outcome.code, 3);
    assert!(outcome.err.contains(&format!("project move {}/shop", home.path.display())), "{}", outcome.err);

    let committed = git(&home.cwd, &["commit", "--allow-empty", "-m", "Round the totals"]);
    session("work", home.path.join("shop")).on(2).bash("git commit -m 'Round the totals'", &committed).write(&home);
    assert_eq!(projects(&home), ["store 2"]);
    assert_eq!(home.json(&["resume", "--no-launch"])["cwd"], json!(home.cwd));
}

#[test]
fn another_repository_at_the_same_path_does_not_take_over_its_sessions() {
    let mut home = Home::new();
    let path = checkout(&home, "app", Some("git@example.com:me/shop.git"));
    session("old", &path).write(&home);
    home.listed(&[]);
    fs::remove_dir_all(&path).unwrap();
    checkout(&home, "app", Some("git@example.com:me/blog.git"));
    session("new", &path).with(json!({"timestamp": "2099-01-01T00:00:00Z"})).write(&home);

    home.cwd = path;
    assert_eq!(home.listed(&["--project", "."]), ["new"]);
    home.cwd = checkout(&home, "again", Some("https://example.com/me/shop"));
    assert_eq!(home.listed(&["--project", "."]), ["old"]);
}

#[test]
fn a_move_refiles_records_with_every_note_and_can_be_taken_back() {
    let mut home = Home::with_git();
    home.install_echo("claude");
    let store = checkout(&home, "store", Some("git@example.com:me/store.git"));
    session("old", "/gone/shop").on(2).write(&home);
    session("new", &store).write(&home);
    let old_record = home.save("old");
    let new_record = home.save("new");
    let old_project = old_record.ancestors().nth(2).unwrap();
    let new_project = new_record.ancestors().nth(2).unwrap();
    fs::write(old_record.join("summary.md"), "# Mine\n\nMy own summary.\n").unwrap();
    fs::write(old_record.join("sketch.png"), "picture").unwrap();
    for (project, text) in [(old_project, "Prices are in cents."), (new_project, "Deploy on Fridays.")] {
        let file = fs::read_to_string(project.join("PROJECT.md")).unwrap();
        fs::write(project.join("PROJECT.md"), format!("{file}{text}\n")).unwrap();
        fs::write(project.join("ideas.md"), text).unwrap();
    }

    let moved = home.json(&["project", "move", "shop", "store"]);
    assert_eq!((&moved["sessions"], &moved["records"]), (&json!(1), &json!(1)));
    let read = |path: &str| fs::read_to_string(new_project.join(path)).unwrap();
    let record = format!("sessions/{}", old_record.file_name().unwrap().display());
    assert!(!old_project.exists());
    assert_eq!(read(&format!("{record}/summary.md")), "# Mine\n\nMy own summary.\n");
    assert_eq!(read(&format!("{record}/sketch.png")), "picture");
    assert_eq!([read("ideas.md"), read("ideas-2.md")], ["Deploy on Fridays.", "Prices are in cents."]);
    for expected in ["Prices are in cents.", "Deploy on Fridays.", &record] {
        assert!(read("PROJECT.md").contains(expected), "{}", read("PROJECT.md"));
    }
    assert!(!fs::read_to_string(home.repo().join("INDEX.md")).unwrap().contains("shop"));
    assert_eq!(git(&home.repo(), &["status", "--porcelain", "--untracked-files=no"]), "");

    fs::remove_dir_all(home.path.join(".cache")).unwrap();
    home.cwd = store;
    assert_eq!(projects(&home), ["store 2"]);
    assert_eq!(home.json(&["resume", "--no-launch"])["native_id"], "old");
    assert_eq!(home.save("old"), new_project.join(&record));

    home.text(&["project", "move", "/gone/shop", "/gone/shop"]);
    assert_eq!(projects(&home), ["shop 1", "store 1"]);
    assert_ne!(home.save("old").parent(), new_record.parent());
}

#[test]
fn a_move_reaches_another_machine_and_keeps_what_that_one_saved_meanwhile() {
    let laptop = Home::with_git();
    let desktop = Home::with_git();
    let remote = laptop.folder("memory.git");
    git(remote.as_ref(), &["init", "-q", "--bare", "-b", "main"]);
    session("old", "/gone/shop").write(&laptop);
    let old_record = laptop.save("old");
    laptop.text(&["sync", "--remote", &remote]);
    desktop.text(&["sync", "--remote", &remote]);
    let on_desktop = desktop.repo().join(old_record.strip_prefix(laptop.repo()).unwrap());
    fs::write(on_desktop.join("decisions.md"), "- Keep cents.\n").unwrap();

    checkout(&laptop, "store", Some("git@example.com:me/store.git"));
    laptop.text(&["project", "move", "/gone/shop", "store"]);
    for home in [&laptop, &desktop, &laptop] {
        home.text(&["sync"]);
    }
    for home in [&laptop, &desktop] {
        let tracked = git(&home.repo(), &["ls-files", "projects"]);
        assert!(tracked.lines().all(|path| path.starts_with("projects/store-")), "{tracked}");
        assert!(git(&home.repo(), &["grep", "Keep cents"]).contains("decisions.md"));
    }
    let clone = checkout(&desktop, "clone", Some("https://example.com/me/store"));
    assert_eq!(desktop.listed(&["--project", clone.to_str().unwrap()]), ["old"]);
}

#[test]
fn a_move_names_what_is_wrong_and_never_lifts_an_exclusion() {
    let home = Home::new();
    session("one", "/one/api").write(&home);
    session("two", "/two/api").write(&home);
    home.folder("api-new");
    assert!(home.failure(&["project", "move", "api", "api-new"]).contains("/two/api"));
    assert!(home.failure(&["project", "move", "/three", "api-new"]).contains("no session began in /three"));
    assert!(home.failure(&["project", "move", "/one/api", "/typo"]).contains("/typo is neither"));
    assert!(home.failure(&["project", "move", "/", "api-new"]).contains("holds all projects"));

    home.write(".config/everywhere/config.toml", "exclude = ['/one']");
    home.text(&["project", "move", "/one/api", "api-new"]);
    session("later", home.path.join("api-new")).write(&home);
    assert_eq!(sorted(home.listed(&["--redact"])), ["two"]);
}
