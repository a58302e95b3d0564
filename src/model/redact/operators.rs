//! What may stand between a name and its value.

/// How a name is joined to its value.
#[derive(Clone, Copy)]
pub enum Form {
    /// `name = value`, `name: value` and the like.
    Assigned,
    /// `name value`
    NextWord,
    /// `"name", "value"`
    NextArgument,
    /// `name("value")`
    Call,
    /// `env.NAME || "value"`
    Fallback,
    /// `<name>value</name>`
    Element,
    /// `| name | value |` and `name,value`
    Cell,
    /// The name is itself a value, and a field called `value` or `default` comes later.
    Record,
}

/// What follows a name up to its value, if anything that leads to a value does.
pub fn operator(following: &str) -> Option<(&str, Form)> {
    let up_to =
        |rest: &str, form| Some((&following[..following.len() - rest.trim_start_matches([' ', '\t']).len()], form));
    // Markdown may have the colon inside a bold label or outside.
    if let Some(rest) = following.strip_prefix("**:").or_else(|| following.strip_prefix(":**")) {
        return up_to(rest, Form::Assigned);
    }
    let unquoted = following.trim_start_matches('\\').strip_prefix(['"', '\'']);
    let closed = unquoted.unwrap_or(following);
    let spaced = closed.strip_prefix(']').unwrap_or(closed).trim_start_matches([' ', '\t']);
    if let Some(rest) = spaced.strip_prefix(':') {
        // The name may have a type, as in `password: str = "…"`.
        let annotation = rest.trim_start_matches([' ', '&']).trim_start_matches("'static ");
        let after_type = ["string", "String", "str"].iter().find_map(|name| annotation.strip_prefix(name));
        let after_equals = after_type.and_then(|rest| rest.trim_start_matches(' ').strip_prefix('='));
        return up_to(after_equals.or_else(|| rest.strip_prefix('=')).unwrap_or(rest), Form::Assigned);
    }
    if let Some(rest) = ["=>", "=", "?=", "string =", "："].iter().find_map(|sign| spaced.strip_prefix(sign)) {
        return up_to(rest, Form::Assigned);
    }
    let called = spaced.trim_start_matches([')', ' ']);
    if let Some(rest) = called.strip_prefix("or ").filter(|_| spaced.starts_with(')')) {
        return up_to(rest, Form::Fallback);
    }
    if let Some(rest) =
        ["||", "??", "?:", ".unwrap_or(", ".fill(", ".type("].iter().find_map(|sign| called.strip_prefix(sign))
    {
        return up_to(rest, Form::Fallback);
    }
    if let Some(rest) = spaced.trim_start_matches(['`', '*', ' ']).strip_prefix(['|', '│']) {
        return up_to(rest, Form::Cell);
    }
    match (unquoted, following.bytes().next()?) {
        (Some(rest), _) => match rest.strip_prefix(',') {
            Some(rest) => up_to(rest, Form::NextArgument),
            None => up_to(rest, Form::Record),
        },
        (None, b'>') => up_to(&following[1..], Form::Element),
        (None, b'(') if following[1..].starts_with(['"', '\'']) => up_to(&following[1..], Form::Call),
        (None, b',') if !following[1..].starts_with([' ', '\n']) => up_to(&following[1..], Form::Cell),
        (None, b'<' | b'\n' | b'\r') => up_to(following, Form::Record),
        (None, b' ' | b'\t') => up_to(spaced.strip_prefix("is ").unwrap_or(spaced), Form::NextWord),
        _ => None,
    }
}
