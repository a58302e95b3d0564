//! The tokenizer, which the index and queries share.
//!
//! A word is a run of letters, digits and underscores. It is folded, which removes case, accents and underscores. So
//! `parseConfig` and `PARSE_CONFIG` are the same word, and each also has the parts `parse` and `config`. In scripts
//! that are written without spaces, every character is a word.

use std::ops::Range;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

/// A longer word is cut to about this length when it is folded.
pub const MAX_WORD_BYTES: usize = 64;
/// A longer word is encoded data rather than an identifier, and is not split into parts.
const MAX_IDENTIFIER_BYTES: usize = 128;

/// Finds the runs of bytes that may hold words: ASCII letters, digits, `_` and all that is not ASCII.
/// This sees every byte of every transcript, so it classifies 64 at a time, in a form that compilers vectorize.
#[inline]
pub fn for_each_run(text: &str, mut visit: impl FnMut(Range<usize>)) {
    let (blocks, rest) = text.as_bytes().as_chunks::<64>();
    let mut last = [b' '; 64];
    last[..rest.len()].copy_from_slice(rest);
    // This is the start of a run that continues from an earlier block.
    let mut open = None;
    for (number, block) in blocks.iter().chain([&last]).enumerate() {
        let base = number * 64;
        // Each mask has one bit for each byte of the block.
        let inside = word_bytes(block);
        let follows_word_byte = (inside << 1) | u64::from(open.is_some());
        let mut starts = inside & !follows_word_byte;
        let mut ends = !inside & follows_word_byte;
        // This removes the lowest set bit, and returns its position in the text.
        let next = |bits: &mut u64| {
            let at = base + bits.trailing_zeros() as usize;
            *bits &= bits.wrapping_sub(1);
            at
        };
        while ends != 0 {
            let start = open.take().unwrap_or_else(|| next(&mut starts));
            visit(start..next(&mut ends));
        }
        if starts != 0 {
            open = Some(next(&mut starts));
        }
    }
}

#[inline(always)]
pub fn is_word_byte(byte: u8) -> bool {
    let letter = (byte | 0x20).wrapping_sub(b'a') < 26;
    let digit = byte.wrapping_sub(b'0') < 10;
    letter | digit | (byte == b'_') | (byte >= 0x80)
}

/// Returns a mask in which bit `n` is set if byte `n` may be part of a word.
#[inline]
fn word_bytes(block: &[u8; 64]) -> u64 {
    let mut flags = [0_u8; 64];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from(is_word_byte(byte));
    }
    // The multiplication gathers the low bits of eight bytes into one byte.
    let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks::<8>().0.iter().enumerate().fold(0, |mask, (at, eight)| mask | (gather(eight) << (at * 8)))
}

/// Calls `visit` with the byte range of each word.
pub fn for_each_word(text: &str, mut visit: impl FnMut(Range<usize>)) {
    for_each_run(text, |run| {
        if text.as_bytes()[run.clone()].is_ascii() {
            return visit(run);
        }
        let mut start = run.start;
        for (at, character) in text[run.clone()].char_indices() {
            let at = run.start + at;
            let alone = stands_alone(character);
            if alone || !(character.is_alphanumeric() || character == '_' || is_combining_mark(character)) {
                let end = at + character.len_utf8();
                if start < at {
                    visit(start..at);
                }
                if alone {
                    visit(at..end);
                }
                start = end;
            }
        }
        if start < run.end {
            visit(start..run.end);
        }
    });
}

/// Returns whether a character is a word by itself, as in Thai, Lao, Burmese, Khmer, kana, Han and Hangul.
fn stands_alone(character: char) -> bool {
    let spaceless = matches!(character, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
        | '\u{3005}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ff9d}'
        | '\u{20000}'..='\u{323af}');
    spaceless && character.is_alphanumeric() && !is_combining_mark(character)
}

/// Whether a word is ASCII letters and digits, with no capital after the first, and so has no parts.
#[inline]
pub fn is_simple(word: &[u8]) -> bool {
    let is_lower_or_digit = |byte: &u8| byte.is_ascii_lowercase() | byte.is_ascii_digit();
    matches!(word, [first, rest @ ..] if word.len() <= MAX_WORD_BYTES && first.is_ascii_alphanumeric() && rest.iter().all(is_lower_or_digit))
}

