//! Secrets that can be told only by the name that they are given, in env files, JSON, YAML, XML, commands and code.
//! This finds the names and the extent of their values.

use super::names::{self, Kind, Name, is_name_character, is_uppercase};
use super::operators::{Form, operator};
use super::randomness::looks_random;
use super::scan::{self, first_line, range_of};
use super::values::{
    has_digit, is_commit_or_uuid, is_password_among_code, is_secret, is_secret_member, looks_like_password,
};
use super::{bare, quotes};

/// A longer name is encoded data that happens to spell a word.
const MAX_NAME_BYTES: usize = 80;
/// A value is looked for only so many bytes and so many names ahead, which keeps the time linear.
const MAX_VALUE_BYTES: usize = 4096;
const MAX_NAMES_AHEAD: usize = 32;

/// `mentions` are the offsets of words that a secret's name may have in it.
pub fn find<'a>(text: &'a str, mentions: &[usize], secrets: &mut Vec<&'a str>) {
    let mut done = 0;
    for (number, &mention) in mentions.iter().enumerate() {
        if mention < done {
            continue;
        }
        // A mention may start with the space before its name.
        let inside = mention + 1;
        let end = inside + scan::until(&text[inside..], |character| !is_name_character(character)).len();
        done = end;
        let horizon = mentions.get(number + MAX_NAMES_AHEAD).map_or(text.len(), |later| end.max(*later));
        let following = scan::after(text, end, MAX_VALUE_BYTES.min(horizon - end));
        let Some((operator, form)) = operator(following) else { continue };
        let start = end - scan::trailing(scan::before(text, end, MAX_NAME_BYTES + 1), is_name_character).len();
        if end - start > MAX_NAME_BYTES {
            continue;
        }
        let start = name_start(text, start, end);
        let name = &text[start..end];
        let before = scan::before(text, start, 80);
        let rest = &following[operator.len()..];
        if !is_plainly_harmless(form, before, name, rest)
            && let Some(name) = Name::parse(name)
        {
            Assignment { before, name, operator, rest }.in_context().find(form, secrets);
        }
    }
}

/// Rules out most prose and code before the name is parsed, which takes longer.
fn is_plainly_harmless(form: Form, before: &str, name: &str, rest: &str) -> bool {
    match form {
        Form::NextWord => {
            let word = scan::until(rest, char::is_whitespace);
            let may_be_given =
                name.starts_with('-') || is_uppercase(name) || before.contains("set ") || before.contains("SET ");
            !may_be_given
                && word.len() < 12
                && word.bytes().all(|byte| byte.is_ascii_alphabetic() || b".,{(".contains(&byte))
        }
        Form::Record => !is_record_name(before),
        _ => false,
    }
}

/// Whether the name after this text is itself a value, as in `name: DB_PASSWORD` and `variable "password"`.
fn is_record_name(before: &str) -> bool {
    let label = before.trim_end_matches(|character| is_name_character(character) || "./".contains(character));
    let label = scan::trailing(label.trim_end_matches(['"', '\'', '\\', ' ', ':', '=', '>']), char::is_alphabetic);
    ["name", "Name", "key", "Key", "variable", "output"].iter().any(|word| label.ends_with(word))
}

/// Widens `key` to `API key`, and narrows `npassword` after a backslash to `password`.
fn name_start(text: &str, start: usize, end: usize) -> usize {
    let name = &text[start..end];
    if text[..start].ends_with('\\') && name.starts_with(['n', 't']) {
        return start + 1;
    }
    let Some(before) = scan::before(text, start, 20).strip_suffix(' ') else { return start };
    let word = scan::trailing(before, is_name_character);
    let is_compound =
        name.eq_ignore_ascii_case("phrase") || (name.eq_ignore_ascii_case("key") && names::qualifies_key(word));
    if is_compound { start - word.len() - 1 } else { start }
}

