//! Keeping copies, showing what was deleted, and putting it back.

mod damage;
mod stores;
mod upgrade;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::fixtures::{Claude, Codex, thread, time};
use crate::home::{Home, PROGRAM, column, prompts};
use crate::memory::session_in;
use crate::terminal::Terminal;

pub const ARCHIVE: &str = ".local/share/everywhere/archive";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// The files below a folder, with their contents.
pub fn files_in(home: &Home, folder: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let mut all = home.contents();
    all.retain(|(path, _)| path.starts_with(home.path.join(folder)) && path.is_file());
    all
}

/// Whether any file of the archive holds this text, compressed or not.
pub fn archive_holds(home: &Home, text: &str) -> bool {
    let mut contents = files_in(home, ARCHIVE).into_iter().map(|(_, bytes)| zstd::decode_all(&*bytes).unwrap_or(bytes));
    contents.any(|content| String::from_utf8_lossy(&content).contains(text))
}

fn delete(home: &Home, folder: &str) {
    fs::remove_dir_all(home.path.join(folder)).unwrap();
}

pub fn age(path: &Path, days: u32) {
    File::open(path).unwrap().set_modified(SystemTime::now() - DAY * days).unwrap();
}

/// Every session reads the same once this folder is gone.
#[track_caller]
pub fn assert_outlives(home: &Home, folder: &str) {
    let shown = || home.listed(&["--all"]).iter().map(|id| home.show(id)).collect::<Vec<_>>();
    home.text(&["setup", "--yes"]);
    let before = shown();
    delete(home, folder);
    let mut after = shown();
    let marks = after.iter_mut().filter_map(|session| session.as_object_mut()?.shift_remove("archived")).count();
    assert!(marks > 0);
    assert_eq!(after, before);
}

/// A home with a stand-in for Claude Code, and a session of one prompt in a folder that exists.
fn shop() -> (Home, Claude) {
    let home = Home::new();
    home.install_echo("claude");
    let session = session_in("first", &home.folder("shop"));
    (home, session)
}

/// Text of so many megabytes that does not compress well.
fn bulky(session: Claude, megabytes: usize) -> Claude {
    let noise = |at: usize| {
        (0..16_000).map(|it| everywhere::model::session::path_digest(&format!("{at}.{it}"))).collect::<String>()
    };
    (0..megabytes).fold(session, |session, at| session.record(json!({"type": "progress", "data": noise(at)})))
}

#[test]
fn a_deleted_session_is_found_and_restored_with_its_side_files() {
    let (home, session) = shop();
    let preview = "<persisted-output>\nFull output saved to: /x/first/tool-results/big.txt\n</persisted-output>";
    let path = session.bash("cat big", preview).write(&home);
    Claude::new("first").prompt("Look around").reply("A narwhal").write_subagent(&home, "agent-a");
    let output = home.write(".claude/projects/p/first/tool-results/big.txt", "a walrus");
    let login = home.write(".claude/.credentials.json", "{}");
    std::os::unix::fs::symlink(login, output.with_file_name("link.txt")).unwrap();
    age(&path, 40);
    assert!(home.text(&["setup", "--yes"]).contains("The archive takes"));
    assert_eq!(home.json(&["index", "--rebuild"])["read"], 2, "copies of live sessions were read");
    fs::remove_file(output.with_file_name("link.txt")).unwrap();
    let before = files_in(&home, ".claude/projects");

    fs::remove_file(output).unwrap();
    home.text(&["sweep"]);
    delete(&home, ".claude");
    assert!(home.text(&["session", "list"]).contains("[archived] Why are"));
    home.text(&["index", "--rebuild"]);
    assert_eq!(home.found("walrus"), ["first"]);
    delete(&home, ".cache");
    assert_eq!((home.found("narwhal"), &home.doctor("claude")["archived"]), (vec!["first".to_owned()], &json!(1)));
    Terminal::start(&home, &[]).shows("▣ Why are").send("\r").shows("restored from the archive");

    assert!(home.text(&["resume", "first"]).contains("with --resume first"));
    assert_eq!(files_in(&home, ".claude"), before);
    assert!(path.metadata().unwrap().modified().unwrap().elapsed().unwrap() < DAY);
    assert!(home.show("first")["archived"].is_null() && files_in(&home, &format!("{ARCHIVE}/unpacked")).is_empty());
}

