//! Turning text into vectors that lie close together if the texts mean much the same.
//!
//! [`ModelFiles`] finds the two files of a sentence model in a folder. An [`Encoder`] loads them, splits a text into
//! tokens (`tokenizer`), runs the model on this machine's CPU, and returns a [`Vector`].

mod encoder;
mod files;
mod tokenizer;
mod vector;

pub use self::encoder::{Encoder, Workload};
pub use self::files::ModelFiles;
pub use self::vector::Vector;
