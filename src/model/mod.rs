//! Sessions and what describes them. This folder knows nothing about any particular agent.
//!
//! [`session`] holds the central type, [`Session`](session::Session): a list of turns with their tool calls and model
//! requests. A [`Store`](store::Store) is a place that holds sessions. It lists its sources cheaply, and reads one
//! source into a [`Recorder`](session::Recorder), which builds the sessions. The index, search and display all read
//! sessions in this way.
//!
//! The other modules work on sessions. [`project`] decides which directories form one project, [`pricing`] turns token
//! counts into costs, [`redact`] removes secrets from text, [`embedding`] turns text into vectors, and [`config`]
//! loads the user's settings. [`status`] names what a running session can be doing.

pub mod config;
pub mod embedding;
pub mod pricing;
pub mod project;
pub mod redact;
pub mod session;
pub mod status;
pub mod store;
