use std::fs;

use serde_json::{Value, json};

use crate::fixtures::{Claude, Codex};
use crate::home::{Home, calls, column, prompts, tokens};

fn home_with_agents() -> Home {
    let mut home = Home::new();
    for name in ["claude", "codex", "gemini"] {
        home.install_echo(name);
    }
    home.cwd = home.folder("shop").into();
    home
}

fn source(home: &Home) -> Claude {
    Claude::new("a").within(&home.folder("shop"))
}

/// Hands off the newest session, even if that is an unused copy. Returns the new session, and what the user was told.
fn hand_off(home: &Home, target: &str) -> (Value, String) {
    let newest = home.json(&["session", "list"])[0]["id"].as_str().unwrap().to_owned();
    let outcome = home.run(&["resume", &newest, "--cli", target, "--no-launch", "--format", "json"]);
    let plan: Value = serde_json::from_str(&outcome.out).expect(&outcome.err);
    (home.show(plan["id"].as_str().unwrap()), outcome.err)
}

fn file_of(home: &Home, session: &Value) -> std::path::PathBuf {
    let id = &session["native_id"].as_str().unwrap()[..8];
    home.contents()
        .into_iter()
        .map(|(path, _)| path)
        .find(|path| path.to_string_lossy().contains(id) && path.is_file())
        .unwrap()
}

#[test]
fn a_conversation_survives_a_round_of_agents_with_one_note() {
    let home = home_with_agents();
    let thought = json!({"type": "thinking", "thinking": "private musing", "signature": "c2ln"});
    let unpaired = json!({"type": "tool_use", "id": "bad id!", "name": "odd.name", "input": "text"});
    let session =
        source(&home).prompt("/etc/hosts is wrong").block("m", thought, 5).bash("cat /etc/hosts", "").reply("Fixed");
    let path = session.prompt("<bash-input>ls</bash-input>").prompt("And now").block("n", unpaired, 5).write(&home);
    let before = fs::read(&path).unwrap();
    let mut parent = home.show("a")["id"].clone();
    for target in ["codex", "gemini", "claude"] {
        let (session, _) = hand_off(&home, target);
        assert_eq!(
            (&session["cli"], &session["parent"]),
            (&json!(target), &json!({"id": parent, "relation": "handoff"}))
        );
        assert_eq!(prompts(&session), ["/etc/hosts is wrong", "And now"]);
        assert_eq!(column(&session["turns"], "subtype"), ["", "", "", "shell", "", "", "notice"]);
        assert!(session["turns"].as_array().unwrap().iter().all(|turn| turn["inherited"] == true));
        assert_eq!(
            (&calls(&session)[0]["universal"], &calls(&session)[0]["output"]),
            (&json!("shell.exec"), &json!("(no output)"))
        );
        assert_eq!(
            (&calls(&session)[1]["input"], &calls(&session)[1]["output"]),
            (&json!({"input": "text"}), &json!("(no result was recorded)"))
        );
        assert_eq!(session["metadata"].get("usage.tokens.input"), None);
        let written = fs::read_to_string(file_of(&home, &session)).unwrap();
        assert!(!written.contains("musing") && !written.contains("odd.name") && !written.contains("bad id"));
        parent = session["id"].clone();
    }
    assert_eq!((fs::read(&path).unwrap(), home.found("hosts")), (before, vec!["a".to_owned()]));
}

#[test]
fn lineage_outlives_the_index_a_deleted_session_and_a_new_id() {
    let home = home_with_agents();
    source(&home).prompt("One").reply("Ok").write(&home);
    let [(middle, _), (last, _)] = ["gemini", "claude"].map(|target| hand_off(&home, target));
    let rows = fs::read_to_string(file_of(&home, &last))
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let continued = Claude { rows, ..source(&home) }
        .copied_as("new id")
        .prompt("Two")
        .with(json!({"timestamp": "2099-01-01T00:00:00Z"}));
    continued.reply("Ok").with(json!({"timestamp": "2099-01-01T00:00:01Z"})).write(&home);
    fs::remove_file(file_of(&home, &middle)).unwrap();
    fs::remove_dir_all(home.path.join(".cache")).unwrap();
    let lineage = home.json(&["session", "lineage", "a"]);
    assert_eq!(lineage, home.json(&["session", "lineage", "new id"]));
    assert_eq!(column(&lineage["segments"], "cli"), ["claude", "gemini", "claude", "claude"]);
    assert_eq!(
        lineage["segments"].as_array().unwrap().iter().map(|it| &it["turn_count"]).collect::<Vec<_>>(),
        [2, 0, 0, 2]
    );
    assert_eq!(tokens(&home.show("new id")), [10, 5, 0, 0]);
    let table = home.text(&["session", "lineage", "a"]);
    assert!(table.contains("hand-off (deleted)") && table.ends_with("Total: 4 turns across 2 CLIs\n"), "{table}");
}

