//! The default model, downloaded from Hugging Face. `.ci/run` runs this, and a plain `cargo test` does not.

use crate::fixtures::Claude;
use crate::home::Home;

/// What the download may need of this machine's environment.
const NETWORK_VARIABLES: [&str; 9] = [
    "HF_ENDPOINT",
    "HTTPS_PROXY",
    "https_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

/// Each session has an id, a prompt and a reply, and then a query that shares no telling word with it.
const SESSIONS: [[&str; 4]; 5] = [
    [
        "speed",
        "The app takes ten seconds to launch.",
        "It loaded all fonts eagerly. Now it opens at once.",
        "program startup is slow",
    ],
    [
        "auth",
        "Users are signed out after a minute.",
        "The session cookie expired too early.",
        "login keeps getting lost",
    ],
    [
        "money",
        "Customers were billed twice this month.",
        "The invoice job ran on two servers.",
        "duplicate payment charges",
    ],
    [
        "theme",
        "Add a dark mode to the settings page.",
        "I added a palette with a black background.",
        "night color scheme",
    ],
    [
        "disk",
        "The server ran out of storage.",
        "Old logs filled the volume, so I rotate them now.",
        "no disk space left",
    ],
];

#[test]
#[ignore = "downloads the model"]
fn paraphrases_find_their_sessions_and_other_topics_find_nothing_good() {
    let mut home = Home::new();
    home.variables
        .extend(NETWORK_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?.into()))));
    for [id, prompt, reply, _] in SESSIONS {
        Claude::new(id).prompt(prompt).reply(reply).write(&home);
    }
    for [id, .., query] in SESSIONS {
        assert!(!home.found(query).contains(&id.to_owned()), "{query:?} is found by words");
    }
    assert_eq!(home.json(&["index", "--semantic"])["embedded"], SESSIONS.len());
    for [id, .., query] in SESSIONS {
        assert_eq!(home.found(query).first().map(String::as_str), Some(id), "{query}");
    }
    assert_eq!(home.found("recipe for sourdough bread"), [""; 0]);
}
