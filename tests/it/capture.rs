//! The hook, the sweep and their limits.

mod exclude;

use std::io::Write;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::json;

use crate::fixtures::Claude;
use crate::home::Home;
use crate::repo::{assert_sound, git, read};
use crate::summarizers::{answer, install_claude};

const CONFIG: &str = ".config/everywhere/config.toml";

pub fn set_up(config: &str) -> Home {
    let home = Home::with_git();
    install_claude(&home, &json!({"structured_output": answer()}));
    home.write(CONFIG, config);
    home.text(&["setup", "--yes"]);
    home
}

/// Returns a session whose turns are `age` minutes old. A few seconds are added, so that new turns come after `setup`.
pub fn session(id: &str, prompts: usize, age: i64) -> Claude {
    let at = |more: usize| chrono::Utc::now() + chrono::Duration::seconds(more as i64 - age * 60);
    let now = |more| json!({"timestamp": at(more).to_rfc3339()});
    let mut session = Claude::new(id);
    for number in 0..prompts {
        session = session.prompt(format!("{id} {number}")).with(now(number)).reply("Yes").with(now(number));
    }
    session
}

pub fn start_hook(home: &Home, event: &str, id: &str) -> Child {
    let mut child = home.command(&["--hook"]).stdin(Stdio::piped()).spawn().unwrap();
    let payload = json!({"session_id": id, "hook_event_name": event, "cwd": "/", "transcript_path": "/none"});
    child.stdin.take().unwrap().write_all(payload.to_string().as_bytes()).unwrap();
    child
}

pub fn wait_for_jobs(home: &Home) {
    let state = home.path.join(".local/state/everywhere");
    let is_done = || {
        std::thread::sleep(Duration::from_millis(50));
        state.join("jobs").read_dir().unwrap().count() == 0
    };
    assert!((0..1200).any(|_| is_done()), "jobs are left");
    std::fs::File::open(state.join("worker.lock")).unwrap().lock().unwrap();
}

fn hook(home: &Home, event: &str, id: &str) {
    assert!(start_hook(home, event, id).wait().unwrap().success());
    wait_for_jobs(home);
}

fn calls(home: &Home) -> usize {
    std::fs::read_to_string(home.path.join("calls")).unwrap_or_default().lines().count()
}

fn meta(home: &Home, id: &str) -> String {
    let path = home.show(id)["record"]["path"].as_str().map(|path| home.repo().join(path));
    path.map(|folder| read(&folder, "meta.yaml")).unwrap_or_default()
}

#[test]
fn before_setup_nothing_happens() {
    let home = Home::new();
    session("first", 3, 0).write(&home);
    let before = home.contents();
    assert!(start_hook(&home, "SessionEnd", "first").wait().unwrap().success());
    assert_eq!(home.text(&["sweep"]), "");
    assert_eq!(home.contents(), before);
}

#[test]
fn hook_and_sweep_exit_0_whatever_is_wrong() {
    let home = set_up("");
    home.write(CONFIG, "limit = ");
    for arguments in [&["--hook"][..], &["--hook", "--nonsense"], &["extra", "--hook=1"], &["sweep"]] {
        assert_eq!(home.text(arguments), "");
    }
    assert!(read(&home.path, ".local/state/everywhere/log").contains("config.toml, line 1"));
}

#[test]
fn snapshots_are_spaced_and_the_end_is_final_and_pushed() {
    let home = set_up("");
    let remote = home.bare();
    home.text(&["setup", "--yes", "--remote", &remote]);
    for prompts in [2, 3, 4] {
        session("first", prompts, 0).write(&home);
        hook(&home, "Stop", "first");
    }
    assert!(meta(&home, "first").contains("is_final: false") && calls(&home) == 1);
    hook(&home, "SessionEnd", "first");
    hook(&home, "Stop", "first");
    assert!(meta(&home, "first").contains("is_final: true") && calls(&home) == 2);
    assert_eq!(git(remote.as_ref(), &["rev-parse", "main"]), git(&home.repo(), &["rev-parse", "HEAD"]));
}

