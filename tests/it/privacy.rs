//! What a model and an export get of a session.

use serde_json::json;

use crate::fixtures::Claude;
use crate::home::Home;
use crate::mcp::Client;

const KEY: &str = concat!("ghp_", "Zq7Kp2Vx9Lm4Rt8Wn3Yb6Hc1Jd5Fg0Sa2Ue7");
/// Only the command that uses it shows that this is a secret.
const PASSWORD: &str = "qv8Lrz2TmxK4";

fn home_with_secrets() -> Home {
    let home = Home::new();
    let shop = home.folder("shop");
    Claude::new("deploy")
        .within(&shop)
        .prompt(format!("Deploy the shop, try {PASSWORD} and {KEY}"))
        .call("Skill", json!({"skill": "release"}), "ok")
        .call("Read", json!({"file_path": format!("{shop}/.env")}), format!("GITHUB_TOKEN={KEY}"))
        .bash(&format!("mysql -uroot -p{PASSWORD} shop"), "ok")
        .call("Write", json!({"file_path": format!("{shop}/deploy.sh"), "content": "make release\n"}), "ok")
        .call("Task", json!({"prompt": "Check the database."}), "ok")
        .reply(&format!("The deploy worked with {PASSWORD}."))
        .write(&home);
    home.write("shop/deploy.sh", "make release\n");
    let helper = Claude::new("deploy").within(&shop).prompt("Check the database.");
    helper.reply(&format!("It accepts {PASSWORD}.")).write_subagent(&home, "agent-a");
    let private = Claude::new("private").within(&home.folder("clients/acme")).prompt("Deploy the acme merger.");
    private.call("Read", json!({"file_path": format!("{shop}/.env")}), "merger").reply("Done.").write(&home);
    home.write(".config/everywhere/config.toml", "exclude = [\"~/clients\"]");
    home
}

#[track_caller]
fn assert_private(text: &str, what: &str) {
    for leak in [&KEY[8..20], PASSWORD, "merger", "acme"] {
        assert!(!text.to_lowercase().contains(&leak.to_lowercase()), "{what} gave {leak}:\n{text}");
    }
}

const COMMANDS: [&str; 24] = [
    "",
    "--query deploy",
    "session list",
    "session search deploy",
    "session search accepts",
    "session show deploy",
    "session show deploy --full --skills",
    "session show deploy/agent-a",
    "session files shop",
    "recover shop/.env",
    "recover shop/.env --list",
    "session tools",
    "session tools --session deploy",
    "session skills",
    "session lineage deploy",
    "stats --by project",
    "stats --by session",
    "stats --by branch",
    "digest --since 2020-01-01",
    "prompts",
    "recall deploy",
    "blame shop/deploy.sh",
    "ctxt sync --dry-run",
    "doctor",
];

#[test]
fn inside_an_agent_every_command_redacts_and_obeys_exclude() {
    let mut home = home_with_secrets();
    assert!(home.text(&["session", "show", "deploy"]).contains(KEY), "the owner sees everything");
    home.variables.push(("CODEX_THREAD_ID", "1".into()));
    for command in COMMANDS {
        for format in ["table", "json", "yaml"] {
            let words: Vec<&str> = command.split_whitespace().chain(["--format", format]).collect();
            let outcome = home.run(&words);
            assert!(outcome.code == 0 && !outcome.out.is_empty(), "{words:?}: {}", outcome.err);
            assert_private(&(outcome.out + &outcome.err), &words.join(" "));
        }
    }
    let title = &home.json(&["session", "list"])[0]["title"];
    assert_eq!(title, "Deploy the shop, try [REDACTED] and [REDACTED]");
    for command in ["session show", "session lineage", "session tools --session", "resume", "forget --yes"] {
        let words: Vec<&str> = command.split(' ').chain(["private"]).collect();
        assert_eq!(home.run(&words).code, 3, "{command}");
    }
    assert_private(&home.run(&["save", "private"]).err, "save");
    home.install_echo("codex");
    let handed_over = home.run(&["resume", "--filter", "deploy", "--cli", "codex", "--no-launch"]).err;
    assert!(handed_over.contains("Handing \"Deploy the shop, try [REDACTED] and"), "{handed_over}");
    assert_eq!(home.run(&["resume", "--filter", &KEY[..12], "--no-launch"]).code, 3);
    let refusal = home.run(&["session", "show", "deploy", "--format", "html", "--raw"]);
    assert!(refusal.code == 1 && refusal.err.contains("CODEX_THREAD_ID"), "{}", refusal.err);
}

