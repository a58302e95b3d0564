//! Cost, `stats`, and the reports on files, tools and skills.

use serde_json::{Value, json};

use crate::fixtures::{Claude, Codex};
use crate::home::{Home, column};

/// The cost of 10 input and 5 output tokens of Opus.
const REPLY: f64 = 0.00014;

fn sums(row: &Value) -> [u64; 3] {
    [&row["sessions"], &row["prompts"], &row["tokens"]["input"]].map(|count| count.as_u64().unwrap())
}

#[test]
fn usage_counts_on_its_day_and_only_once() {
    let home = Home::new();
    let first = Claude::new("first").prompt("one").reply("a");
    first.copied_as("fork").on(9).prompt("three").reply("c").write(&home);
    first.on(2).prompt("two").reply("b").write(&home);
    let helper = json!({"type": "text", "text": "done"});
    Claude::new("first").on(2).prompt("task").block("sub", helper, 5).write_subagent(&home, "agent-1");

    let stats = home.json(&["stats"]);
    assert_eq!(column(&stats["rows"], "key"), ["2026-03-01", "2026-03-02", "2026-03-09"]);
    assert_eq!([0, 1, 2].map(|row| sums(&stats["rows"][row])), [[1, 1, 10], [1, 1, 20], [1, 1, 10]]);
    assert_eq!((sums(&stats["total"]), &stats["total"]["cost_usd"]), ([2, 3, 40], &json!(0.00056)));
    assert_eq!(sums(&home.json(&["stats", "--since", "2026-03-02", "--until", "2026-03-02"])["total"]), [1, 1, 20]);
    assert_eq!(column(&home.json(&["stats", "--by", "week"])["rows"], "key"), ["2026-W09", "2026-W10", "2026-W11"]);
    assert_eq!(home.show("first")["metadata"]["usage.cost_usd"], 0.00042);
    assert_eq!(home.show("fork")["metadata"]["usage.cost_usd"], REPLY);
}

#[test]
fn an_unknown_model_has_no_cost_until_the_config_file_prices_it() {
    let home = Home::new();
    Claude::new("known").prompt("one").reply("a").write(&home);
    let codex = Codex::new(1, json!({})).line("turn_context", json!({"model": "local-7"})).prompt("two").reply("b");
    codex.write(&home);

    let stats = home.json(&["stats", "--by", "model"]);
    assert_eq!(column(&stats["rows"], "key"), ["claude-opus-5-6", "local-7"]);
    assert!(stats["rows"][1].get("cost_usd").is_none());
    assert_eq!((&stats["total"]["cost_usd"], &stats["total"]["unpriced_tokens"]), (&json!(REPLY), &json!(107)));
    assert!(home.run(&["stats"]).err.contains("107 tokens have no price"));

    home.write(".config/everywhere/config.toml", "[prices]\nlocal-7 = { input = 100, output = 1000, cache_read = 0 }");
    assert_eq!(home.show(&codex.id)["metadata"]["usage.cost_usd"], 0.013);
    home.write(".config/everywhere/config.toml", "[prices]\nlocal-7 = { input = -1, output = 1 }");
    assert!(home.run(&["stats"]).err.contains("line 2"));
}

#[test]
fn a_file_is_found_however_it_was_named_and_writers_come_first() {
    let mut home = Home::new();
    let shop = home.folder("shop");
    let repository = git2::Repository::init(&shop).unwrap();
    let author = git2::Signature::now("a", "a@b").unwrap();
    let tree = repository.index().unwrap().write_tree().unwrap();
    repository.commit(Some("HEAD"), &author, &author, "start", &repository.find_tree(tree).unwrap(), &[]).unwrap();
    repository.worktree("side", &home.path.join("side"), None).unwrap();
    let touch = |id: &str, day, directory: &str, tool, path: &str| {
        Claude::new(id).on(day).within(directory).prompt(id).call(tool, json!({"file_path": path}), "ok").write(&home);
    };
    touch("absolute", 1, &shop, "Edit", &format!("{shop}/src/cart.py"));
    touch("worktree", 2, &home.folder("side"), "Write", "src/cart.py");
    touch("removed", 3, &format!("{shop}/.claude/worktrees/gone"), "Edit", "src/cart.py");
    touch("reader", 4, &format!("{shop}/docs"), "Read", "../src/cart.py");
    touch("sibling", 5, &shop, "Read", "src/cart.pyc");
    touch("stranger", 6, "/work/other", "Edit", "src/cart.py");

    let found = |home: &Home, path| column(&home.json(&["session", "files", path]), "native_id");
    assert_eq!(found(&home, "cart.py").len(), 5);
    home.write("shop/src/cart.py", "");
    home.cwd = shop.clone().into();
    assert_eq!(found(&home, "src/cart.py"), ["removed", "worktree", "absolute", "reader"]);
    assert_eq!(found(&home, "src"), ["removed", "worktree", "absolute", "sibling", "reader"]);
    let files = &home.json(&["session", "files", "src/cart.py"])[2]["files"];
    assert_eq!(files, &json!([{"path": format!("{shop}/src/cart.py"), "changed": true}]));
    assert!(home.found("file:./src/cart.py").contains(&"worktree".to_owned()));
}

