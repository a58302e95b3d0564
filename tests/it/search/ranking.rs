//! What comes first, what is weak, and what a result shows.

use chrono::{Datelike, Days, Local};
use serde_json::{Value, json};

use super::{note, session};
use crate::fixtures::Claude;
use crate::home::Home;
use crate::mcp::Client;
use crate::terminal::Terminal;

fn search(home: &Home, query: &str) -> Vec<Value> {
    home.json(&["session", "search", query]).as_array().unwrap().clone()
}

/// Returns the ids of the results, with a `?` after each weak one.
fn marked(home: &Home, query: &str) -> String {
    let mark = |result: &Value| {
        format!("{}{}", result["native_id"].as_str().unwrap(), if result["weak"] == true { "?" } else { "" })
    };
    search(home, query).iter().map(mark).collect::<Vec<_>>().join(" ")
}

fn home_with_caches() -> Home {
    let home = Home::new();
    session("redis").prompt("Drop the redis cache").reply("I dropped it, since the prices were stale.").write(&home);
    session("browser").on(2).prompt("Clear the browser cache").write(&home);
    home
}

#[test]
fn pasted_text_comes_first_however_many_sessions_have_its_words() {
    let home = Home::new();
    let error = "fatal: failed to write commit object";
    session("printed").bash("git commit", &format!("Signing\n{error}\n")).write(&home);
    for number in 0..40 {
        // These even have every pair of neighboring words, so only reading them tells that they lack the phrase.
        let talk =
            session(&format!("talk{number}")).on(2).prompt("Write a commit object, it failed with a fatal error");
        talk.bash("cat log", "fatal: failed to write a file; how to write commit object").write(&home);
    }
    assert_eq!(home.found(error)[0], "printed");
    assert_eq!(home.found(&format!("\"{error}\"")), ["printed"]);
}

#[test]
fn a_flag_in_pasted_text_excludes_nothing_but_an_exclusion_still_does() {
    let home = Home::new();
    session("printed").bash("make", "error: unknown option -frob was given").write(&home);
    session("talk").on(2).prompt("An unknown option was given, says the error").write(&home);
    assert_eq!(home.found("error: unknown option -frob was given"), ["printed", "talk"]);
    assert_eq!(home.found("option was given error -frob"), ["talk"]);
}

#[test]
fn a_phrase_is_found_wherever_a_long_turn_is_cut_into_passages() {
    let home = Home::new();
    let words: Vec<String> = (0..400).map(|number| format!("word{number}")).collect();
    session("long").reply(&words.join(" ")).write(&home);
    for phrase in words.windows(40).step_by(30) {
        assert_eq!(home.found(&format!("\"{}\"", phrase.join(" "))), ["long"], "{}", phrase[0]);
    }
}

#[test]
fn weak_matches_come_after_a_divider_and_a_note_names_what_was_not_found() {
    let home = home_with_caches();
    assert_eq!(marked(&home, "why did we drop the redis cache"), "redis browser?");
    assert_eq!(search(&home, "why did we drop the redis cache")[1]["missing"], json!(["drop", "redis"]));
    let table = home.text(&["session", "search", "why did we drop the redis cache"]);
    let (strong, weak) = table.split_once("── Weak matches").unwrap();
    assert!(strong.contains("redis cache") && weak.contains("browser cache"), "{table}");

    assert_eq!(marked(&home, "why is the kafka cache slow?"), "browser? redis?");
    assert!(note(&home, "why is the kafka cache slow?").contains("no session has \"kafka\" or \"slow\""));
    assert!(note(&home, "stale browser").contains("the closest session does not have"));
}

#[test]
fn a_few_keywords_narrow_the_list_unless_no_session_has_them_all() {
    let home = home_with_caches();
    assert_eq!([marked(&home, "redis cache"), marked(&home, "cache red")], ["redis", "redis"]);
    assert_eq!(marked(&home, "redis zebra"), "redis?");
}

#[test]
fn words_that_a_long_session_has_far_apart_are_a_weak_match() {
    let home = Home::new();
    let mut long = session("long").prompt("The stripe is blue").bash("ls", "webhook sendInvoice");
    for _ in 0..20 {
        long = long.prompt("More").reply("Done");
    }
    long.reply("No retries").write(&home);
    assert_eq!(marked(&home, "stripe webhook retries"), "long?");
    assert!(note(&home, "stripe webhook retries").contains("no session has these words together"));
    assert_eq!(marked(&home, "stripe sendInvoice retries"), "long");
}

#[test]
fn resume_takes_no_weak_match_and_recall_and_mcp_say_that_it_is_weak() {
    let home = home_with_caches();
    let refusal = home.run(&["resume", "--filter", "redis zebra", "--no-launch"]);
    assert!(refusal.code == 3 && refusal.err.contains("only weak matches"), "{}", refusal.err);
    assert_eq!(home.json(&["recall", "redis zebra"])["sessions"][0]["weak"], true);
    let mut client = Client::ready(&home);
    for tool in ["recall", "search_sessions"] {
        let answer = client.call(tool, json!({"query": "redis zebra"}));
        assert!(answer.contains("Weak matches") && answer.contains("no session has \"zebra\""), "{answer}");
        assert!(!client.call(tool, json!({"query": "redis cache"})).contains("Weak"));
    }
}

#[test]
fn the_browser_shows_the_divider_and_the_turn_of_a_snippet() {
    let home = home_with_caches();
    let mut terminal = Terminal::start(&home, &["--query", "why did we drop the redis cache"]);
    terminal.shows("Weak matches").shows("prompt #2: Drop the redis cache");
}

