//! Picks the outcome and the question from an agent's last reply.

use crate::model::session::text;

/// The outcome is looked for in this many lines at the start of a reply.
const MAX_LINES: usize = 6;
/// "Done." and "All tests pass." say nothing about the work.
const MIN_ANSWER_BYTES: usize = 30;
/// The question is looked for in this many bytes at the end of a reply.
const MAX_TAIL_BYTES: usize = 2000;

const IRREGULAR_VERBS: [&str; 7] = ["built", "found", "made", "rewrote", "set", "split", "wrote"];

/// How the sentences start that only announce what follows, or give the state of git.
const ASIDES: [&str; 17] = [
    "branch is ",
    "working tree ",
    "commit `",
    "committed",
    "pushed",
    "i have enough",
    "i have everything",
    "i have all",
    "i now have",
    "i'll ",
    "i'm ",
    "let me ",
    "now ",
    "here's ",
    "here is ",
    "here are ",
    "continuing ",
];

/// Parts of the questions that an agent asks out of courtesy, when nothing is open.
const COURTESIES: [&str; 7] = [
    "anything else",
    "can i help",
    "what would you like me to do?",
    "what would you like to do?",
    "what would you like to work on",
    "what's next?",
    "make sense?",
];

/// Returns the first sentence that reports a change, as "Added a retry." does. With `accepts_answer`, a sentence that
/// only states something will do as well.
pub fn outcome(reply: &str, accepts_answer: bool) -> Option<String> {
    let is_one_line = !reply.trim().contains('\n');
    let is_outcome = |sentence: &&str| {
        let lowercase = folded(sentence);
        let end = sentence.trim_end_matches([')', '"', '`', '*']);
        let is_statement = end.ends_with(['.', '!', '。', '！']) || (is_one_line && !end.ends_with(['?', '？', ':']));
        let is_answer = accepts_answer && sentence.len() >= MIN_ANSWER_BYTES;
        is_statement
            && !ASIDES.iter().any(|start| lowercase.starts_with(start))
            && (is_answer || reports_change(&lowercase))
    };
    text::prose(reply).take(MAX_LINES).find_map(|line| text::sentences(&line).find(is_outcome).map(str::to_owned))
}

fn reports_change(sentence: &str) -> bool {
    let mut words = sentence.split_whitespace().skip_while(|word| matches!(*word, "i" | "i've" | "have" | "also"));
    let verb = words.next().unwrap_or_default();
    let is_past = verb.ends_with("ed") || IRREGULAR_VERBS.contains(&verb);
    (is_past && words.count() >= 2) || sentence.contains(" now ")
}

/// Returns the question in the last paragraph, or in the one that leads up to a closing list of choices.
pub fn question(reply: &str) -> Option<String> {
    let reply = reply.trim_end();
    if reply.ends_with("```") {
        return None;
    }
    let tail = reply[reply.ceil_char_boundary(reply.len().saturating_sub(MAX_TAIL_BYTES))..].replace('\r', "");
    let paragraph = tail.rsplit("\n\n").find(|paragraph| !is_list_item(paragraph))?;
    // A question inside a list is a point of the reply, such as something to test.
    let lines: Vec<&str> = paragraph.lines().filter(|line| !is_list_item(line)).collect();
    let last_line = text::prose(&lines.join("\n")).last()?;
    let is_open = |sentence: &&str| {
        let lowercase = folded(sentence);
        sentence.ends_with(['?', '？']) && !COURTESIES.iter().any(|courtesy| lowercase.contains(courtesy))
    };
    text::sentences(&last_line).find(is_open).map(str::to_owned)
}

fn is_list_item(text: &str) -> bool {
    let marker = text.split_whitespace().next().unwrap_or_default();
    matches!(marker, "-" | "*") || marker.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u8>().is_ok())
}

fn folded(sentence: &str) -> String {
    sentence.to_lowercase().replace('’', "'")
}
