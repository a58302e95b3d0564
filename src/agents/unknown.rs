//! The agent of a record that names one which this release does not know.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{Agent, Profile, Scan, Source};
use crate::model::session::Recorder;
use crate::platform::environment::Environment;

/// It has no stores, so its sessions are only ever read from the memory repo.
pub const UNKNOWN: &dyn Agent = &Unknown;

const PROFILE: Profile = Profile::new("memory", "The memory repo");

struct Unknown;

impl Agent for Unknown {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    fn folders(&self, _: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }

    fn discover(&self, _: &Path, _: &mut Scan) {}

    fn read(&self, _: &Path, source: &Source, _: &mut Recorder) -> Result<()> {
        bail!("{} belongs to an agent that this release does not know", source.key)
    }
}
