//! Tells whether a text has a subject: a word that could not be said in just any session.
//!
//! The lists are English, apart from greetings and words of assent. So in another language, most words are subjects.

use std::sync::LazyLock;

use foldhash::HashSet;

/// Greetings, assent, and the words that hold a sentence together.
const FILLERS: &str = "a about above after again against ahead all already also am an and another any anything are as at \
    back be because been before being below better bit both but by bye can carry claude codex continue cool could \
    did didn do does doesn doing don done down each else even every everything exit few fine first following for \
    from gemini get give go going good got great had has have hello here hey hi how if in into is isn it its just \
    keep know last latest left let lets like ll look looks lot make may maybe me more morning most much my need \
    new next nice no nope not nothing now of off ok okay on one only onto or other our out over ping please pls \
    previous proceed quick quit re ready really right same say see seem seems should small so some something sorry \
    still stuff sure take tell than thank thanks that the their them then there these they thing things think this \
    those to today too try two up us ve very want was way we well were what whats when where whether which while \
    who why will with without would yeah yep yes yesterday yet yo you your hola hallo salut bonjour ciao olá oui \
    ja si sí gracias danke merci weiter привет да 你好 您好 继续 好的 谢谢 こんにちは 続けて 안녕 안녕하세요";
/// The chores and the things of every project. A plural counts too.
const CHORES: &str = "add address agent analyze apply approach branch broken bug build change changed check ci \
    clean cli code codebase command comment commit conflict context correct create critical current debug \
    description diff echo error explain explore fail failed failing failure feedback file find finding finish fix \
    github goal help image implement implementation investigate issue lint linting main master merge must open \
    output overview pasted plan plugin pr problem project provide pull push question read rebase repo repository \
    request research resolve resume review run session ship show simplify skill start step summarize summary task \
    test text thought transcript tree understand update use using verify work working worktree wrong \
    actionable base comparison git inspect prioritized relative staged uncommitted unstaged untracked";
/// Programs that people run to look around, or type into an agent by mistake.
const PROGRAMS: &str = "cargo cat cd clear echo git ll ls npm pnpm pwd whoami yarn";
/// A prompt that starts with one of these answers or corrects the agent.
const REMARKS: &str = "yes yeah yep no nope ok okay sure and but also then so great good nice thanks hmm hm oh ah wait \
    sorry actually it that this those they again still now just";

/// A later prompt that starts with one of these is likely to be a request in its own right.
const REQUESTS: &str = "add build change convert create debug fix implement investigate make migrate move refactor rename \
    replace rewrite support update upgrade why";

