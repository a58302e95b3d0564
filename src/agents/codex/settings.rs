//! The part of Codex's configuration that decides which provider and account a request goes to.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml::{Table, Value};

use crate::agents::support::records;

pub const OPENAI: &str = "openai";

const SYSTEM_FOLDER: &str = "/etc/codex";

/// A setting or a feature with one of these in its name may select a provider, a login or the route to them. Examples
/// are `cli_auth_credentials_store`, `forced_chatgpt_workspace_id`, `chatgpt_base_url` and `secret_auth_storage`.
const ACCOUNT_WORDS: [&str; 8] = ["auth", "credential", "login", "forced_", "base_url", "provider", "profile", "proxy"];

#[derive(Default)]
pub struct Settings {
    /// The files that exist, the one with the highest precedence first.
    layers: Vec<Layer>,
}

struct Layer {
    is_system: bool,
    table: Table,
}

impl Settings {
    /// Falls back to Codex's defaults if a file cannot be read. Do not use it to decide where a session is sent.
    pub fn read(root: &Path) -> Self {
        Self::try_read(root).unwrap_or_default()
    }

    pub fn try_read(root: &Path) -> Result<Self> {
        Self::read_from(root, Path::new(SYSTEM_FOLDER))
    }

    fn read_from(root: &Path, system: &Path) -> Result<Self> {
        let files: [(PathBuf, bool); 4] = [
            (system.join("requirements.toml"), true),
            (system.join("managed_config.toml"), true),
            (root.join("config.toml"), false),
            (system.join("config.toml"), true),
        ];
        let mut layers = Vec::new();
        for (path, is_system) in files {
            if path.try_exists().with_context(|| format!("cannot read {}", path.display()))? {
                // The parser's message is left out, because it quotes the line, which may hold a key.
                let table = records::settings(&path)?.parse().ok();
                let table = table.with_context(|| format!("{} is not valid TOML", path.display()))?;
                layers.push(Layer { is_system, table });
            }
        }
        Ok(Self { layers })
    }

    pub fn provider(&self) -> &str {
        let of_profile = self.text(&["profile"]).and_then(|name| self.text(&["profiles", name, "model_provider"]));
        of_profile.or_else(|| self.text(&["model_provider"])).unwrap_or(OPENAI)
    }

    pub fn has_openai_base_url(&self) -> bool {
        self.text(&["openai_base_url"]).is_some()
    }

    /// Whether `--ignore-user-config` leaves Codex with the same provider and account, and with no MCP server. That
    /// flag does not affect the system's files.
    pub fn can_ignore_user_config(&self) -> bool {
        self.layers.iter().all(|layer| {
            let features = layer.table.get("features").and_then(Value::as_table);
            let mut names = layer.table.keys().chain(features.into_iter().flat_map(Table::keys));
            !layer.is_system && !names.any(|name| ACCOUNT_WORDS.iter().any(|word| name.contains(word)))
        })
    }

    /// Returns the string at a path of keys, from the first layer that has one.
    fn text(&self, keys: &[&str]) -> Option<&str> {
        let (first, rest) = keys.split_first()?;
        self.layers
            .iter()
            .find_map(|layer| rest.iter().try_fold(layer.table.get(*first)?, |value, key| value.get(key))?.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_systems_files_name_a_provider_in_codexs_order() {
        let root = tempfile::tempdir().unwrap();
        let system = tempfile::tempdir().unwrap();
        let read = || Settings::read_from(root.path(), system.path()).unwrap();
        assert!(read().provider() == OPENAI && read().can_ignore_user_config());
        for (folder, name, provider) in [
            (&system, "config.toml", "company"),
            (&root, "config.toml", "mine"),
            (&system, "managed_config.toml", "managed"),
            (&system, "requirements.toml", "required"),
        ] {
            std::fs::write(folder.path().join(name), format!("model_provider = \"{provider}\"")).unwrap();
            assert_eq!(read().provider(), provider);
            assert!(!read().can_ignore_user_config());
        }
    }
}
