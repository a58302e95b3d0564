//! Default flags, forks, other accounts' stores, restored settings and reused copies.

use std::fs;

use serde_json::{Value, json};

use crate::fixtures::{Claude, Codex, thread};
use crate::home::{Home, prompts};
use crate::terminal::Terminal;

const CONFIG: &str = ".config/everywhere/config.toml";

fn home_with(config: &str) -> Home {
    let mut home = Home::new();
    for name in ["claude", "codex", "gemini"] {
        home.install_echo(name);
    }
    home.write(CONFIG, config);
    home.cwd = home.folder("shop").into();
    home
}

fn claude(home: &Home, mode: &str) -> Claude {
    let first = Claude::new("a").within(&home.folder("shop")).prompt("One").with(json!({"permissionMode": "plan"}));
    first.reply("First answer").prompt("Two").with(json!({"permissionMode": mode})).reply("Second answer")
}

fn codex(home: &Home, sandbox: &str) -> Codex {
    let context = json!({"model": "gpt-5.5", "approval_policy": "on-request", "sandbox_policy": {"type": sandbox}});
    let session = Codex::new(1, json!({"cwd": home.folder("shop")})).line("turn_context", json!({"model": "older"}));
    session.line("turn_context", context).prompt("One").reply("Ok")
}

fn plan(home: &Home, arguments: &[&str]) -> Value {
    home.json(&[&["resume", "--no-launch"], arguments].concat())
}

fn id(plan: &Value) -> &str {
    plan["native_id"].as_str().unwrap()
}

/// The arguments that the agent is started with, after the two that name the session.
fn flags(home: &Home, arguments: &[&str]) -> String {
    let told = home.text(&[&["resume"], arguments].concat());
    told.split_once(" with ").unwrap().1.split_whitespace().skip(2).collect::<Vec<_>>().join(" ")
}

#[test]
fn configured_flags_come_first_and_give_way_to_typed_ones() {
    let home = home_with("[resume.args]\nCodex = [\"-m\", \"big\", \"--search\", \"--yolo\"]\nclaude = [\"--ide\"]");
    claude(&home, "default").write(&home);
    assert_eq!(flags(&home, &["a"]), "--ide");
    assert_eq!(flags(&home, &["a", "--cli", "codex"]), "-m big --search --yolo");
    let typed = ["a", "--cli", "codex", "--", "--model=small", "-s", "read-only"];
    assert_eq!(flags(&home, &typed), "--search --model=small -s read-only");
    assert_eq!(flags(&home, &["a", "--", "--ide"]), "--ide");

    home.write(CONFIG, "[resume.args]\nclod = []");
    let refused = home.run(&["resume", "a"]);
    assert!(refused.code == 1 && refused.err.contains("line 2") && refused.err.contains("no agent"), "{}", refused.err);
}

#[test]
fn an_agent_that_can_fork_does_so_itself() {
    let home = home_with("");
    claude(&home, "default").write(&home);
    codex(&home, "read-only").write(&home);
    assert_eq!(plan(&home, &["a", "--fork"]).get("id"), None);
    assert_eq!(
        flags(&home, &["a", "--fork", "--", "--model", "opus"]),
        "--fork-session --permission-mode default --model opus"
    );
    let line = home.text(&["resume", &thread(1), "--fork", "--no-launch"]);
    assert!(line.contains(&format!("codex fork {} --model gpt-5.5 --sandbox read-only", thread(1))), "{line}");
}

