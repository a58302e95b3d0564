//! The little that we need of Codex's `config.toml`.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;

use crate::agents::records;

pub const OPENAI: &str = "openai";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    model_provider: Option<String>,
    pub openai_base_url: Option<String>,
    profile: Option<String>,
    profiles: HashMap<String, Settings>,
}

impl Settings {
    pub fn read(root: &Path) -> Self {
        toml::from_str(&records::settings(&root.join("config.toml")).unwrap_or_default()).unwrap_or_default()
    }

    pub fn provider(&self) -> &str {
        let of_profile = self.profile.as_ref().and_then(|name| self.profiles.get(name)?.model_provider.as_deref());
        of_profile.or(self.model_provider.as_deref()).unwrap_or(OPENAI)
    }
}
