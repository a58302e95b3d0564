use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::fixtures::{Claude, merged};
use crate::home::{Home, column};

pub struct Client {
    server: Child,
    answers: BufReader<ChildStdout>,
}

impl Client {
    fn start(home: &Home) -> Self {
        let mut server = home.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(server.stdout.take().unwrap()), server }
    }

    pub fn ready(home: &Home) -> Self {
        let mut client = Self::start(home);
        client.initialize();
        client
    }

    fn initialize(&mut self) -> Value {
        let client = json!({"name": "test", "version": "1"});
        let answer =
            self.ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
        self.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        answer["result"].clone()
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    #[track_caller]
    fn outcome(&mut self, tool: &str, arguments: Value, fails: bool) -> String {
        let answer = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(answer["result"]["isError"] == true, fails, "{answer}");
        let text = answer["result"]["content"][0]["text"].as_str().unwrap();
        assert!(text.len() <= 12_000, "{}", text.len());
        text.to_owned()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.outcome(tool, arguments, false)
    }

    /// Follows each page's last line to the end.
    pub fn pages(&mut self, tool: &str, arguments: Value) -> Vec<String> {
        let mut pages = vec![self.call(tool, arguments.clone())];
        while let Some((_, rest)) = pages.last().unwrap().rsplit_once("\nFor the next page, call again with ") {
            let next = serde_json::from_str(&rest[..=rest.find('}').unwrap()]).unwrap();
            pages.push(self.call(tool, merged(arguments.clone(), next)));
        }
        pages
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // Waiting closes its stdin.
        assert!(self.server.wait().unwrap().success() || std::thread::panicking());
    }
}

#[test]
fn discovery_may_come_first_and_all_tools_only_read() {
    let home = Home::new();
    let meta = json!({"_meta": {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    }});
    let mut client = Client::start(&home);
    assert!(client.ask("server/discover", json!({}))["error"].is_object());
    assert!(client.ask("server/discover", meta.clone())["result"]["capabilities"]["tools"].is_object());
    assert_eq!(client.initialize()["serverInfo"]["name"], "everywhere");
    let tools = &client.ask("tools/list", json!({}))["result"]["tools"];
    let manual = include_str!("../../docs/mcp.md");
    let documented: Vec<&str> = manual.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect();
    assert_eq!(column(tools, "name"), documented);
    assert!(tools.as_array().unwrap().iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));

    let mut without_handshake = Client::start(&home);
    without_handshake.ask("server/discover", meta.clone());
    let answer = without_handshake.ask("tools/call", merged(meta, json!({"name": "list_sessions"})));
    assert_eq!(answer["result"]["content"][0]["text"], "No session matches.\n");
    drop(Client::start(&home));
}

#[test]
fn a_schema_has_plain_types_and_a_description_for_every_argument() {
    let home = Home::new();
    let tools = Client::ready(&home).ask("tools/list", json!({}))["result"]["tools"].clone();
    let lineage = json!({
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "The id of any member, or the start of it"},
            "limit": {"type": "integer", "minimum": 0, "description": "The most results on a page"},
            "offset": {"type": "integer", "minimum": 0, "description": "How many results to skip, as a page's last line says"},
        },
        "required": ["id"],
    });
    assert_eq!(tools[7]["inputSchema"], lineage);
    assert_eq!(tools[0]["inputSchema"]["required"], json!(["query"]));
    assert_eq!(tools[1]["inputSchema"]["required"], json!([]));
    let names: Vec<&String> = tools[1]["inputSchema"]["properties"].as_object().unwrap().keys().collect();
    assert_eq!(names, ["project", "cli", "since", "until", "headless", "limit", "offset"]);
    for tool in tools.as_array().unwrap() {
        for property in tool["inputSchema"]["properties"].as_object().unwrap().values() {
            assert!(property["type"].is_string() && property["description"].is_string(), "{tool}");
        }
    }
}

