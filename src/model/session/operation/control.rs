//! Works out which commands of a script are sure to have run exactly once.

use super::expansion::Command;
use super::script::program;
use crate::model::session::shell::Joint;

/// These programs are taken to succeed, so that what follows them after `&&` runs.
const RELIABLE: [&str; 14] =
    ["", "cd", "pushd", "popd", "mkdir", "cat", "tee", "echo", "printf", "touch", "chmod", "rm", "mv", "cp"];

/// A compound command that is open, or the script itself.
#[derive(Default)]
struct Block {
    /// Whether its commands may not run, or may run many times.
    is_uncertain: bool,
    /// Whether that holds for the latest command in it.
    is_latest_uncertain: bool,
    /// Whether the current list of commands, joined by `&&` and `||`, may have failed so far.
    may_have_failed: bool,
    nesting: usize,
}

/// Returns for each command whether it ran exactly once. `succeeded` says whether the script's exit code was zero.
pub fn ran_once(commands: &[Command], succeeded: bool) -> Vec<bool> {
    // The exit code is that of the last list, so a success shows that all of its steps ran, unless it has a `||`.
    let last_list = commands.iter().rposition(|it| matches!(it.written.joint, Joint::None | Joint::Or));
    let proven_from = last_list.filter(|at| succeeded && commands[*at].written.joint == Joint::None);
    let mut outer: Vec<Block> = Vec::new();
    let mut block = Block::default();
    let mut is_function_body = false;
    let mut has_lost_track = false;
    let mut answers = Vec::new();
    for (at, command) in commands.iter().enumerate() {
        let written = &command.written;
        while block.nesting > written.nesting {
            block = outer.pop().unwrap_or_default();
        }
        let is_proven = proven_from.is_some_and(|first| at >= first);
        let may_be_skipped = match written.joint {
            Joint::None => false,
            Joint::Pipe => block.is_latest_uncertain,
            Joint::And => block.may_have_failed && !is_proven,
            Joint::Or => true,
        };
        let name = program(&command.words);
        let mut is_uncertain = block.is_uncertain || may_be_skipped || is_function_body;
        block.is_latest_uncertain = is_uncertain;
        block.may_have_failed = is_uncertain || !RELIABLE.contains(&name);
        is_function_body = written.names_function || written.words[0] == "function" && written.words.len() == 2;

        let mut open = |block: &mut Block, is_uncertain: bool| {
            let inner = Block { is_uncertain, nesting: written.nesting, ..Block::default() };
            outer.push(std::mem::replace(block, inner));
        };
        if written.nesting > block.nesting {
            block.may_have_failed = true;
            open(&mut block, is_uncertain);
            block.may_have_failed = !RELIABLE.contains(&name);
        }
        for word in &written.words {
            match word.as_str() {
                "if" | "while" | "until" | "for" | "select" | "case" => {
                    is_uncertain = true;
                    open(&mut block, true);
                }
                "function" if !is_function_body => open(&mut block, true),
                "{" => open(&mut block, is_uncertain),
                "then" | "else" | "elif" | "do" | "!" | "time" => {}
                _ => break,
            }
        }
        if matches!(&*written.words[0], "fi" | "done" | "esac" | "}") {
            block = outer.pop().unwrap_or_default();
            block.may_have_failed = true;
        }
        answers.push(!is_uncertain && !has_lost_track);
        has_lost_track |= match name {
            "exit" => !(succeeded && exits_with_failure(command)),
            "cd" | "pushd" => is_uncertain && written.nesting == 0,
            _ => false,
        };
    }
    answers
}

/// Matches `exit 1` and `|| exit`.
fn exits_with_failure(exit: &Command) -> bool {
    exit.words.get(1).map_or(exit.written.joint == Joint::Or, |code| code.text != "0" && !code.is_dynamic)
}
