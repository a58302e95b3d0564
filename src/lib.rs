//! Finds, reads and resumes the sessions of coding agents.
//!
//! Start with [`Sessions`], which lists, searches and reads them, and takes agents of your own.
//!
//! Data flows down this list, and a module imports only from those that are named before it.
//!
//! - [`limits`], [`files`], [`process`], [`environment`]: the user's surroundings.
//! - [`session`], [`store`]: the one typed model.
//! - [`checkout`], [`project`], [`pricing`], [`config`]: which folders are one project, list prices, and settings.
//! - [`agents`], [`redact`]: reading and writing each agent's store, and taking secrets out.
//! - [`forgotten`], [`lineage`], [`archive`], [`memory`]: our own stores.
//! - [`index`]: one cache over all stores.
//! - [`exclude`]: which sessions the user keeps private.
//! - [`history`]: stores and index together, where a program starts.
//! - [`privacy`]: what a model, a remote or an export may have of a session.
//! - [`search`], [`present`]: finding sessions, and showing them.
//! - [`resume`], [`save`], [`sync`], [`recall`], [`forget`], [`reports`], [`ctxt`]: what can be done with them.
//! - [`setup`], [`capture`]: installing what saves with nobody asking, and doing that.
//! - [`expiry`], [`doctor`]: what needs the user's attention.
//! - [`Sessions`]: the short way in.

pub mod agents;
pub mod archive;
pub mod capture;
pub mod checkout;
pub mod config;
pub mod ctxt;
pub mod doctor;
pub mod environment;
pub mod exclude;
pub mod expiry;
pub mod files;
pub mod forget;
pub mod history;
pub mod index;
pub mod limits;
pub mod lineage;
pub mod memory;
pub mod present;
pub mod pricing;
pub mod privacy;
pub mod process;
pub mod project;
pub mod recall;
pub mod redact;
pub mod reports;
pub mod resume;
pub mod save;
pub mod search;
pub mod session;
mod sessions;
pub mod setup;
pub mod store;
pub mod sync;
pub mod tombstones;

pub use sessions::Sessions;
