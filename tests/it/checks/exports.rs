//! No message gets a tag, an image or a control character into an export.

use everywhere::features::present::{html, markdown};
use everywhere::features::privacy::View;
use everywhere::model::session::{Call, Session, ToolKind, Turn, TurnKind};
use pulldown_cmark::{Event, Parser, Tag};
use serde_json::json;

/// Those of the page itself, and those that formatting gives.
const TAGS: &str = "!DOCTYPE html head meta title style body dl dt dd section header time details summary b span \
    p br hr h1 h2 h3 h4 h5 h6 em strong del code pre blockquote ul ol li table thead tbody tr th td";

/// With this text in every place of a session.
pub fn check(text: &str) {
    let mut turns = [TurnKind::Prompt, TurnKind::Shell, TurnKind::Reply].map(|kind| Turn::new(kind, None, text));
    let call = Call::new("call", text, ToolKind::Other, json!({"text": text}));
    (turns[2].reasoning, turns[2].calls) = (text.to_owned(), vec![Call { output: Some(text.into()), ..call }]);
    check_session(&Session { turns: turns.into(), ..Session::default() });
}

pub fn check_session(session: &Session) {
    let [page, document] = super::with_demo(|history, catalog| {
        [html::write, markdown::write].map(|write| {
            let mut out = Vec::new();
            write(&mut out, &View::raw(history, history.catalog().unwrap()), catalog.first().unwrap(), session)
                .unwrap();
            String::from_utf8(out).unwrap()
        })
    });
    for export in [&page, &document] {
        assert!(!export.contains(|it: char| it.is_control() && !"\n\t".contains(it)), "{export:?}");
    }
    for tag in page.split('<').skip(1).filter_map(|rest| rest.trim_start_matches('/').split([' ', '>']).next()) {
        assert!(TAGS.split(' ').any(|known| known == tag), "<{tag}> is in {page}");
    }
    for event in Parser::new_ext(&document, markdown::OPTIONS) {
        let acts = matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }));
        assert!(!acts, "{event:?} is in {document}");
    }
}
