//! The traits that an adapter implements, and the types of their arguments and results.
//!
//! `agent` has the one required trait, and `profile` the constants that describe an agent. `capabilities`, `live`
//! and `summarizer` have the optional traits. Resuming returns the types in `launch` and `setting`, a hand-off those in
//! `import`, and archiving those in `archiving` and `extract`. The parent module re-exports all of them.

pub mod agent;
pub mod archiving;
pub mod capabilities;
pub mod extract;
pub mod import;
pub mod launch;
pub mod live;
pub mod profile;
pub mod setting;
pub mod summarizer;