#[test]
fn a_fork_before_a_prompt_leaves_out_that_prompt_and_what_followed() {
    let home = home_with("");
    let path = claude(&home, "default").write(&home);
    let before = fs::read(&path).unwrap();
    for (turn, agent) in [("2", "claude"), ("3", "codex"), ("2", "gemini")] {
        let fork = home.show(id(&plan(&home, &["a", "--fork", "--before", turn, "--cli", agent])));
        assert_eq!(prompts(&fork), ["One"]);
        assert_eq!(fork["parent"], json!({"id": home.show("a")["id"], "relation": "fork"}));
        assert!(!fork.to_string().contains("Second answer"));
    }
    for (turn, cause) in [("1", "would be empty"), ("4", "the last is 3")] {
        let refused = home.run(&["resume", "a", "--fork", "--before", turn]);
        assert!(refused.code == 1 && refused.err.contains(cause), "{}", refused.err);
    }
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[test]
fn a_round_trip_brings_back_the_latest_model_and_mode() {
    let home = home_with("");
    claude(&home, "acceptEdits").write(&home);
    let model = home.show("a")["models"][0].as_str().unwrap().to_owned();
    let away = plan(&home, &["a", "--cli", "codex"]);
    assert_eq!(away["command"], json!(["codex", "resume", id(&away)]));
    assert_eq!(flags(&home, &[id(&away), "--cli", "claude"]), format!("--model {model} --permission-mode acceptEdits"));
    let typed = [id(&away), "--cli", "claude", "--", "--model", "opus"];
    assert_eq!(flags(&home, &typed), "--permission-mode acceptEdits --model opus");

    codex(&home, "read-only").write(&home);
    let away = plan(&home, &[&thread(1), "--cli", "gemini"]);
    let expected = "--model gpt-5.5 --sandbox read-only --ask-for-approval on-request";
    assert_eq!(flags(&home, &[id(&away), "--cli", "codex"]), expected);
}

#[test]
fn a_mode_that_skips_permissions_comes_back_only_after_a_yes() {
    let home = home_with("");
    claude(&home, "bypassPermissions").write(&home);
    let away = plan(&home, &["a", "--cli", "codex"]);
    let back = ["resume", id(&away), "--cli", "claude"];
    let unasked = home.run(&back);
    assert!(!unasked.out.contains("--permission-mode") && unasked.err.contains("not restored"), "{}", unasked.err);
    for (answer, is_restored) in [("\r", false), ("y\r", true)] {
        home.install("claude", "echo \"got $(echo \"$*\" | grep -c bypassPermissions) modes\"");
        let mut terminal = Terminal::start(&home, &back);
        terminal.shows("[y/N]").send(answer).shows(&format!("got {} modes", u8::from(is_restored)));
    }

    codex(&home, "danger-full-access").write(&home);
    let away = plan(&home, &[&thread(1), "--cli", "gemini"]);
    assert_eq!(flags(&home, &[id(&away), "--cli", "codex"]), "--model gpt-5.5 --ask-for-approval on-request");
}

#[test]
fn a_transcript_cannot_choose_flags() {
    let home = home_with("");
    let context = json!({"model": "--yolo", "approval_policy": "new", "sandbox_policy": {"type": "--yolo"}});
    Codex::new(1, json!({"cwd": home.folder("shop")})).line("turn_context", context).prompt("One").write(&home);
    let away = plan(&home, &[&thread(1), "--cli", "claude"]);
    assert_eq!(flags(&home, &[id(&away), "--cli", "codex"]), "");
}

#[test]
fn an_unused_copy_is_reused_until_the_source_goes_on_and_is_never_the_latest() {
    let home = home_with("");
    claude(&home, "default").write(&home);
    for agent in ["codex", "gemini"] {
        let copy = plan(&home, &["--cli", agent]);
        assert_eq!(plan(&home, &["--cli", agent]), copy);
        assert_eq!(id(&plan(&home, &[])), "a");
    }
    let copy = plan(&home, &["--cli", "codex"]);
    assert_ne!(id(&plan(&home, &["--cli", "codex", "--dir", &home.folder("other")])), id(&copy));
    claude(&home, "default").prompt("Three").reply("Ok").write(&home);
    assert_eq!(prompts(&home.show(id(&plan(&home, &["--cli", "codex"])))), ["One", "Two", "Three"]);
}

#[test]
fn a_copy_that_was_used_is_the_latest_and_is_not_reused() {
    let home = home_with("");
    codex(&home, "read-only").write(&home);
    let copy = plan(&home, &["--cli", "claude"]);
    let name = format!("{}.jsonl", id(&copy));
    let (path, written) = home.contents().into_iter().find(|(path, _)| path.ends_with(&name)).unwrap();
    let rows = String::from_utf8(written).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let used =
        Claude { rows, ..Claude::new(id(&copy)) }.prompt("More").with(json!({"timestamp": "2099-01-01T00:00:00Z"}));
    home.write_lines(path.to_str().unwrap(), &used.rows);
    assert_eq!(id(&plan(&home, &[])), id(&copy));
    assert_ne!(id(&plan(&home, &[&thread(1), "--cli", "claude"])), id(&copy));
}

#[test]
fn another_store_gets_a_copy_and_no_login_changes() {
    let mut home = home_with("[stores]\nclaude = [\"~/.claude-work\"]\ncodex = [\"~/team/.codex\"]");
    let logins = [".claude/login", ".claude-work/login", "team/.codex/login"].map(|name| home.write(name, "mine"));
    claude(&home, "acceptEdits").write(&home);
    let work = home.folder(".claude-work");
    let moved = plan(&home, &["a", "--store", "work"]);
    assert_eq!(moved["env"], json!({"CLAUDE_CONFIG_DIR": work}));
    assert!(moved["command"].to_string().contains("acceptEdits"));
    assert_eq!(prompts(&home.show(id(&moved))), ["One", "Two"]);
    for name in ["Work", ".claude-work", "~/.claude-work/"] {
        assert_eq!(plan(&home, &["a", "--store", name]), moved);
    }
    assert_eq!(id(&plan(&home, &["a", "--store", "default"])), "a");
    let team = plan(&home, &["a", "--cli", "codex", "--store", "team"]);
    assert_eq!(team["env"], json!({"CODEX_HOME": home.folder("team/.codex")}));
    assert!(logins.iter().all(|path| fs::read(path).unwrap() == b"mine"));
    let refused = home.run(&["resume", "a", "--store", "wrok"]);
    assert!(refused.code == 1 && refused.err.contains("work  (~/.claude-work)"), "{}", refused.err);

    home.variables.push(("CLAUDE_CONFIG_DIR", work.into()));
    let back = plan(&home, &[id(&moved), "--store", "default"]);
    assert_eq!((back.get("env"), &back["unset"]), (None, &json!(["CLAUDE_CONFIG_DIR"])));
}

#[test]
fn a_prompt_that_was_cut_off_is_not_sent_again() {
    let home = home_with("");
    let finished = claude(&home, "default");
    finished.write(&home);
    assert!(!home.show(id(&plan(&home, &["a", "--cli", "codex"]))).to_string().contains("last request"));
    let limit = json!({"isApiErrorMessage": true});
    finished.prompt("Deploy").bash("make deploy", "Deployed").reply("You've hit your limit").with(limit).write(&home);
    assert!(home.run(&["resume", "a", "--cli", "codex", "--no-launch"]).err.contains("stopped after 1 tool call"));
    let rescued = plan(&home, &["a", "--cli", "codex"]);
    assert_eq!((&rescued["command"], rescued.get("stdin")), (&json!(["codex", "resume", id(&rescued)]), None));
    let copy = home.show(id(&rescued));
    assert_eq!(prompts(&copy), ["One", "Two", "Deploy"]);
    assert!(copy["turns"].as_array().unwrap().last().unwrap().to_string().contains("effects have already happened"));
}

#[test]
fn the_menu_shows_the_command_and_offers_other_stores() {
    let home = home_with("stores.claude = [\"~/.claude-work\"]\nresume.args.claude = [\"--ide\"]");
    home.folder(".claude-work");
    home.install("claude", "echo \"in $(basename \"$CLAUDE_CONFIG_DIR\") now\"");
    claude(&home, "acceptEdits").write(&home);
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("Second answer").send("\r").shows("$ claude --resume a --ide").shows("Claude Code (work)");
    terminal.send("j").shows("acceptEdits").send("\r").shows("in .claude-work now");
}

#[test]
fn the_reader_forks_from_the_prompt_under_the_cursor() {
    let home = home_with("");
    claude(&home, "default").prompt("Three").reply("Third answer").write(&home);
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("Third answer").send("\tG[[").send("F").shows("Before this prompt").send("\r");
    terminal.shows("Carried over 1 prompt").shows("claude ran in");
}

#[test]
fn a_key_in_the_configured_flags_is_not_printed_for_a_model() {
    let key = format!("ghp_{}", "aB3d".repeat(9));
    let home = home_with(&format!("[resume.args]\nclaude = [\"--ide\", \"--settings\", '{{\"token\": \"{key}\"}}']"));
    claude(&home, "default").write(&home);
    assert!(home.text(&["resume", "a", "--no-launch"]).contains(&key));
    for format in ["table", "json"] {
        let printed = home.text(&["resume", "a", "--no-launch", "--redact", "--format", format]);
        assert!(printed.contains("--ide") && !printed.contains("aB3d"), "{printed}");
    }
}
