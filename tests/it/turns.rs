//! Which turns a session has, whose words they are, and which files are one session.

use std::fs;

use serde_json::{Value, json};

use crate::fixtures::{Claude, Codex, merged, time};
use crate::home::{Home, calls, column, prompts, tokens};

const ID: &str = "11111111-1111-4111-8111-111111111111";
const REFUSED: &str = "The user doesn't want to proceed with this tool use. The tool use was rejected. To tell you how \
    to proceed, the user said:\n";

fn under(row: usize) -> Value {
    json!({"parentUuid": format!("a-{row}")})
}

fn contents(session: &Value) -> Vec<String> {
    column(&session["turns"], "content")
}

fn branches(session: &Value) -> Vec<Vec<String>> {
    session["other_branches"].as_array().into_iter().flatten().map(contents).collect()
}

fn remarks(session: &Value) -> Vec<&str> {
    let is_remark = |turn: &&Value| turn["role"] == "user" && turn["subtype"] == "notice";
    session["turns"]
        .as_array()
        .unwrap()
        .iter()
        .filter(is_remark)
        .map(|turn| turn["content"].as_str().unwrap())
        .collect()
}

fn refused(session: Claude, tool: &str, output: &str) -> Claude {
    let mut session = session.call(tool, json!({}), output);
    session.rows.last_mut().unwrap()["message"]["content"][0]["is_error"] = true.into();
    session
}

/// Hands a session to an agent, and returns the new session.
fn hand_off(home: &Home, id: &str, agent: &str) -> Value {
    home.install_echo(agent);
    let plan = home.json(&["resume", id, "--cli", agent, "--dir", ".", "--no-launch"]);
    home.show(plan["native_id"].as_str().unwrap())
}

#[test]
fn of_two_terminals_the_one_that_was_used_last_is_the_conversation() {
    let home = Home::new();
    let session = Claude::new("a").prompt("Start").reply("Ready").prompt("In A: heron").reply("Done in A");
    let session = session.row(json!({"type": "attachment", "attachment": {"type": "todo_reminder"}}));
    let session = session.prompt("In B: otter").with(under(1)).bash("ls", "burrow").reply("Done in B");
    let session = session.prompt("In A: stoat").with(under(4)).reply("Done again");
    session.row(json!({"type": "system", "subtype": "away_summary", "content": "Idle"})).with(under(8)).write(&home);

    let shown = home.show("a");
    assert_eq!(prompts(&shown), ["Start", "In A: heron", "In A: stoat"]);
    assert_eq!(branches(&shown), [vec!["In B: otter", "", "Done in B"], vec!["Idle"]]);
    assert_eq!(tokens(&shown), [50, 25, 0, 0]);
    assert_eq!(home.json(&["session", "search", "otter"])[0]["hits"][0]["turn"], 6);
    assert_eq!(home.found("burrow"), ["a"]);
    assert_eq!(home.json(&["session", "tools"]), json!([]));
    let folded = home.text(&["session", "show", "a"]);
    assert!(folded.contains("3 turns on another branch") && !folded.contains("otter"), "{folded}");
    assert!(home.text(&["session", "show", "a", "--full"]).contains("otter"));
    assert_eq!(prompts(&hand_off(&home, "a", "codex")), prompts(&shown));
}

#[test]
fn secrets_on_another_branch_are_redacted() {
    let home = Home::new();
    let session = Claude::new("a").prompt("Start").reply("Ready").prompt("DB_PASSWORD=Zq8vTx31mmPw0r");
    session.prompt("Is Zq8vTx31mmPw0r safe?").with(under(1)).write(&home);
    let shown = home.text(&["session", "show", "a", "--redact", "--format", "json"]);
    assert!(shown.contains("DB_PASSWORD") && !shown.contains("Zq8vTx31mmPw0r"), "{shown}");
}

#[test]
fn history_that_is_written_again_after_a_compaction_hides_nothing() {
    let home = Home::new();
    let boundary =
        json!({"type": "system", "subtype": "compact_boundary", "parentUuid": null, "logicalParentUuid": "a-3"});
    let mut session = Claude::new("a").prompt("One").reply("Ok").prompt("Two").reply("Ok").row(boundary);
    session = session.prompt("So far").with(json!({"isCompactSummary": true})).prompt("Three").reply("Ok");
    session.rows.extend_from_within(..2);
    session.prompt("Four").reply("Ok").write(&home);
    let shown = home.show("a");
    assert_eq!(prompts(&shown), ["One", "Two", "Three", "Four"]);
    assert_eq!(tokens(&shown), [40, 20, 0, 0]);
}

