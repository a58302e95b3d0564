//! Which model is used, where it is kept, and whether it is whole.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::hub::{self, Download};
use crate::features::history::History;
use crate::features::present::human;
use crate::model::embedding::{Encoder, ModelFiles, Workload};
use crate::model::redact;
use crate::platform::environment::Environment;
use crate::platform::files;

/// The file in a downloaded model's folder that has its checksum. It is written last, and so marks a whole download.
const CHECKSUM_FILE: &str = "checksum";

/// The model that the `semantic_model` setting names.
pub struct ModelSource<'a> {
    environment: &'a Environment,
    /// The Hugging Face repository. It is `None` for a folder of the user's own, which is only ever read.
    repository: Option<&'a str>,
    folder: PathBuf,
}

/// A model that is ready to run.
pub struct LoadedModel {
    pub encoder: Encoder,
    pub checksum: String,
    /// The cosine that the model gives to unrelated texts.
    floor: f32,
}

impl LoadedModel {
    /// Puts a cosine on the default model's scale, where unrelated texts have 0. Some models give them 0.7.
    pub fn rescale(&self, cosine: f32) -> f32 {
        (cosine - self.floor) / (1.0 - self.floor)
    }
}

/// Measures the cosine that a model gives to unrelated texts.
fn measure_floor(encoder: &Encoder) -> Result<f32> {
    const MAX_FLOOR: f32 = 0.9;
    let first = encoder.encode("Why does the build fail?")?;
    let second = encoder.encode("Otters sleep in rivers.")?;
    Ok(first.cosine_to()(second.as_bytes()).clamp(0.0, MAX_FLOOR))
}

/// Returns the folder of all downloaded models. It is not in the cache, which can be rebuilt without a network.
pub fn downloads_folder(environment: &Environment) -> PathBuf {
    environment.data_folder().join("models")
}

impl<'a> ModelSource<'a> {
    pub fn of(history: &'a History) -> Result<Self> {
        let environment = &history.environment;
        let name = history.config.semantic_model.as_deref().unwrap_or(hub::DEFAULT_REPOSITORY).trim();
        if name.starts_with(['/', '~']) {
            return Ok(Self { environment, repository: None, folder: environment.resolve(name) });
        }
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "/-_.".contains(letter);
        ensure!(
            name.split('/').count() == 2 && files::is_inside(name) && name.chars().all(is_allowed),
            "`semantic_model` is {name:?}; it has to be a Hugging Face repository such as {:?}, or a folder that starts with / or ~",
            hub::DEFAULT_REPOSITORY
        );
        Ok(Self { environment, repository: Some(name), folder: downloads_folder(environment).join(name) })
    }

    pub fn name(&self) -> String {
        self.repository.map_or_else(|| self.environment.abbreviate(&self.folder), str::to_owned)
    }

    /// Says what turning search by meaning on would download, if anything. This opens no connection.
    pub fn describe_download(&self) -> Option<String> {
        let repository = self.repository.filter(|_| self.verify().is_err())?;
        Some(self.describe((repository == hub::DEFAULT_REPOSITORY).then_some(hub::DEFAULT_BYTES)))
    }

    fn describe(&self, bytes: Option<u64>) -> String {
        let size = bytes.map(|bytes| format!(" ({})", human::size(bytes))).unwrap_or_default();
        format!("{}{size} from {}", self.name(), redact::clean(&hub::endpoint(self.environment)))
    }

    /// Downloads the model, unless it is here and whole. `announce` is told its name and size first, and `progress` gets
    /// the bytes received and their total.
    pub fn download(&self, announce: impl FnOnce(&str), mut progress: impl FnMut(u64, u64)) -> Result<()> {
        let Some(repository) = self.repository else { return Ok(()) };
        let _lock = files::lock_folder(&downloads_folder(self.environment))?;
        if self.verify().is_ok() {
            return Ok(());
        }
        let download = Download::plan(self.environment, repository)?;
        announce(&self.describe(Some(download.size())));
        remove_folder(&self.folder)?;
        download.save(&self.folder, |received| progress(received, download.size()))?;
        let checksum = ModelFiles::in_folder(&self.folder)?.checksum()?;
        files::replace(&self.folder.join(CHECKSUM_FILE), checksum.as_bytes())
    }

    /// Returns the model's checksum. It fails if the model is missing, or has changed since it was downloaded.
    pub fn verify(&self) -> Result<String> {
        let checksum = ModelFiles::in_folder(&self.folder).and_then(|files| files.checksum());
        if self.repository.is_none() {
            return checksum.with_context(|| format!("cannot use the model in {}", self.name()));
        }
        let expected = files::read_text(&self.folder.join(CHECKSUM_FILE));
        let fault = match checksum {
            Ok(checksum) if checksum == expected => return Ok(checksum),
            Ok(_) => "damaged",
            Err(_) => "missing",
        };
        bail!("the model {} is {fault}; `everywhere index --semantic` downloads it", self.name())
    }

    pub fn load(&self, workload: Workload) -> Result<LoadedModel> {
        let checksum = self.verify()?;
        let encoder = Encoder::load(&ModelFiles::in_folder(&self.folder)?, workload)?;
        let floor = if self.repository == Some(hub::DEFAULT_REPOSITORY) {
            0.0
        } else {
            measure_floor(&encoder).with_context(|| format!("cannot use {}", self.name()))?
        };
        Ok(LoadedModel { encoder, checksum, floor })
    }
}

pub fn remove_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}
