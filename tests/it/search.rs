mod ranking;

use serde_json::json;

use crate::fixtures::{Claude, Codex, thread};
use crate::home::Home;
use crate::terminal::Terminal;

fn session(id: &str) -> Claude {
    Claude::new(id).prompt("Begin").reply("Sure")
}

#[test]
fn titles_rank_above_prompts_replies_and_tool_text_and_recency_breaks_ties() {
    let home = Home::new();
    session("title").titled("Ocelot").on(1).write(&home);
    session("prompt").on(2).prompt("An ocelot").write(&home);
    session("old-reply").on(3).reply("Ocelot, ocelot").write(&home);
    session("new-reply").on(4).reply("Ocelot, ocelot").write(&home);
    session("input").on(5).bash("feed ocelot", "").write(&home);
    session("output").on(6).bash("ls", "ocelot").write(&home);
    Claude::new("headless").on(7).prompt("Ocelot").with(json!({"entrypoint": "sdk-cli"})).write(&home);
    assert_eq!(home.found("ocelot"), ["title", "prompt", "new-reply", "old-reply", "input", "output", "headless"]);
    assert_eq!(
        [
            home.found("ocelot in:input"),
            home.found("in:output|title ocelot -in:title cli:claude until:2026-03-06 since:2026-03-06")
        ],
        [["input"], ["output"]]
    );
}

#[test]
fn a_hit_says_where_it_is() {
    let home = Home::new();
    session("a")
        .bash("cargo test", &format!("{}\n\x1b[31mFAILED\x1b[0m test_refresh_token\n", "ok ".repeat(500)))
        .write(&home);
    let hits = &home.json(&["session", "search", "failed"])[0]["hits"];
    assert_eq!((&hits[0]["in"], &hits[0]["turn"]), (&json!("output"), &json!(2)));
    assert!(hits[0]["snippet"].as_str().unwrap().ends_with("ok FAILED test_refresh_token"));
    assert!(home.text(&["session", "search", "failed"]).contains("output #2: …"));
}

#[test]
fn words_are_found_however_they_are_written() {
    let text = "Crème brûlée, parseConfig, max_retry_count, 日本語のテスト, 한국어, GitHub";
    for in_tool_text in [false, true] {
        let home = Home::new();
        let with_text = if in_tool_text { session("a").bash("ls", text) } else { session("a").reply(text) };
        with_text.write(&home);
        session("b").reply("reconfigured 日本 語学").bash("ls", "count max retry brulee of creme").write(&home);
        for query in [
            "\"CREME brulee\"",
            "config",
            "parse_config",
            "retry_count",
            "maxretrycount",
            "語のテ",
            "국어",
            "github",
            "githu",
            "begin brûlée -語学 githu",
        ] {
            let results = home.json(&["session", "search", query]);
            assert_eq!((results.as_array().unwrap().len(), &results[0]["native_id"]), (1, &json!("a")), "{query}");
            assert!(results[0]["hits"][0]["snippet"].is_string(), "{query}");
        }
    }
}

#[test]
fn phrases_and_exclusions_are_confirmed_in_tool_text() {
    let home = Home::new();
    session("together").bash("ls", "connection\n  refused").write(&home);
    session("apart").bash("ls", "refused the connection").write(&home);
    assert_eq!(home.found("\"connection refused\""), ["together"]);
    assert_eq!(home.found("connection -\"connection refused\""), ["apart"]);
    let exclusion = home.json(&["session", "search", "connection", "-the", "--limit", "5"]);
    assert_eq!(crate::home::column(&exclusion, "native_id"), ["together"]);
}

#[test]
fn any_text_is_a_query() {
    let home = Home::new();
    session("a").reply("Call foo(bar) in c++ from https://example.com/a?b=c, NEAR a:b").write(&home);
    for query in ["foo(bar)", "c++", "https://example.com/a?b=c", "a:b", "\"foo", "NEAR(", "foo*", "^foo", "'; foo --"]
    {
        assert_eq!(home.found(query), ["a"], "{query}");
    }
    for query in ["++", "😀", "*", "DROP TABLE sessions"] {
        assert!(home.found(query).is_empty(), "{query}");
    }
}

