//! Running a sentence model.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use rten::{Model, ModelOptions, RunOptions, ThreadPool, Value};

use super::tokenizer::Tokenizer;
use super::{ModelFiles, Vector};
use crate::platform::limits;

/// The length that the default model was made for. The rest of a text is ignored.
const MAX_TOKENS: usize = 256;
/// Embedding leaves the other cores of a larger machine to the user.
const MAX_THREADS: usize = 4;

/// What an encoder is loaded for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Workload {
    /// A few short texts, so loading has to be quick.
    Queries,
    /// Thousands of texts, for which it pays to rearrange the weights first.
    Passages,
}

pub struct Encoder {
    model: Model,
    tokenizer: Tokenizer,
    pool: Arc<ThreadPool>,
}

impl Encoder {
    /// Loads a model. Its threads get the priority of the calling thread.
    pub fn load(files: &ModelFiles, workload: Workload) -> Result<Self> {
        let load_model = || {
            let model =
                ModelOptions::with_all_ops().prepack_weights(workload == Workload::Passages).load_file(&files.weights);
            model.with_context(|| format!("cannot load {}", files.weights.display()))
        };
        let load_tokenizer =
            || -> Result<Tokenizer> { Tokenizer::from_json(&limits::read(&files.tokenizer, limits::NOTE)?) };
        let (model, tokenizer) = rayon::join(load_model, load_tokenizer);
        let tokenizer = tokenizer.with_context(|| format!("cannot load {}", files.tokenizer.display()))?;
        let threads = match workload {
            Workload::Queries => 1,
            Workload::Passages => std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS),
        };
        Ok(Self { model: model?, tokenizer, pool: Arc::new(ThreadPool::with_num_threads(threads)) })
    }

    /// Returns the mean of the vectors that the model gives the text's tokens.
    pub fn encode(&self, text: &str) -> Result<Vector> {
        let ids = self.tokenizer.encode(text, MAX_TOKENS);
        let mut inputs = Vec::new();
        for &input in self.model.input_ids() {
            let values = match self.model.node_info(input).and_then(|node| node.name()).unwrap_or_default() {
                "input_ids" => ids.clone(),
                "attention_mask" => vec![1; ids.len()],
                "token_type_ids" => vec![0; ids.len()],
                other => bail!("the model wants an input named {other:?}, which a sentence model does not have"),
            };
            inputs.push((input, Value::from_shape([1, ids.len()], values)?.into()));
        }
        let output = *self.model.output_ids().first().context("the model has no output")?;
        let options = RunOptions::default().with_thread_pool(Some(Arc::clone(&self.pool)));
        let [tokens] = self.model.run_n(inputs, [output], Some(options)).context("cannot run the model")?;
        let ([_, _, dimensions], components) =
            tokens.into_shape_vec::<f32, 3>().context("the model does not give a vector for each token")?;
        ensure!(dimensions > 0, "the model gives empty vectors");
        // The sum has the same direction as the mean.
        let mut sum = vec![0.0; dimensions];
        for token in components.chunks_exact(dimensions) {
            for (total, component) in sum.iter_mut().zip(token) {
                *total += component;
            }
        }
        Ok(Vector::quantize(&sum))
    }

    /// Encodes texts in parallel. Each is run by itself: in a batch, a quantized model would give a text a vector that
    /// depends on the other texts.
    pub fn encode_all(&self, texts: &[&str]) -> Result<Vec<Vector>> {
        self.pool.run(|| texts.par_iter().map(|text| self.encode(text)).collect())
    }
}
