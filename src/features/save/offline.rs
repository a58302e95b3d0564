//! The summarizer that needs no model. It quotes and counts, so it says nothing that the session did not.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::Regex;

use super::Digest;
use super::exchanges::{Exchange, own_turns, start_of};
use crate::features::present::{self, human};
use crate::index::Entry;
use crate::model::session::{Session, Summary, ToolKind, TurnKind, text, words};
use crate::search;

const REASONS: &str = "because|instead of|rather than|so that|to avoid|decided| chose |in favor of\
    | weil |anstatt |parce que|au lieu de|porque|en lugar de|perché|потому что|вместо |因为|而不是|の代わりに|때문에";
const LANGUAGES: &str = "rs:rust py:python go:go ts:typescript tsx:react js:javascript jsx:react rb:ruby java:java kt:kotlin \
    swift:swift c:c cpp:cpp cs:csharp php:php sh:shell sql:sql tf:terraform css:css html:html md:docs";
/// Common in prompts, and no subject.
const BLAND: &str = "add added also make just please need want like look think take check use using used file files code \
    right sure okay yes now new here than more only very see try run keep image https com github exactly reply word going \
    know something thing things other each once after before seem seems come else first last good still etc lets";

pub fn summarize(entry: &Entry, session: &Session, exchanges: &[Exchange]) -> Digest {
    // "Yes" and "go on" say nothing of what was wanted.
    let asks: Vec<String> = exchanges.iter().map(|exchange| gist(&exchange.prompt, 200)).collect();
    let is_telling = |ask: &&String| ask.chars().count() >= 24;
    let first = asks.iter().take(3).find(is_telling).or(asks.iter().find(|ask| !ask.is_empty()));
    let later: Vec<&String> = asks.iter().filter(is_telling).filter(|ask| Some(*ask) != first).collect();
    let mut later: Vec<_> = [later.get(later.len() / 2), later.last()]
        .into_iter()
        .flatten()
        .map(|ask| quoted(&text::one_line(ask, 120)))
        .collect();
    later.dedup();
    let sentences = [
        session
            .about
            .name
            .as_deref()
            .map(|name| format!("{}.", text::one_line(name, 120).trim_end_matches(['.', '。']))),
        Some(
            first.map_or("The session has no prompt.".to_owned(), |ask| format!("{}{}.", Summary::ASKED, quoted(ask))),
        ),
        (!later.is_empty()).then(|| format!("Later asked {}.", later.join(" and "))),
        Some(work(entry, session)),
        Some(ending(session, exchanges)),
    ];
    let mut by_weight: Vec<usize> = (0..exchanges.len()).collect();
    by_weight.sort_by_key(|at| std::cmp::Reverse(exchanges[*at].actions().count() * 100 + exchanges[*at].reply.len()));
    Digest {
        summary: sentences.into_iter().flatten().collect::<Vec<_>>().join(" "),
        decisions: decisions(session),
        tags: tags(entry, session, exchanges),
        exchanges: [0, exchanges.len().saturating_sub(1)].into_iter().chain(by_weight).map(|at| at + 1).collect(),
    }
}

/// The lines of a message that are sentences, without their Markdown.
fn prose(message: &str) -> impl Iterator<Item = String> {
    let mut fenced = false;
    let lines = message.lines().map(str::trim).filter(move |line| {
        fenced ^= line.starts_with("```");
        !fenced && !line.starts_with(['#', '|']) && !line.starts_with("```") && line.contains(char::is_alphanumeric)
    });
    // A bullet, a number, bold, or a link, of which the label stays.
    static MARKUP: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^(?:[-*>•❯]+ |[0-9]+\. )+|\*\*|\[([^\[\]]+)\]\([^() ]+\)").ok());
    lines.filter_map(|line| Some(MARKUP.as_ref()?.replace_all(line, "$1").into_owned()))
}

/// As many whole sentences from the start as say something and fit. They are joined so as to read as one.
fn gist(message: &str, most: usize) -> String {
    let mut gist = String::new();
    for line in prose(message).take(8) {
        for sentence in text::sentences(&line) {
            if gist.chars().count() >= most / 2
                || (gist.chars().count() >= 40 && gist.chars().count() + sentence.chars().count() > most)
            {
                return text::one_line(&gist, most);
            }
            if !gist.is_empty() {
                let leads_on = gist.ends_with([':', ',']);
                gist = gist.trim_end_matches(['.', '!', '?', '。']).to_owned() + if leads_on { " " } else { "; " };
            }
            gist += sentence;
        }
    }
    text::one_line(if gist.is_empty() { message } else { &gist }, most)
}

