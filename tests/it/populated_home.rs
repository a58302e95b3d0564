//! A home in which every command has something to do.

use serde_json::{Value, json};

use crate::fixtures::{Claude, Codex};
use crate::home::Home;
use crate::memory::session_in;

pub const CONFIG: &str = ".config/everywhere/config.toml";
pub const RECORDS: &str = "agent-memory/projects";

/// The commands that only answer from the index and the stores.
pub const QUESTIONS: [&str; 12] = [
    "session list --format json",
    "session search failed --format json",
    "session search mutex --format json",
    "session show first --format json",
    "session show first --format html",
    "session tools --format json",
    "session skills --format json",
    "session files /work/shop/src/auth.rs --format json",
    "session lineage first --format json",
    "stats --format json",
    "recall shoppers",
    "context --project shop",
];

pub const OTHERS: [&str; 13] = [
    "index",
    "index --rebuild",
    "doctor",
    "resume first --no-launch",
    "resume first --cli codex --no-launch",
    "save first",
    "sync",
    "sweep",
    "ctxt sync",
    "forget second --yes",
    "forget second --undo",
    "setup --yes",
    "completions bash",
];

pub fn all_commands() -> impl Iterator<Item = Vec<&'static str>> + Clone {
    QUESTIONS.into_iter().chain(OTHERS).map(|command| command.split(' ').collect())
}

pub fn add_sessions(home: &Home) {
    let shop = home.folder("shop");
    session_in("first", &shop).call("Skill", json!({"skill": "review"}), "ok").write(home);
    Claude::new("first").prompt("Look around").reply("A narwhal").write_subagent(home, "agent-a");
    Claude::new("second").within(&shop).on(3).prompt("Count the carts").bash("wc", "7 carts").write(home);
    let rollout = Codex::new(1, json!({"cwd": shop})).prompt("Tidy up");
    rollout.call("c", "shell", json!({"command": ["make"]}), "make failed").reply("Done").write(home);
}

/// Returns a home with agents, sessions, a record and a remote, in which capture is set up.
pub fn populated_home() -> Home {
    let home = Home::with_git();
    for name in ["claude", "codex", "gemini"] {
        home.install_echo(name);
    }
    crate::ctxt::install(&home, "--mention", "--hint");
    home.write(CONFIG, "summarizer = \"offline\"");
    add_sessions(&home);
    home.text(&["setup", "--yes", "--remote", &home.bare()]);
    home.save("first");
    home
}

pub fn answers(home: &Home) -> Vec<String> {
    all_commands().take(QUESTIONS.len()).map(|command| home.text(&command)).collect()
}

/// What `doctor` says, on both streams.
pub fn diagnosis(home: &Home) -> String {
    let outcome = home.run(&["doctor"]);
    outcome.out + &outcome.err
}

pub fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}