#[test]
fn each_agent_is_recognized_and_the_flag_asks_for_the_same() {
    let home = home_with_secrets();
    for variables in [
        "CLAUDECODE=1",
        "GEMINI_CLI=1",
        "OPENCODE=1",
        "COPILOT_CLI=1",
        "QWEN_CODE=1",
        "TERM=dumb NO_COLOR=1 GIT_TERMINAL_PROMPT=0",
        "CI=true NONINTERACTIVE=1 NO_TTY=1",
        "NONINTERACTIVE=1 NO_TTY=1",
    ] {
        let shown = home.run_after(&format!("export {variables}"), &["session", "show", "deploy"]).out;
        assert!(shown.contains("The deploy worked with [REDACTED]."), "{variables}: {shown}");
    }
    assert!(home.run_after("export CI=true NO_COLOR=1", &["session", "show", "deploy"]).out.contains(KEY));
    assert_private(&home.text(&["session", "show", "deploy", "--redact"]), "--redact");
    assert_private(&home.text(&["--redact", "session", "search", "deploy", "-zebra"]), "--redact");
}

#[test]
fn every_mcp_tool_removes_a_secret_that_only_another_turn_gives_away() {
    let home = home_with_secrets();
    let mut client = Client::ready(&home);
    let cases = [
        ("recall", json!({"query": "deploy"})),
        ("list_sessions", json!({})),
        ("search_sessions", json!({"query": "accepts"})),
        ("show_session", json!({"id": "deploy", "full": true})),
        ("show_session", json!({"id": "deploy/agent-a"})),
        ("session_files", json!({"path": "shop"})),
        ("session_diff", json!({"id": "deploy"})),
        ("recover_file", json!({"path": "shop/.env"})),
        ("session_tools", json!({})),
        ("session_skills", json!({})),
        ("session_lineage", json!({"id": "deploy"})),
        ("blame", json!({"path": "shop/deploy.sh"})),
    ];
    for tool in client.ask("tools/list", json!({}))["result"]["tools"].as_array().unwrap() {
        assert!(cases.iter().any(|(name, _)| tool["name"] == *name), "add a case for {}", tool["name"]);
    }
    for (tool, arguments) in cases {
        let answer = client.call(tool, arguments);
        assert!(answer.contains("[REDACTED]"), "{tool}: {answer}");
        assert_private(&answer, tool);
    }
}

#[test]
fn an_export_is_redacted_and_says_so_unless_it_is_raw() {
    let home = home_with_secrets();
    for format in ["markdown", "html"] {
        let export = home.run(&["session", "show", "deploy", "--format", format]);
        assert!(export.out.contains("It accepts [REDACTED]."), "{}", export.out);
        assert_private(&export.out, format);
        assert_eq!(export.err, "Redacted 6 secrets; --raw keeps them.\n");
        let raw = home.run(&["session", "show", "deploy", "--format", format, "--raw"]);
        assert!(raw.out.contains(KEY) && raw.out.contains(PASSWORD) && raw.err.is_empty());
    }
}

#[test]
fn a_hand_off_and_a_record_lack_a_secret_that_only_another_turn_gives_away() {
    let home = home_with_secrets();
    home.install_echo("codex");
    home.write(".config/everywhere/config.toml", "share_conversations = true");
    let plan = home.json(&["resume", "deploy", "--cli", "codex", "--no-launch"]);
    let handed_over = home.text(&["session", "show", plan["id"].as_str().unwrap(), "--full"]);
    assert!(handed_over.contains(" --redact` prints all of it"), "{handed_over}");
    assert_private(&handed_over, "the hand-off");
    home.save("deploy");
    assert_private(&crate::repo::whole_history(&home.repo()), "the memory repo");
    assert!(home.text(&["context"]).contains("`everywhere session show ID --redact`"));
}

#[test]
fn the_note_of_an_earlier_release_still_marks_a_hand_off() {
    let home = Home::new();
    Claude::new("source").prompt("Fix the cart.").reply("Done.").write(&home);
    let source = home.show("source")["id"].as_str().unwrap().to_owned();
    let note = format!(
        "[everywhere: handed over from {source}]\nThe conversation above took place in Codex CLI, and now continues \
         with you. The tools that it names may not be yours: use your own. `everywhere session show {source}` prints \
         all of it. Wait for my next message."
    );
    let answer = "Understood. I have the conversation so far, and will go on from here.";
    Claude::new("copy").prompt("Fix the cart.").reply("Done.").prompt(note).reply(answer).write(&home);
    assert_eq!(home.show("copy")["parent"], json!({"id": source, "relation": "handoff"}));
}

