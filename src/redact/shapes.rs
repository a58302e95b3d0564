//! Secrets that can be told by their shape.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::assignments::is_placeholder;

/// Each with a sample that it must match. `~` keeps a sample from looking real to a scanner.
const KEYS: &[(&str, &str)] = &[
    (r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}", "AKIA~IOSFODNN7EXAMPLE"),
    (r"gh[pousr]_[A-Za-z0-9]{20,}", "ghp_~0123456789abcdefghijklmnopqrstuvwxyz"),
    (r"github_pat_\w{20,}", "github_pat_~11AAAAAAA0_0123456789abcdefghij"),
    (r"gl(?:pat|dt|rt|ptt)-[\w.-]{19,}\w", "glpat-~0123456789abcdefghij"),
    (r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}", "sk-ant-~api03-0123456789abcdefghij"),
    (r"sk-[A-Za-z0-9]{20,}", "sk-~0123456789abcdefghijklmn"),
    (r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}", "sk_live_~0123456789abcdefghij"),
    (r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}", "xoxb-~1234-5678-abcdefgh"),
    (r"hooks\.slack\.com/(?:services|workflows)/[\w/]{20,}", "hooks.slack.com/~services/T000/B000/0123456789abcdef"),
    (r"discord(?:app)?\.com/api/webhooks/\d+/[\w-]{20,}", "discord.com/api/~webhooks/1/0123456789abcdefghij"),
    (r"AIza[\w-]{30,}", "AIza~0123456789abcdefghijklmnopqrstuvwxy"),
    (r"(?:GOCSPX-|ya29\.)[\w.-]{19,}\w", "ya29.~0123456789abcdefghij"),
    (
        r"(?:npm|hf|gsk|r8|sbp|shp(?:at|ss|ca)|do[por]_v1|lin_api|ntn)_[A-Za-z0-9]{30,}",
        "npm_~0123456789abcdefghijklmnopqrstuvwxyz",
    ),
    (r"(?:xai|pplx)-[A-Za-z0-9]{32,}", "xai-~0123456789abcdefghijklmnopqrstuv"),
    (r"(?:pypi-AgE|dckr_pat_|tskey-|hv[sb]\.|AGE-SECRET-KEY-1)[\w-]{20,}", "dckr_pat_~0123456789abcdefghij"),
    (r"SG\.[\w-]{16,}\.[\w-]{16,}", "SG.~0123456789abcdef.0123456789abcdef"),
    (r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{8,}", "eyJ~hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"),
];

/// The secret is the first group.
const IN_CONTEXT: &[&str] = &[
    r#"://[^\s/:@"'<>]*:([^\s/"'<>]+)@[\w\[]"#,
    r"://([\w-]{20,})(?::(?:x-oauth-basic)?)?@\w",
    r#"(?i)authorization\\?["']?\]?\s?[:=,]\s*\\?["'`]?(?:(?:bearer|basic|token|digest|negotiate|apikey|api-key|bot) +([\w.~+/=:-]{4,}))"#,
    r#"(?i)authorization\\?["']?: *\\?["']?([\w.~+/=-]*\d[\w.~+/=-]{7,})"#,
    r"Bearer +([\w.~+/=-]*\d[\w.~+/=-]{15,})",
    r#"[Cc]ookie: *([\w.-]+=[^\r\n"']{6,})"#,
    r#"curl [^\n|;]*?(?:-u|--user)[ =]["']?[^\s:"']+:([^\s"']+)"#,
    r#"--(?:password|token|api-key|secret|client-secret) +["']?([\w.~+/=!@#%^&*]*\d[\w.~+/=!@#%^&*-]*)"#,
    r"[?&](?:sig|signature|X-Amz-Signature|key|code)=([\w%.~+/-]{20,})",
];

fn compile(pattern: &str) -> Option<Regex> {
    RegexBuilder::new(pattern).unicode(false).build().ok()
}

static ANY_KEY: LazyLock<Option<Regex>> =
    LazyLock::new(|| compile(&KEYS.iter().map(|(pattern, _)| *pattern).collect::<Vec<_>>().join("|")));
static CONTEXTS: LazyLock<Vec<Regex>> =
    LazyLock::new(|| IN_CONTEXT.iter().filter_map(|pattern| compile(pattern)).collect());

pub fn find(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    // In JSON that is quoted as text, a key may follow an escaped newline.
    let starts_word = |key: &Range<usize>| !matches!(bytes[..key.start], [.., before, last] if last.is_ascii_alphanumeric() && before != b'\\');
    let mut secrets: Vec<_> =
        ANY_KEY.iter().flat_map(|keys| keys.find_iter(bytes)).map(|key| key.range()).filter(starts_word).collect();
    let in_context = CONTEXTS
        .iter()
        .flat_map(|pattern| pattern.captures_iter(bytes))
        .filter_map(|found| Some(found.get(1)?.range()));
    secrets.extend(in_context.filter(|secret| text.get(secret.clone()).is_some_and(|secret| !is_placeholder(secret))));
    private_keys(text, &mut secrets);
    secrets
}

/// Output is often cut, so a block may lack either end. Code that only names the two lines has no key between them.
fn private_keys(text: &str, secrets: &mut Vec<Range<usize>>) {
    const FURTHEST: usize = 16 << 10;
    let is_base64 = |character: char| character.is_ascii_alphanumeric() || "+/=".contains(character);
    let has_key = |text: &str| {
        text.split(|character| !is_base64(character)).any(|run| run.len() >= 16 && run.contains(char::is_uppercase))
    };
    let ends_in_key = |line: &str| {
        line.trim_end().rsplit(|character| !is_base64(character)).next().is_some_and(|run| run.len() >= 16)
    };
    let mut done = 0;
    for (at, name) in text.match_indices("PRIVATE KEY") {
        let (before, after) = (&text[text.ceil_char_boundary(at.saturating_sub(32))..at], at + name.len());
        let (Some(dashes), Some(rest)) =
            (before.rfind("-----"), text[after..].trim_start_matches(" BLOCK").strip_prefix("-----"))
        else {
            continue;
        };
        let (start, end) = (at - before.len() + dashes, text.len() - rest.len());
        if start < done {
            continue;
        } else if text[start..].starts_with("-----BEGIN") {
            let near = &rest[..rest.floor_char_boundary(FURTHEST)];
            let closing =
                near.find("-----END").and_then(|close| Some(close + 8 + near[close + 8..].find("-----")? + 5));
            let lines = || {
                near.split_inclusive('\n').enumerate().take_while(|(number, line)| *number == 0 || ends_in_key(line))
            };
            let length = closing.unwrap_or_else(|| near[..lines().map(|(_, line)| line.len()).sum()].trim_end().len());
            done = end + length;
            secrets.extend(has_key(&rest[..length]).then_some(start..done));
        } else {
            let near = &text[text.ceil_char_boundary(start.saturating_sub(FURTHEST).max(done))..start];
            // The last line of a key may be short.
            let lines = near
                .split_inclusive('\n')
                .rev()
                .enumerate()
                .take_while(|(number, line)| *number < 1 + usize::from(!near.ends_with('\n')) || ends_in_key(line));
            let length: usize = lines.map(|(_, line)| line.len()).sum();
            done = end;
            secrets.extend(has_key(&near[near.len() - length..]).then_some(start - length..end));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles_and_finds_its_sample_whole() {
        assert_eq!(CONTEXTS.len(), IN_CONTEXT.len());
        for (pattern, sample) in KEYS {
            let text = format!("use ({}).", sample.replace('~', ""));
            assert_eq!(find(&text).first(), Some(&(5..text.len() - 2)), "{pattern}");
        }
    }
}