#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    /// The text shortly before the name.
    pub before: &'a str,
    pub name: Name<'a>,
    /// All that stands between the name and `rest`.
    pub operator: &'a str,
    pub rest: &'a str,
}

impl<'a> Assignment<'a> {
    /// Settles the names that mean different things in different places.
    fn in_context(mut self) -> Self {
        if self.name.text.eq_ignore_ascii_case("pwd") && self.before.ends_with(';') {
            self.name.kind = Kind::Password;
        } else if self.name.text == "key"
            && self.before.ends_with(['?', '&'])
            && looks_random(scan::until(self.rest, |character| !is_name_character(character)))
        {
            self.name.kind = Kind::Token;
        } else if self.name.text == "PASS" && self.operator.starts_with(':') {
            self.name = self.name.doubted();
        }
        self
    }

    fn find(self, form: Form, secrets: &mut Vec<&'a str>) {
        match form {
            Form::Assigned => self.assigned(secrets),
            Form::NextWord => secrets.extend(self.next_word()),
            Form::NextArgument => secrets.extend(self.next_argument().or_else(|| self.later_field())),
            Form::Call => secrets.extend(self.argument_of_call()),
            Form::Fallback => secrets.extend(self.quoted()),
            Form::Element => secrets.extend(self.element()),
            Form::Cell => secrets.extend(self.cell()),
            Form::Record => secrets.extend(self.later_field()),
        }
    }