#[test]
fn secrets_stay_behind_even_where_a_cut_would_split_them() {
    let home = home_with_agents();
    home.write(".config/everywhere/config.toml", "handoff_tokens = 20000");
    let key = format!("ghp_{}", "Zq7".repeat(12));
    let session = source(&home)
        .prompt(format!("{} {key}", "x".repeat(95)))
        .bash("psql postgres://app:swordfish@db/shop", &format!("{key} ").repeat(5000));
    session
        .call("login", json!({"password": "swordfish"}), "commit 890a127f07e28753a875fd0d993233abaddd5705")
        .write(&home);
    let (_, told) = hand_off(&home, "codex");
    let written: Vec<u8> = home
        .contents()
        .into_iter()
        .filter(|(path, _)| !path.ends_with("a.jsonl"))
        .flat_map(|(_, content)| content)
        .collect();
    let written = String::from_utf8(written).unwrap();
    assert!(
        !written.contains("Zq7")
            && !written.contains("ghp_")
            && !written.contains("swordfish")
            && written.contains("890a127f07e2")
    );
    assert!(told.contains("secrets redacted"), "{told}");
}

#[test]
fn old_output_is_shortened_before_anything_else() {
    let home = home_with_agents();
    home.write(".config/everywhere/config.toml", "handoff_tokens = 20000");
    let output = "line of output\n".repeat(400);
    let reply = "A reply. ".repeat(60);
    (0..30)
        .fold(source(&home), |session, number| {
            session.prompt(format!("Prompt {number}")).bash("ls", &output).reply(&reply)
        })
        .write(&home);
    let (session, told) = hand_off(&home, "gemini");
    assert_eq!(
        (prompts(&session).len(), column(&session["turns"], "content").iter().filter(|text| **text == reply).count()),
        (30, 30)
    );
    assert!(
        calls(&session)[0]["output"].as_str().unwrap().contains("bytes left out")
            && calls(&session)[29]["output"] == output
    );
    assert!(told.contains("tool outputs shortened.") && !told.contains("left out"), "{told}");
}

#[test]
fn any_session_fits_and_keeps_its_first_prompt_and_its_end() {
    let home = home_with_agents();
    home.write(".config/everywhere/config.toml", "handoff_tokens = 5000");
    let long = "word ".repeat(300);
    let step = |session: Claude, number| {
        session.prompt(format!("Prompt {number} {long}")).bash(&long, &long).reply(&format!("Reply {number} {long}"))
    };
    (0..200).fold(source(&home), step).write(&home);
    let (session, told) = hand_off(&home, "gemini");
    let texts = column(&session["turns"], "content");
    assert_eq!((&texts[0], &texts[texts.len() - 2]), (&format!("Prompt 0 {long}"), &format!("Reply 199 {long}")));
    assert!(session["turns"].to_string().len() < 5000 * 4 && told.contains("prompts left out"), "{told}");
}

#[test]
fn a_hand_off_that_fails_leaves_nothing_behind() {
    let home = home_with_agents();
    source(&home).prompt("One").reply("Ok").write(&home);
    // The first command remembers the session's folder.
    home.listed(&[]);
    let attempt = |target, cause: &str| {
        let before = home.contents();
        let outcome = home.run(&["resume", "--cli", target]);
        assert!(outcome.code == 1 && outcome.err.contains(cause), "{}", outcome.err);
        assert_eq!(home.contents(), before);
    };
    attempt("opencode", "OpenCode is not installed");
    home.install(
        "opencode",
        "case $1 in import) touch \"$HOME/half\"; echo 'bad message' >&2; exit 1;; session) rm \"$HOME/half\";; esac",
    );
    attempt("opencode", "bad message");
    home.write(".codex/sessions", "a file where a folder should be");
    attempt("codex", "cannot create the folder");
}

