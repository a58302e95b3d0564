//! Passwords that programs take after a one-letter flag, which means something else to every other program.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::values::is_placeholder;

/// Each program's pattern, and what comes right before its password. To MySQL, `-p name` names a database.
const PROGRAMS: &[(&str, &str)] = &[
    (r"(?:mysql|mariadb)(?:-?dump|-?admin|import)?", "-p"),
    (r"sshpass|mongo(?:sh|dump|restore)?|(?:docker|podman|az|oc|registry) login", "-p ?"),
    (r"redis-cli", "-a "),
    (r"sqlcmd", "-P ?"),
];

static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let compile = |(program, flag): &(&str, &str)| {
        let others = r"(?:(?:[^\s|;&`]+|\\\n) +)*?";
        Regex::new(&format!(
            r#"(?-u)\b(?:{program}) +{others}{flag}(?:"([^"\n]+)"|'([^'\n]+)'|([^\s"'`;-][^\s"'`;]*))"#
        ))
        .ok()
    };
    PROGRAMS.iter().filter_map(compile).collect()
});

pub fn find(text: &str) -> Vec<Range<usize>> {
    // As in `docker run --name mongo -p 27017:27017`.
    let is_ports =
        |value: &str| value.contains(':') && value.bytes().all(|it| it.is_ascii_digit() || b":.".contains(&it));
    // Most texts have no such flag, and so the patterns are seldom compiled.
    if ![" -p", " -P", " -a "].iter().any(|flag| text.contains(flag)) {
        return Vec::new();
    }
    let commands = PATTERNS.iter().flat_map(|pattern| pattern.captures_iter(text.as_bytes()));
    commands
        .filter_map(|command| Some(command.iter().skip(1).flatten().next()?.range()))
        .filter(|secret| text.get(secret.clone()).is_some_and(|value| !is_placeholder(value) && !is_ports(value)))
        .collect()
}
