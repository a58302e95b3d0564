//! Forgetting a session, on one machine and on several.

use std::fs;

use crate::archive::{ARCHIVE, files_in};
use crate::fixtures::Claude;
use crate::home::Home;
use crate::memory::session;
use crate::repo::assert_sound;
use crate::sync::{converge, machines};
use crate::terminal::Terminal;

const EAGER: &str = "share_conversations = true\n[capture]\nmin_prompts = 1\ndays = 60000";

fn secret() -> Claude {
    session("secret").prompt("About the walrus").reply("Yes.")
}

/// The files of ours that have the word, apart from git's history.
fn traces(home: &Home, word: &str) -> Vec<std::path::PathBuf> {
    let cache = home.path.join(".cache/everywhere").read_dir().unwrap().map(|it| it.unwrap().path());
    let cache = cache.map(|path| (path.clone(), fs::read(path).unwrap_or_default()));
    let all = [files_in(home, ".local"), files_in(home, "agent-memory")].concat().into_iter().chain(cache);
    let has_word =
        |bytes: &[u8]| String::from_utf8_lossy(&zstd::decode_all(bytes).unwrap_or(bytes.to_vec())).contains(word);
    all.filter(|(_, bytes)| has_word(bytes)).map(|(path, _)| path).collect()
}

#[test]
fn a_forgotten_session_leaves_no_trace_and_stays_out_until_it_is_allowed_back() {
    let home = Home::with_git();
    home.write(".config/everywhere/config.toml", EAGER);
    let path = secret().write(&home);
    Claude::new("secret").prompt("The walrus, in depth").write_subagent(&home, "agent-a");
    session("other").write(&home);
    home.text(&["setup", "--yes"]);
    home.text(&["sweep"]);
    assert!(home.run(&["forget", "secret"]).err.contains("nothing was forgotten") && traces(&home, "walrus").len() > 3);

    let said = home.text(&["forget", "secret", "--yes"]);
    assert!(
        ["2 archived copies and 1 record", "secret.jsonl", "git history"].iter().all(|it| said.contains(it)),
        "{said}"
    );
    assert_eq!(traces(&home, "walrus"), [""; 0].map(std::path::PathBuf::from));
    assert!(path.exists());
    secret().prompt("More of the walrus").write(&home);
    Claude::new("secret").prompt("A later walrus").write_subagent(&home, "agent-b");
    home.text(&["sweep"]);
    assert!(traces(&home, "walrus").is_empty() && home.listed(&[]) == ["other"]);
    assert_eq!(home.run(&["save", "secret"]).code, 3);
    assert_sound(&home.repo());

    assert_eq!(home.run(&["forget", "--undo", "other"]).code, 3);
    home.text(&["forget", "--undo", "secret"]);
    assert_eq!(home.found("walrus"), ["secret"]);
    home.text(&["sweep"]);
    fs::remove_file(path).unwrap();
    assert!(home.show("secret")["archived"] == true && home.show("secret")["record"].is_object());
}

#[test]
fn the_key_asks_first_and_warns_of_the_only_copy() {
    let home = Home::new();
    let path = secret().write(&home);
    home.text(&["setup", "--yes"]);
    session("other").write(&home);
    fs::remove_file(path).unwrap();
    assert!(home.run(&["forget", "secret"]).err.contains("the archive holds the only copy"));
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("2 sessions").send("\x18").shows("the only").send("\r").until(|it| !it.screen().contains("Keep it"));
    assert_eq!(home.found("walrus"), ["secret"]);
    terminal.send("\x18y").shows("Forgot it").shows("1 session ");
    assert!(traces(&home, "walrus").is_empty());
}

#[test]
fn no_machine_captures_it_again_and_none_loses_its_own_copy() {
    let homes = machines::<2>();
    homes[0].write(".config/everywhere/config.toml", EAGER);
    secret().write(&homes[0]);
    homes[0].text(&["setup", "--yes"]);
    homes[0].text(&["sweep"]);
    converge(&homes);
    homes[1].text(&["forget", "secret", "--yes"]);
    homes[1].text(&["sync"]);
    // The first machine saves it once more before it hears of that.
    secret().prompt("Later").write(&homes[0]);
    homes[0].text(&["sweep"]);
    let archived = files_in(&homes[0], &format!("{ARCHIVE}/")).len();
    converge(&homes);
    homes[0].text(&["sweep"]);
    for home in &homes {
        assert!(home.listed(&[]).is_empty());
        assert!(files_in(home, "agent-memory/projects").iter().all(|(path, _)| path.ends_with("PROJECT.md")));
    }
    assert_eq!(files_in(&homes[0], ARCHIVE).len(), archived);
    assert_eq!(homes[0].json(&["forget", "secret", "--yes"])["archived_copies"], 1);

    homes[0].text(&["forget", "--undo", "secret"]);
    homes[0].text(&["sweep"]);
    converge(&homes);
    assert_eq!(homes[1].found("walrus"), ["secret"]);
}

#[test]
fn a_log_of_a_later_release_stops_capture_and_is_left_alone() {
    let home = Home::new();
    home.text(&["setup", "--yes"]);
    let log = home.write("agent-memory/forgotten.jsonl", "\u{feff}\r\n{\"format_version\": 2}\r\n");
    secret().write(&home);
    for arguments in [&["sweep"][..], &["save", "secret"], &["forget", "secret", "--yes"]] {
        assert!(home.run(arguments).err.contains("forgotten.jsonl was written by a later release"), "{arguments:?}");
    }
    assert!(fs::read_to_string(log).unwrap().ends_with("2}\r\n") && home.listed(&[]) == ["secret"]);
}
