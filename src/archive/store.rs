//! A shelf as one more store for the index. Its sources are the copies of what the agent has deleted.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Shelf;
use crate::agents::{Agent, Intake, Launch, Profile, Resuming, Scan, Source};
use crate::environment::Environment;
use crate::session::Recorder;

pub const ARCHIVE: &dyn Agent = &Shelves;

struct Shelves;

const PROFILE: Profile = Profile {
    name: "archive",
    product: "The archive",
    program: "",
    install: "",
    color: (245, 242),
    intake: Intake::Closed,
    tools: &[],
};

impl Agent for Shelves {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    fn folders(&self, _: &Environment) -> Vec<PathBuf> {
        Vec::new()
    }

    fn watched(&self, root: &Path) -> Vec<(PathBuf, bool)> {
        vec![(root.to_owned(), false)]
    }

    /// Whoever has listed the agent's store already calls [`Shelf::discover_deleted`] instead.
    fn discover(&self, root: &Path, scan: &mut Scan) {
        let (shelf, mut live) = (Shelf::at(root), Scan::default());
        match shelf.store() {
            Ok(store) => {
                store.agent.discover(&store.root, &mut live);
                shelf.discover_deleted(&live, scan);
            }
            Err(error) => scan.fail(root, format!("{error:#}")),
        }
    }

    /// The agent's own reader gets the files as they were.
    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        let shelf = Shelf::at(root);
        let (agent, unpacked) = (shelf.store()?.agent, shelf.unpack(std::slice::from_ref(&source.key), |_| true)?);
        let manifest = &unpacked.manifests[0];
        agent.read(unpacked.folder.path(), &manifest.source(), recorder)?;
        recorder.enter(0);
        let about = recorder.about();
        if about.project.is_none() && manifest.project.is_some() {
            (about.project, about.project_digest) = (manifest.project.clone(), None);
        }
        Ok(())
    }

    fn resume(&self, _: &Resuming) -> Result<Launch> {
        bail!("a copy has to be restored before it can be reopened")
    }
}