#[test]
fn a_typo_is_corrected_with_a_note_and_stopwords_alone_match_nothing() {
    let home = Home::new();
    session("redis").reply("We dropped the Redis cache").titled("Faster prices").write(&home);
    session("other").prompt("Why is it not working").reply("The migration did fail").write(&home);
    assert_eq!([home.found("migartion"), home.found("why did we drop the redis cache?")], [["other"], ["redis"]]);
    assert!(note(&home, "migartion").contains("\"migration\" instead of \"migartion\""));
    assert!(home.found("why is zzyzx not working").is_empty());
    assert_eq!(home.found("fstrprc"), ["redis"]);
}

#[test]
fn filters_narrow() {
    let home = Home::new();
    let edited =
        session("a").call("Edit", json!({"file_path": "src/cart.py"}), "ok").with(json!({"gitBranch": "fix/Cart"}));
    edited.on(9).prompt("Later").with(json!({"gitBranch": "fix/Cart"})).write(&home);
    Codex::new(1, json!({"cwd": "/work/blog"}))
        .line("turn_context", json!({"model": "gpt-5.5"}))
        .prompt("Begin")
        .write(&home);
    for query in [
        "cli:claude",
        "-cli:codex",
        "project:shop",
        "branch:cart",
        "model:opus",
        "file:cart.py",
        "file:/work/shop/src",
        "tool:edit",
        "tool:file.edit",
        "since:2026-03-05",
        "begin shop",
    ] {
        assert_eq!(home.found(query), ["a"], "{query}");
    }
    for query in ["file:art.py", "tag:any", "begin in:summary", "since:2026-03-05 until:2026-03-06"] {
        assert!(home.found(query).is_empty(), "{query}");
    }
    assert_eq!(home.found("begin cli:codex,gemini until:2026-03-02"), [thread(1)]);
}

#[test]
fn an_exclusion_that_leaves_nothing_is_taken_as_a_word() {
    let home = Home::new();
    session("a").prompt("Use rm -rf build for the migration").write(&home);
    session("b").prompt("Run the migration").write(&home);
    assert_eq!(home.found("rm -rf build"), ["a"]);
    assert!(home.run(&["session", "search", "rm", "-rf", "build"]).err.contains("took -rf as text"));
    assert_eq!([home.found("migration -rf"), home.found("migartion -rf")], [["b"], ["b"]]);
}

#[test]
fn a_misspelled_agent_is_pointed_out_and_a_project_needs_no_accents() {
    let home = Home::new();
    Claude::new("composed").on(2).within("/work/my-Café").prompt("Begin").write(&home);
    Claude::new("decomposed").within("/work/my-cafe\u{301}").prompt("Begin").write(&home);
    for query in ["project:my-cafe", "project:café"] {
        assert_eq!(home.found(query), ["composed", "decomposed"]);
    }
    assert!(home.run(&["session", "search", "cli:cluade"]).err.contains("no agent named \"cluade\""));
}

#[test]
fn the_browser_opens_on_the_line_with_most_of_the_words_under_the_whole_model_name() {
    let home = Home::new();
    let text = format!("An ocelot\n\n{}The ocelot met a quokka\n\nAfterwards", "Filler\n\n".repeat(200));
    let message = json!({"model": "claude-opus-5-6-20270101-v1", "content": text});
    Claude::new("a").within("/a").prompt("Begin").row(json!({"type": "assistant", "message": message})).write(&home);
    let mut terminal = Terminal::start(&home, &["--query", "ocelot quokka"]);
    terminal.shows("claude-opus-5-6-20270101-v1").until(|terminal| {
        terminal.screen().lines().filter_map(|line| line.rsplit_once('▎')).any(|(_, row)| row.contains("met a quokka"))
    });
}

fn note(home: &Home, query: &str) -> String {
    home.run(&["session", "search", query]).err
}

#[test]
fn other_forms_of_a_word_are_found_unless_it_is_quoted() {
    let home = Home::new();
    session("a").reply("It retried the migration").write(&home);
    session("b").reply("It retired the migrant").write(&home);
    for query in ["migrating", "retries migrations"] {
        assert_eq!(home.found(query), ["a"], "{query}");
    }
    assert_eq!(home.json(&["session", "search", "migrating"])[0]["hits"][0]["snippet"], "It retried the migration");
    assert!(home.found("\"migrating\"").is_empty());
}

