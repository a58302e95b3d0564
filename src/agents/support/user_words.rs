//! Finds what the user typed where an agent does not store it as a prompt: the reason for refusing a call or a plan,
//! the answers to the model's questions, and a goal.

use serde_json::Value;

use crate::model::session::{Recorder, ToolKind, Turn, TurnKind};

/// How an agent words the result of a call that the user refused with a reason.
struct Refusal {
    /// The result starts with this. The reason follows `before_reason`, and runs up to any of [`AFTER_REASON`].
    opening: &'static str,
    before_reason: &'static str,
}

const REFUSALS: [Refusal; 7] = [
    // Claude Code.
    Refusal { opening: "The user doesn't want to proceed", before_reason: "he user said:" },
    Refusal { opening: "Permission for this tool use was denied.", before_reason: "he user said:" },
    // Gemini CLI.
    Refusal { opening: "Plan rejected.", before_reason: "User feedback:" },
    // Copilot CLI.
    Refusal { opening: "The user rejected this tool call.", before_reason: "User feedback:" },
    // Kimi Code.
    Refusal { opening: "User rejected the plan.", before_reason: "Feedback:" },
    Refusal { opening: "Tool \"", before_reason: "the user rejected the approval request. Reason:" },
    Refusal { opening: "Tool \"", before_reason: "the user rejected the approval request. User feedback:" },
];

const AFTER_REASON: [&str; 5] = [
    "\n\nNote: The user's next message",
    "\n\n<system-reminder>",
    "The plan is stored at: ",
    " Try a different approach — ",
    "\nAuto Review had escalated",
];

/// Gives a call its output, like [`Recorder::result`], and adds the user's words in that output as a remark.
pub fn record_result(recorder: &mut Recorder, id: &str, output: &str, failed: bool) {
    recorder.result(id, output, failed);
    // A result may be written before its call.
    let kind = recorder.call_mut(id).map(|call| call.kind);
    // A tool that ran can print anything, and that must not pass for the user's words.
    let may_be_refusal = failed || kind == Some(ToolKind::Plan);
    let words = match kind {
        _ if may_be_refusal => reason_for_refusal(output),
        Some(ToolKind::Ask) => answers(output),
        None => quoted_answers(output),
        Some(_) => None,
    };
    let Some(words) = words.as_deref().map(str::trim).filter(|words| !words.is_empty()) else { return };
    let last = recorder.turns().last();
    // Some agents write a result more than once.
    if !last.is_some_and(|last| last.kind == TurnKind::Remark && last.text == words) {
        let time = last.and_then(|last| last.time);
        recorder.push(Turn::new(TurnKind::Remark, time, words));
    }
}

fn reason_for_refusal(output: &str) -> Option<String> {
    let mut known = REFUSALS.iter().filter(|refusal| output.starts_with(refusal.opening));
    let (_, rest) = known.find_map(|refusal| output.split_once(refusal.before_reason))?;
    let reason = up_to_any(rest, &AFTER_REASON).trim();
    // Claude Code writes this in the user's place, and lists the answers so far below it.
    if reason.starts_with("The user wants to clarify") || reason.starts_with("The user has indicated they have") {
        return Some(as_lines(reason.lines().filter_map(|line| line.trim_start().strip_prefix("Answer: "))));
    }
    Some(reason.to_owned())
}

/// Returns the answers in the result of a question, one on each line, without the questions.
fn answers(output: &str) -> Option<String> {
    const OPENINGS: [&str; 3] = ["User selected:", "User responded:", "The user responded:"];
    if let Some(answer) = OPENINGS.iter().find_map(|opening| output.strip_prefix(opening)) {
        return Some(answer.to_owned());
    }
    // Qwen Code puts the heading of its question before each answer.
    if let Some(list) = output.strip_prefix("User has provided the following answers:") {
        return Some(as_lines(list.split("\n**").filter_map(|item| Some(item.split_once("**: ")?.1))));
    }
    if let Ok(result) = super::json::parse::<Value>(output.as_bytes()) {
        let mut answers = Vec::new();
        collect_answers(result.get("answers")?, &mut answers);
        return Some(as_lines(answers));
    }
    quoted_answers(output)
}

/// Collects answers that are listed, or keyed by their questions, at any depth.
fn collect_answers<'a>(value: &'a Value, answers: &mut Vec<&'a str>) {
    match value {
        // Codex marks what was typed beside a choice.
        Value::String(answer) => answers.push(answer.strip_prefix("user_note: ").unwrap_or(answer)),
        Value::Array(items) => items.iter().for_each(|item| collect_answers(item, answers)),
        Value::Object(fields) if fields.contains_key("question") => collect_answers(&value["answer"], answers),
        Value::Object(fields) => fields.values().for_each(|field| collect_answers(field, answers)),
        _ => {}
    }
}

/// Reads Claude Code's `"question"="answer", "question"="answer"`, in which nothing is escaped. A preview of the chosen
/// option and the user's notes may follow each answer.
fn quoted_answers(output: &str) -> Option<String> {
    const OPENINGS: [&str; 3] =
        ["User has answered your questions: ", "Your questions have been answered: ", "The user answered: "];
    const CLOSINGS: [&str; 2] = [". You can now continue with", ". Read the answers carefully"];
    let list = up_to_any(OPENINGS.iter().find_map(|opening| output.strip_prefix(opening))?, &CLOSINGS);
    let is_answer = |at: &usize| list[*at..].starts_with('"') || list[*at..].starts_with("(no option selected)");
    let starts: Vec<usize> = list.match_indices("\"=").map(|(at, sign)| at + sign.len()).filter(is_answer).collect();
    let mut answers = Vec::new();
    for (position, &start) in starts.iter().enumerate() {
        let mut item = &list[start..];
        if let Some(next) = starts.get(position + 1) {
            let with_question = &list[start..*next];
            let question = with_question.rfind("\", \"").map(|at| at + 1).or_else(|| with_question.rfind(", \""));
            item = &with_question[..question.unwrap_or(with_question.len())];
        }
        let (chosen, notes) = item.split_once(" user notes: ").or(item.split_once(" notes: ")).unwrap_or((item, ""));
        let chosen = up_to_any(chosen, &[" selected preview:"]).strip_prefix('"').unwrap_or_default();
        answers.extend([chosen.strip_suffix('"').unwrap_or(chosen), notes]);
    }
    Some(as_lines(answers))
}

fn up_to_any<'a>(text: &'a str, endings: &[&str]) -> &'a str {
    &text[..endings.iter().filter_map(|ending| text.find(ending)).min().unwrap_or(text.len())]
}

fn as_lines<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    texts.into_iter().map(str::trim).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Returns whether a built-in command gives the agent a task, as `/goal Port the parser` does and `/goal clear` does not.
pub fn sets_goal(command: &str) -> bool {
    const CONTROLS: [&str; 9] = ["clear", "stop", "off", "reset", "none", "cancel", "pause", "resume", "status"];
    command.strip_prefix("/goal ").is_some_and(|goal| !CONTROLS.contains(&goal.trim()))
}

/// Returns whether a session that a program started has a person in it, as when an editor drives the agent through its
/// SDK. A script gives one task, or feeds the agent markup. A person comes back with more to say.
pub fn is_conversation(turns: &[Turn]) -> bool {
    let is_typed = |turn: &&Turn| turn.kind.is_from_user() && !turn.text.starts_with(['<', '{']);
    turns.iter().filter(is_typed).nth(1).is_some()
}
