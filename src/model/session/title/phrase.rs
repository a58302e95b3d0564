//! Makes a title of a message: its first sentences that matter, without pleasantries, Markdown or long addresses.
//!
//! Titles are redacted after they are made. So a word is kept whole or left out, and a secret is still recognized.

use std::sync::LazyLock;

use regex::Regex;

use super::vocabulary::{is_fragment, subject_count};
use crate::model::session::text;

/// Only the start of a message is searched for a subject.
const MAX_BYTES: usize = 2000;
const MAX_SENTENCES: usize = 12;
/// A title of this many characters takes no further sentence.
const ENOUGH_CHARS: usize = 70;
/// Sentences that lead up to the subject are kept if they are shorter than this, so that the subject fits in a list.
const MAX_LEAD_CHARS: usize = 40;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// The marks of a heading, a quote or a list item.
static LINE_MARKS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[-#*>•❯]+ +|[0-9]+\. )+"));
/// Emphasis and links. The groups hold what is kept.
static INLINE_MARKS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(^| )\*\*?([^* ./][^*]*)\*\*?|!?\[([^\[\]]+)\]\([^() ]+\)"));
/// What an agent shows in place of an attachment, such as `[Pasted text #1 +40 lines]`.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\[(?:pasted (?:text|content|image)|pasted ~?[0-9]|image #?[0-9])[^\[\]]*\]"));
/// The words that people start with before they come to the point.
static PLEASANTRIES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^(?:(?:hi|hey|hello)(?: there| claude| codex| gemini)?[,.!]* +|(?:ok|okay|so|now|also|please|pls),? +",
        r"|(?:can|could|would|will) (?:you|we) +|let['’]?s +|i(?:['’]d| would) like (?:you )?to +",
        r"|(?:i|we) (?:want|need) (?:you )?to +|(?:q|question): +)+"
    ))
});
/// This says no more than a slash command does.
static SKILL_REQUEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(?:can you )?(?:use|run) the [^ ]+ (?:skill|plugin)[.?]?$"));
/// The label in front of a plan's name.
static PLAN_LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^(?:implementation )?plan *(?:[:–—]|- ) *"));

/// One sentence of a message.
struct Sentence {
    text: String,
    is_heading: bool,
}

/// Returns the title of a message, if it has a subject.
pub fn subject(message: &str) -> Option<String> {
    if is_fragment(message) {
        return None;
    }
    let sentences = sentences(without_command(message.trim()));
    let found = sentences.iter().position(|sentence| subject_count(&sentence.text) > 0)?;
    if sentences[found].is_heading {
        return Some(without_plan_label(&sentences[found].text));
    }
    let lead: usize = sentences[..found].iter().map(|sentence| sentence.text.chars().count()).sum();
    let start = if lead < MAX_LEAD_CHARS { 0 } else { found };
    Some(join(&sentences[start..]))
}

/// Returns the start of a message that has no subject. A lone slash command becomes a word.
pub fn request(message: &str) -> String {
    let request = join(&sentences(message));
    match command_name(&request) {
        Some(name) => capitalized(name.rsplit(':').next().unwrap_or(name)) + &request[1 + name.len()..],
        None => request,
    }
}

/// Returns the first heading of a plan that has a subject.
pub fn heading(plan: &str) -> Option<String> {
    let heading = sentences(plan).into_iter().find(|found| found.is_heading && subject_count(&found.text) > 0)?;
    Some(without_plan_label(&heading.text))
}

fn without_plan_label(heading: &str) -> String {
    PLAN_LABEL.replace(heading, "").into_owned()
}

/// Returns the name in `/name arguments`, or in Codex's `$name`.
fn command_name(message: &str) -> Option<&str> {
    let word = message.strip_prefix(['/', '$'])?.split(char::is_whitespace).next()?;
    let is_name = word.starts_with(char::is_alphabetic) && !word.contains(['/', '.']);
    is_name.then_some(word)
}

