//! Recognizes one model under the names that its maker, the clouds and the agents give it.

/// These endings choose a reasoning effort or a release channel, which the price does not depend on.
const VARIANTS: [&str; 12] = [
    "-thinking",
    "-minimal",
    "-low",
    "-medium",
    "-high",
    "-xhigh",
    "-latest",
    "-preview",
    "-instruct",
    "-maas",
    "-v2",
    "-1m",
];
const CLAUDE_FAMILIES: [&str; 3] = ["opus", "sonnet", "haiku"];

/// Returns the names under which to look for a model's price, the most exact first.
pub fn spellings(model: &str) -> Vec<String> {
    let mut name = normalize(model);
    let mut spellings = vec![name.clone()];
    while spellings.len() <= VARIANTS.len()
        && let Some(shorter) = VARIANTS.iter().find_map(|variant| name.strip_suffix(variant))
    {
        name = shorter.to_owned();
        spellings.push(name.clone());
    }
    spellings.extend(["-preview", "-latest"].map(|channel| format!("{name}{channel}")));
    spellings
}

/// Returns a model's name without its provider, its date or a suffix such as `[1m]`, in lowercase and with dashes for
/// dots.
pub fn normalize(model: &str) -> String {
    let lowercase = model.trim().to_lowercase().replace(' ', "-");
    let name = lowercase.rsplit('/').next().and_then(|name| name.split(['[', '@']).next()).unwrap_or_default();
    let name = without_date(without_bedrock_affixes(name.trim_start_matches("databricks-")));
    with_family_first(&name.replace('.', "-"))
}

/// Bedrock writes `us.anthropic.claude-sonnet-4-5-20250929-v1:0`.
fn without_bedrock_affixes(name: &str) -> &str {
    let mut bare = name;
    while let Some((prefix, rest)) = bare.split_once('.')
        && !prefix.contains(char::is_numeric)
        && rest.starts_with(char::is_alphabetic)
    {
        bare = rest;
    }
    let has_affixes = bare.len() < name.len() || name.ends_with(":0");
    match bare.trim_end_matches(":0").rsplit_once("-v") {
        Some((start, "1" | "2")) if has_affixes => start,
        _ => bare,
    }
}

fn without_date(name: &str) -> &str {
    let is_date = |end: &str| end.starts_with("-20") && end.bytes().all(|byte| byte == b'-' || byte.is_ascii_digit());
    let undated = ["-20270131".len(), "-2027-01-31".len()].into_iter().find_map(|length| {
        let (start, end) = name.split_at_checked(name.len().checked_sub(length)?)?;
        is_date(end).then_some(start)
    });
    undated.unwrap_or(name)
}

/// Cursor and some gateways write `claude-4-5-sonnet` for `claude-sonnet-4-5`.
fn with_family_first(name: &str) -> String {
    let mut parts: Vec<&str> = name.split('-').collect();
    if parts[0] == "claude"
        && let Some(position) = parts.iter().position(|part| CLAUDE_FAMILIES.contains(part))
    {
        parts[1..=position].rotate_right(1);
    }
    parts.join("-")
}
