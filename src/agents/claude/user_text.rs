//! Tells what the user typed from what Claude Code put into `user` rows.

use std::borrow::Cow;

use super::rows::Blocks;
use crate::agents::support::user_words;
use crate::model::session::text::element;

/// Elements that the CLI and its editor extensions put in front of a prompt, or in a block beside it.
const INJECTED: [&str; 6] = [
    "system-reminder",
    "system_instruction",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "local-command-caveat",
];

/// The elements that hold a message from another agent, and the lines that may introduce one.
const AGENT_MESSAGES: [&str; 3] = ["teammate-message", "cross-session-message", "agent-message"];
const INTRODUCTIONS: [&str; 2] = ["Another Claude session sent a message", "A peer session sent a message"];

/// What the text of a `user` row turns out to be.
#[derive(Debug, PartialEq)]
pub enum UserText<'a> {
    Prompt(Cow<'a, str>),
    /// A custom command or a skill, as it was typed.
    Command(String),
    /// A built-in command, such as `/clear`.
    Builtin(String),
    /// A `!` command.
    Shell(&'a str),
    /// What a `!` command or a built-in command printed.
    Printed(String),
    /// What a background task reported, or another agent sent.
    Report(String),
    Notice(Cow<'a, str>),
}

/// Returns the text of a message, without what was injected into it.
pub fn text_of<'a>(content: &'a Blocks) -> Cow<'a, str> {
    if content.parts.is_empty() {
        return without_injected(&content.text).into();
    }
    content.joined("\n", |block| Some(without_injected(&block.text)).filter(|text| !text.is_empty()))
}

fn without_injected(mut text: &str) -> &str {
    while let Some(tag) = text.trim_start().strip_prefix('<')
        && let Some(name) = INJECTED.iter().find(|name| tag.starts_with(*name))
        && let Some((_, rest)) = tag.split_once(&format!("</{name}>"))
    {
        text = rest.trim_start();
    }
    text
}

pub fn classify(text: &str) -> UserText<'_> {
    let start = text.trim_start();
    let command = || {
        let name = element(text, "command-name").or(element(text, "command-message")).unwrap_or_default();
        let arguments = element(text, "command-args").unwrap_or_default();
        format!("/{} {}", name.trim().trim_start_matches('/'), arguments.trim()).trim_end().to_owned()
    };
    let printed = |source: &str| {
        let streams = ["stdout", "stderr"].map(|stream| element(text, &format!("{source}-{stream}")));
        UserText::Printed(streams.into_iter().flatten().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n"))
    };
    if start.starts_with("[Request interrupted by user") {
        UserText::Notice("Interrupted by the user".into())
    } else if start.starts_with("<command-message>") {
        UserText::Command(command())
    } else if start.starts_with("<command-name>") {
        let command = command();
        if user_words::sets_goal(&command) { UserText::Command(command) } else { UserText::Builtin(command) }
    } else if ["Operation stopped by hook:", "Stop hook feedback:"].iter().any(|opening| start.starts_with(opening)) {
        UserText::Notice(start.into())
    } else if let Some(messages) = agent_messages(start) {
        UserText::Report(messages)
    } else if start.starts_with("<bash-input>") {
        UserText::Shell(element(text, "bash-input").unwrap_or_default())
    } else if start.starts_with("<bash-std") {
        printed("bash")
    } else if start.starts_with("<local-command-") {
        printed("local-command")
    } else if start.starts_with("<task-notification>") {
        let parts = ["summary", "result"].into_iter().filter_map(|name| element(text, name));
        UserText::Report(parts.collect::<Vec<_>>().join("\n"))
    } else {
        UserText::Prompt(without_paste_tags(text))
    }
}

/// Returns the messages in a text that other agents sent, each after the name of its sender. Returns `None` for any other
/// text, such as a prompt that only mentions such a message.
fn agent_messages(text: &str) -> Option<String> {
    let is_introduced = INTRODUCTIONS.iter().any(|line| text.starts_with(line));
    let body = text.split_once(":\n").filter(|_| is_introduced).map(|(_, body)| body.trim_start());
    let mut rest = body.unwrap_or(text);
    let mut messages = Vec::new();
    while let Some(tag) = rest.strip_prefix('<')
        && let Some(name) = AGENT_MESSAGES.iter().find(|name| tag.starts_with(*name))
        && let Some((element, after)) = tag.split_once(&format!("</{name}>"))
        && let Some((attributes, message)) = element.split_once("\">").or_else(|| element.split_once('>'))
    {
        let sender = attributes.split('"').nth(1).unwrap_or("another agent");
        messages.push(format!("from {sender}: {}", message.trim()));
        rest = after.trim_start();
    }
    if messages.is_empty() { body.map(str::to_owned) } else { Some(messages.join("\n\n")) }
}

fn without_paste_tags(text: &str) -> Cow<'_, str> {
    const TAG: &str = "pasted_content id=\"";
    if !text.contains(TAG) {
        return text.into();
    }
    let mut pieces = text.split('<');
    let mut whole = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.trim_start_matches('/').strip_prefix(TAG).and_then(|rest| rest.split_once("\">")) {
            Some((_, rest)) => whole.push_str(rest),
            None => whole.extend(["<", piece]),
        }
    }
    whole.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_paste_is_shown_without_its_tags() {
        let classified = classify("See <pasted_content id=\"7\">a <b> c</pasted_content id=\"7\"> here");
        assert_eq!(classified, UserText::Prompt("See a <b> c here".into()));
    }

    #[test]
    fn reminders_in_front_of_a_prompt_are_dropped() {
        assert_eq!(without_injected("<system-reminder>x</system-reminder>\n<div> is broken"), "<div> is broken");
    }
}