/// A command with a word or two after it reads well, as `/deploy staging` does. Longer arguments stand on their own.
fn without_command(message: &str) -> &str {
    if SKILL_REQUEST.is_match(message) {
        return "";
    }
    let Some(name) = command_name(message) else { return message };
    // The command shows that the agent worked toward this on its own.
    if name == "goal" {
        return message;
    }
    let arguments = &message[1 + name.len()..];
    let is_short = arguments.split_whitespace().nth(2).is_none();
    if is_short && subject_count(&request(arguments)) > 0 { message } else { arguments }
}

/// Splits the start of a message into sentences. Code blocks, placeholders and lone tags are left out.
fn sentences(message: &str) -> Vec<Sentence> {
    let start = text::strip_controls(&message[..message.floor_char_boundary(MAX_BYTES)]);
    let start = PLACEHOLDER.replace_all(&start, " ");
    let mut sentences = Vec::new();
    let mut is_in_code = false;
    for line in start.lines().map(str::trim) {
        let is_fence = line.starts_with("```") && !line[3..].contains("```");
        is_in_code ^= is_fence;
        let is_tag = line.starts_with('<') && line.ends_with('>') && !line.contains(' ');
        if is_in_code || is_fence || is_tag || !line.contains(char::is_alphanumeric) {
            continue;
        }
        let plain = LINE_MARKS.replace(line, "");
        let plain = INLINE_MARKS.replace_all(&plain, "$1$2$3");
        let plain = plain.split_whitespace().map(shortened_word).collect::<Vec<_>>().join(" ");
        if line.starts_with('#') && line.trim_start_matches('#').starts_with(' ') {
            sentences.push(Sentence { text: plain, is_heading: true });
        } else {
            sentences.extend(text::sentences(&plain).map(|text| Sentence { text: text.to_owned(), is_heading: false }));
        }
    }
    sentences.truncate(MAX_SENTENCES);
    sentences
}

fn join(sentences: &[Sentence]) -> String {
    let mut title = String::new();
    for sentence in sentences.iter().filter(|sentence| !sentence.is_heading) {
        if title.chars().count() >= ENOUGH_CHARS && !title.ends_with(": ") {
            break;
        }
        title.extend([&sentence.text, " "]);
    }
    let title = title.trim_end();
    match PLEASANTRIES.find(title) {
        Some(pleasantries) => {
            let point = &title[pleasantries.end()..];
            // "Can you add a license?" becomes an order, which takes no question mark.
            let is_order = pleasantries.as_str().to_lowercase().contains(" you ");
            capitalized(if is_order { point.trim_end_matches(['?', ' ']) } else { point })
        }
        None => title.to_owned(),
    }
}

/// Only an ordinary word gets a capital letter, never the name of a file or a variable.
fn capitalized(phrase: &str) -> String {
    let first_word = phrase.split(' ').next().unwrap_or_default();
    let mut phrase = phrase.to_owned();
    if !first_word.is_empty() && first_word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        phrase[..1].make_ascii_uppercase();
    }
    phrase
}

/// An address or a path in a home folder would fill the whole title, and its start says the least.
fn shortened_word(word: &str) -> String {
    let bare = word.trim_end_matches([',', '.', '?', ')', '>']);
    let punctuation = &word[bare.len()..];
    if let Some(address) = bare.strip_prefix("https://").or_else(|| bare.strip_prefix("http://")) {
        let parts: Vec<&str> = address.split(['/', '?', '#']).filter(|part| *part != "-").collect();
        return match parts[..] {
            // The address has a user name and perhaps a password, which only a whole address gives away.
            _ if address.contains('@') => word.to_owned(),
            [_, _, repository, "pull" | "issues" | "merge_requests", number, ..] => {
                format!("{repository}#{number}{punctuation}")
            }
            [_, _, _, "actions", "runs", ..] => format!("CI run{punctuation}"),
            [host, ..] => format!("{}/…{punctuation}", host.trim_start_matches("www.")),
            [] => word.to_owned(),
        };
    }
    let is_in_home = ["/Users/", "/home/"].iter().any(|home| word.starts_with(home));
    match word.trim_end_matches('/').rmatch_indices('/').nth(1) {
        Some((position, _)) if is_in_home && word.len() > 40 => format!("…{}", &word[position..]),
        _ => word.to_owned(),
    }
}