/// Appends the folded form of a word, which is empty for `___`.
pub fn fold(word: &str, folded: &mut String) {
    let start = folded.len();
    let limit = folded.len() + MAX_WORD_BYTES;
    if word.len() <= MAX_WORD_BYTES && word.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        folded.push_str(word);
        return folded[start..].make_ascii_lowercase();
    }
    for character in word.chars() {
        match character {
            _ if folded.len() >= limit => break,
            '_' => {}
            _ if character.is_ascii() => folded.push(character.to_ascii_lowercase()),
            // Kana and Hangul are not decomposed, because their marks and components are not accents.
            '\u{3005}'..='\u{d7af}' if stands_alone(character) => folded.push(character),
            _ => decompose_compatible(character, |base| {
                for lower in base.to_lowercase().filter(|lower| lower.is_alphanumeric() && !is_combining_mark(*lower)) {
                    match lower {
                        'ß' => folded.push_str("ss"),
                        'æ' => folded.push_str("ae"),
                        'œ' => folded.push_str("oe"),
                        'ø' => folded.push('o'),
                        'ł' => folded.push('l'),
                        'đ' => folded.push('d'),
                        'ı' => folded.push('i'),
                        'ς' => folded.push('σ'),
                        _ => folded.push(lower),
                    }
                }
            }),
        }
    }
}

/// Splits `HTTPServer_v2` into `HTTP`, `Server` and `v2`. A word with no such boundaries is its only part.
pub fn for_each_part(word: &str, mut visit: impl FnMut(Range<usize>)) {
    let bytes = word.as_bytes();
    let mut start = 0;
    if bytes.len() > MAX_IDENTIFIER_BYTES {
        return visit(0..bytes.len());
    }
    for at in 0..bytes.len() {
        let is_case_boundary = at > start
            && bytes[at].is_ascii_uppercase()
            && (bytes[at - 1].is_ascii_lowercase()
                || bytes[at - 1].is_ascii_digit()
                // The `s` of `URLs` starts no part.
                || (bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase) && &bytes[at + 1..] != b"s"));
        if is_case_boundary || bytes[at] == b'_' {
            if start < at {
                visit(start..at);
            }
            start = if is_case_boundary { at } else { at + 1 };
        }
    }
    if start < bytes.len() {
        visit(start..bytes.len());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn words(text: &str) -> Vec<String> {
        let mut all = Vec::new();
        for_each_word(text, |word| {
            all.push(String::new());
            fold(&text[word], all.last_mut().unwrap());
        });
        all
    }

    #[test]
    fn words_lose_case_accents_and_underscores() {
        assert_eq!(
            words("Crème brûlée→PARSE_config(x), Straße ｆｕｌｌ"),
            ["creme", "brulee", "parseconfig", "x", "strasse", "full"]
        );
        assert_eq!(words("cafe\u{301}"), ["cafe"]);
    }

    #[test]
    fn scripts_without_spaces_have_a_word_per_character() {
        assert_eq!(words("日本語版をadd。한국"), ["日", "本", "語", "版", "を", "add", "한", "국"]);
    }

    #[test]
    fn names_split_at_humps_and_underscores() {
        for (word, expected) in
            [("HTTPServer_v2", "HTTP Server v2"), ("__init__", "init"), ("URLs", "URLs"), ("utf8Decode", "utf8 Decode")]
        {
            let mut parts = Vec::new();
            for_each_part(word, |part| parts.push(&word[part]));
            assert_eq!(parts.join(" "), expected);
        }
    }

    proptest! {
        #[test]
        fn runs_are_those_of_a_plain_scan(text in "[a-zA-Z0-9_ .é\n@\\[`{/:]{0,300}") {
            let mut runs = Vec::new();
            for_each_run(&text, |run| runs.push(&text[run]));
            let separates = |character: char| character.is_ascii() && !character.is_ascii_alphanumeric() && character != '_';
            prop_assert_eq!(runs, text.split(separates).filter(|run| !run.is_empty()).collect::<Vec<_>>());
        }
    }
}
