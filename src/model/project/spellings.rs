//! Gives each Windows folder one spelling, since Windows ignores letter case and agents record what the user typed.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::platform::paths;

/// The name that stands for each folder, by the folder's comparable path in lowercase.
#[derive(Default)]
pub struct Spellings(HashMap<String, String>);

impl Spellings {
    /// Notes how a directory and the folders above it are spelled. Of several spellings, the one with capitals wins.
    pub fn add(&mut self, directory: &str) {
        let directory = paths::comparable(directory);
        if !paths::ignores_case(&directory) {
            return;
        }
        for folder in paths::ancestors(&directory) {
            let name = paths::name(folder);
            let known = self.0.entry(folder.to_lowercase()).or_insert_with(|| name.to_owned());
            if name < known.as_str() {
                *known = name.to_owned();
            }
        }
    }

    /// Returns the spelling that stands for a Windows directory. Any other directory is returned as it is.
    pub fn of<'a>(&self, directory: &'a str) -> Cow<'a, str> {
        if !paths::is_windows(directory) {
            return directory.into();
        }
        let mut respelled = String::new();
        for name in paths::comparable(directory).split('/') {
            let known = self.0.get(&format!("{respelled}{name}").to_lowercase()).filter(|_| !name.is_empty());
            respelled.extend([known.map_or(name, String::as_str), "/"]);
        }
        respelled.pop();
        respelled.into()
    }
}
