//! What a session ran with, and how to start its agent with that again.

/// One thing that a session ran with, such as its model or its permission mode.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Setting {
    /// The flag that selects it.
    pub flag: &'static str,
    /// The value of that flag.
    pub value: String,
    /// Whether it lets the agent act without asking for permission.
    pub skips_permissions: bool,
}

impl Setting {
    /// Makes the setting for a model. The name comes from a file, so it is refused unless it looks like a model's.
    pub fn model(name: &str) -> Option<Self> {
        let is_allowed = |character: char| character.is_ascii_alphanumeric() || "-_.:/@[]".contains(character);
        let is_name = name.starts_with(|first: char| first.is_ascii_alphanumeric()) && name.chars().all(is_allowed);
        (is_name && name.len() <= 200).then(|| Self {
            flag: "--model",
            value: name.to_owned(),
            skips_permissions: false,
        })
    }

    /// Makes the setting for a permission mode, which has to be one of the `careful` or the `skipping` values of `flag`.
    /// Any other value is refused, because it is not known what that allows.
    pub fn mode(flag: &'static str, value: &str, careful: &[&str], skipping: &[&str]) -> Option<Self> {
        let skips_permissions = skipping.contains(&value);
        (skips_permissions || careful.contains(&value)).then(|| Self {
            flag,
            value: value.to_owned(),
            skips_permissions,
        })
    }
}
