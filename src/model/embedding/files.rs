//! The files of an embedding model, laid out as in a Hugging Face repository.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xxhash_rust::xxh3::Xxh3;

use crate::platform::limits;

pub struct ModelFiles {
    pub weights: PathBuf,
    pub tokenizer: PathBuf,
}

impl ModelFiles {
    /// Where a model may have its weights. The quantized file comes first, since it is smaller and faster.
    pub const WEIGHTS: [&str; 4] =
        ["onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx"];
    pub const TOKENIZER: &str = "tokenizer.json";

    pub fn in_folder(folder: &Path) -> Result<Self> {
        let weights = Self::WEIGHTS.iter().map(|name| folder.join(name)).find(|path| path.is_file());
        let weights = weights.context("there is no onnx/model_quantized.onnx, onnx/model.onnx or model.onnx")?;
        Ok(Self { weights, tokenizer: folder.join(Self::TOKENIZER) })
    }

    /// Hashes both files. The result tells one model from another, and a whole model from a damaged one. It is not a
    /// cryptographic hash, because every search computes it.
    pub fn checksum(&self) -> Result<String> {
        let mut hasher = Xxh3::new();
        for path in [&self.weights, &self.tokenizer] {
            hash_file(path, &mut hasher).with_context(|| format!("cannot read {}", path.display()))?;
        }
        Ok(format!("{:016x}", hasher.digest()))
    }
}

fn hash_file(path: &Path, hasher: &mut Xxh3) -> io::Result<()> {
    let (file, size) = limits::open(path)?;
    if size > limits::DOCUMENT.0 {
        return Err(limits::DOCUMENT.exceeded("it is"));
    }
    let mut reader = BufReader::with_capacity(64 << 10, file);
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(())
}
