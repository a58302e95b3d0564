//! Telling text that a machine generated from words and identifiers.
//!
//! Entropy does not separate them, because a long identifier has as much as a short key. The order of the characters
//! does. Each pair of neighbors gets a score, roughly ten times the logarithm of how much likelier that pair is in a
//! random string than in an identifier. Text is random if its pairs add up to more than a threshold.

/// For each letter from `a` to `z`, the letters that often follow it in English and in source code.
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxy",
    "aceijlorsuy",
    "acehiklmorstu",
    "abdeilorstu",
    "abcdefgiklmnopqrstvwxy",
    "aefilorstu",
    "aehilnorsu",
    "aeiortu",
    "abcdefglmnoprstvxz",
    "esw",
    "eils",
    "adefilnopstuy",
    "abdeilmopstu",
    "acdefgiklnopstuvy",
    "abcdfgiklmnoprstuvw",
    "adehiloprstuy",
    "lu",
    "acdefgiklmnoprstuvy",
    "aceghiklmnopqrstuwy",
    "acdefhilmoprstuwy",
    "abcdefgilmnprst",
    "aei",
    "aehinorst",
    "ceipt",
    "enpst",
    "ae",
];

/// The score of each pair of ASCII characters. It is zero unless both are letters or digits.
static PAIR_SCORES: [[i8; 128]; 128] = {
    let mut scores = [[0; 128]; 128];
    let mut pair = 0;
    while pair < 128 * 128 {
        scores[pair / 128][pair % 128] = pair_score((pair / 128) as u8, (pair % 128) as u8);
        pair += 1;
    }
    scores
};

const MIN_RANDOM_LENGTH: usize = 12;
const MIN_SCORE: i32 = 20;
/// A run of letters and digits of this length is judged by itself too, whatever words stand around it.
const MIN_RUN_LENGTH: usize = 16;

/// Whether a machine generated this value, or a long stretch of it.
pub fn looks_random(value: &str) -> bool {
    if value.len() < MIN_RANDOM_LENGTH {
        return false;
    }
    let mut total = 0;
    for run in value.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()) {
        let score = run_score(run);
        if run.len() >= MIN_RUN_LENGTH && (score >= min_score_of_run(run.len()) || is_mixed_hex(run)) {
            return true;
        }
        // Identifiers and paths have more separators than keys do.
        total += score - 8;
    }
    total >= MIN_SCORE
}

/// A name loses about seven points with each character, so a long run that has lost far less is no name.
fn min_score_of_run(length: usize) -> i32 {
    let extra = length.min(64) - MIN_RUN_LENGTH;
    MIN_SCORE - 3 * extra as i32
}

/// Whether this is all letters, in an order that a word may have.
pub fn looks_like_word(part: &str) -> bool {
    part.bytes().all(|byte| byte.is_ascii_alphabetic()) && looks_like_name(part)
}

/// Whether this is likelier an identifier than random. Short or odd text may be neither this nor [`looks_random`].
pub fn looks_like_name(text: &str) -> bool {
    run_score(text.as_bytes()) < 0
}

fn run_score(run: &[u8]) -> i32 {
    run.array_windows()
        .map(|[left, right]| i32::from(PAIR_SCORES[usize::from(left & 127)][usize::from(right & 127)]))
        .sum()
}

/// Hexadecimal has long numbers and few distinct letters, so its pairs often score like those of a name.
fn is_mixed_hex(run: &[u8]) -> bool {
    run.iter().all(u8::is_ascii_hexdigit)
        && run.iter().any(u8::is_ascii_digit)
        && run.iter().any(u8::is_ascii_alphabetic)
}

const fn pair_score(left: u8, right: u8) -> i8 {
    if !left.is_ascii_alphanumeric() || !right.is_ascii_alphanumeric() {
        return 0;
    }
    match (left.is_ascii_digit(), right.is_ascii_digit()) {
        (true, true) => return -3,
        (true, false) => return if right.is_ascii_lowercase() { 16 } else { 8 },
        (false, true) => return 14,
        (false, false) => {}
    }
    if left.is_ascii_lowercase() && right.is_ascii_uppercase() {
        // A new word starts here, so any letter may follow.
        return 12;
    }
    let followers = FOLLOWERS[(left.to_ascii_lowercase() - b'a') as usize].as_bytes();
    let mut is_common = false;
    let mut position = 0;
    while position < followers.len() {
        is_common |= followers[position] == right.to_ascii_lowercase();
        position += 1;
    }
    match (is_common, right.is_ascii_uppercase()) {
        (true, true) => -7,
        (true, false) => -12,
        (false, true) => 20,
        (false, false) => 18,
    }
}
