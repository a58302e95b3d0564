//! The summarizer that needs no model. It quotes and counts, so it says nothing that the session did not.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::Digest;
use super::exchanges::{Exchange, own_turns, start_of};
use crate::features::present::{self, human};
use crate::index::Entry;
use crate::model::session::{Session, Summary, ToolKind, Turn, TurnKind, text, words};
use crate::search;

/// Phrases that show that a sentence gives a reason.
const REASONS: &str = "because|instead of|rather than|so that|to avoid|decided| chose |in favor of\
    | weil |anstatt |parce que|au lieu de|porque|en lugar de|perché|потому что|вместо |因为|而不是|の代わりに|때문에";
const LANGUAGES: &str = "rs:rust py:python go:go ts:typescript tsx:react js:javascript jsx:react rb:ruby java:java kt:kotlin \
    swift:swift c:c cpp:cpp cs:csharp php:php sh:shell sql:sql tf:terraform css:css html:html md:docs";
/// Words that are common in prompts but make no useful tag.
const COMMON_WORDS: &str = "add added also make just please need want like look think take check use using used file files code \
    right sure okay yes now new here than more only very see try run keep image https com github exactly reply word going \
    know something thing things other each once after before seem seems come else first last good still etc lets";

const MAX_DECISIONS: usize = 6;

pub fn summarize(entry: &Entry, session: &Session, exchanges: &[Exchange]) -> Digest {
    let mut sentences = Vec::new();
    if let Some(name) = &session.about.name {
        sentences.push(format!("{}.", text::one_line(name, 120).trim_end_matches(['.', '。'])));
    }
    sentences.extend(requests(exchanges));
    sentences.push(work(entry, session));
    sentences.push(ending(session, exchanges));
    Digest {
        summary: sentences.join(" "),
        decisions: decisions(session),
        tags: tags(entry, session, exchanges),
        exchanges: best_exchanges(exchanges),
    }
}

/// One sentence that quotes the first request, and perhaps another that quotes a middle one and the last.
fn requests(exchanges: &[Exchange]) -> Vec<String> {
    let prompts: Vec<String> = exchanges.iter().map(|exchange| gist(&exchange.prompt, 200)).collect();
    // Prompts such as "Yes" and "go on" say nothing of what was wanted.
    let is_informative = |prompt: &&String| prompt.chars().count() >= 24;
    let first = prompts.iter().take(3).find(is_informative).or(prompts.iter().find(|prompt| !prompt.is_empty()));
    let Some(first) = first else { return vec!["The session has no prompt.".to_owned()] };
    let mut sentences = vec![format!("{}{}.", Summary::ASKED, quoted(first))];

    let later: Vec<&String> = prompts.iter().filter(is_informative).filter(|prompt| *prompt != first).collect();
    if let Some(last) = later.last() {
        let middle = later[later.len() / 2];
        let mut quotes = vec![quoted(&text::one_line(middle, 120)), quoted(&text::one_line(last, 120))];
        quotes.dedup();
        sentences.push(format!("Later asked {}.", quotes.join(" and ")));
    }
    sentences
}

/// The numbers of the first and the last exchange, then of all exchanges by how much happened in them.
fn best_exchanges(exchanges: &[Exchange]) -> Vec<usize> {
    let weight = |exchange: &Exchange| exchange.actions().count() * 100 + exchange.reply.len();
    let mut by_weight: Vec<usize> = (0..exchanges.len()).collect();
    by_weight.sort_by_key(|position| Reverse(weight(&exchanges[*position])));
    [0, exchanges.len().saturating_sub(1)].into_iter().chain(by_weight).map(|position| position + 1).collect()
}

/// The first few sentences of a message, in at most `limit` characters. They are joined so that they read as one.
fn gist(message: &str, limit: usize) -> String {
    let mut gist = String::new();
    for line in text::prose(message).take(8) {
        for sentence in text::sentences(&line) {
            let length = gist.chars().count();
            if length >= limit / 2 || (length >= 40 && length + sentence.chars().count() > limit) {
                return text::one_line(&gist, limit);
            }
            if !gist.is_empty() {
                let leads_on = gist.ends_with([':', ',']);
                gist = gist.trim_end_matches(['.', '!', '?', '。']).to_owned() + if leads_on { " " } else { "; " };
            }
            gist += sentence;
        }
    }
    text::one_line(if gist.is_empty() { message } else { &gist }, limit)
}

fn quoted(words: &str) -> String {
    format!("“{}”", words.trim_end_matches(['.', ':', '。']))
}

/// A sentence that counts what the agent did.
fn work(entry: &Entry, session: &Session) -> String {
    let actions: Vec<_> = own_turns(session).iter().flat_map(|turn| turn.actions()).collect();
    let files = super::artifacts::files(entry, session);
    let mut seen = HashSet::default();
    let changed: Vec<&str> =
        files.iter().filter(|file| file.changed).filter_map(|file| file.path.rsplit('/').next()).collect();
    let named: Vec<String> =
        changed.iter().filter(|name| seen.insert(**name)).take(4).map(|name| text::one_line(name, 60)).collect();
    let count = |kinds: &[ToolKind]| actions.iter().filter(|call| kinds.contains(&call.kind)).count();
    let commits = actions
        .iter()
        .filter(|call| !call.failed && call.command().is_some_and(|it| it.contains("git commit")))
        .count();
    let commands = count(&[ToolKind::Shell, ToolKind::Script]);
    let subagents = count(&[ToolKind::Spawn]);

    let mut deeds = Vec::new();
    if !changed.is_empty() {
        let more = if changed.len() > named.len() { ", …" } else { "" };
        deeds.push(format!("changed {} ({}{more})", human::count(changed.len(), "file"), named.join(", ")));
    } else if !files.is_empty() {
        deeds.push(format!("read {}", human::count(files.len(), "file")));
    }
    for (verb, number, noun) in
        [("ran", commands, "command"), ("made", commits, "commit"), ("used", subagents, "sub-agent")]
    {
        if number > 0 {
            deeds.push(format!("{verb} {}", human::count(number, noun)));
        }
    }
    let all = match deeds.pop() {
        None if actions.is_empty() => "answered without using any tool".to_owned(),
        None => format!("made {} and changed no file", human::count(actions.len(), "tool call")),
        Some(last) if deeds.is_empty() => last,
        Some(last) => format!("{} and {last}", deeds.join(", ")),
    };
    format!("{} {all}.", entry.agent.profile().product)
}