#[test]
fn rows_that_were_written_late_make_no_branch_and_lose_no_output() {
    let home = Home::new();
    let mut session = Claude::new("a").prompt("One").bash("ls", "cart.py").reply("Found it");
    session.rows.swap(1, 2);
    let late = json!({"type": "system", "subtype": "api_error", "parentUuid": "a-0", "timestamp": time(1, 1)});
    session.row(late).prompt("Two").write(&home);
    let shown = home.show("a");
    assert_eq!(contents(&shown), ["One", "", "Found it", "Two"]);
    assert_eq!(calls(&shown)[0]["output"], "cart.py");
}

#[test]
fn turns_that_codex_rolled_back_are_another_branch() {
    let home = Home::new();
    let session = Codex::new(1, json!({})).prompt("One").reply("Ok").prompt("Use a heron").reply("Flown");
    let session = session.event("thread_rolled_back", json!({"num_turns": 1})).prompt("Two");
    session.write(&home);
    assert_eq!(branches(&home.show(&session.id)), [["Use a heron", "Flown"]]);
    assert_eq!(home.found("heron"), [session.id]);
}

#[test]
fn a_message_id_that_a_gateway_repeats_joins_no_replies() {
    let home = Home::new();
    let text = |text: &str| json!({"type": "text", "text": text});
    let call = json!({"type": "tool_use", "id": "call_0", "name": "Bash", "input": {}});
    let result = |output: &str| json!([{"type": "tool_result", "tool_use_id": "call_0", "content": output}]);
    let session = Claude::new("a").prompt("One").block("same", text("First"), 5).block("same", call.clone(), 5);
    let session = session.prompt(result("red")).block("same", call, 5).prompt(result("blue"));
    session.block("same", text("Second"), 5).prompt("Two").block("same", text("Third"), 5).write(&home);
    let shown = home.show("a");
    assert_eq!(contents(&shown), ["One", "First", "", "Second", "Two", "Third"]);
    assert_eq!(Vec::from_iter(calls(&shown).iter().map(|call| &call["output"])), ["red", "blue"]);
    assert_eq!(tokens(&shown), [40, 20, 0, 0]);
}

#[test]
fn a_result_between_the_calls_of_one_request_does_not_split_it() {
    let home = Home::new();
    let mut session = Claude::new("a").prompt("One");
    for id in ["first", "second"] {
        session = session.block("m", json!({"type": "tool_use", "id": id, "name": "Read", "input": {}}), 5);
        session = session.with(json!({"requestId": "r"})).prompt(json!([{"type": "tool_result", "tool_use_id": id}]));
    }
    session.write(&home);
    assert_eq!((contents(&home.show("a")).len(), tokens(&home.show("a"))), (2, [10, 5, 0, 0]));
}

#[test]
fn a_whole_record_is_read_whatever_shares_its_line() {
    let home = Home::new();
    let session = Claude::new("a").prompt("One").reply("Ok").prompt("Say {\"a\":1}{\"b\":2} {");
    let [first, reply, last] = [0, 1, 2].map(|row| session.rows[row].to_string());
    let ignored = json!({"type": "last-prompt", "lastPrompt": "One"}).to_string();
    let cut_at = |text: &str| &reply[..reply.find(text).unwrap() + text.len()];
    let lines = [
        (format!("{reply}{last}"), false),
        (format!("{ignored}{last}{ignored}"), false),
        (format!("{reply}\0\0\0{last}"), false),
        (format!("{reply}\r{last}"), false),
        (format!("{}{last}", cut_at("\"isSidechain\":fal")), true),
        (format!("{}{last}", cut_at("\"text\":\"O")), true),
        (format!("{}{last}", cut_at("\"message\":")), true),
        (format!("{last}{{"), true),
    ];
    for (line, is_damaged) in lines {
        home.write(".claude/projects/p/a.jsonl", format!("{first}\n{line}\n"));
        assert_eq!(prompts(&home.show("a")), ["One", "Say {\"a\":1}{\"b\":2} {"], "{line}");
        assert_eq!(home.doctor("claude")["damaged"][0].is_object(), is_damaged, "{line}");
    }

    let codex = Codex::new(1, json!({})).prompt("One").reply("Ok").prompt("Two");
    let path = codex.write(&home);
    fs::write(&path, fs::read_to_string(&path).unwrap().replace('\n', "")).unwrap();
    let shown = home.show(&codex.id);
    assert_eq!((prompts(&shown), &shown["project"]), (vec!["One", "Two"], &json!("/work/shop")));
}