#[test]
fn codex_gets_the_users_provider_and_gemini_a_folder_of_its_own() {
    let home = home_with_agents();
    source(&home).prompt("One").reply("Ok").write(&home);
    home.write(".codex/config.toml", "model_provider = \"company\"");
    home.write(".gemini/tmp/shop/.project_root", "/another/shop");
    let (session, _) = hand_off(&home, "codex");
    assert!(fs::read_to_string(file_of(&home, &session)).unwrap().contains("\"model_provider\":\"company\""));
    let (session, _) = hand_off(&home, "gemini");
    assert!(
        file_of(&home, &session).starts_with(home.path.join(".gemini/tmp/shop-1"))
            && session["project"] == home.folder("shop")
    );
}

#[test]
fn prompts_that_look_like_an_agents_own_text_survive_a_round() {
    let home = home_with_agents();
    let typed = [
        "Please continue.",
        "why does this say ## My request for Codex: hello",
        "parse <state_snapshot>..</state_snapshot> blocks",
        "<state_snapshot>\nand this\n</state_snapshot>",
        "I ran the following shell command: ls",
    ];
    typed.into_iter().fold(source(&home), |session, prompt| session.prompt(prompt).reply("Ok")).write(&home);
    for target in ["codex", "gemini", "claude"] {
        assert_eq!(prompts(&hand_off(&home, target).0), typed, "{target}");
    }
}

#[test]
fn rewinding_past_the_note_keeps_what_is_left_inherited() {
    let home = home_with_agents();
    source(&home).prompt("One").reply("Ok").prompt("Two").reply("Ok").write(&home);
    let [(codex, _), (claude, _)] = ["codex", "claude"].map(|target| hand_off(&home, target));
    let records = |session: &Value| -> Vec<Value> {
        let written = fs::read_to_string(file_of(&home, session)).unwrap();
        written.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let id = |session: &Value| session["native_id"].as_str().unwrap().to_owned();
    let rollout = Codex { id: id(&codex), lines: records(&codex), ordinal: 0 };
    let rollout = rollout.event("thread_rolled_back", json!({"num_turns": 2})).prompt("Edited").reply("New");
    home.write_lines(file_of(&home, &codex).to_str().unwrap(), &rollout.lines);
    let rows = records(&claude);
    let sibling = json!({"parentUuid": rows[2]["parentUuid"]});
    let transcript = Claude { id: id(&claude), rows, ..source(&home) }.prompt("Edited").with(sibling).reply("New");
    home.write_lines(file_of(&home, &claude).to_str().unwrap(), &transcript.rows);
    for before in [codex, claude] {
        let after = home.show(&id(&before));
        let inherited: Vec<_> = after["turns"].as_array().unwrap().iter().map(|it| it["inherited"] == true).collect();
        assert_eq!((&after["parent"], inherited), (&before["parent"], vec![true, true, false, false]));
    }
    assert_eq!(home.json(&["session", "lineage", "a"])["turn_count"], 8);
}

#[test]
fn a_failed_launch_tells_how_to_resume_what_was_written() {
    let home = home_with_agents();
    source(&home).prompt("One").reply("Ok").write(&home);
    home.write("bin/codex", "#!/nonexistent/node\n");
    let outcome = home.run(&["resume", "--cli", "codex"]);
    let command = format!("&& codex resume {}\n", home.listed(&["--cli", "codex"])[0]);
    assert!(
        outcome.code == 1 && outcome.err.contains("was written") && outcome.err.ends_with(&command),
        "{}",
        outcome.err
    );
}

#[test]
fn the_printed_command_names_a_store_that_is_not_the_default() {
    let mut home = home_with_agents();
    source(&home).prompt("One").reply("Ok").write(&home);
    home.variables.push(("CODEX_HOME", "alt".into()));
    let line = home.text(&["resume", "--cli", "codex", "--no-launch"]);
    assert!(line.contains(&format!("&& CODEX_HOME={} codex resume ", home.folder("shop/alt"))), "{line}");
    assert_eq!(home.text(&["resume", line.split_whitespace().last().unwrap(), "--no-launch"]), line);
}

#[test]
fn too_little_room_for_a_hand_off_is_refused() {
    let home = home_with_agents();
    home.write(".config/everywhere/config.toml", "limit = 5\nhandoff_tokens = 0");
    let outcome = home.run(&["resume", "--cli", "codex"]);
    assert!(
        outcome.code == 1 && outcome.err.contains("line 2, at `handoff_tokens`: a hand-off needs at least 1000"),
        "{}",
        outcome.err
    );
}
