//! Sessions and what describes them: projects, prices, secrets, settings, and the `Store` trait.

pub mod config;
pub mod pricing;
pub mod project;
pub mod redact;
pub mod session;
pub mod store;
