//! File formats, statements and calls that hold secrets in places of their own.

use super::quotes;
use super::scan::{self, Keywords, Scan, first_line, occurrences, without_line_number};
use super::values::{is_commit_or_uuid, is_password_among_code, is_placeholder};
use super::{tables, urls};

static SIGNS: Keywords = Keywords::new(&[
    "kind: secret",
    "\"kind\": \"secret\"",
    "\"kind\":\"secret\"",
    "\"kty\"",
    "password '",
    "password = '",
    "identified by ",
    "identified with ",
    "machine ",
    ":5432:",
    ":5433:",
    ":6432:",
    ":6543:",
    "\"sensitive\": true",
    "login(",
    "connect(",
    "connection(",
    "@tcp(",
    "@unix(",
    "type=\"password\"",
    "insert into ",
    "hooks.slack.com/",
    "private-lines: ",
    "$2a$",
    "$2b$",
    "$2y$",
    "$argon2",
    "$apr1$",
    "$y$j",
    ":$6$",
    ":$5$",
    "'$6$",
]);

pub fn find<'a>(scan: &Scan<'a>, secrets: &mut Vec<&'a str>) {
    let text = scan.text;
    let mut found = Vec::new();
    let mut searched_kubernetes_to = 0;
    let mut has_web_key = false;
    for (sign, range) in SIGNS.find(scan) {
        let rest = scan::after(text, range.end, 512);
        match sign {
            "kind: secret" | "\"kind\": \"secret\"" | "\"kind\":\"secret\"" => {
                if range.start >= searched_kubernetes_to && !rest.starts_with(char::is_alphabetic) {
                    let document = yaml_document(text, searched_kubernetes_to, range.start);
                    searched_kubernetes_to = scan::range_of(text, document).end;
                    find_kubernetes_data(document, &mut found);
                }
            }
            "\"kty\"" => has_web_key = true,
            "password '" | "password = '" => {
                let statement = scan::last_line(scan::before(&scan.lower, range.start, 100));
                let is_sql =
                    ["with ", "login ", "encrypted ", "user ", "role "].iter().any(|word| statement.contains(word));
                found.extend(sql_string(scan::after(text, range.end - 1, 512)).filter(|_| is_sql));
            }
            "identified by " => found.extend(identified_by(rest)),
            "identified with " => found.extend(rest.splitn(3, ' ').nth(2).and_then(sql_string)),
            "machine " => found.extend(netrc_password(rest)),
            ":5432:" | ":5433:" | ":6432:" | ":6543:" => found.extend(pgpass_password(rest)),
            "\"sensitive\": true" => found.extend(terraform_output(text, range.start)),
            "login(" | "connect(" | "connection(" => found.extend(login_argument(rest)),
            "type=\"password\"" => found.extend(value_attribute(rest)),
            "@tcp(" | "@unix(" => found.extend(urls::go_dsn_password(text, range.start)),
            "insert into " => {
                let next = occurrences(&scan.lower[range.end..], sign).next().unwrap_or(text.len() - range.end);
                tables::find_in_insert(&text[range.end..range.end + next], &mut found);
            }
            "hooks.slack.com/" => {
                found.extend(urls::secret_path(scan::until(scan::after(text, range.start, 200), char::is_whitespace)))
            }
            "private-lines: " => found.extend(putty_key(scan::after(text, range.end, 4096))),
            _ => found.extend(password_hash(scan::after(text, range.start, 200))),
        }
    }
    if has_web_key {
        find_web_key_parts(text, &mut found);
    }
    secrets.extend(found.into_iter().filter(|value| !is_placeholder(value)));
}

/// The part of `text` from `start` on that is around `offset` and between `---` lines.
fn yaml_document(text: &str, start: usize, offset: usize) -> &str {
    let is_boundary = |line: &&str| without_line_number(line).trim_end() == "---";
    let above = text[start..offset].lines().rev().find(is_boundary);
    let below = text[offset..].lines().find(is_boundary);
    let start = above.map_or(start, |line| scan::range_of(text, line).end);
    &text[start..below.map_or(text.len(), |line| scan::range_of(text, line).start)]
}

