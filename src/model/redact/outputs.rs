//! Secrets in a tool's output that only its [`Source`] gives away.

use super::names::{self, names_in};
use super::quotes;
use super::randomness::looks_random;
use super::scan::{self, without_line_number};
use super::sources::Source;
use super::tokens::Candidate;
use super::values::{is_commit_or_uuid, is_hex, is_location, is_password_among_code, is_placeholder};

pub fn find<'a>(output: &'a str, source: Source, has_failed: bool, secrets: &mut Vec<&'a str>) {
    /// An ordinary command's output is looked at only if it is this short.
    const MAX_SHORT_BYTES: usize = 2048;
    if source < Source::HoldsSecrets && output.len() > MAX_SHORT_BYTES {
        return;
    }
    let whole = without_line_number(output.trim_end()).trim().trim_matches('"');
    let is_one_line = !whole.contains('\n');
    for candidate in Candidate::all(output) {
        let is_secret = match source {
            Source::Ordinary => candidate.value == whole && !is_hex(candidate.value),
            Source::MentionsSecret if is_hex(candidate.value) => candidate.value == whole && !candidate.may_be_id(),
            Source::MentionsSecret => candidate.is_alone(),
            Source::HoldsSecrets | Source::PrintsSecret => !candidate.may_be_id() || is_hex_setting(&candidate),
        };
        if is_secret {
            secrets.push(candidate.value);
        }
    }
    if source != Source::PrintsSecret || has_failed {
        return;
    }
    if is_one_line && is_bare_value(whole) {
        secrets.push(whole);
        return;
    }
    // This is where the clouds' programs put a secret in their JSON.
    for field in ["\"value\":", "\"Value\":", "\"SecretString\":"] {
        let values = output.split(field).skip(1).filter_map(|rest| quotes::string(rest.trim_start()));
        secrets.extend(values.map(|(_, value)| value).filter(|value| is_bare_value(value) && !value.starts_with('{')));
    }
    for line in output.lines() {
        // The value may follow a key, in a table or in JSON.
        let line = without_line_number(line).trim().trim_end_matches(',');
        let (label, value) = line.rsplit_once([' ', '\t']).unwrap_or((&line[..0], line));
        let value = value.trim_matches('"');
        let label = names_in(label).next_back().unwrap_or_default();
        let is_listed = label.is_empty() && value.len() >= 8 && !value.contains(':');
        let is_field = label.eq_ignore_ascii_case("value") || looks_random(value);
        if (is_listed || is_field)
            && is_bare_value(value)
            && !names::is_plain(label)
            && is_password_among_code(value)
            && !is_commit_or_uuid(value)
        {
            secrets.push(value);
        }
    }
}

/// Among secrets, `MAILGUN=` and 40 hexadecimal digits is a key, unless the name says that it is a commit or an id.
fn is_hex_setting(candidate: &Candidate) -> bool {
    const HASH_WORDS: [&str; 7] = ["SHA", "COMMIT", "HASH", "REV", "REVISION", "VERSION", "RELEASE"];
    let line = scan::last_line(candidate.before).trim_end_matches(['"', '\'']);
    let name = line.strip_suffix('=').map_or("", |start| scan::trailing(start, names::is_name_character));
    is_hex(candidate.value)
        && !name.is_empty()
        && names::is_uppercase(name)
        && !names::is_plain(name)
        && !name.split('_').any(|word| HASH_WORDS.contains(&word))
}

/// Unlike a message, or a setting whose own name tells what it is.
fn is_bare_value(line: &str) -> bool {
    let is_setting = line
        .trim_end_matches('=')
        .split_once('=')
        .is_some_and(|(name, _)| name.chars().all(names::is_name_character) && names::is_uppercase(name));
    line.len() >= 4
        && !line.contains(char::is_whitespace)
        && !line.starts_with("{\"")
        && !is_setting
        && !is_placeholder(line)
        && !is_location(line)
}
