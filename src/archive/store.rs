//! A shelf as one more store for the index. Its sources are the copies of what the agent has deleted.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Shelf;
use super::manifest::Manifest;
use super::shelf::{manifest_name, stem_of};
use crate::agents::{self, Agent, Intake, Launch, Profile, Resuming, Scan, Source};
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

    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        let shelf = Shelf::at(root);
        let latest_name = manifest_name(stem_of(&source.key), 0);
        if source.key != latest_name
            && let Some(earlier) = Manifest::load(&root.join(&source.key))?
        {
            recorder.need(&latest_name);
            if shelf.latest(&earlier.key).is_some_and(|latest| latest.supersedes(&earlier)) {
                return Ok(());
            }
            if !earlier.may_have_conversation() {
                // It could not be read when it was set aside, so a failure is no news.
                return shelf.read_copy(&source.key, recorder).or(Ok(()));
            }
        }
        shelf.read_copy(&source.key, recorder)
    }

    fn resume(&self, _: &Resuming) -> Result<Launch> {
        bail!("a copy has to be restored before it can be reopened")
    }
}

impl Shelf {
    /// Reads the copy whose manifest has this name. The agent's own reader gets the files as they were.
    pub(super) fn read_copy(&self, name: &str, recorder: &mut Recorder) -> Result<()> {
        let agent = agents::require(agents::ALL, self.agent()).map_err(anyhow::Error::msg)?;
        let unpacked = self.unpack(&[name.to_owned()], |_| true)?;
        unpacked.report_damage(recorder);
        let manifest = &unpacked.manifests[0];
        agent.read(&manifest.store_root_in(unpacked.folder.path()), &manifest.source(), recorder)?;
        recorder.enter(0);
        let about = recorder.about();
        if about.project.is_none() && manifest.project.is_some() {
            about.project.clone_from(&manifest.project);
            about.project_digest = None;
        }
        Ok(())
    }
}