#[test]
fn a_session_with_every_word_in_its_tool_text_does_not_hide_the_one_that_is_about_them() {
    let home = Home::new();
    session("about").prompt("Drop the redis cache").write(&home);
    session("dump").on(2).bash("cat words", "cache caches did drop dropping redis the we why").write(&home);
    for query in ["why did we drop the redis cache", "dropping caches"] {
        assert_eq!(home.found(query), ["about", "dump"], "{query}");
    }
    // A few keywords all have to be there.
    assert_eq!(
        [home.found("redis cache words"), home.found("drop the redis cache")],
        [&["dump"][..], &["about", "dump"]]
    );
    assert_eq!([note(&home, "redis cache words"), note(&home, "drop the redis cache")], ["", ""]);
}

#[test]
fn a_pasted_error_is_found_first_where_it_was_printed() {
    let home = Home::new();
    let error = "error: lock file is held, error 11";
    session("printed").bash("make", &format!("Building\n{error}\n")).write(&home);
    session("scattered").on(2).prompt("The file is an error").bash("ls", "11 held is file lock error").write(&home);
    session("talk").on(3).prompt("Which error? I held the lock file").write(&home);
    assert_eq!(home.found(error), ["printed", "scattered", "talk"]);
    let hits = &home.json(&["session", "search", error])[0]["hits"];
    assert_eq!((&hits[0]["in"], hits[0]["snippet"].as_str().unwrap().contains(error)), (&json!("output"), true));
}

#[test]
fn words_in_one_passage_count_for_more_and_a_long_session_for_less() {
    let home = Home::new();
    let together = "The command that was typed is unknown";
    session("short").prompt(together).write(&home);
    let mut long = session("long").on(2).prompt(together);
    for _ in 0..40 {
        long = long.prompt("More").reply("Done");
    }
    long.write(&home);
    session("apart").on(3).prompt("Unknown").prompt("A command").prompt("Typed").write(&home);
    assert_eq!(home.found("unknown command typed"), ["short", "long", "apart"]);
}

#[test]
fn a_path_from_elsewhere_is_found_by_its_file_name() {
    let home = Home::new();
    session("a").bash("cat src/cart.py", "").write(&home);
    for query in ["/home/other/shop/cart.py", "cart.py:41:28:"] {
        assert_eq!(home.found(query), ["a"], "{query}");
        assert!(note(&home, query).contains("\"cart.py\" instead of"));
    }
    for query in ["src/zzyzx.py", "https://example.com/cart.py", "\"lib/cart.py\""] {
        assert!(home.found(query).is_empty(), "{query}");
    }
}

#[test]
fn two_letters_start_a_word_or_a_part_of_a_name() {
    let home = Home::new();
    for (day, (id, text)) in
        (1..).zip([("word", "Quokka"), ("part", "getQuota"), ("accent", "Qüe"), ("inside", "equal")])
    {
        session(id).on(day).reply(text).write(&home);
    }
    assert_eq!(home.found("in:reply qu"), ["accent", "part", "word"]);
    assert!(home.found("in:reply \"qu\"").is_empty());
}

#[test]
fn a_typo_inside_a_term_of_several_words_is_corrected() {
    let home = Home::new();
    session("a").bash("git receive-pack < deploy.yaml", "").write(&home);
    session("b").bash("pack other.yml; receive", "").write(&home);
    for query in ["recieve-pack", "deploy.yml", "ops/deploy.yml", "ops/delpoy.yaml"] {
        assert_eq!(home.found(query), ["a"], "{query}");
    }
}

#[test]
fn a_partial_match_survives_a_phrase_that_is_not_there() {
    let home = Home::new();
    session("a").prompt("Ocelot quokka").bash("ls", "beta alpha").write(&home);
    assert_eq!(home.found("ocelot quokka alpha-beta"), ["a"]);
    assert!(note(&home, "ocelot quokka alpha-beta").contains("no session has \"alpha-beta\""));
}

#[test]
fn a_typo_is_corrected_although_a_title_has_its_letters() {
    let home = Home::new();
    session("meant").prompt("Add the videos").write(&home);
    session("letters").on(2).titled("Vim does less").write(&home);
    assert_eq!(home.found("vidoes"), ["meant", "letters"]);
}

#[test]
fn a_name_with_symbols_ranks_above_its_bare_letter() {
    let home = Home::new();
    session("plus").reply("Written in C++").write(&home);
    session("sharp").on(2).reply("Written in c#").write(&home);
    session("bare").on(3).prompt("Written in C").write(&home);
    assert_eq!(["c++", "C#", "c"].map(|query| home.found(query).remove(0)), ["plus", "sharp", "bare"]);
}
