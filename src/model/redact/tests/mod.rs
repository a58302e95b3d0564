mod patterns;
mod sessions;

use regex::bytes::{Captures, RegexBuilder};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::randomness::looks_random;
use super::{MARK, Redactor};

fn made_up() -> String {
    ["Zq8vL", "k2Pw9", "XyT4m", "N7bRc"].concat()
}

/// Random characters of one kind: `a` alphanumeric, `h` hexadecimal, `b` base64, `u` URL-safe, `U` capitals and digits.
/// Values are generated so that no file has anything that a host's scanner could take for a real key.
pub fn generate(kind: char, length: usize, seed: u64) -> String {
    const ALPHANUMERIC: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789abcdefghijklmnopqrstuvwxyz";
    let alphabet = match kind {
        'a' => ALPHANUMERIC.to_owned(),
        'h' => "0123456789abcdef".to_owned(),
        'b' => format!("{ALPHANUMERIC}+/"),
        'u' => format!("{ALPHANUMERIC}-_"),
        'U' => ALPHANUMERIC[..36].to_owned(),
        other => panic!("there is no alphabet {other}"),
    };
    let pick =
        |position: u64| alphabet.as_bytes()[xxh3_64_with_seed(&position.to_le_bytes(), seed) as usize % alphabet.len()];
    (0..length as u64).map(pick).map(char::from).collect()
}

/// Replaces `§` with [`made_up`], and a shape such as `<h32>` with [generated](generate) characters.
fn fill(template: &str) -> String {
    let shape = RegexBuilder::new(r"<([ahbuU])(\d+)>").unicode(false).build().unwrap();
    let template = template.replace('§', &made_up());
    let filled = shape.replace_all(template.as_bytes(), |found: &Captures| {
        let length = str::from_utf8(&found[2]).unwrap().parse().unwrap();
        generate(char::from(found[1][0]), length, found.get_match().start() as u64)
    });
    String::from_utf8(filled.into_owned()).unwrap()
}

/// The text and what redaction should make of it. In the [template](fill), `‹` and `›` enclose what has to go.
fn raw_and_clean(template: &str) -> (String, String) {
    let marked = fill(template);
    let pieces = marked.split(['‹', '›']).enumerate();
    let clean = pieces.map(|(position, piece)| if position % 2 == 0 { piece } else { MARK }).collect();
    (marked.replace(['‹', '›'], ""), clean)
}

#[track_caller]
fn check(template: &str) {
    let (raw, clean) = raw_and_clean(template);
    assert_eq!(Redactor::default().text(&raw), clean);
    assert_eq!(Redactor::default().text(&clean), clean, "a second pass changes nothing");
}

#[test]
fn generated_keys_look_random_and_long_names_do_not() {
    for kind in ['a', 'h', 'b', 'u', 'U'] {
        let missed = (0..2000).filter(|seed| !looks_random(&generate(kind, 32, *seed))).count();
        assert!(missed <= 4, "{missed} of 2000 keys of the kind {kind} pass for names");
    }
    for name in [
        "TestMigrateV1ToV2_KeepsSHA256Checksums",
        "x86_64-unknown-linux-gnu",
        "AbstractSingletonProxyFactoryBean",
        "2031-01-02T10:00:00.000Z",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "node_modules/pkg/dist/cjs/index.js",
    ] {
        assert!(!looks_random(name), "{name}");
    }
}
