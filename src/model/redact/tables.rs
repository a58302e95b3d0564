//! Secrets in a column whose heading names them: CSV, Markdown, a database's or a program's table, and SQL's `INSERT`.

use super::names::{self, Kind, Name, is_name_character};
use super::scan::{self, without_line_number};
use super::values::{is_commit_or_uuid, is_password_among_code, is_secret};

const MAX_HEADER_BYTES: usize = 400;
const MAX_HEADING_WORDS: usize = 4;
/// Two spaces stand for any longer run of them.
const SEPARATORS: [&str; 6] = ["|", "│", ",", ";", "\t", "  "];

/// `mentions` are the offsets of words that a secret's name may have in it.
pub fn find<'a>(text: &'a str, mentions: &[usize], secrets: &mut Vec<&'a str>) {
    let mut done = 0;
    for &mention in mentions {
        if mention < done {
            continue;
        }
        let start = mention - scan::last_line(scan::before(text, mention, MAX_HEADER_BYTES)).len();
        let line = scan::first_line(&text[start..]);
        done = start + line.len();
        if let Some(header) = Header::parse(without_line_number(line)) {
            done += header.find_in_rows(&text[done..], secrets);
        }
    }
}

struct Header<'a> {
    separator: &'static str,
    /// For each column, its name if that is a secret's.
    columns: Vec<Option<Name<'a>>>,
    /// There is a column of users, so even a plain word in a column of passwords is one.
    lists_accounts: bool,
}

impl<'a> Header<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let is_heading_character = |character| is_name_character(character) || " \t|│,;\"`*./".contains(character);
        if line.len() > MAX_HEADER_BYTES || !line.chars().all(is_heading_character) {
            return None;
        }
        let separator = SEPARATORS.into_iter().find(|separator| line.trim().contains(separator))?;
        // A list of arguments or of fields in code goes on after its line.
        if line.trim_end().ends_with([',', ';', '.']) {
            return None;
        }
        Self::new(separator, &cells(line, separator))
    }

    fn new(separator: &'static str, headings: &[&'a str]) -> Option<Self> {
        if headings.len() < 2 || headings.iter().any(|heading| heading.split(' ').count() > MAX_HEADING_WORDS) {
            return None;
        }
        let columns: Vec<_> = headings.iter().map(|heading| Name::parse(heading)).collect();
        let is_user = |heading: &&str| {
            ["user", "username", "email", "login"].iter().any(|word| heading.eq_ignore_ascii_case(word))
        };
        let lists_accounts = separator != "  " && headings.iter().any(is_user);
        columns.iter().any(Option::is_some).then_some(Self { separator, columns, lists_accounts })
    }

    /// Returns how many bytes of `below`, which starts with the header's line break, belong to the table.
    fn find_in_rows(&self, below: &'a str, secrets: &mut Vec<&'a str>) -> usize {
        let mut length = 0;
        for line in below.lines().skip(1) {
            let row = without_line_number(line);
            let is_rule = !row.trim().is_empty() && !row.contains(char::is_alphanumeric);
            let mut values = cells(row, self.separator);
            // In a table with tabs, the number may have been the first column.
            if values.len() != self.columns.len() {
                values = cells(line, self.separator);
            }
            if !is_rule && values.len() != self.columns.len() {
                break;
            }
            if !is_rule {
                self.find_in_row(&values, secrets);
            }
            length = scan::range_of(below, line).end;
        }
        length
    }

    fn find_in_row(&self, values: &[&'a str], secrets: &mut Vec<&'a str>) {
        for (column, &value) in self.columns.iter().zip(values) {
            let Some(name) = *column else { continue };
            let is_listed_password = self.lists_accounts
                && name.kind == Kind::Password
                && value.chars().all(char::is_alphanumeric)
                && value.len() >= 6
                && !names::has_secret_word(value);
            let may_be_id = !name.is_certain() && is_commit_or_uuid(value);
            if (is_listed_password || is_password_among_code(value)) && !may_be_id && is_secret(name, value) {
                secrets.push(value);
            }
        }
    }
}

/// The cells of a line, without quotes. A separator between quotes is part of its cell.
fn cells<'a>(line: &'a str, separator: &str) -> Vec<&'a str> {
    let line = line.trim_matches(' ');
    let mut cells = Vec::new();
    let mut start = 0;
    let mut open_quote = None;
    for (offset, character) in line.char_indices() {
        if open_quote == Some(character) {
            open_quote = None;
        } else if open_quote.is_none() && offset >= start {
            if matches!(character, '"' | '\'') && line[start..offset].trim_end_matches(' ').is_empty() {
                open_quote = Some(character);
            } else if line[offset..].starts_with(separator) {
                cells.push(&line[start..offset]);
                start = offset + separator.len();
            }
        }
    }
    cells.push(&line[start..]);
    let cells = cells.into_iter().map(|cell| cell.trim().trim_matches(['"', '\'', '`', '*']));
    cells.filter(|cell| separator != "  " || !cell.is_empty()).collect()
}

/// `statement` is like `users (name, password) VALUES ('a', 'b'), ('c', 'd')`.
pub fn find_in_insert<'a>(statement: &'a str, secrets: &mut Vec<&'a str>) {
    let statement = scan::until(statement, |character| character == ';');
    let Some((columns, rows)) = statement.split_once('(').and_then(|(_, rest)| rest.split_once(')')) else { return };
    let Some(header) = Header::new(",", &cells(columns, ",")) else { return };

    for row in rows.split("),") {
        let Some((_, row)) = row.split_once('(') else { continue };
        let values = cells(row.rsplit_once(')').map_or(row, |(values, _)| values), ",");
        header.find_in_row(&values, secrets);
    }
}