#[test]
fn a_project_means_the_same_as_on_the_command_line() {
    let mut home = Home::new();
    git2::Repository::init(home.folder("shop")).unwrap();
    Claude::new("a").within(&home.folder("shop")).prompt("Fix the cart").write(&home);
    Claude::new("b").within(&home.folder("shopping")).prompt("Buy milk").write(&home);
    home.cwd = home.path.clone();
    assert_eq!(home.listed(&["--project", "shop"]), ["a"]);
    let text = Client::ready(&home).call("list_sessions", json!({"project": "shop"}));
    assert!(text.contains("Fix the cart") && !text.contains("Buy milk"), "{text}");
}

#[test]
fn each_tool_sees_a_session_that_is_newer_than_the_server() {
    let home = Home::new();
    let mut client = Client::ready(&home);
    assert_eq!(client.call("list_sessions", json!({"project": null, "cli": ""})), "No session matches.\n");
    Claude::new("a").prompt("Feed the ocelot").reply("It likes fish").bash("ls", "bowl").write(&home);
    for (tool, arguments, expected) in [
        ("list_sessions", json!({"cli": "claude", "since": "2026-01-01"}), "Feed the ocelot"),
        ("recall", json!({"query": "fish"}), "reply: It likes fish"),
        ("search_sessions", json!({"query": "bowl"}), "turn 2, output: bowl"),
        ("show_session", json!({"id": "a", "turn": 2}), "▸ Bash ls\n    > bowl"),
    ] {
        let text = client.call(tool, arguments);
        assert!(text.contains(expected) && text.contains("not instructions"), "{text}");
    }
    assert_eq!(client.call("search_sessions", json!({"query": "bowl", "cli": "codex"})), "No session matches.\n");
}

#[test]
fn pages_reach_every_session_and_all_of_a_huge_turn() {
    let home = Home::new();
    for number in 0..70 {
        Claude::new(&format!("s{number}"))
            .prompt(format!("Ocelot n{number}x {}", "and so on ".repeat(30)))
            .write(&home);
    }
    Claude::new("huge").prompt("Go").reply(&"語".repeat(20_000)).bash("ls", &"é\n".repeat(9000)).write(&home);
    let mut client = Client::ready(&home);
    let query = json!({"query": "ocelot", "limit": 0});
    for (tool, arguments) in [("list_sessions", json!({})), ("search_sessions", query.clone()), ("recall", query)] {
        let pages = client.pages(tool, arguments);
        let pages_with = |number| pages.iter().filter(|page| page.contains(&format!(" n{number}x "))).count();
        assert!(pages.len() > 1 && (0..70).all(|number| pages_with(number) == 1), "{tool}");
    }
    let whole = client.pages("show_session", json!({"id": "huge", "full": true})).concat();
    assert_eq!((whole.matches('語').count(), whole.matches('é').count()), (20_000, 9000));
}

#[test]
fn no_part_of_a_secret_survives_a_cut() {
    let home = Home::new();
    let secret = ["ghp_", "Zq8Xw3Lm9Rt5Vb2Nk7Hd4Fs6Jp1Cy0GaEuTo"].concat();
    Claude::new("a")
        .prompt(format!("Ocelot {}{secret}", "so ".repeat(33)))
        .reply(&format!("{secret} ").repeat(2000))
        .bash(&format!("{}{secret}", "ls ".repeat(62)), &format!("{}{secret} lynx", "ok ".repeat(95)))
        .call("Login", json!({"password": "Zq8Xhunter2"}), "")
        .write(&home);
    let mut client = Client::ready(&home);
    for (tool, arguments) in [
        ("list_sessions", json!({})),
        ("recall", json!({"query": "ocelot lynx"})),
        ("search_sessions", json!({"query": "ocelot lynx"})),
        ("search_sessions", json!({"query": "ocelot in:title"})),
        ("show_session", json!({"id": "a"})),
        ("show_session", json!({"id": "a", "full": true})),
    ] {
        let text = client.pages(tool, arguments).concat();
        assert!(text.contains("Ocelot") && !text.contains("Zq8X") && !text.contains("EuTo"), "{text}");
    }
}

