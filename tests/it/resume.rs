use serde_json::json;

use crate::fixtures::{Claude, Codex, thread};
use crate::home::Home;
use crate::terminal::Terminal;

#[test]
fn the_agent_starts_in_the_first_directory_with_the_users_arguments() {
    let home = Home::new();
    home.install_echo("claude");
    let shop = home.folder("my shop; $(x)");
    Claude::new("a").within(&shop).prompt("One").within("/elsewhere").prompt("Two").write(&home);
    assert_eq!(
        home.text(&["resume", "a", "--", "--model", "opus"]),
        format!("claude ran in {shop} with --resume a --model opus\n")
    );
    let plan = home.json(&["resume", "a", "--no-launch", "--cli", "claude"]);
    assert_eq!(
        plan,
        json!({"id": home.show("a")["id"], "native_id": "a", "cli": "claude", "cwd": shop, "command": ["claude", "--resume", "a"]})
    );
    assert_eq!(home.text(&["resume", "a", "--no-launch"]), format!("cd '{shop}' && claude --resume a\n"));
}

#[test]
fn no_id_means_this_projects_latest_session_and_a_filter_the_best_match() {
    let mut home = Home::new();
    home.install_echo("claude");
    for (day, (id, folder)) in (1..).zip([("older", "shop"), ("latest", "shop"), ("other", "blog")]) {
        Claude::new(id).on(day).within(&home.folder(folder)).prompt(format!("About {id}")).write(&home);
    }
    home.cwd = home.path.join("shop");
    assert_eq!(home.json(&["resume", "--no-launch"])["native_id"], "latest");
    assert_eq!(home.json(&["resume", "--no-launch", "--filter", "other"])["native_id"], "other");
    home.cwd = home.folder("new").into();
    assert_eq!([home.run(&["resume"]).code, home.run(&["resume", "--filter", "zzyzx"]).code], [3, 3]);
}

#[test]
fn a_missing_agent_or_directory_is_said_before_launching() {
    let home = Home::new();
    let main = home.folder("shop");
    git2::Repository::init(&main).unwrap();
    Claude::new("a").within(&format!("{main}/.claude/worktrees/gone")).prompt("One").write(&home);
    let absent = home.run(&["resume", "a"]);
    assert!(absent.code == 1 && absent.err.contains("Claude Code is not installed"), "{}", absent.err);
    home.install_echo("claude");
    let gone = home.run(&["resume", "a"]);
    assert!(
        gone.code == 1
            && gone.out.is_empty()
            && gone.err.contains("is gone")
            && gone.err.contains(&format!("--dir {main}  (the main checkout)")),
        "{}",
        gone.err
    );
    assert!(home.text(&["resume", "a", "--dir", "shop"]).starts_with(&format!("claude ran in {main} ")));
}

#[test]
fn a_session_of_a_second_account_is_resumed_with_that_account() {
    let home = Home::new();
    home.install("claude", "echo $CLAUDE_CONFIG_DIR");
    home.write_lines("work/projects/p/a.jsonl", &Claude::new("a").within(&home.folder("shop")).prompt("One").rows);
    home.write(".config/everywhere/config.toml", "stores.claude = [\"~/work\"]");
    assert_eq!(home.text(&["resume", "a"]).trim(), home.folder("work"));
}

#[test]
fn an_archived_codex_session_is_unarchived_first() {
    let home = Home::new();
    home.install("codex", "echo \"$*\" >> \"$HOME/calls\"");
    let session = Codex::new(1, json!({"cwd": home.folder("shop")})).prompt("One");
    home.write_lines(&format!(".codex/archived_sessions/{}", session.name()), &session.lines);
    home.text(&["resume", &thread(1)]);
    assert_eq!(
        std::fs::read_to_string(home.path.join("calls")).unwrap(),
        format!("unarchive {0}\nresume {0}\n", thread(1))
    );
}

#[test]
fn a_running_session_is_pointed_out() {
    let home = Home::new();
    home.install_echo("claude");
    Claude::new("a").within(&home.folder("shop")).prompt("One").write(&home);
    assert_eq!(home.run(&["resume", "a", "--no-launch"]).err, "");
    home.write(".claude/sessions/1.json", json!({"pid": std::process::id(), "sessionId": "a"}).to_string());
    assert_eq!(home.run(&["resume", "a", "--no-launch"]).err, "This session is running now in Claude Code.\n");
}

