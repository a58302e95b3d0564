//! The one table of keys. Bindings, hints, the command palette, the help screen and the manual all come from it.

use std::fmt;

use anyhow::Result;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::model::config::Config;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Up,
    Down,
    PageUp,
    PageDown,
    HalfPageUp,
    HalfPageDown,
    Top,
    Bottom,
    ScrollUp,
    ScrollDown,
    ScrollLeft,
    ScrollRight,
    PreviousSession,
    NextSession,
    PreviousSegment,
    NextSegment,
    PreviousPrompt,
    NextPrompt,
    PreviousHit,
    NextHit,
    Find,
    Outline,
    Diff,
    Fold,
    Open,
    Close,
    FoldAll,
    FullScreen,
    Read,
    Resume,
    Fork,
    Rescue,
    Choose,
    Copy,
    Save,
    Sync,
    Forget,
    Rename,
    Pin,
    Hide,
    Tag,
    ClearQuery,
    Project,
    Agent,
    Headless,
    Stats,
    Meaning,
    Palette,
    Help,
    Back,
    Redraw,
    Suspend,
    Quit,
}

/// What has the keyboard.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Context {
    Anywhere,
    /// The list, where plain characters go to the query.
    List,
    Reader,
    Blame,
    Menu,
}

impl Context {
    pub const ALL: [(Self, &'static str); 5] = [
        (Self::List, "In the list"),
        (Self::Reader, "In the reader"),
        (Self::Blame, "In a blamed file"),
        (Self::Menu, "In a menu"),
        (Self::Anywhere, "Anywhere"),
    ];
}

pub struct Binding {
    pub context: Context,
    pub action: Action,
    /// Its name in the config file.
    pub name: &'static str,
    keys: &'static str,
    /// Its word on the hint line, if it has a place there.
    pub hint: &'static str,
    pub help: &'static str,
}

macro_rules! bindings {
    ($($context:ident $action:ident $name:literal $keys:literal $hint:literal $help:literal;)*) => {
        &[$(Binding { context: Context::$context, action: Action::$action, name: $name, keys: $keys, hint: $hint, help: $help }),*]
    };
}

/// The columns are the fields of [`Binding`]: context, action, name, keys, hint and help.
const TABLE: &[Binding] = bindings! {
    List Resume "resume" "enter" "resume" "Resume the session, or go to it";
    List Read "read" "tab" "read" "Read the session";
    List Rescue "rescue" "ctrl-q alt-enter" "continue elsewhere" "Continue in another agent or store";
    List Down "list_down" "down ctrl-n ctrl-j" "" "Next session";
    List Up "list_up" "up ctrl-p ctrl-k" "" "Previous session";
    List PageDown "list_page_down" "pagedown" "" "A page down";
    List PageUp "list_page_up" "pageup" "" "A page up";
    List ScrollDown "preview_down" "shift-down" "" "Scroll the preview down";
    List ScrollUp "preview_up" "shift-up" "" "Scroll the preview up";
    List NextSegment "list_next_segment" "shift-right" "" "Down the lineage";
    List PreviousSegment "list_previous_segment" "shift-left" "" "Up the lineage";
    List Open "list_open" "right" "" "Unfold a hand-off chain";
    List Close "list_close" "left" "" "Fold a hand-off chain";
    List Rename "list_rename" "alt-r" "" "Rename the session";
    List Pin "list_pin" "alt-p" "" "Pin or unpin the session";
    List Hide "list_hide" "alt-h" "" "Hide or unhide the session";
    List Tag "list_tag" "alt-t" "" "Tag or untag the session";
    List Project "project" "ctrl-o" "project" "Only this project, or all";
    List Agent "agent" "ctrl-t" "agent" "Only one agent, each in turn";
    List Headless "headless" "ctrl-r" "" "Show or hide headless runs";
    List Stats "stats" "f2" "" "Stats of what matches";
    List Meaning "meaning" "f3" "" "Search by meaning, on or off";
    List ClearQuery "clear" "ctrl-u" "" "Clear the query";
    List Save "list_save" "ctrl-s" "save" "Save its summary to the memory repo";
    List Sync "list_sync" "ctrl-g" "sync" "Sync the memory repo";
    List Forget "list_forget" "ctrl-x" "" "Forget the session, after asking";
    List Copy "list_copy" "ctrl-y" "copy" "Copy the id or the resume command";
    List Back "list_quit" "esc" "" "Quit";
    Reader Down "down" "down j" "" "Down";
    Reader Up "up" "up k" "" "Up";
    Reader ScrollDown "line_down" "shift-down ctrl-e" "" "A line down";
    Reader ScrollUp "line_up" "shift-up" "" "A line up";
    Reader PageDown "page_down" "space pagedown ctrl-f" "" "A page down";
    Reader PageUp "page_up" "b pageup ctrl-b" "" "A page up";
    Reader HalfPageDown "half_page_down" "d ctrl-d" "" "Half a page down";
    Reader HalfPageUp "half_page_up" "u ctrl-u" "" "Half a page up";
    Reader Top "top" "g home" "" "Top";
    Reader Bottom "bottom" "G end" "" "Bottom, and follow the agent";
    Reader Fold "fold" "enter" "unfold" "Unfold or fold";
    Reader Open "open" "right l" "" "Unfold";
    Reader Close "close" "left h" "" "Fold";
    Reader FoldAll "fold_all" "a" "all" "Unfold or fold everything";
    Reader Find "find" "/" "find" "Find in this session";
    Reader NextHit "next_hit" "n" "next" "Next hit";
    Reader PreviousHit "previous_hit" "N" "" "Previous hit";
    Reader NextPrompt "next_prompt" "]" "" "Next prompt";
    Reader PreviousPrompt "previous_prompt" "[" "" "Previous prompt";
    Reader Outline "outline" "o" "outline" "Outline of the prompts";
    Reader Diff "diff" "D" "diff" "The net change of each file, and back";
    Reader NextSession "next_session" "J" "" "Next session";
    Reader PreviousSession "previous_session" "K" "" "Previous session";
    Reader NextSegment "next_segment" "> shift-right" "" "Down the lineage";
    Reader PreviousSegment "previous_segment" "< shift-left" "" "Up the lineage";
    Reader Copy "copy" "y ctrl-y" "copy" "Copy a message, code, command or id";
    Reader FullScreen "full_screen" "f" "full" "Full screen, or side by side";
    Reader Resume "reader_resume" "r" "resume" "Resume the session, or go to it";
    Reader Fork "fork" "F" "" "Fork from this prompt";
    Reader Rescue "reader_rescue" "e" "elsewhere" "Continue in another agent or store";
    Reader Rename "rename" "R alt-r" "" "Rename the session";
    Reader Pin "pin" "p alt-p" "" "Pin or unpin the session";
    Reader Hide "hide" "H alt-h" "" "Hide or unhide the session";
    Reader Tag "tag" "t alt-t" "" "Tag or untag the session";
    Reader Save "save" "s ctrl-s" "" "Save its summary to the memory repo";
    Reader Sync "sync" "ctrl-g" "" "Sync the memory repo";
    Reader Forget "forget" "ctrl-x" "" "Forget the session, after asking";
    Reader Palette "reader_palette" ":" "" "Find an action by name";
    Reader Help "reader_help" "?" "" "Help";
    Reader Back "back" "esc tab q" "back" "Back to the list";
    Blame Read "blame_read" "enter tab" "read the edit" "Open the reader on this line's edit";
    Blame Down "blame_down" "down j" "" "Next line";
    Blame Up "blame_up" "up k" "" "Previous line";
    Blame NextHit "blame_next" "n ]" "next edit" "Next edit";
    Blame PreviousHit "blame_previous" "N [" "previous" "Previous edit";
    Blame PageDown "blame_page_down" "space pagedown ctrl-f" "" "A page down";
    Blame PageUp "blame_page_up" "b pageup ctrl-b" "" "A page up";
    Blame HalfPageDown "blame_half_page_down" "d ctrl-d" "" "Half a page down";
    Blame HalfPageUp "blame_half_page_up" "u ctrl-u" "" "Half a page up";
    Blame Top "blame_top" "g home" "" "First line";
    Blame Bottom "blame_bottom" "G end" "" "Last line";
    Blame ScrollRight "blame_right" "right l" "" "Scroll the code right";
    Blame ScrollLeft "blame_left" "left h" "" "Scroll the code left";
    Blame Help "blame_help" "?" "" "Help";
    Blame Back "blame_quit" "q esc" "quit" "Quit";
    Menu Choose "choose" "enter" "choose" "Choose";
    Menu Down "menu_down" "down j tab ctrl-n" "" "Next choice";
    Menu Up "menu_up" "up k shift-tab ctrl-p" "" "Previous choice";
    Menu PageDown "menu_page_down" "pagedown space" "" "A page down";
    Menu PageUp "menu_page_up" "pageup" "" "A page up";
    Menu Top "menu_top" "home g" "" "First choice";
    Menu Bottom "menu_bottom" "end G" "" "Last choice";
    Menu Back "menu_close" "esc q" "close" "Close the menu";
    Anywhere Palette "palette" "ctrl-space ctrl-v" "actions" "Find an action by name";
    Anywhere Help "help" "f1" "help" "Help";
    Anywhere Redraw "redraw" "ctrl-l" "" "Redraw the screen";
    Anywhere Suspend "suspend" "ctrl-z" "" "Suspend";
    Anywhere Quit "quit" "ctrl-c" "" "Quit";
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Key(KeyCode, KeyModifiers);

const NAMED: [(&str, KeyCode); 15] = [
    ("enter", KeyCode::Enter),
    ("tab", KeyCode::Tab),
    ("esc", KeyCode::Esc),
    ("space", KeyCode::Char(' ')),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
];
const MODIFIERS: [(&str, KeyModifiers); 3] =
    [("ctrl", KeyModifiers::CONTROL), ("alt", KeyModifiers::ALT), ("shift", KeyModifiers::SHIFT)];

impl Key {
    /// Terminals report Shift on a character as its case, and on Tab as another key.
    fn new(code: KeyCode, modifiers: KeyModifiers) -> Self {
        let shifted = modifiers.contains(KeyModifiers::SHIFT);
        let others = modifiers - KeyModifiers::SHIFT;
        match code {
            KeyCode::Char(letter) if modifiers.contains(KeyModifiers::CONTROL) => {
                Self(KeyCode::Char(letter.to_ascii_lowercase()), others)
            }
            KeyCode::Char(letter) if shifted => Self(KeyCode::Char(letter.to_ascii_uppercase()), others),
            KeyCode::BackTab => Self(KeyCode::Tab, modifiers | KeyModifiers::SHIFT),
            _ => Self(code, modifiers),
        }
    }

    /// Parses a key such as `j`, `G`, `ctrl-n`, `alt-enter`, `f2`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut rest = text.trim();
        let mut modifiers = KeyModifiers::NONE;
        while let Some((name, after)) =
            rest.split_once(['-', '+']).filter(|(name, after)| !name.is_empty() && !after.is_empty())
        {
            modifiers |= MODIFIERS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?.1;
            rest = after;
        }
        let named = NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(rest)).map(|(_, code)| *code);
        let function = || {
            Some(KeyCode::F(rest.strip_prefix(['f', 'F'])?.parse().ok().filter(|number| (1..=24).contains(number))?))
        };
        Some(Self::new(named.or_else(function).or_else(|| rest.parse().ok().map(KeyCode::Char))?, modifiers))
    }

