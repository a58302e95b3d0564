//! One folder or one remote under several spellings.

use std::fs;

use serde_json::json;

use super::{checkout, editing, projects, session, touching};
use crate::home::{Home, column};

#[test]
fn a_session_that_moved_with_cd_is_in_its_new_project() {
    let mut home = Home::new();
    home.install_echo("claude");
    let other = home.folder("other");
    let begun = session("moved", home.folder("shop"));
    begun.record(json!({"type": "relocated", "relocatedCwd": other})).within(&other).prompt("Go on.").write(&home);
    assert_eq!(projects(&home), ["other 1"]);
    home.cwd = other.into();
    assert_eq!(home.json(&["resume", "--no-launch"])["cwd"], json!(home.cwd));
}

#[test]
fn an_ssh_host_alias_is_the_host_that_it_names() {
    let laptop = Home::with_git();
    laptop.write(".ssh/config", "Include conf.d/*\nHost example.com\n  HostName 10.0.0.7\n");
    laptop.write(".ssh/conf.d/work", "\u{feff}host other w?rk\r\n\thostname = \"Example.com\" # the office\r\n");
    session("cart", checkout(&laptop, "app", Some("git@work:me/app.git"))).write(&laptop);
    session("plain", checkout(&laptop, "copy", Some("git@example.com:me/app.git"))).write(&laptop);
    assert_eq!(projects(&laptop), ["app 2"]);
    let record = laptop.save("cart");

    let mut desktop = Home::with_git();
    desktop.install_echo("claude");
    desktop.variables.push(("EVERYWHERE_MEMORY_REPO", laptop.repo()));
    fs::remove_dir_all(laptop.path.join("app")).unwrap();
    desktop.cwd = checkout(&desktop, "app", Some("https://example.com/me/app"));
    assert_eq!(desktop.listed(&["--project", "."]), ["cart"]);
    assert_eq!(desktop.json(&["resume", "cart", "--no-launch"])["cwd"], json!(desktop.cwd));
    session("here", &desktop.cwd).write(&desktop);
    assert_eq!(desktop.save("here").parent(), record.parent());
}

#[test]
fn composed_and_decomposed_accents_name_one_folder() {
    let mut home = Home::new();
    home.install_echo("claude");
    let on_disk = home.folder("cafe\u{301}");
    editing(session("composed", home.path.join("caf\u{e9}")).on(2), &["men\u{fc}.md"]).write(&home);
    session("decomposed", &on_disk).write(&home);
    assert_eq!(projects(&home), ["caf\u{e9} 2"]);
    home.cwd = on_disk.into();
    assert_eq!(home.listed(&["--project", "."]).len(), 2);
    assert_eq!(touching(&home, "./menu\u{308}.md"), ["composed"]);
    assert_eq!(home.found("file:menu\u{308}.md"), ["composed"]);
    assert_eq!(home.json(&["resume", "composed", "--no-launch"])["cwd"], json!(home.cwd));
}

#[test]
fn windows_paths_are_read_by_their_own_rules() {
    let home = Home::new();
    home.install_echo("claude");
    let file = r"Q:\Users\dev\shop\src\cart.py";
    let edit = json!({"file_path": file, "old_string": "a", "new_string": "b"});
    session("windows", r"Q:\Users\dev\shop").call("Edit", edit, "ok").write(&home);
    assert_eq!(column(&home.show("windows")["files"], "path"), [file]);
    assert_eq!(home.found("file:src/cart.py"), ["windows"]);
    assert_eq!(touching(&home, "/mnt/q/Users/dev/shop/src"), ["windows"]);
    assert!(home.failure(&["resume", "windows", "--no-launch"]).contains(r"Q:\Users\dev\shop"));
    assert!(home.save("windows").to_str().unwrap().contains("projects/shop-"));

    session("wsl", "/mnt/q/Users/dev/shop").write(&home);
    assert_eq!(projects(&home), ["shop 2"]);
    for entry in [r"Q:\Users\dev\shop", "/mnt/q/Users/dev"] {
        home.write(".config/everywhere/config.toml", format!("exclude = ['{entry}']"));
        assert!(home.listed(&["--redact"]).is_empty(), "{entry}");
    }
}

#[test]
fn a_windows_session_in_a_wsl_folder_resumes_there() {
    let home = Home::new();
    home.install_echo("claude");
    let shop = home.folder("shop");
    session("windows", format!(r"\\wsl.localhost\Ubuntu{}", shop.replace('/', r"\"))).write(&home);
    assert_eq!(home.json(&["resume", "windows", "--no-launch"])["cwd"], json!(shop));
}

#[test]
fn only_windows_paths_ignore_letter_case() {
    let home = Home::new();
    session("usual", r"Q:\Users\dev\shop").write(&home);
    session("lowercase", r"q:\users\dev\shop").write(&home);
    session("verbatim", r"\\?\Q:\Users\Dev\shop").write(&home);
    assert_eq!(projects(&home), ["shop 3"]);
    assert_eq!(home.listed(&["--project", r"q:\users\dev\shop"]).len(), 3);
    home.write(".config/everywhere/config.toml", r"exclude = ['Q:\Users\dev\shop']");
    assert!(home.listed(&["--redact"]).is_empty());

    let linux = Home::new();
    session("upper", "/work/Shop").write(&linux);
    session("lower", "/work/shop").write(&linux);
    assert_eq!(projects(&linux).len(), 2);
}
