//! Downloading a model from Hugging Face, or from the mirror that `HF_ENDPOINT` names.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::model::embedding::ModelFiles;
use crate::model::redact;
use crate::platform::environment::Environment;
use crate::platform::{download, files, limits};

/// all-MiniLM-L6-v2, converted to ONNX with 8-bit weights. Its license is Apache 2.0.
pub const DEFAULT_REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const DEFAULT_REVISION: &str = "751bff37182d3f1213fa05d7196b954e230abad9";
const DEFAULT_WEIGHTS_SHA256: &str = "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1";
const DEFAULT_WEIGHTS_BYTES: u64 = 22_972_370;
const DEFAULT_TOKENIZER_SHA256: &str = "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0";
const DEFAULT_TOKENIZER_BYTES: u64 = 711_661;
pub const DEFAULT_BYTES: u64 = DEFAULT_WEIGHTS_BYTES + DEFAULT_TOKENIZER_BYTES;

/// The files to download for one model.
pub struct Download {
    /// The URL under which the files are.
    base_url: String,
    files: [RemoteFile; 2],
}

struct RemoteFile {
    path: String,
    size: u64,
    digest: FileDigest,
}

/// The hub lists the SHA-256 only of large files, and the git object id of the others.
enum FileDigest {
    Sha256(String),
    GitBlob(String),
}

/// One item of the hub's listing of a repository.
#[derive(Deserialize)]
struct ListedFile {
    path: String,
    size: u64,
    oid: String,
    lfs: Option<LargeFile>,
}

#[derive(Deserialize)]
struct LargeFile {
    oid: String,
}

pub fn endpoint(environment: &Environment) -> String {
    let mirror = environment.variable("HF_ENDPOINT").map(|url| url.to_string_lossy());
    mirror.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/').to_owned()
}

impl Download {
    /// Finds out which files a model has. Those of the default model are known without asking the hub.
    pub fn plan(environment: &Environment, repository: &str) -> Result<Self> {
        let endpoint = endpoint(environment);
        if repository == DEFAULT_REPOSITORY {
            let file = |path: &str, size, sha256: &str| RemoteFile {
                path: path.to_owned(),
                size,
                digest: FileDigest::Sha256(sha256.to_owned()),
            };
            let files = [
                file(ModelFiles::WEIGHTS[0], DEFAULT_WEIGHTS_BYTES, DEFAULT_WEIGHTS_SHA256),
                file(ModelFiles::TOKENIZER, DEFAULT_TOKENIZER_BYTES, DEFAULT_TOKENIZER_SHA256),
            ];
            return Ok(Self { base_url: format!("{endpoint}/{repository}/resolve/{DEFAULT_REVISION}"), files });
        }
        let url = format!("{endpoint}/api/models/{repository}/tree/main?recursive=true");
        let list =
            || -> Result<Vec<ListedFile>> { Ok(serde_json::from_slice(&download::get(&url, limits::NOTE, |_| {})?)?) };
        let listed =
            list().with_context(|| format!("cannot list the files of {repository} at {}", redact::clean(&url)))?;
        let find = |path: &str| listed.iter().find(|file| file.path == path).map(RemoteFile::from);
        let weights = ModelFiles::WEIGHTS.into_iter().find_map(find);
        let weights =
            weights.with_context(|| format!("{repository} has no onnx/model.onnx, and only ONNX models can be run"))?;
        let tokenizer = find(ModelFiles::TOKENIZER).with_context(|| format!("{repository} has no tokenizer.json"))?;
        let download = Self { base_url: format!("{endpoint}/{repository}/resolve/main"), files: [weights, tokenizer] };
        ensure!(download.size() <= limits::DOCUMENT.0, limits::DOCUMENT.exceeded(&format!("{repository} is")));
        Ok(download)
    }

    pub fn size(&self) -> u64 {
        self.files.iter().fold(0, |size, file| file.size.saturating_add(size))
    }

    /// Writes each file into `folder` once its digest is right. It reports the bytes received so far to `progress`.
    pub fn save(&self, folder: &Path, mut progress: impl FnMut(u64)) -> Result<()> {
        let mut done = 0;
        for file in &self.files {
            let url = format!("{}/{}", self.base_url, file.path);
            let content = download::get(&url, limits::DOCUMENT, |received| progress(done + received));
            let content = content.and_then(|content| file.verify(&content).map(|()| content));
            let content = content.with_context(|| format!("cannot download {}", redact::clean(&url)))?;
            files::replace(&folder.join(&file.path), &content)?;
            done += file.size;
        }
        Ok(())
    }
}

impl From<&ListedFile> for RemoteFile {
    fn from(listed: &ListedFile) -> Self {
        let digest = match &listed.lfs {
            Some(large) => FileDigest::Sha256(large.oid.clone()),
            None => FileDigest::GitBlob(listed.oid.clone()),
        };
        Self { path: listed.path.clone(), size: listed.size, digest }
    }
}

impl RemoteFile {
    fn verify(&self, content: &[u8]) -> Result<()> {
        let (expected, actual) = match &self.digest {
            FileDigest::Sha256(expected) => (expected, hex::encode(Sha256::digest(content))),
            FileDigest::GitBlob(expected) => {
                (expected, git2::Oid::hash_object(git2::ObjectType::Blob, content)?.to_string())
            }
        };
        ensure!(
            actual == *expected,
            "the file has the wrong digest ({actual} instead of {expected}), so it was not kept"
        );
        Ok(())
    }
}
