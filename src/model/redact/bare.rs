//! Values with no quotes. The work is in telling a setting from an expression, a type or prose.

use super::assignments::Assignment;
use super::names::{self, Kind, has_secret_word, is_uppercase};
use super::randomness::looks_random;
use super::scan;
use super::values::{SIZES, app_password, has_digit, is_password_among_code, is_secret, numbers};
use super::word_list::WordList;

static TYPES: WordList =
    WordList::new("string str boolean bool number int bytes any text object unknown required optional");

/// The secret that `line`, which follows the operator, starts with.
pub fn value<'a>(assignment: Assignment, line: &'a str) -> Option<&'a str> {
    if line.starts_with(['=', ':', '>']) {
        return None;
    }
    let Assignment { before, name, operator, .. } = assignment;
    if let Some(phrase) = phrase(assignment, line) {
        return Some(phrase);
    }
    let word = line.split([' ', '\t', '"', '\'', '`']).next()?.split("\\n").next()?.trim_end_matches('\\');
    let value = if before.ends_with(['?', '&']) {
        word.split(['&', '#', ')']).next()?
    } else if operator == "=" && (is_uppercase(name.text) || name.is_flag()) {
        let callee = word.split_once(['(', '[']).map_or("", |(callee, _)| callee);
        let is_call = (callee.contains(['.', '_']) || callee.contains("env")) && !looks_random(callee);
        (!is_call).then(|| word.trim_end_matches([';', ',']))?
    } else {
        whole_line(assignment, line).or_else(|| literal(assignment, word, line))?
    };
    is_secret(name, value).then_some(value)
}

/// A wallet's recovery phrase, or an app password in four groups of four letters.
fn phrase<'a>(assignment: Assignment, line: &'a str) -> Option<&'a str> {
    if assignment.name.kind != Kind::Password {
        return None;
    }
    let phrase = scan::until(line, |character| !character.is_ascii_lowercase() && character != ' ').trim_end();

    let name = assignment.name.text.to_ascii_lowercase();
    let is_recovery_phrase = (name.ends_with("mnemonic") || name.ends_with("phrase"))
        && matches!(phrase.split(' ').count(), 12 | 15 | 18 | 21 | 24)
        && phrase.split(' ').all(|word| (3..=8).contains(&word.len()));
    if is_recovery_phrase { Some(phrase) } else { app_password(line) }
}

/// How far the name is indented, if it starts its line. Line numbers and grep's `file:3:` do not count.
fn indent(assignment: Assignment) -> Option<usize> {
    let lead = assignment.lead();
    let lead = match lead.split_once(['\t', '→', ':']) {
        Some((file, rest)) if lead[file.len()..].starts_with(':') && !file.contains(' ') => {
            let numbered = rest.split_once(':').filter(|(number, _)| number.parse::<u32>().is_ok());
            numbered.map_or(if file.contains(['.', '/']) { rest } else { lead }, |(_, rest)| rest)
        }
        Some((number, rest)) if has_digit(number) => rest,
        _ => lead,
    };
    let is_first = !lead.rsplit('\t').next()?.contains(char::is_alphabetic)
        || (assignment.operator == "=" && !lead.contains(['(', ' ']));
    is_first.then(|| lead.len() - lead.trim_start().len())
}

/// A password in YAML or INI goes to the end of its line, whatever spaces and punctuation it has.
fn whole_line<'a>(assignment: Assignment, line: &'a str) -> Option<&'a str> {
    if assignment.name.kind != Kind::Password || indent(assignment).is_none() {
        return None;
    }
    let value = line.split(" #").next()?.split("\\n").next()?.trim_end().trim_end_matches([',', ';']);
    let goes_on = value.contains(['"', '\'', '`', '=']) || value.contains(": ");
    let has_symbols = value.contains(['!', '#', '$', '%', '^', '@']) && is_password_among_code(value);
    (!goes_on && (has_symbols || value.split([' ', '.', ',', '(']).any(looks_random))).then_some(value)
}

/// The start of `word`, unless it is code.
fn literal<'a>(assignment: Assignment, word: &'a str, line: &str) -> Option<&'a str> {
    let value = word.split([',', ';', ')', '}']).next()?;
    if value.split(['(', '[', '<', '{']).next().is_some_and(looks_random) {
        return Some(value);
    }
    let is_path = value.split('.').all(|step| {
        step.starts_with(|character: char| character.is_ascii_alphabetic() || character == '_')
            && step.chars().all(|character| character.is_ascii_alphanumeric() || "_?!".contains(character))
    });
    let after = line[value.len()..].trim_start();
    if TYPES.contains(&value.to_lowercase()) || (is_path && is_identifier(assignment, value, after)) {
        return None;
    }
    let is_code = value.contains(['(', '[', '<', '{'])
        || value.contains("::")
        || value.starts_with(['&', '*', '!'])
        || (is_path && value.contains('.') && value.len() < 48);
    let is_mixed = has_digit(value) && value.len() >= 6;
    // A setting has its line to itself, where prose and arguments go on. INI is not indented, and most code is.
    let is_setting = (after.is_empty() || after.starts_with('#'))
        && indent(assignment).is_some_and(|indent| {
            assignment.operator.trim_end() != " =" || (indent == 0 && assignment.name.kind == Kind::Password)
        });
    let is_in_connection_string = assignment.operator == "=" && assignment.before.ends_with(';');
    // No variable has a hyphen in its name, so this is a header or a setting.
    let is_header = assignment.name.text.contains('-') && value.len() >= 16;
    let is_secret = if is_code {
        is_setting && is_mixed && !value.starts_with(char::is_alphabetic)
    } else {
        is_mixed || is_setting || is_in_connection_string || is_header || (!is_path && value.len() >= 12)
    };
    is_secret.then_some(value)
}

/// Whether a word is the name of a variable or a type, as `oauth2_token` and `Uint8Array` are and `hunter2` is not.
fn is_identifier(assignment: Assignment, word: &str, after: &str) -> bool {
    let lower = word.to_lowercase();
    let names_secret = has_secret_word(word) || names::COMMONEST.iter().any(|word| lower.contains(word));
    let is_spaced = assignment.operator.ends_with(' ');
    let is_listed = after.starts_with([',', ';', ')', '=', '|']);
    let is_statement = is_spaced && assignment.operator.contains('=');
    let is_numbered_like_code = numbers(word).all(|number| number.len() == 1 || SIZES.contains(number));
    let is_sized = has_digit(word) && numbers(word).all(|number| SIZES.contains(number));
    // `secret1` is as likely a poor password, and so is `db_pass1` in what may be an INI file.
    let may_be_password =
        assignment.name.kind == Kind::Password && (!word.contains('_') || indent(assignment) == Some(0));
    let is_declared = ["let ", "const ", "var ", "mut "].iter().any(|keyword| assignment.before.ends_with(keyword));
    let is_compound = names_secret || word.contains('_');
    (names_secret && !has_digit(word))
        || (is_declared && is_statement)
        || (is_sized && is_spaced && (is_listed || is_compound))
        || (is_numbered_like_code && is_compound && (is_statement || is_listed) && !may_be_password)
}