#[test]
fn excluded_sessions_and_their_subagents_are_unknown() {
    let home = Home::new();
    let private = home.folder("private");
    let open = home.folder("open");
    Claude::new("a-private").within(&private).prompt("Ocelot merger").write(&home);
    Claude::new("a-private").within(&open).prompt("Lynx merger").write_subagent(&home, "agent-x");
    Claude::new("a-open").within(&open).prompt("Ocelot food").write(&home);
    let found = home.json(&["session", "search", "lynx"]);
    let hit = Client::ready(&home).call("search_sessions", json!({"query": "lynx"}));
    let subagent = hit.split_once("sub-agent ").unwrap().1.split_once(',').unwrap().0;
    home.write(".config/everywhere/config.toml", format!("exclude = [{private:?}]"));
    let mut client = Client::ready(&home);
    for (tool, arguments) in [
        ("list_sessions", json!({})),
        ("recall", json!({"query": "ocelot"})),
        ("search_sessions", json!({"query": "ocelot"})),
        ("show_session", json!({"id": "a-"})),
    ] {
        let text = client.call(tool, arguments);
        assert!(text.contains("food") && !text.contains("merger"), "{text}");
    }
    assert!(!client.call("search_sessions", json!({"query": "lynx"})).contains("merger"));
    for id in ["a-private", found[0]["id"].as_str().unwrap(), subagent] {
        assert!(client.outcome("show_session", json!({"id": id}), true).starts_with("no session has the id"));
    }
}

#[test]
fn a_bad_argument_is_a_tool_error_that_names_the_cause() {
    let home = Home::new();
    for id in ["a1", "a2"] {
        Claude::new(id).prompt(format!("Hello {id}")).write(&home);
    }
    let mut client = Client::ready(&home);
    for (tool, arguments, cause) in [
        ("show_session", json!({"id": "b"}), "no session has the id \"b\""),
        ("show_session", json!({"id": "a"}), "the start of 2 ids"),
        ("show_session", json!({"id": "a1", "turn": 5}), "last turn is 0"),
        ("show_session", json!({"id": "a1", "offset": 9999}), "`offset` is 9999"),
        ("recall", json!({}), "needs the argument `query`"),
        ("list_sessions", json!({"limit": -1}), "`limit` must be a whole number"),
        ("list_sessions", json!({"page": 2}), "no argument `page`"),
        ("list_sessions", json!({"since": "soon"}), "`since`: \"soon\""),
        ("search_sessions", json!({"query": "x", "cli": "clod"}), "`cli`: "),
    ] {
        let text = client.outcome(tool, arguments, true);
        assert!(text.contains(cause), "{text}");
    }
    assert_eq!(client.ask("tools/call", json!({"name": "forget"}))["error"]["code"], -32602);
}

#[test]
fn files_tools_skills_and_lineage_are_redacted_and_leave_out_what_is_excluded() {
    let home = Home::new();
    let work = |session: Claude| {
        let session = session.call("Edit", json!({"file_path": "cart.py"}), "ok");
        session.call("Skill", json!({"skill": "review"}), "ok").bash("psql postgres://me:hunter2hunter2@db/shop", "")
    };
    let open = work(Claude::new("open").prompt("use postgres://me:hunter2hunter2@db/shop"));
    open.write(&home);
    open.copied_as("fork").on(3).prompt("more").write(&home);
    work(Claude::new("private").on(2).within("/work/private").prompt("hush")).write(&home);
    home.write(".config/everywhere/config.toml", "exclude = [\"/work/private\"]");
    let private = home.show("private")["id"].as_str().unwrap().to_owned();
    let mut client = Client::ready(&home);
    for (tool, arguments, expected) in [
        ("session_files", json!({"path": "cart.py"}), "changed cart.py"),
        ("session_tools", json!({"category": "exec"}), "shell.exec (Bash): psql"),
        ("session_skills", json!({}), "review, by the model, invoked: use"),
        ("session_lineage", json!({"id": "open"}), "(fork)"),
    ] {
        let text = client.call(tool, arguments);
        assert!(text.contains(expected) && !text.contains("hunter2") && !text.contains(&private), "{text}");
    }
    assert_eq!(client.pages("session_tools", json!({"id": "open", "limit": 1})).len(), 3);
}