#[test]
fn a_codex_fork_comes_back_with_its_base() {
    let home = Home::new();
    home.install_echo("codex");
    let parent = Codex::new(1, json!({})).prompt("Shared").reply("Ok");
    let base = json!({"history_base": {"thread_id": thread(1), "end_ordinal_exclusive": parent.ordinal}});
    Codex::new(2, base).prompt("Own").reply("Ok").write(&home);
    let parent = parent.write(&home);
    let before = files_in(&home, ".codex/sessions");
    home.write(".codex/auth.json", "{}");
    assert_outlives(&home, ".codex");
    for _ in 0..2 {
        assert!(home.run(&["resume", &thread(2), "--dir", "."]).err.contains("Restored"));
        assert_eq!(files_in(&home, ".codex"), before);
        fs::remove_file(&parent).unwrap();
    }
}

#[test]
fn a_live_fork_is_read_with_its_deleted_base() {
    let home = Home::new();
    let parent = Codex::new(1, json!({})).prompt("Shared").reply("Ok");
    let base = json!({"history_base": {"thread_id": thread(1), "end_ordinal_exclusive": parent.ordinal}});
    let parent = parent.write(&home);
    home.text(&["setup", "--yes"]);
    fs::remove_file(parent).unwrap();
    let fork = Codex::new(2, base).prompt("Own").reply("Ok");
    fork.write(&home);
    home.text(&["index"]);
    home.text(&["sweep"]);
    assert_eq!(home.show(&thread(2))["prompt_count"], 2, "the index should have read it again");
    fork.prompt("Not yet archived").write(&home);
    assert_eq!(prompts(&home.show(&thread(2))), ["Shared", "Own", "Not yet archived"]);
}

#[test]
fn side_files_that_are_deleted_before_their_session_are_still_read() {
    let (home, session) = shop();
    let preview = "<persisted-output>\nFull output saved to: /x/first/tool-results/big.txt\n</persisted-output>";
    session.bash("cat big", preview).write(&home);
    home.write(".claude/projects/p/first/tool-results/big.txt", "a walrus");
    home.text(&["setup", "--yes"]);
    let before = home.show("first");
    delete(&home, ".claude/projects/p/first");
    assert_eq!((home.show("first"), home.found("walrus")), (before, vec!["first".to_owned()]));
}

#[test]
fn a_log_that_is_begun_anew_goes_on_from_its_copy_but_an_edited_one_does_not() {
    let home = shop().0;
    let project = "/work/shop";
    let part = |day: u32, text: &str| Claude::new("a").within(project).on(day).prompt(text).with(json!({"uuid": text}));
    part(1, "Secret").write(&home);
    home.text(&["setup", "--yes"]);
    for (session, expected) in [
        (part(1, "Scrubbed"), &["Scrubbed"][..]),
        (part(2, "Second").with(json!({"parentUuid": "Scrubbed"})), &["Scrubbed", "Second"]),
        (part(3, "Third").with(json!({"parentUuid": "Second"})), &["Scrubbed", "Second", "Third"]),
    ] {
        session.write(&home);
        home.text(&["index"]);
        home.text(&["sweep"]);
        assert_eq!((prompts(&home.show("a")), home.found("scrubbed").len()), (expected.into(), 1));
    }
    delete(&home, ".claude/projects");
    home.text(&["resume", "a", "--dir", ".", "--no-launch"]);
    delete(&home, ARCHIVE);
    assert_eq!(prompts(&home.show("a")), ["Scrubbed", "Second", "Third"]);
}

#[test]
fn saving_by_hand_brings_the_copy_up_to_date() {
    let (home, session) = shop();
    session.write(&home);
    home.text(&["setup", "--yes"]);
    let path = session.prompt("One more thing").write(&home);
    home.text(&["save", "first"]);
    fs::remove_file(path).unwrap();
    assert_eq!(prompts(&home.show("first")).last(), Some(&"One more thing"));
}

#[test]
fn gemini_gets_a_fresh_last_updated_in_its_own_projects_folder() {
    let home = Home::new();
    home.install_echo("gemini");
    let header = |id| json!({"sessionId": id, "projectHash": "h", "startTime": time(1, 0), "lastUpdated": time(1, 9)});
    let message = json!({"id": "1", "timestamp": time(1, 1), "type": "user", "content": "Hello"});
    let log =
        fs::read_to_string(home.write_lines(".gemini/tmp/shop/chats/session-a.jsonl", &[header("a"), message.clone()]));
    let document = crate::fixtures::merged(header("b"), json!({"messages": [message]})).to_string();
    home.write(".gemini/tmp/shop/chats/session-b.json", &document);
    home.write(".gemini/tmp/shop/.project_root", home.folder("shop"));
    assert_outlives(&home, ".gemini");
    home.write(".gemini/tmp/shop/.project_root", "/another/shop");
    let [fresh_log, fresh_document] = [("a", "jsonl"), ("b", "json")].map(|(id, ending)| {
        assert!(home.text(&["resume", id]).contains(&format!("--resume {id}")));
        fs::read_to_string(home.path.join(format!(".gemini/tmp/shop-1/chats/session-{id}.{ending}"))).unwrap()
    });
    let added: Value = serde_json::from_str(fresh_log.strip_prefix(&log.unwrap()).unwrap()).unwrap();
    assert!(added["$set"]["lastUpdated"].as_str().unwrap() > time(28, 0).as_str());
    let stamp = serde_json::from_str::<Value>(&fresh_document).unwrap()["lastUpdated"].as_str().unwrap().to_owned();
    assert!(stamp > time(28, 0) && fresh_document == document.replace(&time(1, 9), &stamp));
    assert!(home.show("a")["archived"].is_null());
}