/// A history in which `key` and `password` stand in a title, a prompt, a command, a named field and an output.
fn history_around(key: &str, password: &str) -> Home {
    let home = Home::new();
    let long = "Deploy the shop to the staging cluster, then watch the health checks for a while, and use this token:";
    Claude::new("title").prompt(format!("{long} {key}")).reply("The deploy is done.").write(&home);
    Claude::new("prompt").on(2).prompt("Deploy it.").prompt(format!("Use DB_PASSWORD={password}")).write(&home);
    let tools = Claude::new("tools").on(3).prompt("Check the deploy of the shop.");
    tools
        .bash(&format!("mysql -uroot -p{password} shop"), &format!("GITHUB_TOKEN={key}"))
        .call("mcp__db__connect", json!({"host": "db", "password": password}), "ok")
        .write(&home);
    // The guesses also occur as ordinary words in more sessions than the few that a search examines for each term.
    for number in 0..5 {
        Claude::new(&format!("plain{number}")).on(4).prompt("Deploy zq7 and the quartzwal.").write(&home);
    }
    home
}

#[test]
fn a_search_for_a_model_answers_the_same_whatever_the_secret_is() {
    let homes = [
        history_around(KEY, "quartzwalrus"),
        history_around(concat!("ghp_", "Ab3Cd5Ef7Gh9Ij1Kl3Mn5Op7Qr9St1Uv3Wx5"), "velvetbadger"),
    ];
    let mut clients = homes.each_ref().map(Client::ready);
    let guesses =
        [&KEY[..6], &KEY[..7], &KEY[..12], KEY, &KEY[4..7], "quartzw", "quartzwalrus", "quartzwalruz", "pquartz"];
    for guess in guesses {
        for query in
            ["@", "\"@\"", "deploy @", "deploy -@", "\"token @\"", "why is the shop deploy @ slow", "in:output @"]
        {
            let query = query.replace('@', guess);
            for tool in ["search_sessions", "recall"] {
                let [one, other] = clients.each_mut().map(|client| client.call(tool, json!({"query": query})));
                assert_eq!(one, other, "{tool} {query}");
            }
            let [one, other] = homes.each_ref().map(|home| {
                let outcome = home.run(&["session", "search", "--redact", "--limit", "1", "--", &query]);
                outcome.out + &outcome.err
            });
            assert_eq!(one, other, "session search {query}");
        }
    }
    assert_eq!(homes[0].found("quartzwalrus").len(), 2, "the owner still finds it");
    assert!(clients[0].call("search_sessions", json!({"query": "mysql"})).contains("-p[REDACTED]"));
}

#[test]
fn a_word_is_found_where_it_is_no_secret_but_a_hidden_session_suggests_no_spelling() {
    let home = home_with_secrets();
    let config = Claude::new("config").prompt("Set it up.").bash("cat .env", "DB_PASSWORD=postgres");
    config.bash("systemctl status", "postgres is running").write(&home);
    let mut client = Client::ready(&home);
    let answer = client.call("search_sessions", json!({"query": "postgres"}));
    assert!(answer.contains("output: postgres is running"), "{answer}");
    assert_private(&client.call("search_sessions", json!({"query": "deploy mergar"})), "a near miss");
}

#[test]
fn a_key_that_the_agent_writes_into_a_file_of_secrets_is_redacted() {
    let home = Home::new();
    let keys = [&KEY[4..], "3f9a1c77e2b04d58a6c1f0937be24d8c51a07e96", "9be04c1a7d3f58e2b6a0c4d71f93e825"];
    let commit = "0c5e7a91d24b83f6e1a09c47b5d2f8e3a6170b94";
    let settings = format!("MAILGUN={}\nDATADOG={}\nGIT_SHA={commit}\n", keys[0], keys[1]);
    Claude::new("env")
        .prompt("Set it up.")
        .call("Write", json!({"file_path": "/p/.env", "content": settings}), "ok")
        .call("Edit", json!({"file_path": "/p/config/master.key", "old_string": "", "new_string": keys[2]}), "ok")
        .write(&home);
    let shown = home.text(&["session", "show", "env", "--full", "--redact"]);
    assert!(keys.iter().all(|key| !shown.contains(key)) && shown.contains(commit), "{shown}");
}
