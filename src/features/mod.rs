//! Everything that can be done with the user's sessions. The CLI, the browser and the MCP server all call these
//! functions.
//!
//! Start with [`History`](history::History). It loads the settings, finds the stores, refreshes the index and reads a
//! session. Most features take a `History` and a [`Catalog`](crate::index::Catalog), which is the index's list of
//! sessions at one moment. Text for a model, a remote or an export has to pass through [`privacy`], which hides the
//! sessions that [`exclude`] covers and redacts the rest.
//!
//! For reading, there are [`recall`], [`reports`] and [`present`], which formats sessions for display and export.
//! [`recover`] rebuilds files and diffs from the sessions' calls.
//! [`resume`] continues a session in an agent. [`save`] writes a session's record to the memory repo, [`sync`]
//! exchanges records with the remote, [`forget`] removes a session, and [`ctxt`] sends sessions to the ctxt program.
//! [`setup`] installs the hooks and the timer that drive [`capture`], and [`doctor`] checks that all of it works.
//! [`semantic`] has the model and the vectors for search by meaning.
//! [`status`] tells which sessions are running.

pub mod annotate;
pub mod blame;
pub mod capture;
pub mod ctxt;
pub mod doctor;
pub mod exclude;
pub mod expiry;
pub mod forget;
pub mod history;
pub mod present;
pub mod privacy;
pub mod projects;
pub mod recall;
pub mod recover;
pub mod reports;
pub mod resume;
pub mod save;
pub mod semantic;
pub mod sessions;
pub mod setup;
pub mod status;
pub mod sync;