#[test]
fn the_snippet_is_the_passage_that_answers() {
    let home = Home::new();
    Claude::new("a")
        .prompt("Why did this change with this PR?")
        .reply("We did rename a flag.")
        .prompt("Uploads fail.")
        .reply("I looked around. I disabled keep-alives, because the proxy closes idle connections.")
        .prompt("Why is the quokka asleep?")
        .reply("Let me look.")
        .bash("ls", "")
        .reply("It is nocturnal.")
        .write(&home);
    let query = "why did we disable keep-alives";
    assert_eq!(search(&home, query)[0]["hits"][0]["turn"], 3);
    let answer = "turn 3, reply: I disabled keep-alives, because the proxy closes idle connections.";
    assert!(home.text(&["recall", query]).contains(answer));
    assert!(Client::ready(&home).call("search_sessions", json!({"query": query})).contains(answer));
    assert!(home.text(&["recall", "why is a quokka asleep"]).contains("reply: It is nocturnal."));
}

#[test]
fn time_words_favor_their_period_and_are_not_searched_for() {
    let home = Home::new();
    for (id, days_ago) in [("now", 0), ("week", 7), ("old", 100)] {
        let time = (Local::now() - Days::new(days_ago)).to_rfc3339();
        let message = json!({"role": "user", "content": "Fix the cart"});
        Claude::new(id).row(json!({"type": "user", "message": message})).with(json!({"timestamp": time})).write(&home);
    }
    let month = chrono::Month::try_from((Local::now() - Days::new(100)).month() as u8).unwrap().name();
    assert_eq!(marked(&home, "cart"), "now week old");
    assert_eq!(marked(&home, "cart last week"), "week now old");
    assert!(marked(&home, &format!("the cart in {month}")).starts_with("old "));
    assert_eq!(marked(&home, "what did we do last week?"), "week");
}

#[test]
fn the_current_project_wins_a_tie_but_not_against_a_better_match() {
    let home = Home::new();
    let here = home.folder("blog");
    Claude::new("here").within(&here).prompt("Begin").reply("Sure").reply("An ocelot").reply("A quokka").write(&home);
    session("newer").on(2).reply("An ocelot").reply("A wombat").write(&home);
    session("better").on(3).titled("The quokka").reply("A quokka").write(&home);
    let first_from_here = |query| {
        let out = home.run_after(&format!("cd {here}"), &["session", "search", query, "--format", "json"]).out;
        serde_json::from_str::<Value>(&out).unwrap()[0]["native_id"].clone()
    };
    assert_eq!([first_from_here("ocelot"), first_from_here("quokka")], ["here", "better"]);
}

#[test]
fn explain_gives_the_parts_of_the_score_but_no_numbers_to_a_model() {
    let home = home_with_caches();
    let command = ["session", "search", "--explain", "drop the redis cache"];
    let results = home.json(&command);
    let [first, second] = [&results[0]["explain"], &results[1]["explain"]];
    assert_eq!([&first["phrase"], &second["phrase"]], [true, false]);
    let parts: f64 =
        ["passages", "session", "tools", "title", "names"].iter().map(|part| first[part].as_f64().unwrap()).sum();
    assert!((parts - first["score"].as_f64().unwrap()).abs() < 0.05, "{first}");
    assert_eq!([&first["terms"][0]["in"], &second["terms"][0]["in"]], [&json!(["prompt", "reply"]), &json!([])]);
    assert!(home.text(&command).contains("has the query as a phrase"));
    let for_model = home.text(&[&command[..], &["--redact"]].concat());
    assert!(for_model.contains("redis: in prompt") && !for_model.contains("score"), "{for_model}");
}

#[test]
fn show_prints_only_the_turns_that_are_asked_for() {
    let home = home_with_caches();
    for format in ["table", "json", "markdown"] {
        let part = home.text(&["session", "show", "redis", "--turn", "3", "--format", format]);
        assert!(part.contains("were stale") && !part.contains("Sure") && !part.contains("Drop the"), "{part}");
    }
    let range = home.json(&["session", "show", "redis", "--turn", "2-99"]);
    assert_eq!((&range["first_turn"], range["turns"].as_array().unwrap().len()), (&json!(2), 2));
    for (turns, cause) in [("4", "has 4 turns"), ("3-1", "comes after"), ("x", "such as 12")] {
        let refusal = home.run(&["session", "show", "redis", "--turn", turns]);
        assert!(refusal.code != 0 && refusal.err.contains(cause), "{}", refusal.err);
    }
}

#[test]
fn scattered_letters_are_no_abbreviation_and_a_quoted_word_is_never_one() {
    let home = Home::new();
    session("token").titled("Fix token refresh").write(&home);
    session("long").titled("We need to add a handler doing the login").write(&home);
    assert_eq!(marked(&home, "fxtkn"), "token");
    assert_eq!(marked(&home, "ftr"), "token");
    assert_eq!(marked(&home, "\"fxtkn\""), "");
    assert_eq!(marked(&home, "wedding"), "");
}

#[test]
fn two_words_that_are_far_apart_in_a_long_session_are_weak() {
    let home = Home::new();
    let mut long = session("long").prompt("Fix the checkout").reply("Done.").prompt("Add the tax");
    for number in 0..30 {
        long = long.reply("Done.").prompt(format!("Step {number}"));
    }
    long.reply("It will return early.").write(&home);
    session("short").prompt("File the return of my tax").write(&home);
    assert_eq!(marked(&home, "tax return"), "short long?");
}

#[test]
fn a_filter_that_is_not_understood_gets_a_note() {
    let home = home_with_caches();
    assert!(note(&home, "in:promt redis").contains("in: takes title"));
    assert!(note(&home, "commit:").contains("commit: has no value"));
}
