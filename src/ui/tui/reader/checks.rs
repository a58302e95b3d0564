//! What holds for the drawing of any Markdown. The property test here and the fuzzer in `tests/fuzz` share it.

use foldhash::HashMap;
use ratatui::style::Style;

use super::canvas::Canvas;
use super::{Needle, markdown};
use crate::features::present::syntax;
use crate::model::session::text;
use crate::ui::tui::styled::Styled;
use crate::ui::tui::theme::{ColorDepth, Theme};

/// Every row fits and has no control characters, before its code is highlighted and after.
pub fn check(message: &str) {
    let theme = Theme { light: false, depth: ColorDepth::True };
    let needle = Needle::text("a");
    let message = text::strip_controls(message);
    let mut highlighted = HashMap::default();
    for width in [1 + message.len() % 24, 80] {
        let mut canvas = Canvas::new(theme, width, Styled::default(), &needle, &highlighted);
        markdown::draw(&mut canvas, Styled::spaces(2), Styled::spaces(2), &message, Style::new());
        for row in canvas.rows.iter().map(|row| row.line.to_string()) {
            assert!(Styled::new(&row, Style::new()).width() <= width, "{row:?} is wider than {width}");
            assert!(!row.contains(char::is_control), "{row:?}");
        }
        let wanted = canvas.unhighlighted;
        highlighted.extend(wanted.iter().map(|code| (code.key, syntax::tokens(&code.language, &code.text))));
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::ui::tui::tests::seeded(256))]

    #[test]
    fn any_markdown_fits_and_has_no_controls(message in include_str!("../../../../tests/it/checks/markdown.pattern").trim_end()) {
        check(&message);
    }
}