fn set_of(words: &'static str) -> HashSet<&'static str> {
    words.split_whitespace().collect()
}

static FILLER_SET: LazyLock<HashSet<&str>> = LazyLock::new(|| set_of(FILLERS));
static CHORE_SET: LazyLock<HashSet<&str>> = LazyLock::new(|| set_of(CHORES));

/// Returns the words of a text in lowercase. Numbers, ids, single letters and references are left out, since they do
/// not say what they stand for.
fn words(text: &str) -> impl Iterator<Item = String> {
    let pieces = text.split_whitespace().filter(|word| !is_reference(word));
    let words = pieces.flat_map(|word| word.split(|character: char| !character.is_alphanumeric()));
    words.filter(|word| word.len() > 1 && !is_id(word)).map(str::to_lowercase)
}

fn is_id(word: &str) -> bool {
    word.contains(char::is_numeric) && word.chars().all(|digit| digit.is_ascii_hexdigit() || digit.is_numeric())
}

/// Returns whether a word is an address, a reference such as `shop#65`, a generated path, or a folder in a home.
fn is_reference(word: &str) -> bool {
    let is_in_home = ["/Users/", "/home/", "…/"].iter().any(|home| word.starts_with(home));
    let is_numbered = word.split_once('#').is_some_and(|(_, number)| number.starts_with(char::is_numeric));
    let is_generated = word.split(|part: char| !part.is_alphanumeric()).any(|part| part.len() >= 12 && is_id(part));
    is_generated || is_numbered || word.contains("://") || word.contains("/…") || (is_in_home && !word.contains('.'))
}

fn is_chore(word: &str) -> bool {
    let singulars = [Some(word), word.strip_suffix('s'), word.strip_suffix("es")];
    singulars.into_iter().flatten().any(|word| CHORE_SET.contains(word))
}

/// Counts the words that say what a text is about.
pub fn subject_count(text: &str) -> usize {
    let subjects = words(text).filter(|word| !FILLER_SET.contains(word.as_str()) && !is_chore(word));
    // Chinese and Japanese have no spaces, so a long run of letters is several words.
    subjects.map(|word| if word.is_ascii() { 1 } else { word.chars().count().div_ceil(8) }).sum()
}

/// Returns whether a text asks for some work, even if it does not say on what.
pub fn is_task(text: &str) -> bool {
    let has_work = text.contains(['#', '/']) || words(text).take(50).any(|word| !FILLER_SET.contains(word.as_str()));
    has_work && !is_shell_command(text)
}

/// Returns whether a text has at most one word after its first, apart from options.
fn is_brief(text: &str) -> bool {
    text.split_whitespace().skip(1).filter(|word| !word.starts_with('-')).nth(1).is_none()
}

/// Returns whether a prompt is a short command line, such as `ls -la src` or `git status`.
fn is_shell_command(prompt: &str) -> bool {
    let first = prompt.split_whitespace().next().unwrap_or_default();
    PROGRAMS.split_whitespace().any(|program| program == first) && is_brief(prompt)
}

/// Returns whether a prompt is only a command line, an option or the names of files, and so does not say what is wanted.
pub fn is_fragment(prompt: &str) -> bool {
    let is_option = prompt.trim_start().starts_with("--") && is_brief(prompt);
    let is_file = |word: &str| word.starts_with('@') || (word.is_ascii() && word.contains('/') && word.contains('.'));
    is_option || is_shell_command(prompt) || prompt.split_whitespace().all(is_file)
}

/// Returns whether a prompt starts with a field such as `Worktree: /work/shop`, as a pasted report does. What the user
/// wants then comes much later.
pub fn starts_like_report(prompt: &str) -> bool {
    let mut pieces = prompt.split_whitespace().skip_while(|word| word.starts_with('<') && word.ends_with('>'));
    let has_label = pieces.next().is_some_and(|word| word.ends_with(':'));
    has_label && pieces.next().is_some_and(|value| value.starts_with(['/', '~']) || is_reference(value))
}

fn starts_with_one_of(text: &str, list: &str) -> bool {
    words(text).next().is_some_and(|first| list.split_whitespace().any(|word| word == first))
}

fn is_lone_word(text: &str) -> bool {
    text.is_ascii() && !text.contains(' ')
}

/// Returns whether a commit's subject can serve as a title. That of a merge cannot, nor can a lone word such as "wip".
pub fn is_telling_commit(subject: &str) -> bool {
    subject_count(subject) > 0 && !is_lone_word(subject) && !subject.starts_with("Merge ")
}

/// Returns whether a prompt only makes sense as an answer to what came before it. A lone word may even be a password.
pub fn is_remark(prompt: &str) -> bool {
    is_lone_word(prompt)
        || prompt.starts_with(|first: char| first.is_ascii_digit())
        || starts_with_one_of(prompt, REMARKS)
}

/// Returns whether a prompt in the middle of a session asks for something new.
pub fn is_new_request(prompt: &str) -> bool {
    // "Why did you edit that?" is about the agent's work.
    let asks_about_agent = starts_with_one_of(prompt, "why") && words(prompt).take(3).any(|word| word == "you");
    starts_with_one_of(prompt, REQUESTS) && subject_count(prompt) >= 2 && !asks_about_agent
}