fn ending(session: &Session, exchanges: &[Exchange]) -> String {
    let last = session.turns.iter().rfind(|turn| turn.kind.is_prompt() || turn.kind == TurnKind::Reply);
    let is_finished = last.is_some_and(|turn| turn.kind == TurnKind::Reply && turn.calls.is_empty());
    let last_answered = exchanges.iter().rfind(|exchange| !exchange.reply.is_empty());
    match last_answered.map(|exchange| quoted(&gist(&exchange.reply, 280))) {
        Some(said) if is_finished => format!("It ended with {said}."),
        Some(said) => format!("It stopped in the middle of the work, after saying {said}."),
        None => "It stopped before any reply.".to_owned(),
    }
}

fn gives_reason(text: &str) -> bool {
    REASONS.split('|').any(|cue| text.contains(cue))
}

/// Finds sentences that give a reason. It prefers those from turns without tool calls, and then the latest.
fn decisions(session: &Session) -> Vec<String> {
    struct Candidate {
        sentence: String,
        turn: usize,
        is_beside_calls: bool,
    }
    let is_relevant =
        |turn: &Turn| (turn.kind == TurnKind::Reply || turn.kind.is_from_user()) && gives_reason(&turn.text);
    let is_decision = |sentence: &str| {
        (40..400).contains(&sentence.len()) && !sentence.ends_with(['?', ':']) && gives_reason(sentence)
    };
    let mut seen = HashSet::default();
    let mut candidates = Vec::new();
    for (position, turn) in own_turns(session).iter().enumerate().rev().filter(|(_, turn)| is_relevant(turn)).take(40) {
        for line in text::prose(&start_of(&turn.text, 6000)) {
            for sentence in text::sentences(&line) {
                if is_decision(sentence) && seen.insert(sentence.to_owned()) {
                    let is_beside_calls = !turn.calls.is_empty();
                    candidates.push(Candidate { sentence: sentence.to_owned(), turn: position, is_beside_calls });
                }
            }
        }
    }
    candidates.sort_by_key(|candidate| candidate.is_beside_calls);
    candidates.truncate(MAX_DECISIONS);
    candidates.sort_by_key(|candidate| candidate.turn);
    candidates.into_iter().map(|candidate| candidate.sentence).collect()
}

/// The words that the title and the prompts use most, the most important first.
fn subjects(session: &Session, exchanges: &[Exchange]) -> Vec<String> {
    struct WordWeight {
        weight: usize,
        /// How many other words had been seen before this one. It breaks ties.
        order: usize,
    }
    let mut weighted_texts = vec![(4, text::one_line(session.about.name.as_deref().unwrap_or_default(), 120))];
    for (position, exchange) in exchanges.iter().enumerate() {
        let weight = if position == 0 { 2 } else { 1 };
        weighted_texts.push((weight, text::one_line(&exchange.prompt, 400)));
    }
    let mut weights = HashMap::<String, WordWeight>::default();
    for (weight, text) in weighted_texts {
        let text = text.replace(crate::model::redact::MARK, "");
        let mut seen = HashSet::default();
        words::for_each_word(&text, |word| {
            let mut folded = String::new();
            words::fold(&text[word], &mut folded);
            if is_subject(&folded) && seen.insert(folded.clone()) {
                let order = weights.len();
                weights.entry(folded).or_insert(WordWeight { weight: 0, order }).weight += weight;
            }
        });
    }
    let mut subjects: Vec<_> = weights.into_iter().collect();
    subjects.sort_by_key(|(word, found)| (Reverse((found.weight, word.len() > 4)), found.order));
    subjects.into_iter().map(|(word, _)| word).collect()
}

fn is_subject(word: &str) -> bool {
    (3..=24).contains(&word.len())
        && word.bytes().all(|byte| byte.is_ascii_lowercase())
        && !search::is_stopword_text(word)
        && !COMMON_WORDS.split_whitespace().any(|common| common == word)
}

/// The main subjects, the languages of the files, and the project's name.
fn tags(entry: &Entry, session: &Session, exchanges: &[Exchange]) -> Vec<String> {
    let files = super::artifacts::files(entry, session);
    let language = |path: &str| {
        LANGUAGES.split_whitespace().find_map(|pair| pair.strip_prefix(path.rsplit('.').next()?)?.strip_prefix(':'))
    };
    let mut seen = HashSet::default();
    let languages = files
        .iter()
        .filter_map(|file| language(present::within(entry, &file.path)))
        .filter(|it| seen.insert(*it))
        .take(2);
    let subjects = subjects(session, exchanges).into_iter().take(5);
    subjects.chain(languages.map(str::to_owned)).chain([text::one_line(entry.project_name(), 40)]).collect()
}