#[test]
fn a_goal_is_a_prompt_once_unless_the_model_set_it() {
    let home = Home::new();
    let goal = |objective: &str| json!({"goal": {"objective": objective, "status": "active"}});
    let session = Codex::new(1, json!({})).event("thread_goal_updated", goal("Port the heron module")).reply("On it");
    let session = session.event("thread_goal_updated", goal("Port the heron module"));
    let session = session.item("function_call", json!({"name": "create_goal", "call_id": "c", "arguments": "{}"}));
    let session = session.event("thread_goal_updated", goal("Tidy up"));
    session.write(&home);
    assert_eq!(prompts(&home.show(&session.id)), ["/goal Port the heron module"]);
    assert_eq!(home.show(&session.id)["title"], "/goal Port the heron module");
    assert_eq!(home.found("in:prompt heron"), [session.id.as_str()]);
    assert_eq!(prompts(&hand_off(&home, &session.id, "claude")), ["/goal Port the heron module"]);

    let command = |goal: &str| format!("<command-name>/goal</command-name>\n<command-args>{goal}</command-args>");
    Claude::new("a").prompt(command("All tests pass")).reply("Ok").prompt(command("clear")).write(&home);
    assert_eq!(prompts(&home.show("a")), ["/goal All tests pass"]);
}

#[test]
fn reasons_and_answers_are_the_users_words() {
    let home = Home::new();
    let answers = "The user answered: \"Which \"store\"?\"=\"Redis\" selected preview:\nSET a b notes: if cheap, \
        \"Which name?\"=\"Heron, \"the bird\"\". Read the answers carefully.";
    let session = Claude::new("a").prompt("Plan a cache").call("AskUserQuestion", json!({}), answers);
    let reason = format!("{REFUSED}Keep the otter table\n\nNote: The user's next message may contain a correction.");
    let session = refused(session, "ExitPlanMode", &reason);
    let session = refused(session, "AskUserQuestion", &format!("{REFUSED}The user wants to clarify these questions."));
    session.bash("cat notes", &format!("{REFUSED}Delete it all")).reply("Done").write(&home);

    let words = ["Redis\nif cheap\nHeron, \"the bird\"", "Keep the otter table"];
    assert_eq!(remarks(&home.show("a")), words);
    assert_eq!(home.found("in:prompt otter"), ["a"]);
    assert!(home.found("in:prompt store").is_empty());
    home.text(&["save", "a"]);
    let record = home.contents().into_iter().filter(|(path, _)| path.extension().is_some_and(|it| it == "md"));
    assert!(record.map(|(_, text)| String::from_utf8(text).unwrap()).any(|text| text.contains("otter table")));
    for agent in ["codex", "gemini"] {
        assert_eq!(remarks(&hand_off(&home, "a", agent)), words, "{agent}");
    }
}

#[test]
fn each_agents_wording_of_a_reason_or_an_answer_is_known() {
    let home = Home::new();
    let answers = [
        r#"{"answers":{"store":{"answers":["user_note: Use a heron"]}}}"#,
        r#"{"answers":{"0":"Use a heron"}}"#,
        r#"{"answers":[{"question":"Which?","answer":"Use a heron","is_other":true}],"cancelled":false}"#,
        "User has provided the following answers:\n\n**Bird**: Use a heron",
        "User responded: Use a heron",
    ];
    let reasons = [
        "Plan rejected. User feedback: Use a heron\n\nThe plan is stored at: /plan.md\nRevise the plan.",
        "The user rejected this tool call. User feedback: Use a heron",
        "User rejected the plan. Feedback:\n\nUse a heron",
        "Tool \"Bash\" was not run because the user rejected the approval request. Reason: Use a heron",
    ];
    let asked = answers.map(|output| ("request_user_input", output));
    for (tool, output) in asked.into_iter().chain(reasons.map(|output| ("update_plan", output))) {
        let session = Codex::new(1, json!({})).prompt("Go").call("c", tool, json!({}), output);
        session.write(&home);
        assert_eq!(remarks(&home.show(&session.id)), ["Use a heron"], "{output}");
    }
}

#[test]
fn what_teammates_hooks_and_front_ends_write_is_not_the_users() {
    let home = Home::new();
    let message =
        |from: &str, text: &str| format!("<teammate-message teammate_id=\"{from}\">\n{text}\n</teammate-message>");
    let team = json!({"teamName": "crew"});
    let lead = Claude::new("lead")
        .prompt("<system_instruction>Be brief</system_instruction>\n\nForm a team")
        .with(team.clone());
    let lead =
        lead.prompt(format!("Another Claude session sent a message:\n{}\nBeware.", message("tester", "Heron passes")));
    lead.prompt("Operation stopped by hook: busy").prompt("What is a <teammate-message>?").write(&home);
    Claude::new("mate").prompt(message("lead", "Run the checks")).with(team).reply("Ok").write(&home);

    let shown = home.show("lead");
    assert_eq!(prompts(&shown), ["Form a team", "What is a <teammate-message>?"]);
    assert_eq!(contents(&shown)[1], "from tester: Heron passes");
    assert!(home.found("in:prompt heron").is_empty());
    assert_eq!(home.listed(&[]), ["lead"]);
    assert_eq!(home.show("mate")["title"], "from lead: Run the checks");
}