fn quoted(words: &str) -> String {
    format!("“{}”", words.trim_end_matches(['.', ':', '。']))
}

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
    let (commands, read) = (count(&[ToolKind::Shell, ToolKind::Script]), files.len() - changed.len());
    let deeds = [
        (
            changed.len(),
            format!(
                "changed {} ({}{})",
                human::count(changed.len(), "file"),
                named.join(", "),
                if changed.len() > named.len() { ", …" } else { "" }
            ),
        ),
        (if changed.is_empty() { read } else { 0 }, format!("read {}", human::count(read, "file"))),
        (commands, format!("ran {}", human::count(commands, "command"))),
        (commits, format!("made {}", human::count(commits, "commit"))),
        (count(&[ToolKind::Spawn]), format!("used {}", human::count(count(&[ToolKind::Spawn]), "sub-agent"))),
    ];
    let mut deeds: Vec<String> = deeds.into_iter().filter(|(count, _)| *count > 0).map(|(_, deed)| deed).collect();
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
    match exchanges
        .iter()
        .rfind(|exchange| !exchange.reply.is_empty())
        .map(|exchange| quoted(&gist(&exchange.reply, 280)))
    {
        Some(said) if is_finished => format!("It ended with {said}."),
        Some(said) => format!("It stopped in the middle of the work, after saying {said}."),
        None => "It stopped before any reply.".to_owned(),
    }
}

fn gives_reason(text: &str) -> bool {
    REASONS.split('|').any(|cue| text.contains(cue))
}

/// Sentences that give a reason, the latest ones, and the closing replies' before any others.
fn decisions(session: &Session) -> Vec<String> {
    const MOST: usize = 6;
    let turns = own_turns(session)
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, turn)| turn.kind == TurnKind::Reply || turn.kind.is_prompt());
    let mut found = Vec::new();
    for (at, turn) in turns.filter(|(_, turn)| gives_reason(&turn.text)).take(40) {
        for line in prose(&start_of(&turn.text, 6000)) {
            let is_reasoned = |sentence: &&str| {
                (40..400).contains(&sentence.len()) && !sentence.ends_with(['?', ':']) && gives_reason(sentence)
            };
            found.extend(
                text::sentences(&line)
                    .filter(is_reasoned)
                    .map(|sentence| (!turn.calls.is_empty(), at, sentence.to_owned())),
            );
        }
    }
    let mut seen = HashSet::default();
    found.retain(|(_, _, sentence)| seen.insert(sentence.clone()));
    found.sort_by_key(|(in_passing, ..)| *in_passing);
    found.truncate(MOST);
    found.sort_by_key(|(_, at, _)| *at);
    found.into_iter().map(|(_, _, sentence)| sentence).collect()
}

/// The project, the languages, and the words that the prompts dwell on.
fn tags(entry: &Entry, session: &Session, exchanges: &[Exchange]) -> Vec<String> {
    let mut weights = HashMap::<String, (usize, usize)>::default();
    let title = text::one_line(session.about.name.as_deref().unwrap_or_default(), 120);
    let prompts = exchanges
        .iter()
        .enumerate()
        .map(|(at, exchange)| (if at == 0 { 2 } else { 1 }, text::one_line(&exchange.prompt, 400)));
    for (weight, said) in [(4, title)].into_iter().chain(prompts) {
        let (said, mut seen) = (said.replace(crate::model::redact::MARK, ""), HashSet::default());
        words::for_each_word(&said, |word| {
            let mut folded = String::new();
            words::fold(&said[word], &mut folded);
            let is_subject = (3..=24).contains(&folded.len()) && folded.bytes().all(|byte| byte.is_ascii_lowercase());
            if is_subject
                && !search::is_stopword_text(&folded)
                && !BLAND.split_whitespace().any(|bland| bland == folded)
                && seen.insert(folded.clone())
            {
                let order = weights.len();
                weights.entry(folded).or_insert((0, order)).0 += weight;
            }
        });
    }
    let mut subjects: Vec<_> = weights.into_iter().collect();
    subjects.sort_by_key(|(word, (weight, order))| (std::cmp::Reverse((*weight, word.len() > 4)), *order));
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
    let subjects = subjects.into_iter().take(5).map(|(word, _)| word);
    subjects.chain(languages.map(str::to_owned)).chain([text::one_line(entry.project_name(), 40)]).collect()
}
