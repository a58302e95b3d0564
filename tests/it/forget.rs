//! Forgetting a session, on one machine and on several.

use std::fs;

use crate::archive::{ARCHIVE, files_in};
use crate::fixtures::Claude;
use crate::home::Home;
use crate::memory::{session, session_in};
use crate::repo::{assert_sound, whole_history};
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
    assert!(["2 archived copies and 1 record", "secret.jsonl"].iter().all(|it| said.contains(it)), "{said}");
    assert_eq!(traces(&home, "walrus"), [""; 0].map(std::path::PathBuf::from));
    assert!(path.exists() && !whole_history(&home.repo()).contains("walrus"));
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

/// A session that was handed to Codex. Also returns the id of the copy.
fn handed_off() -> (Home, String) {
    let home = Home::with_git();
    home.install_echo("codex");
    session_in("secret", &home.folder("shop")).prompt("About the walrus").reply("Yes.").write(&home);
    home.text(&["resume", "secret", "--cli", "codex", "--no-launch"]);
    let copy = home.listed(&["--cli", "codex"]).remove(0);
    (home, copy)
}

#[test]
fn hand_off_copies_are_offered_and_are_forgotten_only_on_request() {
    let (home, copy) = handed_off();
    let declined = home.answer("y\nn\n", &["forget", "secret"]);
    assert!(declined.err.contains("Forget them too") && declined.out.contains("--with-handoffs"), "{}", declined.err);
    assert_eq!(home.listed(&[]), [copy]);
    assert_eq!(home.json(&["forget", "secret", "--yes", "--with-handoffs"])["handoffs"].as_array().unwrap().len(), 1);
    assert_eq!(home.found("walrus"), [""; 0]);

    let (home, _) = handed_off();
    assert_eq!(home.answer("y\ny\n", &["forget", "secret"]).code, 0);
    assert_eq!(home.listed(&[]), [""; 0]);
}

#[test]
fn the_key_offers_hand_off_copies_too() {
    let (home, _) = handed_off();
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("2 sessions").send("\x18").shows("The session that it was copied from stays").send("n");
    // The source is folded into the row of its copy.
    terminal.send("\x1b[C\x1b[B\x18").shows("Forget it and 1 hand-off copy").send("a").shows("Forgot it");
    assert_eq!(home.listed(&[]), [""; 0]);
}

#[test]
fn a_model_sees_no_secret_in_a_title_and_nothing_of_an_excluded_copy() {
    let home = Home::with_git();
    home.install_echo("codex");
    session_in("secret", &home.folder("shop")).titled(&format!("Walrus ghp_{}", "aB3d".repeat(9))).write(&home);
    home.text(&["resume", "secret", "--cli", "codex", "--no-launch"]);
    let (copy, _) = files_in(&home, ".codex/sessions").remove(0);
    let moved = serde_json::json!({"type": "turn_context", "payload": {"cwd": home.folder("client")}});
    fs::write(&copy, format!("{}{moved}\n", fs::read_to_string(&copy).unwrap())).unwrap();
    home.write(".config/everywhere/config.toml", "exclude = [\"~/client\"]");

    let outcome = home.answer("y\ny\n", &["forget", "secret", "--redact"]);
    let said = outcome.err + &outcome.out;
    assert!(said.contains("Forget them too") && said.matches("Walrus").count() == 1, "{said}");
    assert!(!said.contains("aB3d") && !said.contains(".codex"), "{said}");
}