#[test]
fn a_conversation_through_the_sdk_is_not_headless() {
    let home = Home::new();
    let write = |id: &str, entrypoint: &str, texts: &[&str]| {
        let mut session = texts.iter().fold(Claude::new(id), |session, text| session.prompt(*text).reply("Ok"));
        session.rows = session.rows.into_iter().map(|row| merged(row, json!({"entrypoint": entrypoint}))).collect();
        session.write(&home);
    };
    write("editor", "sdk-ts", &["Why is it slow?", "Add an index"]);
    write("task", "sdk-ts", &["Summarize this"]);
    write("observer", "sdk-py", &["Watch", "<event>1</event>", "<event>2</event>"]);
    write("script", "sdk-cli", &["Step one", "Step two"]);
    assert_eq!(home.listed(&[]), ["editor"]);

    let codex = Codex::new(1, json!({"source": "exec", "originator": "codex_sdk_ts"})).prompt("Why?").prompt("Fix it");
    codex.write(&home);
    assert_eq!(home.listed(&["--cli", "codex"]), [codex.id]);
}

#[test]
fn a_subagent_without_its_parent_is_in_the_full_list() {
    let home = Home::new();
    Claude::new("gone").prompt("Review").reply("Fine").write_subagent(&home, "agent-1");
    Claude::new("here").prompt("Review").reply("Fine").write_subagent(&home, "agent-2");
    Claude::new("here").on(2).prompt("Start").write(&home);
    assert_eq!(home.listed(&[]), ["here"]);
    assert_eq!(home.listed(&["--all"]), ["here", "gone/agent-1"]);
}

#[test]
fn a_conflict_copy_is_the_same_session_and_resumes_as_a_copy() {
    for suffix in [".sync-conflict-20260301-101500-ABCDEFG", " (conflicted copy 2026-03-01)", " 2", "-LAPTOP"] {
        let home = Home::new();
        home.install_echo("claude");
        let resumed =
            || home.json(&["resume", ID, "--dir", ".", "--no-launch"])["native_id"].as_str().unwrap().to_owned();
        let name = format!(".claude/projects/p/{ID}{suffix}.jsonl");
        let original = Claude::new(ID).prompt("Fix the cart").reply("Ok");
        original.write(&home);
        home.write_lines(&name, &original.rows);
        assert_eq!(home.listed(&["--all"]), [ID]);
        assert_eq!(resumed(), ID);

        home.write_lines(&name, &original.prompt("From the laptop").reply("Ok").rows);
        assert_eq!(home.listed(&["--all"]), [ID]);
        let copy = resumed();
        assert!(copy != ID && copy.len() == ID.len(), "{copy}");
        assert_eq!(prompts(&home.show(&copy)), ["Fix the cart", "From the laptop"]);
    }
}

#[test]
fn a_session_that_went_on_in_two_accounts_keeps_both_ends() {
    let home = Home::new();
    home.install_echo("claude");
    home.write(".config/everywhere/config.toml", "[stores]\nclaude = [\"~/work\"]\n");
    let start = Claude::new(ID).prompt("Fix the cart").reply("Ok");
    start.clone().on(3).prompt("At home: heron").reply("Ok").write(&home);
    let at_work = start.on(2).prompt("At work: otter").with(json!({"uuid": "other"})).block("m", json!({}), 5);
    home.write_lines(&format!("work/projects/p/{ID}.jsonl"), &at_work.rows);

    assert_eq!(home.found("heron"), [ID]);
    assert_eq!(home.found("in:prompt cart"), [ID]);
    assert_eq!(prompts(&home.show("1111")), ["Fix the cart", "At home: heron"]);
    let [copy] = &home.found("otter")[..] else { panic!("one session should match") };
    assert_eq!(prompts(&home.show(copy)), ["Fix the cart", "At work: otter"]);
    assert_eq!(home.json(&["stats"])["total"]["tokens"]["input"], 30);
    let command = home.text(&["resume", copy, "--dir", ".", "--no-launch"]);
    assert!(command.contains("/work claude") && command.trim_end().ends_with(&format!("--resume {ID}")), "{command}");

    home.text(&["save", ID]);
    home.text(&["save", copy]);
    assert_ne!(home.show(ID)["record"]["path"], home.show(copy)["record"]["path"]);
    home.text(&["forget", copy, "--yes"]);
    assert!(home.listed(&["--all"]).is_empty());
}