/// Finds every value under `data` and `stringData`, in YAML or JSON, whatever its key is called.
fn find_kubernetes_data<'a>(document: &'a str, found: &mut Vec<&'a str>) {
    let mut data_indent = None;
    for line in document.lines().map(without_line_number) {
        let entry = line.trim_start_matches([' ', '+', '-']);
        let indent = line.len() - entry.len();
        if data_indent.is_some_and(|outer| indent > outer) {
            let value = entry.split_once(": ").map_or(entry, |(_, value)| value).trim().trim_end_matches(',');
            let value = value.trim_matches(['"', '\'']);
            found.extend(Some(value).filter(|value| value.len() >= 4 && !value.ends_with(':')));
        } else if matches!(entry.trim_end(), "data:" | "stringData:" | "\"data\": {" | "\"stringData\": {") {
            data_indent = Some(indent);
        } else if !entry.is_empty() {
            data_indent = None;
        }
    }
    // `kubectl` repeats the whole Secret as one line of JSON in an annotation.
    for start in occurrences(document, "ata\":{\"") {
        if ["\"d", "\"stringD"].iter().any(|name| document[..start].ends_with(name)) {
            let entries = scan::until(&document[start + "ata\":{".len()..], |character| "{}".contains(character));
            found.extend(entries.split(',').filter_map(|entry| Some(quotes::string(entry.split_once(':')?.1)?.1)));
        }
    }
}

/// Finds the private parameters of a JSON Web Key.
fn find_web_key_parts<'a>(text: &'a str, found: &mut Vec<&'a str>) {
    for name in ["\"d\":", "\"p\":", "\"q\":", "\"dp\":", "\"dq\":", "\"qi\":", "\"k\":"] {
        let values = occurrences(text, name)
            .filter_map(|start| quotes::string(scan::after(text, start + name.len(), 2048).trim_start()));
        found.extend(values.map(|(_, value)| value).filter(|value| value.len() >= 16));
    }
}

fn sql_string(text: &str) -> Option<&str> {
    quotes::string(text).filter(|(quote, _)| *quote != "`").map(|(_, value)| value)
}

/// Oracle takes the password without quotes. English has the same words.
fn identified_by(rest: &str) -> Option<&str> {
    let word = scan::until(rest, |character| character.is_whitespace() || character == ';');
    sql_string(rest).or_else(|| is_password_among_code(word).then_some(word))
}

/// `machine HOST login USER password SECRET`, on one line or on three.
fn netrc_password(rest: &str) -> Option<&str> {
    let mut words = rest.lines().flat_map(|line| without_line_number(line).split_whitespace()).skip(1);
    if words.next()? != "login" || words.nth(1)? != "password" {
        return None;
    }
    Some(scan::until(words.next()?, |character| "\"'\\".contains(character)))
}

/// `HOST:5432:DATABASE:USER:SECRET`
fn pgpass_password(rest: &str) -> Option<&str> {
    let fields = scan::until(first_line(rest), |character| character.is_whitespace() || "\"'".contains(character));
    fields.splitn(3, ':').nth(2).filter(|password| !password.is_empty())
}

/// The value in the object that has `"sensitive": true` at `offset`.
fn terraform_output(text: &str, offset: usize) -> Option<&str> {
    let start = offset - scan::before(text, offset, 512).rsplit('{').next()?.len();
    let object = scan::until(scan::after(text, start, 1024), |character| character == '}');
    Some(quotes::string(object.split_once("\"value\":")?.1.trim_start())?.1)
}

/// `attributes` is the rest of an HTML tag.
fn value_attribute(attributes: &str) -> Option<&str> {
    let tag = scan::until(attributes, |character| character == '>');
    Some(quotes::string(tag.split_once(" value=")?.1)?.1)
}

/// The password among the arguments of a call such as `connect("host", "user", "secret")`. It is never the first.
fn login_argument(arguments: &str) -> Option<&str> {
    let later = first_line(arguments).split(',').skip(1).take(3);
    let strings = later.filter_map(|argument| Some(quotes::string(argument.trim_start())?.1));
    strings.filter(|value| is_password_among_code(value) && !is_commit_or_uuid(value)).last()
}

/// The lines after `Private-Lines: COUNT`.
fn putty_key(rest: &str) -> Option<&str> {
    Some(rest.split_once('\n')?.1.split_once("Private-MAC")?.0.trim_end())
}

/// A hash in the format of `crypt`, from which a weak password can be recovered.
fn password_hash(text: &str) -> Option<&str> {
    let is_end = |character: char| !character.is_ascii_alphanumeric() && !"$./+=,".contains(character);
    let hash = scan::until(text.trim_start_matches([':', '\'']), is_end).trim_end_matches(',');
    (hash.rsplit('$').next()?.len() >= 22).then_some(hash)
}