#[test]
fn fifty_hooks_for_ten_sessions_cost_ten_calls() {
    let home = set_up("");
    for at in 0..10 {
        session(&format!("s{at}"), 3, 0).write(&home);
    }
    let event = |at: usize| if at.is_multiple_of(3) { "SessionEnd" } else { "Stop" };
    let hooks: Vec<_> = (0..50).map(|at| start_hook(&home, event(at), &format!("s{}", at % 10))).collect();
    for mut hook in hooks {
        assert!(hook.wait().unwrap().success());
    }
    wait_for_jobs(&home);
    assert_eq!(git(&home.repo(), &["grep", "-l", "is_final: true"]).lines().count(), 10);
    assert_eq!(calls(&home), 10);
}

#[test]
fn a_killed_worker_loses_no_job() {
    let home = set_up("");
    let lock = std::fs::File::create(home.write(".local/state/everywhere/worker.lock", "")).unwrap();
    lock.lock().unwrap();
    for id in (0..12).map(|at| format!("s{at}")) {
        session(&id, 3, 0).write(&home);
        start_hook(&home, "SessionEnd", &id).wait().unwrap();
    }
    // The workers of those hooks have to find the lock taken.
    std::thread::sleep(Duration::from_millis(500));
    drop(lock);
    for wait in 0..25 {
        let mut worker = home.command(&["sweep", "--jobs"]).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(5 + wait * 4));
        worker.kill().and_then(|()| worker.wait()).unwrap();
    }
    home.text(&["sweep"]);
    wait_for_jobs(&home);
    assert_eq!(git(&home.repo(), &["grep", "-l", "is_final: true"]).lines().count(), 12);
    home.text(&["sync"]);
    assert_sound(&home.repo());
}

#[test]
fn a_sweep_spends_only_on_new_activity_and_skips_what_it_should() {
    let home = set_up("exclude = [\"/work/shop/private\"]");
    for (id, prompts, age) in [("new", 3, 0), ("before", 3, 60), ("ancient", 3, 20_000), ("short", 2, 0)] {
        session(id, prompts, age).write(&home);
    }
    let mut private = session("private", 3, 0);
    for row in &mut private.rows {
        row["cwd"] = "/work/shop/private/app".into();
    }
    private.write(&home);
    for _ in 0..2 {
        home.text(&["sweep"]);
    }
    assert!(meta(&home, "new").contains("is_final: false") && meta(&home, "before").contains("\"offline\""));
    assert_eq!(["ancient", "short", "private"].map(|id| meta(&home, id)), [""; 3]);
    assert!(!home.text(&["recall", "private"]).contains("sess_"));
    assert!(!home.text(&["context", "--project", "/work/shop"]).contains("private"));
    home.write(CONFIG, "exclude = [\"/work/shop/private\"]\n[capture]\nidle_minutes = 0");
    home.text(&["sweep"]);
    assert!(meta(&home, "new").contains("is_final: true") && calls(&home) == 1);
    session("new", 4, 0).write(&home);
    home.text(&["sweep"]);
    assert_eq!(calls(&home), 2);
}

#[test]
fn the_daily_limit_and_a_quota_error_stop_the_calls_but_not_the_records() {
    for (config, outcome, made, code, cause) in [
        ("[capture]\ndaily_calls = 2", json!({"structured_output": answer()}), 2, 0, "2 of 2 today"),
        ("", json!({"is_error": true, "result": "Usage limit reached"}), 1, 1, "paused until"),
    ] {
        let home = set_up(config);
        install_claude(&home, &outcome);
        for at in 0..4 {
            session(&format!("s{at}"), 3, 0).write(&home);
        }
        home.text(&["sweep"]);
        assert_eq!((calls(&home), git(&home.repo(), &["grep", "-l", "session_id"]).lines().count()), (made, 4));
        let doctor = home.run(&["doctor"]);
        assert!(doctor.code == code && doctor.out.contains(cause), "{}", doctor.out);
        crate::terminal::Terminal::start(&home, &[]).shows(if code == 1 { "capture is failing" } else { "4 sessions" });
    }
}