#[test]
fn a_filter_that_was_bent_or_cut_resumes_nothing_unasked() {
    let home = Home::new();
    home.install_echo("claude");
    Claude::new("a").within(&home.folder("shop")).prompt("Drop the redis cache").write(&home);
    for (query, why) in [
        ("since:garbage", "is not a time"),
        ("redis cache kubernetes", "no session has \"kubernetes\""),
        ("reddis", "instead of"),
        ("redis -cache", "-cache as text"),
        ("redis project:", "project: has no value"),
    ] {
        let outcome = home.run(&["resume", "--filter", query, "--no-launch"]);
        assert!(outcome.code == 3 && outcome.out.is_empty() && outcome.err.contains(why), "{query}: {}", outcome.err);
    }
    Terminal::start(&home, &["resume", "--filter", "reddis"]).shows("instead of").shows("Drop the redis cache");
}

#[test]
fn the_word_recall_as_a_value_leaves_the_agents_arguments_alone() {
    let home = Home::new();
    home.install("claude", r#"printf '[%s]' "$@""#);
    Claude::new("a").within(&home.folder("shop")).prompt("Improve recall").write(&home);
    assert_eq!(home.text(&["resume", "--filter", "recall", "--", "-p", "Go on"]), "[--resume][a][-p][Go on]");
}

#[test]
fn the_printed_command_keeps_a_variable_that_names_the_default_store() {
    let mut home = Home::new();
    home.install_echo("claude");
    Claude::new("a").within(&home.folder("shop")).prompt("One").write(&home);
    home.variables.push(("CLAUDE_CONFIG_DIR", home.path.join(".claude")));
    assert_eq!(home.json(&["resume", "a", "--no-launch"])["env"], json!({"CLAUDE_CONFIG_DIR": home.folder(".claude")}));
}

#[test]
fn a_session_of_the_default_store_is_resumed_with_the_variable_unset() {
    let mut home = Home::new();
    home.install("claude", "echo ${CLAUDE_CONFIG_DIR-unset}");
    Claude::new("a").within(&home.folder("shop")).prompt("One").write(&home);
    home.write(".config/everywhere/config.toml", "stores.claude = [\"~/.claude\"]");
    home.variables.push(("CLAUDE_CONFIG_DIR", home.path.join("work")));
    assert_eq!(home.text(&["resume", "a"]), "unset\n");

    let planned = home.json(&["resume", "a", "--no-launch"]);
    assert_eq!((planned.get("env"), &planned["unset"]), (None, &json!(["CLAUDE_CONFIG_DIR"])));
    let line = format!("cd {} && env -u CLAUDE_CONFIG_DIR claude --resume a", home.folder("shop"));
    assert_eq!(home.text(&["resume", "a", "--no-launch"]).trim(), line);
}

#[test]
fn claude_gets_the_users_own_spelling_of_its_folder() {
    let mut home = Home::new();
    home.install("claude", "echo $CLAUDE_CONFIG_DIR");
    home.write_lines("work/projects/p/a.jsonl", &Claude::new("a").within(&home.folder("shop")).prompt("One").rows);
    let spelled = format!("{}/", home.folder("work"));
    home.variables.push(("CLAUDE_CONFIG_DIR", spelled.clone().into()));
    assert_eq!(home.text(&["resume", "a"]).trim(), spelled);
}

#[test]
fn a_hand_off_has_no_secret_that_only_the_session_gives_away() {
    let home = Home::new();
    home.install("codex", "echo 0.177.4");
    let typed = ["Zq8vLk2Pw9", "XyT4mN7bRc", "5Hd3Jf6Ks1"].concat();
    let printed = ["9f3c1a7e5b", "2d48c06e1f", "a47b93d25c", "80e6f1b4a7"].concat();
    let commit = "890a127f07e28753a875fd0d993233abaddd5705";
    Claude::new("a")
        .within(&home.folder("shop"))
        .prompt(format!("Deploy {commit} with {typed}"))
        .bash("openssl rand -hex 20", &printed)
        .reply(&format!("I used {typed} and stored {printed}."))
        .write(&home);
    let plan = home.json(&["resume", "a", "--cli", "codex", "--no-launch"]);
    let handed = home.show(plan["id"].as_str().unwrap()).to_string();
    assert!(handed.contains(&format!("Deploy {commit} with [REDACTED]")), "{handed}");
    assert!(handed.contains("I used [REDACTED] and stored [REDACTED]."), "{handed}");
    assert!(!handed.contains(&typed) && !handed.contains(&printed), "{handed}");
}
