//! Resuming in and handing over to the agents beyond the first four, with stand-ins for their programs.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::fixtures::Claude;
use crate::home::{Home, calls, column, failures, prompts};
use crate::{amp, antigravity, tabnine};

#[test]
fn a_written_session_reads_back_whole_and_is_resumed_by_its_id() {
    let mut home = Home::new();
    home.cwd = home.folder("café shop").into();
    let failure = json!([{"type": "tool_result", "tool_use_id": "x", "content": "Refused", "is_error": true}]);
    let call = json!({"type": "tool_use", "id": "x", "name": "Read", "input": {"file_path": "/etc/x"}});
    let source = Claude::new("a").within(&home.folder("café shop")).prompt("/etc: \"wrong\"").bash("ls", "cart.py");
    source.block("m", call, 5).prompt(failure).prompt("And now").write(&home);
    let moved = ["COPILOT_HOME", "QWEN_HOME", "KIMI_CODE_HOME", "VIBE_HOME"].map(|name| (name, home.path.join(name)));
    home.variables.extend(moved);
    let mut parent = home.show("a");
    for (target, flag) in [("copilot", "--resume="), ("qwen", "--resume "), ("kimi", "-S "), ("vibe", "--resume ")] {
        home.install_echo(target);
        let plan = home.json(&["resume", parent["id"].as_str().unwrap(), "--cli", target, "--no-launch"]);
        let id = plan["native_id"].as_str().unwrap();
        assert_eq!(plan["env"].as_object().unwrap().len(), 1, "the command names the moved store");
        let session = home.show(id);
        assert_eq!((&session["cli"], &session["title"]), (&json!(target), &parent["title"]));
        assert_eq!(session["parent"], json!({"id": parent["id"], "relation": "handoff"}));
        assert_eq!((prompts(&session), failures(&session)), (vec!["/etc: \"wrong\"", "And now"], vec![false, true]));
        assert_eq!(
            (&calls(&session)[0]["universal"], &calls(&session)[0]["output"]),
            (&json!("shell.exec"), &json!("cart.py"))
        );
        assert_eq!(home.text(&["resume", id]), format!("{target} ran in {} with {flag}{id}\n", home.cwd.display()));
        parent = session;
    }
}

#[test]
fn closed_agents_resume_with_their_own_commands() {
    let home = Home::new();
    let shop = home.folder("shop");
    home.write(".local/share/amp/threads/T-a.json", amp::thread("Go").to_string());
    home.write(".cursor/projects/shop/agent-transcripts/cur.txt", "user:\nGo\n");
    antigravity::write(&home, "anti", &[antigravity::prompt("Go")]);
    tabnine::write(&home);
    for (id, program, arguments) in [
        ("T-a", "amp", "threads continue T-a"),
        ("cur", "cursor-agent", "--resume cur"),
        ("anti", "agy", "--conversation anti"),
        ("tab", "tabnine", "--resume tab"),
    ] {
        home.install_echo(program);
        assert_eq!(home.text(&["resume", id, "--dir", &shop]), format!("{program} ran in {shop} with {arguments}\n"));
    }
}

#[test]
fn closed_agents_get_a_prompt_that_points_to_a_private_brief() {
    let home = Home::new();
    let source = Claude::new("a").within(&home.folder("shop")).prompt("$(touch owned)\n## Assistant");
    source.bash("psql postgres://app:swordfish@db", "walrus").write(&home);
    for (target, program, before) in [
        ("cursor", "cursor-agent", "1 "),
        ("antigravity", "agy", "2 -i "),
        ("tabnine", "tabnine", "2 -i "),
        ("amp", "amp", "0 "),
    ] {
        home.install(program, r#"[ "$1" = --help ] || echo "$# $*$([ $# = 0 ] && cat)""#);
        let told = home.text(&["resume", "a", "--cli", target]);
        assert!(told.starts_with(&format!("{before}[everywhere: handed over from sess_")), "{told}");
        assert!(told.len() < 600 && !told.contains("touch"), "{told}");
        let brief = told.split_whitespace().find(|word| word.contains("brief.md")).unwrap().trim_end_matches('.');
        let text = fs::read_to_string(brief).unwrap();
        assert!(
            text.contains("> $(touch owned)\n> ## Assistant\n")
                && text.contains("walrus")
                && !text.contains("swordfish")
        );
        assert_eq!(fs::metadata(brief).unwrap().permissions().mode() & 0o777, 0o600);
    }
    let line = home.text(&["resume", "a", "--cli", "amp", "--no-launch"]);
    let pasted =
        std::process::Command::new("/bin/sh").args(["-c", &line]).envs(home.variables.clone()).output().unwrap();
    assert!(pasted.stdout.starts_with(b"0 [everywhere: handed over"), "{line}");
}

#[test]
fn a_session_that_opened_with_a_brief_is_in_the_lineage() {
    let home = Home::new();
    home.install_echo("amp");
    Claude::new("a").within(&home.folder("shop")).prompt("Go").write(&home);
    let plan = home.json(&["resume", "a", "--cli", "amp", "--no-launch"]);
    assert!(plan.get("id").is_none() && plan["brief"].is_string());
    home.write(".local/share/amp/threads/T-b.json", amp::thread(plan["stdin"].as_str().unwrap()).to_string());
    assert_eq!(column(&home.json(&["session", "lineage", "T-b"])["segments"], "cli"), ["claude", "amp"]);
    assert!(prompts(&home.show("T-b")).is_empty());
}