#[test]
fn a_failed_summary_is_tried_again() {
    let home = set_up("[capture]\nsnapshot_minutes = 0");
    install_claude(&home, &json!({"is_error": true, "result": "Overloaded"}));
    session("first", 3, 0).write(&home);
    hook(&home, "SessionEnd", "first");
    install_claude(&home, &json!({"structured_output": answer()}));
    home.text(&["sweep"]);
    assert!(meta(&home, "first").contains("is_final: true") && !meta(&home, "first").contains("retry"));
    assert_eq!(home.run(&["doctor"]).code, 0);
}

#[test]
fn the_first_sweep_after_a_git_operation_saves_at_once() {
    let home = set_up("");
    session("first", 3, 0).write(&home);
    home.text(&["sweep"]);
    git(&home.repo(), &["checkout", "--detach"]);
    session("second", 3, 0).write(&home);
    home.text(&["sweep"]);
    assert_eq!((meta(&home, "second").as_str(), calls(&home)), ("", 1));
    assert_ne!(home.run(&["doctor"]).code, 0);

    git(&home.repo(), &["checkout", "main"]);
    assert_eq!(home.run(&["doctor"]).code, 0);
    // `doctor` also runs the agent, to ask for its version.
    let calls_before = calls(&home);
    home.text(&["sweep"]);
    assert!(meta(&home, "second").contains("is_final"));
    assert_eq!(calls(&home), calls_before + 1);
}

#[test]
fn progress_is_logged_only_when_debugging() {
    let mut home = set_up("");
    session("first", 3, 0).write(&home);
    assert_eq!(home.run(&["sweep"]).err, "");

    home.variables.push(("EVERYWHERE_DEBUG", "1".into()));
    session("second", 3, 0).write(&home);
    let message = format!("{}: snapshot taken\n", home.show("second")["id"].as_str().unwrap());
    assert_eq!(home.run(&["sweep"]).err, format!("everywhere: {message}"));
    let log = read(&home.path, ".local/state/everywhere/log");
    assert_eq!(log.split_once("Z ").unwrap().1, message);
}

#[test]
fn an_excluded_folder_covers_its_worktrees_and_links() {
    let home = set_up("exclude = [\"~/clients\"]\n[capture]\ndays = 60000\nmin_prompts = 1");
    let checkout = std::path::PathBuf::from(home.folder("clients/shop"));
    for arguments in ["init -q", "commit -q --allow-empty -m first", "worktree add -q ../../tree"] {
        git(&checkout, &arguments.split(' ').collect::<Vec<_>>());
    }
    std::os::unix::fs::symlink(checkout, home.path.join("link")).unwrap();
    for name in ["tree", "link", "other"] {
        crate::memory::session_in(name, &home.folder(name)).prompt(name).write(&home);
    }
    home.text(&["sweep"]);
    assert_eq!(["tree", "link", "other"].map(|id| meta(&home, id).is_empty()), [true, true, false]);
    assert_eq!(home.text(&["recall", "mutex"]).matches("sess_").count(), 1);
}

#[test]
fn opening_and_leaving_an_old_session_costs_nothing() {
    let home = set_up("");
    let left = session("old", 3, 60).prompt("<command-name>/exit</command-name>");
    let now = || json!({"timestamp": chrono::Utc::now().to_rfc3339()});
    left.with(now()).prompt("<local-command-stdout>Bye</local-command-stdout>").with(now()).write(&home);
    hook(&home, "SessionEnd", "old");
    assert!(meta(&home, "old").contains("offline") && calls(&home) == 0);
}

#[test]
fn any_save_by_hand_clears_a_failure() {
    let home = set_up("");
    install_claude(&home, &json!({"is_error": true, "result": "Overloaded"}));
    session("first", 3, 0).write(&home);
    home.text(&["sweep"]);
    assert_eq!(home.run(&["doctor"]).code, 1);
    install_claude(&home, &json!({"structured_output": answer()}));
    home.text(&["save", "--since", "1d", "--yes"]);
    assert_eq!(home.run(&["doctor"]).code, 0);
}

#[test]
fn a_session_is_archived_before_a_summarizer_can_set_off_the_clean_up() {
    let home = set_up("");
    home.install("claude", "rm -f ~/.claude/projects/p/*");
    session("old", 1, 50_000).write(&home);
    session("first", 3, 0).write(&home);
    hook(&home, "SessionEnd", "first");
    assert_eq!(home.show("old")["archived"], true);
}