#[test]
fn a_source_that_shrinks_keeps_its_fuller_copy_and_goes_on_being_archived() {
    let (home, session) = shop();
    let full = session.clone().prompt("The walrus").reply("Yes");
    let path = full.write(&home);
    home.text(&["setup", "--yes"]);
    fs::write(&path, "").unwrap();
    home.text(&["sweep"]);
    assert_eq!(prompts(&home.show("first")).len(), 2);
    assert!(home.run(&["resume", "first"]).err.contains("was emptied, and is never replaced"));
    assert_eq!(fs::read(&path).unwrap(), b"");

    session.on(2).prompt("Instead").write(&home);
    home.text(&["sweep"]);
    fs::remove_file(&path).unwrap();
    assert_eq!(prompts(&home.show("first"))[1], "Instead");
    let chunks = files_in(&home, ARCHIVE).into_iter().filter_map(|(_, bytes)| zstd::decode_all(&*bytes).ok());
    assert!(chunks.map(|bytes| String::from_utf8(bytes).unwrap()).any(|text| text.contains("The walrus")));
}

#[test]
fn only_the_end_of_a_growing_session_is_compressed_again() {
    let (home, session) = shop();
    let session = bulky(session, 9);
    session.write(&home);
    home.text(&["setup", "--yes"]);
    let chunks = || {
        let paths = files_in(&home, ARCHIVE).into_iter().map(|(path, _)| path);
        let paths = paths.filter(|path| path.extension().is_some_and(|it| it == "zst"));
        paths.map(|path| (path.metadata().unwrap().modified().unwrap(), path)).collect::<Vec<_>>()
    };
    let before = chunks();
    session.prompt("More").write(&home);
    home.text(&["sweep"]);
    let after = chunks();
    assert_eq!((before.len(), after.len(), after.iter().filter(|it| before.contains(it)).count()), (3, 3, 2));
}

/// Runs with files limited to a megabyte or so, which is what a full disk is like.
fn on_a_full_disk(home: &Home, arguments: &[&str]) -> String {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "trap '' XFSZ; ulimit -f 2000; exec \"$@\"", "sh", PROGRAM]).args(arguments);
    String::from_utf8(shell.env_clear().envs(home.variables.clone()).output().unwrap().stderr).unwrap()
}

#[test]
fn a_full_disk_loses_nothing_and_starts_no_summarizer() {
    let home = Home::new();
    home.install("claude", "touch ~/started");
    home.write(".config/everywhere/config.toml", "[capture]\nmin_prompts = 1");
    let session = session_in("first", &home.folder("shop"));
    session.write(&home);
    home.text(&["setup", "--yes"]);
    let before = files_in(&home, ARCHIVE);
    let now = json!({"timestamp": chrono::Utc::now().to_rfc3339()});
    let path = bulky(session, 5).prompt("More").with(now).write(&home);
    assert!(on_a_full_disk(&home, &["sweep"]).contains("the archive cannot be written"));
    assert!(files_in(&home, ARCHIVE) == before && !home.path.join("started").exists());
    assert!(home.run(&["doctor"]).err.contains("archive: "));

    home.text(&["sweep"]);
    let whole = fs::read(&path).unwrap();
    delete(&home, ".claude");
    home.text(&["index"]);
    assert!(on_a_full_disk(&home, &["resume", "first"]).contains("cannot write"));
    assert!(!home.path.join(".claude").exists());
    home.text(&["resume", "first", "--no-launch"]);
    assert!(fs::read(&path).unwrap() == whole);
}

