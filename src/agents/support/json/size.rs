//! Counts the values in a JSON text before it is parsed.
//!
//! A parsed value takes 72 bytes or more, although `0,` is only two bytes of text. A limit on the length of a record
//! therefore says too little about the memory that parsing it will need.

/// Whether the text has more than `max` values.
pub fn has_more_values_than(text: &[u8], max: usize) -> bool {
    // Each value takes at least one byte, so nearly all records are decided by their length alone.
    text.len() > max && count_values(text) > max
}

/// Returns the number of values in the text, if there are so many that they need far more memory than the text itself.
pub fn dense_values(text: &[u8]) -> Option<usize> {
    const MIN_VALUES: usize = 256;
    const MAX_BYTES_PER_VALUE: usize = 8;
    let threshold = MIN_VALUES.max(text.len() / MAX_BYTES_PER_VALUE);
    // This estimate also counts punctuation inside strings, but it is several times faster than the exact count.
    if text.len() <= threshold || count_separators(text) <= threshold {
        return None;
    }
    Some(count_values(text)).filter(|count| *count > threshold)
}

fn starts_value(byte: u8) -> bool {
    (byte == b',') | (byte == b'[') | (byte == b'{')
}

fn count_separators(text: &[u8]) -> usize {
    // The sum of a block fits in a byte, which lets the compiler use vector instructions.
    let count_block = |block: &[u8]| block.iter().fold(0_u8, |sum, byte| sum.wrapping_add(starts_value(*byte).into()));
    text.chunks(128).map(|block| usize::from(count_block(block))).sum()
}

/// Counts the commas and opening brackets outside strings. One of them comes before every value but the outermost.
fn count_values(mut text: &[u8]) -> usize {
    let mut count = 0;
    while let Some(quote) = memchr::memchr(b'"', text) {
        count += count_separators(&text[..quote]);
        text = after_string(&text[quote + 1..]);
    }
    count + count_separators(text)
}

/// Skips to the end of a string whose opening quote has been read.
fn after_string(mut text: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', text) {
        if text[at] == b'"' {
            return &text[at + 1..];
        }
        text = text.get(at + 2..).unwrap_or_default();
    }
    &[]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_inside_strings_is_not_counted() {
        assert_eq!(count_values(br#"{"a":[1,2,{"b":"[,\",{\\"}],"c":"cut, sho"#), 6);
        assert_eq!(dense_values(format!("[\"{}\"]", "0,".repeat(1000)).as_bytes()), None);
        assert_eq!(dense_values(format!("[{}0]", "0,".repeat(1000)).as_bytes()), Some(1001));
    }
}