    /// The character that it types, if it types one.
    pub fn character(self) -> Option<char> {
        self.0.as_char().filter(|_| self.1.is_empty())
    }

    pub fn short(self) -> String {
        self.to_string().replace("ctrl-", "^")
    }
}

impl From<KeyEvent> for Key {
    fn from(event: KeyEvent) -> Self {
        Self::new(event.code, event.modifiers)
    }
}

impl From<Key> for KeyEvent {
    fn from(key: Key) -> Self {
        Self::new(key.0, key.1)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, flag) in MODIFIERS {
            if self.1.contains(flag) {
                write!(formatter, "{name}-")?;
            }
        }
        match NAMED.iter().find(|(_, code)| *code == self.0) {
            Some((name, _)) => formatter.write_str(name),
            None if matches!(self.0, KeyCode::F(_)) => formatter.write_str(&self.0.to_string().to_lowercase()),
            None => write!(formatter, "{}", self.0),
        }
    }
}

pub struct Keymap(Vec<(&'static Binding, Vec<Key>)>);

impl Keymap {
    /// The user's keys replace an action's own, and are taken from any other action that had them there.
    pub fn new(config: &Config) -> Result<Self> {
        let default_keys = |binding: &Binding| binding.keys.split(' ').filter_map(Key::parse).collect::<Vec<_>>();
        let mut map: Vec<_> = TABLE.iter().map(|binding| (binding, default_keys(binding))).collect();
        for (name, keys) in &config.keys {
            let Some(at) = TABLE.iter().position(|binding| binding.name == name.get_ref().replace('-', "_")) else {
                return Err(config.error_at(name.span(), "there is no such action; the help screen (F1) names them"));
            };
            let context = TABLE[at].context;
            let keys = keys.iter().map(|text| configured_key(config, context, text)).collect::<Result<Vec<_>>>()?;
            for (other, other_keys) in &mut map {
                if other.context == context || context == Context::Anywhere {
                    other_keys.retain(|key| !keys.contains(key));
                }
            }
            map[at].1 = keys;
        }
        Ok(Self(map))
    }

    pub fn action(&self, context: Context, key: Key) -> Option<Action> {
        let mut bound = self.of(context).chain(self.of(Context::Anywhere));
        bound.find(|(_, keys)| keys.contains(&key)).map(|(binding, _)| binding.action)
    }

    pub fn of(&self, context: Context) -> impl Iterator<Item = (&'static Binding, &[Key])> {
        self.0
            .iter()
            .filter(move |(binding, _)| binding.context == context)
            .map(|(binding, keys)| (*binding, &keys[..]))
    }

    /// The first key of an action, as on the hint line.
    pub fn key_for(&self, context: Context, action: Action) -> String {
        let key = self.of(context).find(|(binding, _)| binding.action == action).and_then(|(_, keys)| keys.first());
        key.map(|key| key.short()).unwrap_or_default()
    }
}

/// Parses a key from the config file, and checks that it may be bound in `context`.
fn configured_key(config: &Config, context: Context, text: &toml::Spanned<String>) -> Result<Key> {
    let Some(key) = Key::parse(text.get_ref()) else {
        let message = format!("{:?} is not a key such as \"j\", \"ctrl-n\" or \"f2\"", text.get_ref());
        return Err(config.error_at(text.span(), &message));
    };
    if key.character().is_some() && matches!(context, Context::List | Context::Anywhere) {
        return Err(config.error_at(text.span(), &format!("`{key}` is needed for typing queries; add ctrl- or alt-")));
    }
    Ok(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_key_parses_and_has_one_meaning() {
        let keymap = Keymap::new(&Config::default()).unwrap();
        for binding in TABLE {
            for text in binding.keys.split(' ') {
                let key = Key::parse(text).unwrap();
                assert_eq!(key.to_string(), text);
                assert_eq!(keymap.action(binding.context, key), Some(binding.action), "{text}");
            }
        }
    }

    #[test]
    fn the_manual_has_the_table_of_keys() {
        let manual = include_str!("../../../docs/browser.md");
        let row = |binding: &Binding| {
            format!("| `{}` | {} | `{}` |\n", binding.keys.replace(' ', "` `"), binding.help, binding.name)
        };
        for (context, title) in Context::ALL {
            let rows: String = TABLE.iter().filter(|binding| binding.context == context).map(row).collect();
            let section = format!("### {title}\n\n| Keys | Does | Action |\n|---|---|---|\n{rows}");
            assert!(manual.contains(&section), "docs/browser.md should have:\n{section}");
        }
    }
}