#[test]
fn kills_lose_nothing_and_leave_no_partial_file() {
    let (home, session) = shop();
    home.text(&["setup", "--yes"]);
    let path = bulky(session, 5).write(&home);
    let whole = files_in(&home, ".claude/projects");
    let kill = |arguments: &[&str], wait: u64| {
        let mut child = home.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(wait * wait));
        child.kill().and_then(|()| child.wait()).unwrap();
    };
    for wait in 1..20 {
        kill(&["sweep"], wait);
    }
    home.text(&["sweep"]);
    for wait in 1..20 {
        let _ = fs::remove_file(&path);
        home.text(&["index"]);
        kill(&["resume", "first", "--no-launch"], wait);
        let found = files_in(&home, ".claude/projects");
        assert!(found.is_empty() || found == whole);
    }
    home.text(&["resume", "first", "--no-launch"]);
    home.text(&["sweep"]);
    assert!(files_in(&home, ".claude/projects") == whole && files_in(&home, &format!("{ARCHIVE}/unpacked")).is_empty());
}

#[test]
fn a_damaged_or_newer_copy_is_named_and_hides_no_other() {
    let home = Home::new();
    let ids = ["sound", "newer", "astray", "damaged"];
    for id in &ids {
        Claude::new(id).prompt(*id).write(&home);
    }
    home.text(&["setup", "--yes"]);
    for (path, bytes) in files_in(&home, ARCHIVE) {
        let text = String::from_utf8_lossy(&zstd::decode_all(&*bytes).unwrap_or(bytes)).into_owned();
        let changed = match path.extension().and_then(|it| it.to_str()) {
            Some("json") if text.contains("newer") => {
                text.replace("\"format_version\":1", "\"format_version\":2").into()
            }
            Some("json") if text.contains("astray") => text.replace("\"path\":\"projects", "\"path\":\"../..").into(),
            Some("zst") if text.contains("damaged") => zstd::encode_all(&b"other"[..], 1).unwrap(),
            _ => continue,
        };
        fs::write(path, changed).unwrap();
    }
    let before = files_in(&home, ARCHIVE);
    Claude::new("newer").prompt("Grown").write(&home);
    assert!(home.run(&["sweep"]).err.contains("format version 2") && files_in(&home, ARCHIVE).len() == before.len());
    delete(&home, ".claude");
    assert_eq!(home.listed(&[]), ["sound"]);
    let faults = column(&home.doctor("claude")["unreadable"], "error").concat();
    assert!(
        ["format version 2", "outside its store", "it is damaged"].iter().all(|it| faults.contains(it)),
        "{faults}"
    );
}

#[test]
fn before_setup_the_sessions_that_are_about_to_go_are_counted() {
    let home = Home::new();
    for (id, days) in [("overdue", 40), ("soon", 25), ("young", 5)] {
        age(&Claude::new(id).prompt("Hello").write(&home), days);
    }
    assert!(home.text(&["doctor"]).contains("2 sessions will be deleted within 7 days"));
    Terminal::start(&home, &[]).shows("2 sessions about to be deleted");
    home.write(".claude/settings.json", "{\"cleanupPeriodDays\": 45}");
    assert_eq!(home.doctor("claude")["expiring"], 1);
    assert!(!home.path.join(ARCHIVE).exists());
    home.text(&["setup", "--yes"]);
    assert_eq!(home.doctor("claude")["expiring"], 0);
}

#[test]
fn an_earlier_setup_gets_the_archive_and_other_stores_stay_in_view() {
    let mut home = Home::new();
    let earlier = json!({"format_version": 1, "since": 0, "program": PROGRAM, "has_remote": false, "agents": ["claude"], "files": {}, "folders": []});
    home.write(".local/share/everywhere/setup.json", earlier.to_string());
    let path = home.write_lines("work/projects/p/first.jsonl", &Claude::new("first").prompt("Hello").rows);
    home.variables.push(("CLAUDE_CONFIG_DIR", home.path.join("work")));
    home.text(&["sweep"]);
    home.variables.pop();
    fs::remove_file(path).unwrap();
    assert_eq!(home.show("first")["archived"], true);
}

#[test]
fn a_sweep_packs_the_memory_repo_and_clears_old_briefs() {
    let home = Home::with_git();
    home.text(&["setup", "--yes"]);
    for at in 0..3000 {
        home.write(&format!("agent-memory/global/{at}.md"), at.to_string());
    }
    home.text(&["sync"]);
    let briefs = ["old", "new"].map(|name| home.write(&format!(".local/share/everywhere/briefs/{name}/brief.md"), ""));
    age(&briefs[0], 31);
    home.text(&["sweep"]);
    let loose = crate::repo::git(&home.repo(), &["count-objects"]);
    assert!(loose.split(' ').next().unwrap().len() < 3, "{loose}");
    assert_eq!(briefs.map(|path| path.exists()), [false, true]);
}
