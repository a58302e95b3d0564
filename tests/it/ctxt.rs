//! `ctxt sync`, tested against fake ctxt programs.

use std::fs;

use serde_json::json;

use crate::fixtures::Claude;
use crate::home::Home;

const SYNC: &[&str] = &["ctxt", "sync"];

/// Installs a fake ctxt. It refuses unknown flags, logs each call, and fails on a body that has the words in
/// `~/refuse`.
pub fn install(home: &Home, mentions: &str, hints: &str) {
    let script = format!(
        r#"[ "$2" = --help ] && echo "Flags: {mentions} string, {hints} strings, --source-key, --wait, --server" && exit
for word; do case $word in {mentions}|{hints}|--source-key|--wait|--server) ;; --*) exit 2;; esac; done
cat > ~/body
[ -f ~/refuse ] && grep -qf ~/refuse ~/body && echo busy >&2 && exit 1
echo "$*" >> ~/calls"#
    );
    home.install("ctxt", &script);
}

fn take_calls(home: &Home) -> Vec<String> {
    let calls = fs::read_to_string(home.path.join("calls")).unwrap_or_default();
    home.write("calls", "");
    calls.lines().map(str::to_owned).collect()
}

#[test]
fn each_generation_gets_its_own_flags_and_a_second_run_sends_nothing() {
    for (mentions, hints, gap) in
        [("--mentions", "--hints", " "), ("--mentions", "--tag", " "), ("--mention", "--hint", ",")]
    {
        let home = Home::new();
        install(&home, mentions, hints);
        Claude::new("a")
            .prompt("go")
            .call("Edit", json!({"file_path": "/work/shop/src/My Cart.rs"}), "ok")
            .write(&home);
        let id = home.show("a")["id"].as_str().unwrap().to_owned();
        let arguments = ["ctxt", "sync", "--ctxt-server", "here"];
        home.text(&arguments);
        let calls = take_calls(&home);
        let named = "@cli.claude @project.shop @file.src-my-cart-rs @model.claude-opus-5-6";
        assert!(
            calls[0].starts_with(&format!("analyze {mentions} @usp.session.{id} {named} {hints} #hash:")),
            "{calls:?}"
        );
        assert!(
            calls[0].ends_with(&format!("{gap}#cost:low{gap}#tokens:small --source-key usp/{id} --wait --server here"))
        );
        assert_eq!(home.json(&arguments), json!({"ingested": 0, "skipped": 1, "failed": []}));
        assert!(take_calls(&home).is_empty());
    }
}

#[test]
fn a_session_that_failed_or_grew_is_sent_again() {
    let home = Home::new();
    install(&home, "--mention", "--hint");
    Claude::new("a").prompt("marmoset").write(&home);
    let later = Claude::new("b").on(2).prompt("other");
    later.write(&home);
    home.write("refuse", "marmoset");
    let outcome = home.run(SYNC);
    assert!(outcome.code == 1 && outcome.err.contains("busy"), "{}", outcome.err);
    assert_eq!(take_calls(&home).len(), 1);
    home.write("refuse", "nothing like it");
    assert_eq!(home.json(SYNC)["ingested"], 1);
    later.reply("more").write(&home);
    assert_eq!(home.json(SYNC), json!({"ingested": 1, "skipped": 1, "failed": []}));
}

#[test]
fn the_body_has_intents_lineage_and_no_secret_and_a_dry_run_writes_nothing() {
    let home = Home::new();
    let first = Claude::new("a").prompt("start").reply("ok");
    first.write(&home);
    let fork = first
        .copied_as("b")
        .on(2)
        .prompt("<command-message>review</command-message>\n<command-name>/review</command-name>");
    fork.bash("psql postgres://me:hunter2hunter2@db/shop", "").write(&home);
    let before = home.contents();
    let root = home.show("a")["id"].as_str().unwrap().to_owned();
    let report = home.json(&["ctxt", "sync", "--dry-run", "--agent", "Night Shift"]);
    let body = report["planned"][1]["body"].as_str().unwrap();
    let lineage = format!("@agent.night-shift @cli.claude @project.shop @usp.lineage.{root}");
    for part in
        [&lineage, &format!("- Lineage root: {root}"), "## Intents\n\n- /review\n", "- Bash: {\"command\":\"psql"]
    {
        assert!(body.contains(part), "{part} is not in {body}");
    }
    assert!(!body.contains("hunter2"));
    assert_eq!(home.contents(), before);
}

#[test]
fn sessions_that_usp_ctxt_sent_or_that_are_excluded_are_not_sent() {
    let home = Home::new();
    install(&home, "--mentions", "--hints");
    Claude::new("old").prompt("one").write(&home);
    Claude::new("new").on(3).prompt("two").write(&home);
    Claude::new("private").on(4).within("/work/private").prompt("three").write(&home);
    home.write(".config/everywhere/config.toml", "exclude = [\"/work/private\"]");
    let marks = json!({"per_cli": {"claude": {"last_started_at": "2026-03-02T00:00:00Z"}}, "version": 1});
    home.write(".local/share/usp-ctxt/last_run.json", marks.to_string());
    assert_eq!(home.json(SYNC), json!({"ingested": 1, "skipped": 1, "failed": []}));
    assert!(take_calls(&home)[0].contains(home.show("new")["id"].as_str().unwrap()));
}

#[test]
fn a_call_that_hangs_is_ended() {
    let home = Home::new();
    home.install("ctxt", "[ \"$2\" = --help ] && echo --mention --hint || sleep 60");
    Claude::new("a").prompt("one").write(&home);
    let outcome = home.run(&["ctxt", "sync", "--per-call-timeout", "1"]);
    assert!(outcome.code == 1 && outcome.err.contains("did not finish within 1 s"), "{}", outcome.err);
}

#[test]
fn what_was_sent_is_noted_a_line_at_a_time_and_a_torn_line_costs_only_itself() {
    let home = Home::new();
    install(&home, "--mention", "--hint");
    for id in ["a", "b", "c"] {
        Claude::new(id).prompt("go").write(&home);
    }
    home.text(SYNC);
    let path = home.path.join(".local/share/everywhere/ctxt/default.json");
    let state = fs::read_to_string(&path).unwrap();
    assert_eq!(state.lines().map(|line| line.matches("sess_").count()).collect::<Vec<_>>(), [1, 1, 1]);
    fs::write(path, &state[..state.len() - 9]).unwrap();
    assert_eq!([home.json(SYNC)["ingested"].clone(), home.json(SYNC)["skipped"].clone()], [1, 3]);
}
