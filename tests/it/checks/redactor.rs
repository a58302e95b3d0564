//! No text keeps a secret beside it from being removed, and text is changed only where something was removed.

use everywhere::model::redact::{MARK, Redactor};
use everywhere::model::session::{Call, Session, ToolKind, Turn, TurnKind};
use serde_json::{Value, json};

const SECRET: &str = concat!("ghp", "_Zq8vLk2Pw9XyT4m", "B7nC1dF5gH3jK6sA0eR2u");

pub fn check(text: &str) {
    let (before, after) = text.split_at(text.floor_char_boundary(text.len() / 2));
    let planted = format!("{before} {SECRET} {after}");
    let keeps_secret = |clean: &str| clean.contains(&SECRET[8..24]) && !text.contains(&SECRET[8..24]);

    for mut redactor in [Redactor::default(), Redactor::for_session(&session_of(before, after))] {
        let clean = redactor.text(text);
        assert!(if redactor.removed == 0 { clean == text } else { clean.contains(MARK) }, "{clean:?}");

        let clean = redactor.text(&planted);
        assert!(!keeps_secret(&clean), "{clean:?}");

        let structured = serde_json::from_str(text).unwrap_or(text.split(' ').collect());
        let input = Value::Array(vec![structured, planted.as_str().into()]);
        let clean = redactor.fields(&input, &mut |redactor, text| redactor.text(text).into_owned());
        assert!(!keeps_secret(&clean.to_string()), "{clean}");
    }
}

/// A session in which learning reads the text as a prompt, as a command and as the output of two commands.
fn session_of(command: &str, output: &str) -> Session {
    let mut reply = Turn::new(TurnKind::Reply, None, "");
    for command in [command, "gh auth token"] {
        let call = Call::new("call", "shell", ToolKind::Shell, json!({"command": command}));
        reply.calls.push(Call { output: Some(output.into()), ..call });
    }
    let prompt = Turn::new(TurnKind::Prompt, None, format!("{command}{output}"));
    Session { turns: vec![prompt, reply], ..Session::default() }
}
