//! `setup` and `uninstall`, with stand-ins for the schedulers.

use std::process::Command;

use serde_json::{Value, json};

use crate::home::Home;
use crate::repo::read;

fn home_with(scheduler: &str) -> Home {
    let home = Home::with_git();
    home.install(scheduler, "echo \"$*\" >>~/.cache/scheduler");
    home.folder(".cache");
    for name in ["claude", "codex", "gemini", "opencode"] {
        home.install_echo(name);
    }
    home.write(".claude/settings.json", "{ \"mine\": 1 }");
    home.write(".codex/config.toml", "mine = 1");
    home
}

#[test]
fn nothing_changes_without_a_yes() {
    let home = home_with("systemctl");
    let before = home.contents();
    let plan = home.text(&["setup", "--dry-run"]);
    assert!(["Claude Code", "100 model calls", "to the agent that asks"].iter().all(|it| plan.contains(it)), "{plan}");
    assert_eq!(home.run(&["setup"]).code, 1);
    assert_eq!(home.contents(), before);
}

#[test]
fn uninstall_removes_exactly_what_setup_added() {
    for (scheduler, start, stop) in
        [("systemctl", "enable --now", "disable --now"), ("launchctl", "bootstrap gui/", "bootout")]
    {
        let home = home_with(scheduler);
        let is_data =
            |path: &std::path::Path| path.starts_with(home.repo()) || path.starts_with(home.path.join(".local"));
        let others = || home.contents().into_iter().filter(|(path, _)| !is_data(path)).collect::<Vec<_>>();
        let before = others();
        for _ in 0..2 {
            home.text(&["setup", "--yes"]);
        }
        let program = std::fs::canonicalize(crate::home::PROGRAM).unwrap();
        assert!(read(&home.path, ".claude/skills/everywhere/hooks/hooks.json").contains(program.to_str().unwrap()));
        assert!(read(&home.path, ".gemini/skills/everywhere-save/SKILL.md").contains("save --cli gemini"));
        assert!(home.text(&["doctor"]).contains("running"));
        home.text(&["uninstall", "--cli", "codex", "--yes"]);
        assert!(!home.path.join(".codex/skills").exists() && home.path.join(".claude/skills").exists());
        home.text(&["uninstall", "--yes"]);
        assert_eq!(others(), before);
        let said = read(&home.path, ".cache/scheduler");
        assert!(said.contains(start) && said.lines().last().unwrap().contains(stop) && home.repo().exists(), "{said}");
    }
}

#[test]
fn an_edited_skill_stays_and_a_missing_hook_is_a_fault() {
    let home = home_with("systemctl");
    home.text(&["setup", "--yes"]);
    std::fs::remove_file(home.path.join(".claude/skills/everywhere/hooks/hooks.json")).unwrap();
    let doctor = home.run(&["doctor"]);
    assert!(doctor.code == 1 && doctor.err.contains("hooks.json is missing; run `everywhere setup`"), "{}", doctor.err);
    home.write(".codex/skills/everywhere-save/SKILL.md", "Mine");
    for command in ["setup", "uninstall"] {
        assert!(home.run(&[command, "--yes"]).err.contains("is yours"));
    }
    assert_eq!(read(&home.path, ".codex/skills/everywhere-save/SKILL.md"), "Mine");
}

#[test]
fn the_script_for_cron_finds_a_moved_store_in_a_bare_environment() {
    let mut home = Home::with_git();
    home.variables.push(("CLAUDE_CONFIG_DIR", home.path.join("it's moved")));
    home.write(".config/everywhere/config.toml", "[capture]\ndays = 60000\nmin_prompts = 1");
    assert!(home.text(&["setup", "--yes"]).contains("*/5 * * * * /bin/sh "));
    home.write_lines("it's moved/projects/p/first.jsonl", &crate::memory::session("first").rows);
    let script = home.path.join(".local/share/everywhere/sweep.sh");
    assert!(Command::new("/bin/sh").arg(script).env_clear().status().unwrap().success());
    assert!(home.show("first")["record"].is_object());
}

#[test]
fn the_old_plugin_is_replaced_and_other_hooks_stay() {
    let home = home_with("launchctl");
    let mine = json!({"type": "command", "command": "python3 ~/hooks/snapshot.py"});
    let old = json!({"command": "python3 /x/hooks/snapshot.py", "statusMessage": "Everywhere: saving"});
    let settings = json!({"hooks": {"Stop": [{"hooks": [old, mine]}], "SessionEnd": [{"hooks": [old]}]}});
    home.write(".claude/settings.json", settings.to_string());
    home.write(
        ".codex/hooks.json",
        r#"{"hooks":{"Stop":[{"hooks":[{"command":"/h/.everywhere/hooks/codex_hook.py"}]}]}}"#,
    );
    let job = home.write("Library/LaunchAgents/dev.everywhere.codex-sweeper.plist", "old");
    assert_eq!(home.text(&["setup", "--yes"]).matches("The old Everywhere plugin").count(), 3);
    let now = |name| serde_json::from_str::<Value>(&read(&home.path, name)).unwrap();
    assert_eq!(now(".claude/settings.json"), json!({"hooks": {"Stop": [{"hooks": [mine]}]}}));
    assert_eq!(now(".codex/hooks.json"), json!({"hooks": {}}));
    assert!(!job.exists());
}

#[test]
fn a_remote_that_anybody_can_read_is_refused() {
    let home = Home::new();
    home.install("git", "[ \"$*\" = 'ls-remote -- https://example.com/me/open.git' ]");
    let refused = home.run(&["setup", "--yes", "--remote", "git@example.com:me/open.git"]);
    assert!(refused.code == 1 && refused.err.contains("anybody can read") && !home.repo().exists(), "{}", refused.err);
}

#[test]
fn doctor_fails_when_sweeps_never_ran_or_have_stopped() {
    let fault = |home: &Home| {
        let doctor = home.run(&["doctor"]);
        assert_eq!(doctor.code == 1, doctor.out.contains("✗ Capture"));
        doctor.err
    };
    let home = Home::with_git();
    home.text(&["setup", "--yes"]);
    // The worker of a hook is no sweep.
    home.text(&["sweep", "--jobs"]);
    assert!(fault(&home).contains("sweeps: none has ever run; add this line with `crontab -e`"));
    home.text(&["sweep"]);
    assert_eq!(fault(&home), "");
    crate::archive::age(&home.path.join(".local/state/everywhere/worker.lock"), 1);
    home.text(&["sweep", "--jobs"]);
    assert!(fault(&home).contains("sweeps: none has run since"));

    let home = home_with("systemctl");
    home.text(&["setup", "--yes"]);
    assert_eq!(fault(&home), "");
    let path = ".local/share/everywhere/setup.json";
    let long_ago = crate::fixtures::merged(crate::populated_home::parsed(&read(&home.path, path)), json!({"since": 0}));
    home.write(path, long_ago.to_string());
    assert!(fault(&home).contains("sweeps: none has ever run; run `/bin/sh "));
}

#[test]
fn doctor_fails_when_files_of_the_memory_repo_are_missing() {
    let home = crate::populated_home::populated_home();
    home.text(&["sweep"]);
    home.text(&["doctor"]);
    std::fs::remove_dir_all(home.path.join(crate::populated_home::RECORDS)).unwrap();
    let doctor = home.run(&["doctor"]);
    assert!(doctor.code == 1 && doctor.err.contains("files are missing"), "{}", doctor.err);
}