fn failing(session: Claude, tool: &str, input: Value) -> Claude {
    let called = session.block("m", json!({"type": "tool_use", "id": "bad", "name": tool, "input": input}), 5);
    called.prompt(json!([{"type": "tool_result", "tool_use_id": "bad", "content": "no", "is_error": true}]))
}

#[test]
fn calls_of_all_agents_are_listed_under_one_taxonomy() {
    let home = Home::new();
    let claude =
        failing(Claude::new("c").prompt("go").bash("ls \x1b[31m", "cart.py"), "Read", json!({"file_path": "x"}));
    claude.write(&home);
    claude.copied_as("fork").on(5).prompt("more").write(&home);
    Codex::new(1, json!({})).prompt("go").call("1", "exec_command", json!({"cmd": "pwd"}), "/").write(&home);

    let names = |flags: &[&str]| column(&home.json(&[&["session", "tools"], flags].concat()), "name");
    assert_eq!(names(&[]), ["Bash", "Read", "exec_command"]);
    assert_eq!(names(&["--category", "exec"]), ["Bash", "exec_command"]);
    assert_eq!(names(&["--name", "SHELL", "--limit", "1"]), ["exec_command"]);
    assert_eq!(names(&["--failed"]), ["Read"]);
    assert_eq!(names(&["--since", "2026-03-02"]), ["exec_command"]);
    let call = &home.json(&["session", "tools", "--session", "c"])[0];
    assert_eq!([&call["label"], &call["output"]], ["shell.exec (Bash)", "cart.py"]);
    assert_eq!(call["session_id"], home.show("c")["id"]);
    assert!(!home.text(&["session", "tools"]).contains('\x1b'));
    assert_eq!(home.run(&["session", "tools", "--session", "nope"]).code, 3);
}

#[test]
fn skills_say_who_invoked_them_and_how_it_went() {
    let home = Home::new();
    let typed = "<command-message>review</command-message>\n<command-name>/review</command-name>\n<command-args>the cart</command-args>";
    let session = Claude::new("s").prompt(typed).reply("fine").prompt("ship it");
    failing(session, "Skill", json!({"skill": "deploy"})).write(&home);

    let skills = home.json(&["session", "skills"]);
    assert_eq!(column(&skills, "skill_name"), ["review", "deploy"]);
    assert_eq!(column(&skills, "invoked_by"), ["user", "model"]);
    assert_eq!(column(&skills, "outcome"), ["invoked", "errored"]);
    assert_eq!(column(&skills, "trigger_query"), ["the cart", "ship it"]);
    assert_eq!(column(&home.json(&["session", "skills", "--name", "DEP"]), "skill_name"), ["deploy"]);
    assert_eq!(home.json(&["session", "show", "s", "--skills"])["skills"], skills);
    assert!(home.text(&["session", "show", "s", "--skills"]).contains("errored"));
}

#[test]
fn session_resume_takes_this_projects_latest_session() {
    let mut home = Home::new();
    home.install_echo("claude");
    Claude::new("here").within(&home.folder("shop")).prompt("one").write(&home);
    Claude::new("there").on(2).within(&home.folder("blog")).prompt("two").write(&home);
    home.cwd = home.path.join("shop");
    assert_eq!(home.json(&["session", "resume", "--no-launch"])["native_id"], "here");
}
