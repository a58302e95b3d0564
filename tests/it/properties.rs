//! Seeded input for the [`checks`] that the fuzzers use too.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::checks;
use crate::checks::readers::Stores;
use crate::home::Home;
use crate::rng::{self, Rng};

const MARKDOWN: &str = include_str!("checks/markdown.pattern");
const QUERY: &str = r#"(\PC|["“:*^(),| -]|in:|since:|file:|cli:|project:|~/|7d|99999999y|token|NEAR|OR|語){0,30}"#;
const SECRETS: &str =
    r#"(password|API_KEYS|--token|mysql -p|value|is|Zq8vLk2Pw9XyT4|://|@|é|→|\r\n|[-:=,>|\[\]{}"'`\\ \t\n]){0,24}"#;
const ODD_VALUES: [&str; 9] =
    ["null", "-1", "18446744073709551615", "9223372036854775807", "1e308", "\"\"", "\"é\\u001b\"", "[[]]", "{}"];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: rng::rounds(200) as u32,
        rng_seed: RngSeed::Fixed(rng::seed()),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_is_a_query(text in QUERY) {
        checks::query::check(&text);
    }

    #[test]
    fn no_text_hides_a_secret(text in SECRETS) {
        checks::redactor::check(&text);
    }

    #[test]
    fn no_message_acts_in_an_export(text in MARKDOWN.trim_end()) {
        checks::exports::check(&text);
    }
}

/// Makes one random change: it truncates, changes a byte, deletes or copies a line, or replaces a JSON value.
fn damage(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let at = rng.below(bytes.len() + 1);
    let find = |wanted: &[u8], from| (from..bytes.len()).find(|it| wanted.contains(&bytes[*it])).unwrap_or(bytes.len());
    let line = bytes[..at].iter().rposition(|byte| *byte == b'\n').map_or(0, |it| it + 1)..find(b"\n", at);
    let value = (find(b":", at) + 1).min(bytes.len());
    let earlier = find(b"\n", rng.below(at + 1));
    let (replaced, new) = match rng.below(8) {
        0 => (at..bytes.len(), Vec::new()),
        1 => (at..(at + 1).min(bytes.len()), vec![rng.below(256) as u8]),
        2 => (line, Vec::new()),
        3 => (earlier..earlier, [b"\n", &bytes[line]].concat()),
        _ => (value..find(b",}", value), ODD_VALUES[rng.below(ODD_VALUES.len())].into()),
    };
    bytes.splice(replaced, new);
}

/// Reads the stores of a home again and again, each time with one file damaged.
#[track_caller]
pub fn assert_survives_damage(home: &Home) {
    let stores = Stores::in_home(&home.path);
    let mut rng = Rng::new();
    let mut sessions = 0;
    for _ in 0..rng::rounds(100) {
        let file = &stores.files[rng.below(stores.files.len())];
        let mut bytes = fs::read(home.path.join(file)).unwrap_or_default();
        for _ in 0..=rng.below(3) {
            damage(&mut bytes, &mut rng);
        }
        sessions += stores.check(file, &bytes);
    }
    assert!(sessions > 0, "no reader was reached");
}

/// The other agents' own tests do this with their fixtures.
#[test]
fn no_damage_breaks_the_readers_of_claude_codex_or_records() {
    let home = Home::new();
    crate::populated_home::add_sessions(&home);
    home.save("first");
    assert_survives_damage(&home);
}
