//! Finds, reads and resumes the sessions of coding agents.
//!
//! Data flows down this list, and a module imports only from those above it.
//!
//! - [`session`], [`environment`], [`config`], [`files`]: the one typed model, and the user's surroundings.
//! - [`agents`], [`redact`]: reading and writing each agent's store, and taking secrets out.
//! - [`lineage`]: our own record of hand-offs.
//! - [`index`]: one cache over all stores.
//! - [`history`]: stores and index together, where a program starts.
//! - [`search`], then [`present`], [`resume`] and [`doctor`].

pub mod agents;
pub mod config;
pub mod doctor;
pub mod environment;
pub mod files;
pub mod history;
pub mod index;
pub mod lineage;
pub mod present;
pub mod redact;
pub mod resume;
pub mod search;
pub mod session;
