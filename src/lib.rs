//! Finds, reads and resumes the sessions of coding agents.
//!
//! Start with [`Sessions`], which lists, searches and reads them, and takes agents of your own.
//!
//! Data flows down this list, and a module imports only from those above it.
//!
//! - [`session`], [`environment`], [`config`], [`limits`], [`files`], [`process`], [`project`], [`pricing`]: the one
//!   typed model, and the user's surroundings.
//! - [`agents`], [`redact`]: reading and writing each agent's store, and taking secrets out.
//! - [`forgotten`] and [`lineage`], then [`archive`] and [`memory`]: our own stores.
//! - [`index`]: one cache over all stores.
//! - [`exclusions`], [`history`]: stores and index together, where a program starts.
//! - [`search`], then [`present`], [`questions`], [`resume`], [`save`], [`recall`], [`forget`], [`expiry`], [`ctxt`] and [`doctor`].
//! - [`capture`] and [`setup`]: saving with nobody asking, and installing what does that.

pub mod agents;
pub mod archive;
pub mod capture;
pub mod config;
pub mod ctxt;
pub mod doctor;
pub mod environment;
pub mod exclusions;
pub mod expiry;
pub mod files;
pub mod forget;
pub mod forgotten;
pub mod history;
pub mod index;
pub mod limits;
pub mod lineage;
pub mod memory;
pub mod present;
pub mod pricing;
pub mod process;
pub mod project;
pub mod questions;
pub mod recall;
pub mod redact;
pub mod resume;
pub mod save;
pub mod search;
pub mod session;
mod sessions;

pub use sessions::Sessions;
pub mod setup;
