//! Where the panes go.

use ratatui::layout::{Constraint, Layout, Margin, Rect, Size};

/// From this width on, list and session are side by side.
const WIDE: u16 = 100;

#[derive(Debug, Default, Clone, Copy)]
pub struct Panes {
    pub query: Rect,
    pub rule: Rect,
    /// Empty while the reader has the whole screen.
    pub list: Rect,
    /// The line between the list and the session: a column, a row or nothing.
    pub divider: Rect,
    pub header: Rect,
    /// The reader's text, with a column at its left for the cursor, and one at its right for the scroll bar.
    pub page: Rect,
    /// This is empty on a screen that has no rows to spare.
    pub lower_rule: Rect,
    pub status: Rect,
}

impl Panes {
    /// `header_lines` is the height of the session's header if there is enough space.
    pub fn new(size: Size, reading: bool, full_screen: bool, header_lines: u16) -> Self {
        use Constraint::{Fill, Length};
        let reader_only = reading && (full_screen || size.width < WIDE);
        let top = Length(u16::from(!reader_only));
        let bottom = Length(u16::from(size.height >= 26));
        let [query, rule, body, lower_rule, status] =
            Layout::vertical([top, top, Fill(1), bottom, Length(1)]).areas(size.into());
        let [list, divider, detail] = match size.width {
            _ if reader_only => [Rect::ZERO, Rect::ZERO, body],
            WIDE.. => Layout::horizontal([Length((size.width / 9 * 4).clamp(44, 80)), Length(1), Fill(1)]).areas(body),
            _ if body.height < 8 => [body, Rect::ZERO, Rect::ZERO],
            _ => Layout::vertical([Length(body.height.div_ceil(4) * 2), Length(1), Fill(1)]).areas(body),
        };
        // The line under the header counts as part of it.
        let header = match detail.height {
            ..7 => 1,
            7..12 => 3,
            12..20 => 4,
            _ => header_lines + 1,
        };
        let [header, page] = Layout::vertical([Length(header.min(header_lines + 1)), Fill(1)]).areas(detail);
        Self { query, rule, list, divider, header: header.inner(Margin::new(1, 0)), page, lower_rule, status }
    }

    /// The columns and rows of the reader's text.
    pub fn text_size(&self) -> (usize, usize) {
        (usize::from(self.page.width.saturating_sub(3)).max(8), self.page.height.into())
    }
}
