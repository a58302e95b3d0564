//! What can be done with a history. Each interface in `ui` calls these same functions.

pub mod capture;
pub mod ctxt;
pub mod doctor;
pub mod exclude;
pub mod expiry;
pub mod forget;
pub mod history;
pub mod present;
pub mod privacy;
pub mod recall;
pub mod reports;
pub mod resume;
pub mod save;
pub mod sessions;
pub mod setup;
pub mod sync;
