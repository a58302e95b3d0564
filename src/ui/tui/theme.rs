//! Colors, named by what they mean. Text uses the 256-color palette; only the faint backgrounds need more.

use ratatui::style::{Color, Modifier, Style};

use crate::agents::Agent;
use crate::features::present::syntax::Token;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColorDepth {
    /// `NO_COLOR`: only bold, dim, underline and reverse.
    None,
    Palette,
    True,
}

#[derive(Debug, Clone, Copy)]
pub struct Theme {
    pub light: bool,
    pub depth: ColorDepth,
}

impl Theme {
    fn foreground(self, dark: u8, light: u8, without_color: Modifier) -> Style {
        match self.depth {
            ColorDepth::None => Style::new().add_modifier(without_color),
            _ => Style::new().fg(Color::Indexed(if self.light { light } else { dark })),
        }
    }

    /// A background, as RGB and as the nearest of the palette that is faint enough, if any is.
    fn background(self, dark: (u32, Option<u8>), light: (u32, Option<u8>)) -> Style {
        let (exact, near) = if self.light { light } else { dark };
        let color = match self.depth {
            ColorDepth::None => None,
            ColorDepth::Palette => near.map(Color::Indexed),
            ColorDepth::True => Some(Color::from_u32(exact)),
        };
        color.map_or(Style::new(), |color| Style::new().bg(color))
    }

    pub fn faint(self) -> Style {
        self.foreground(245, 242, Modifier::DIM)
    }

    pub fn rule(self) -> Style {
        self.foreground(239, 251, Modifier::DIM)
    }

    pub fn accent(self) -> Style {
        self.foreground(75, 26, Modifier::BOLD)
    }

    pub fn good(self) -> Style {
        self.foreground(114, 28, Modifier::empty())
    }

    pub fn bad(self) -> Style {
        self.foreground(210, 160, Modifier::empty())
    }

    pub fn warning(self) -> Style {
        self.foreground(221, 130, Modifier::BOLD)
    }

    pub fn inline_code(self) -> Style {
        self.foreground(152, 24, Modifier::ITALIC)
    }

    pub fn agent(self, agent: &dyn Agent) -> Style {
        let (dark, light) = agent.profile().color;
        self.foreground(dark, light, Modifier::empty())
    }

    /// A match in the reader.
    pub fn hit(self) -> Style {
        match self.depth {
            ColorDepth::None => Style::new().reversed().not_dim(),
            ColorDepth::True if !self.light => Style::new().fg(Color::Indexed(222)).bg(Color::from_u32(0x51431c)),
            _ => Style::new().fg(Color::Indexed(16)).bg(Color::Indexed(222)),
        }
    }

    /// The faded screen behind a menu.
    pub fn behind(self) -> Style {
        let faded = self.foreground(241, 248, Modifier::DIM).not_bold();
        if self.depth == ColorDepth::None { faded } else { faded.bg(Color::Reset) }
    }

    /// A match in the list, where there are many.
    pub fn listed_hit(self) -> Style {
        self.foreground(222, 130, Modifier::UNDERLINED).bold().not_dim()
    }

    pub fn selected(self) -> Style {
        self.background((0x2a3140, Some(236)), (0xe2e9f6, Some(254)))
    }

    pub fn prompt(self) -> Style {
        self.background((0x262b36, Some(236)), (0xebeff6, Some(255)))
    }

    pub fn code(self) -> Style {
        self.background((0x1f222a, Some(234)), (0xf4f5f7, Some(255)))
    }

    pub fn added(self) -> Style {
        self.background((0x1c3225, None), (0xdff5e3, Some(194)))
    }

    pub fn removed(self) -> Style {
        self.background((0x3a2228, None), (0xfde4e4, Some(224)))
    }

    pub fn token(self, token: Token) -> Style {
        match token {
            Token::Comment => self.faint().italic(),
            Token::Keyword => self.foreground(177, 91, Modifier::BOLD),
            Token::Text => self.foreground(150, 28, Modifier::empty()),
            Token::Constant => self.foreground(216, 130, Modifier::empty()),
            Token::Function => self.foreground(111, 26, Modifier::empty()),
            Token::Type => self.foreground(116, 30, Modifier::empty()),
            Token::Key => self.foreground(110, 25, Modifier::empty()),
            Token::Added => self.good(),
            Token::Removed => self.bad(),
        }
    }
}
