//! Colors, named by what they mean. Text uses the 256-color palette; only the faint backgrounds need more.

use crate::agents::Agent;
use crate::features::present::syntax::Token;
use ratatui::style::{Color, Modifier, Style};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// `NO_COLOR`: only bold, dim, underline and reverse.
    None,
    Palette,
    True,
}

#[derive(Debug, Clone, Copy)]
pub struct Theme {
    pub light: bool,
    pub depth: Depth,
}

impl Theme {
    fn ink(self, dark: u8, light: u8, without: Modifier) -> Style {
        match self.depth {
            Depth::None => Style::new().add_modifier(without),
            _ => Style::new().fg(Color::Indexed(if self.light { light } else { dark })),
        }
    }

    /// A background, as RGB and as the nearest of the palette that is faint enough, if any is.
    fn tint(self, dark: (u32, Option<u8>), light: (u32, Option<u8>)) -> Style {
        let (exact, near) = if self.light { light } else { dark };
        let color = match self.depth {
            Depth::None => None,
            Depth::Palette => near.map(Color::Indexed),
            Depth::True => Some(Color::from_u32(exact)),
        };
        color.map_or(Style::new(), |color| Style::new().bg(color))
    }

    pub fn faint(self) -> Style {
        self.ink(245, 242, Modifier::DIM)
    }

    pub fn rule(self) -> Style {
        self.ink(239, 251, Modifier::DIM)
    }

    pub fn accent(self) -> Style {
        self.ink(75, 26, Modifier::BOLD)
    }

    pub fn good(self) -> Style {
        self.ink(114, 28, Modifier::empty())
    }

    pub fn bad(self) -> Style {
        self.ink(210, 160, Modifier::empty())
    }

    pub fn warning(self) -> Style {
        self.ink(221, 130, Modifier::BOLD)
    }

    pub fn inline_code(self) -> Style {
        self.ink(152, 24, Modifier::ITALIC)
    }

    pub fn agent(self, agent: &dyn Agent) -> Style {
        let (dark, light) = agent.profile().color;
        self.ink(dark, light, Modifier::empty())
    }

    /// A match in the reader.
    pub fn hit(self) -> Style {
        match self.depth {
            Depth::None => Style::new().reversed().not_dim(),
            Depth::True if !self.light => Style::new().fg(Color::Indexed(222)).bg(Color::from_u32(0x51431c)),
            _ => Style::new().fg(Color::Indexed(16)).bg(Color::Indexed(222)),
        }
    }

    /// What a menu lies over.
    pub fn behind(self) -> Style {
        let faded = self.ink(241, 248, Modifier::DIM).not_bold();
        if self.depth == Depth::None { faded } else { faded.bg(Color::Reset) }
    }

    /// A match in the list, where there are many.
    pub fn listed_hit(self) -> Style {
        self.ink(222, 130, Modifier::UNDERLINED).bold().not_dim()
    }

    pub fn selected(self) -> Style {
        self.tint((0x2a3140, Some(236)), (0xe2e9f6, Some(254)))
    }

    pub fn prompt(self) -> Style {
        self.tint((0x262b36, Some(236)), (0xebeff6, Some(255)))
    }

    pub fn code(self) -> Style {
        self.tint((0x1f222a, Some(234)), (0xf4f5f7, Some(255)))
    }

    pub fn added(self) -> Style {
        self.tint((0x1c3225, None), (0xdff5e3, Some(194)))
    }

    pub fn removed(self) -> Style {
        self.tint((0x3a2228, None), (0xfde4e4, Some(224)))
    }

    pub fn token(self, token: Token) -> Style {
        match token {
            Token::Comment => self.faint().italic(),
            Token::Keyword => self.ink(177, 91, Modifier::BOLD),
            Token::Text => self.ink(150, 28, Modifier::empty()),
            Token::Constant => self.ink(216, 130, Modifier::empty()),
            Token::Function => self.ink(111, 26, Modifier::empty()),
            Token::Type => self.ink(116, 30, Modifier::empty()),
            Token::Key => self.ink(110, 25, Modifier::empty()),
            Token::Added => self.good(),
            Token::Removed => self.bad(),
        }
    }
}