    /// What precedes the name on its line.
    pub fn lead(self) -> &'a str {
        scan::last_line(self.before)
    }

    fn assigned(self, secrets: &mut Vec<&'a str>) {
        let line = first_line(self.rest);
        if let Some(default) = self.shell_default(line) {
            secrets.extend(Some(default).filter(|value| is_secret(self.name, value)));
        } else if let Some(quoted) = quotes::without_prefix(self.rest) {
            secrets.extend(Self { rest: quoted, ..self }.quoted());
        } else if matches!(line.trim_end(), "|" | "|-" | ">" | ">-") {
            secrets.extend(self.yaml_block(line.len()));
        } else if line.starts_with("<<") {
            secrets.extend(self.heredoc(line));
        } else if line.is_empty() {
            self.below(secrets);
        } else if let Some(literal) = wrapped_literal(line) {
            secrets.extend(Self { rest: literal, ..self }.argument_of_call());
        } else if line.starts_with(['[', '{']) {
            self.members(self.bracketed(), secrets);
            secrets.extend(bare::value(self, line));
            if self.name.is_certain() {
                secrets.extend(self.field_inside());
            }
        } else {
            secrets.extend(bare::value(self, line));
        }
    }

    /// The default in `${NAME:-value}` or, as Spring has it, in `${NAME:value}`.
    fn shell_default(self, line: &'a str) -> Option<&'a str> {
        let value = if self.before.ends_with("${") && self.operator.starts_with(':') {
            line
        } else {
            let variable = line.trim_start_matches('"').strip_prefix("${")?;
            variable.trim_start_matches(is_name_character).strip_prefix(':')?
        };
        // After `?` comes an error message, and after `+` a stand-in.
        if value.starts_with(['?', '+']) {
            return Some("");
        }
        let default = value.split_once('}')?.0;
        Some(default.strip_prefix(['-', '=']).unwrap_or(default).trim_matches(['"', '\'']))
    }

    fn quoted(self) -> Option<&'a str> {
        let (quote, value) = quotes::string(self.rest)?;
        // In `prompt("password: ", x)` the quote closes a string, and in Markdown a code span.
        let closes = (self.operator.ends_with(' ') && value.starts_with([',', ')', ' ', ';']))
            || (self.operator == ":" && quote == "`")
            || (self.before.ends_with(quote) && !self.operator.contains(quote) && !looks_random(value));
        (!closes && is_secret(self.name, value)).then_some(value)
    }

    /// `ENV API_KEY value` and `--token value`. Prose has this form too, and there the value must speak for itself.
    fn next_word(self) -> Option<&'a str> {
        // A router's configuration says how the password is encoded, as in `secret 0 value`.
        if self.name.kind == Kind::Password
            && let Some(rest) = ["0 ", "5 ", "7 "].iter().find_map(|kind| self.rest.strip_prefix(kind))
        {
            return Some(first_line(rest).trim_end()).filter(|word| is_password_among_code(word));
        }
        let unquoted = self.rest.trim_start_matches(['"', '\'', '`']);
        let word = scan::until(unquoted, |character| character.is_whitespace() || "\"'`\\".contains(character));
        let word = word.trim_end_matches(['.', ',', ';', ')']);
        let is_quoted = unquoted.len() < self.rest.len();
        let is_long_flag = self.name.text.starts_with("--");
        let is_given = self.is_set_by_command()
            || (is_long_flag && has_digit(word) && !word.starts_with('-'))
            || (self.name.is_flag() && self.name.kind == Kind::Password && self.is_flag_value(word));
        if is_given && is_quoted {
            return self.quoted();
        }
        let is_secret = (is_given || self.is_plainly_value(word)) && is_secret(self.name, word);
        is_secret.then_some(word)
    }

    /// `ENV NAME value`, `setx NAME value` and `config set some.name value`.
    fn is_set_by_command(self) -> bool {
        let command =
            self.before.trim_end_matches(|character| is_name_character(character) || "./:".contains(character));
        let is_variable = is_uppercase(self.name.text)
            && ["ENV ", "setenv ", "SetEnv ", "setx ", "set -x ", "set -gx ", "set -Ux ", "#define "]
                .iter()
                .any(|start| command.ends_with(start));
        let is_setting = self.name.is_certain()
            && ["config set ", "CONFIG SET ", "configure set "].iter().any(|start| command.ends_with(start));
        is_variable || is_setting
    }

    /// Whether the word after a flag such as `--password` is its value, and not the rest of a sentence or of a help text.
    fn is_flag_value(self, word: &str) -> bool {
        let after = first_line(&self.rest[range_of(self.rest, word).end..]).trim_start_matches(['"', '\'']);
        let is_in_command =
            after.starts_with(" -") || after.starts_with(" \\") || (after.is_empty() && self.lead().contains(" -"));
        let is_type = matches!(word, "string" | "str" | "value" | "flag" | "option") || is_uppercase(word);
        !word.starts_with('-') && (looks_like_password(word) || (is_in_command && !is_type))
    }

    fn is_plainly_value(self, word: &str) -> bool {
        if word.trim_end_matches('=').contains(['=', '(', ':']) {
            return false;
        }
        if looks_random(word) {
            return match (self.name.is_certain(), self.name.text.contains(['_', '-'])) {
                // A list of branches has a commit in its second column, and a message after that.
                (true, true) => {
                    !is_commit_or_uuid(word)
                        || !self.operator.contains("  ")
                        || first_line(self.rest).trim_end() == word
                }
                (false, false) => false,
                _ => !is_commit_or_uuid(word),
            };
        }
        // A line of two columns, as in `redis.conf` or a command's table.
        let is_whole_line = first_line(self.rest).trim_end().trim_end_matches(';').trim_matches('"') == word
            && scan::without_line_number(self.lead())
                .trim_start()
                .chars()
                .all(|character| is_name_character(character) || character == '.');
        is_whole_line && self.name.is_certain() && is_password_among_code(word)
    }

    /// A cell of a table more often describes its neighbor than holds its value.
    fn cell(self) -> Option<&'a str> {
        let cell = scan::until(first_line(self.rest), |character| "|│,".contains(character));
        let value = cell.trim_end().trim_matches(['`', '"']);
        let is_row = self.operator != "," || self.lead().is_empty() || self.lead().ends_with(',');
        let is_given = is_row && self.name.is_certain() && is_password_among_code(value);
        (is_given && is_secret(self.name, value)).then_some(value)
    }

    /// `<password>value</password>`
    fn element(self) -> Option<&'a str> {
        let (content, after) = first_line(self.rest).split_once("</")?;
        let value = content.strip_circumfix("<![CDATA[", "]]>").unwrap_or(content);
        let closing_name = scan::until(after, |character| character == '>');
        (closing_name.ends_with(self.name.text) && is_secret(self.name, value)).then_some(value)
    }

    /// `define('DB_PASSWORD', 'value')` and `["--password", "value"]`, but not a list of names.
    fn next_argument(self) -> Option<&'a str> {
        let (_, value) = quotes::string(self.rest)?;
        let after = self.rest[range_of(self.rest, value).end..].trim_start_matches(['"', '\'', '\\']);
        let is_name = value.starts_with('-') || (is_uppercase(value) && value.contains('_')) || after.starts_with(':');
        let is_first = self.before.trim_end_matches(['"', '\'', '\\']).ends_with('(');
        let is_given = self.name.is_flag()
            || (is_first && is_uppercase(self.name.text))
            || (self.name.is_certain() && is_password_among_code(value) && !is_commit_or_uuid(value));
        if is_name || (!is_given && is_commit_or_uuid(value)) {
            return None;
        }
        Self { name: if is_given { self.name } else { self.name.doubted() }, ..self }.quoted()
    }

    /// `setPassword("value")`, and the second argument of `BasicAuth("user", "value")`. The first argument is often
    /// the name of a secret to look up.
    fn argument_of_call(self) -> Option<&'a str> {
        let (_, first) = quotes::string(self.rest)?;
        let after = self.rest[range_of(self.rest, first).end..].trim_start_matches(['"', '\'']);
        let second = after.strip_prefix(',').and_then(|rest| quotes::string(rest.trim_start())).map(|(_, value)| value);
        let lower = self.name.text.to_ascii_lowercase();
        let takes_pair = ["auth", "credential", "credentials", "password"].iter().any(|end| lower.ends_with(end))
            || lower.contains("authentication");
        let is_value = |value: &&str| is_password_among_code(value) && !is_commit_or_uuid(value);
        if takes_pair && second.is_some() {
            return second.filter(is_value);
        }
        Some(first).filter(|value| is_value(value) && !value.contains([':', '%']) && is_secret(self.name, value))
    }

    /// The `value` or `default` of a record whose name this is: a Kubernetes variable, a Terraform variable, a cloud
    /// parameter, a property in XML or a property list.
    fn later_field(self) -> Option<&'a str> {
        if is_record_name(self.before) { self.field_inside() } else { None }
    }

    /// The field `value` or `default` that comes next, before the record ends.
    fn field_inside(self) -> Option<&'a str> {
        let record = scan::after(self.rest, 0, 300);
        for word in names::names_in(record) {
            let range = range_of(record, word);
            let passed = &record[..range.start];
            let word = word.to_ascii_lowercase();
            if passed.contains('}') || passed.contains("/>") || matches!(word.as_str(), "-" | "valuefrom") {
                return None;
            }
            let following = &self.rest[range.end..];
            let is_element = passed.ends_with('<');
            if !(word.ends_with("value") || word == "default" || (word == "string" && is_element)) {
                let is_next_record = matches!(word.as_str(), "name" | "key")
                    && (is_element || matches!(operator(following), Some((_, Form::Assigned))));
                if is_next_record {
                    return None;
                }
                continue;
            }
            if is_element {
                let value = following.strip_prefix('>')?.split_once("</")?.0;
                return is_secret(self.name, value).then_some(value);
            }
            if let Some((operator, Form::Assigned)) = operator(following) {
                let rest = &following[operator.len()..];
                let value = quotes::string(rest).map_or_else(|| first_line(rest).trim_end(), |(_, value)| value);
                let is_code =
                    quotes::string(rest).is_none() && (operator.contains('=') || value.contains([' ', ',', '(']));
                return (!is_code && is_secret(self.name, value)).then_some(value);
            }
        }
        None
    }

    /// A block of text after `|` or `>`, which takes up `header` bytes.
    fn yaml_block(self, header: usize) -> Option<&'a str> {
        let block = self.indented(header, 0);
        let is_secret = self.name.is_certain() || is_secret(self.name, first_line(block));
        is_secret.then_some(block)
    }

    /// The lines between `<<END`, which is `opening`, and `END`.
    fn heredoc(self, opening: &str) -> Option<&'a str> {
        let marker = names::names_in(opening.trim_start_matches(['<', '-', '~'])).next()?;
        let body = self.rest[opening.len()..].split_once(marker)?.0.trim();
        is_secret(self.name, body).then_some(body)
    }

    /// The lines after `header` that are indented as far as the first, if that is further than `outer`.
    fn indented(self, header: usize, outer: usize) -> &'a str {
        let body = self.rest[header..].trim_start_matches(['\r', '\n']);
        let indent = body.len() - body.trim_start_matches(' ').len();
        // YAML need not indent a list.
        let margin = if indent == outer && body[indent..].starts_with("- ") { indent + 2 } else { indent };
        let lines = body.split_inclusive('\n').take_while(|line| margin > outer && line.starts_with(&body[..margin]));
        body[..lines.map(str::len).sum()].trim()
    }

    /// The value starts on the next line.
    fn below(self, secrets: &mut Vec<&'a str>) {
        let rest = self.rest.trim_start();
        let line = first_line(rest);
        let is_key = line.contains("\":") || line.contains("':");
        let outer = self.lead().len() - self.lead().trim_start_matches([' ', '-']).len();
        let body = self.indented(0, outer);
        let may_continue = !body.is_empty() || self.operator.contains('"');
        let is_string = may_continue && !is_key && !rest.starts_with("\"\"\"");
        if is_string && let Some(secret) = (Self { rest, ..self }).quoted() {
            secrets.push(secret);
            return;
        }
        self.members(body, secrets);
        // A prompt for a password, and its answer.
        let word = line.trim_end();
        if self.name.kind == Kind::Password && !word.contains([':', '=', '"']) && is_password_among_code(word) {
            secrets.push(word);
        }
    }

    fn bracketed(self) -> &'a str {
        let mut depth = 0;
        for (offset, byte) in self.rest.bytes().enumerate() {
            match byte {
                b'[' | b'{' => depth += 1,
                b']' | b'}' if depth == 1 => return &self.rest[..offset],
                b']' | b'}' => depth -= 1,
                _ => {}
            }
        }
        self.rest
    }

    /// Finds the random words in a list or a map of secrets. `body` is a slice of `rest`.
    fn members(self, body: &'a str, secrets: &mut Vec<&'a str>) {
        let mut label = "";
        for word in body.split([' ', '\t', '\r', '\n', '"', '\'', '\\', ',', '[', ']', '{', '}']) {
            if word.len() < 2 {
                continue;
            }
            let after = &self.rest[range_of(self.rest, word).end..];
            if word.ends_with(':') || after.starts_with("\":") || after.starts_with("\\\":") {
                label = word.trim_end_matches(':');
            } else if is_secret_member(self.name, word) && !names::is_plain(label) {
                secrets.push(word);
            }
        }
    }
}

/// The string literal in `[]byte("…")`, `SecretStr("…")` or `("user", "…")`, with all that follows it.
fn wrapped_literal(line: &str) -> Option<&str> {
    let call = line.strip_prefix("new ").or_else(|| line.strip_prefix("[]")).unwrap_or(line);
    let arguments = call.trim_start_matches(|character| is_name_character(character) || ".:".contains(character));
    arguments.strip_prefix('(').filter(|arguments| arguments.starts_with(['"', '\'']))
}
