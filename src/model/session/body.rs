//! Tool output, which is most of a transcript. It is kept in memory up to a budget, and then in an unnamed temporary
//! file.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::{CallLocation, Sink};
use crate::platform::limits;

/// The output of a tool call. It may be in memory or in a temporary file.
#[derive(Debug, Clone)]
pub struct Body(Storage);

#[derive(Debug, Clone)]
enum Storage {
    Memory(Box<str>),
    Disk { file: Arc<File>, offset: u64, length: usize },
}

impl Body {
    /// Returns the text. If the temporary file cannot be read, the text is a note that says so.
    pub fn text(&self) -> Cow<'_, str> {
        match &self.0 {
            Storage::Memory(text) => Cow::Borrowed(text),
            Storage::Disk { file, offset, length } => {
                let mut bytes = vec![0; *length];
                let read = file.read_exact_at(&mut bytes, *offset);
                let text = read.and_then(|()| String::from_utf8(bytes).map_err(io::Error::other));
                Cow::Owned(text.unwrap_or_else(|error| format!("[this output could not be read back: {error}]")))
            }
        }
    }

    /// Returns the length in bytes, without reading the text.
    pub fn len(&self) -> usize {
        match &self.0 {
            Storage::Memory(text) => text.len(),
            Storage::Disk { length, .. } => *length,
        }
    }

    /// Returns whether the text is empty.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl From<&str> for Body {
    fn from(text: &str) -> Self {
        Self(Storage::Memory(text.into()))
    }
}

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

/// The [`Sink`] that keeps all tool text, for displaying or exporting a session.
pub struct KeepBodies<'a> {
    stop: &'a dyn Fn() -> bool,
    folder: PathBuf,
    memory_budget: usize,
    /// How many more JSON values of large tool inputs are kept in parsed form.
    input_values_left: usize,
    overflow: Option<Arc<File>>,
    written: u64,
}

impl<'a> KeepBodies<'a> {
    const MEMORY_BUDGET: usize = 32 << 20;
    /// An output of up to this many bytes stays in memory even after the budget is used up.
    const ALWAYS_IN_MEMORY: usize = 256;
    /// A tool input with no more JSON values than this is always kept in parsed form.
    const SMALL_INPUT_VALUES: usize = 100;

    /// Creates the sink. Output that does not fit in memory goes to a file in `folder`, which disappears with the
    /// session. Reading ends early once `stop` returns true.
    pub fn new(folder: impl Into<PathBuf>, stop: &'a dyn Fn() -> bool) -> Self {
        Self {
            stop,
            folder: folder.into(),
            memory_budget: Self::MEMORY_BUDGET,
            input_values_left: limits::MAX_RECORD_VALUES,
            overflow: None,
            written: 0,
        }
    }

    fn spill(&mut self, text: &str) -> io::Result<Body> {
        let file = match &self.overflow {
            Some(file) => file,
            None => self.overflow.insert(Arc::new(tempfile::tempfile_in(&self.folder)?)),
        };
        let offset = self.written;
        file.write_all_at(text.as_bytes(), offset)?;
        self.written += text.len() as u64;
        Ok(Body(Storage::Disk { file: Arc::clone(file), offset, length: text.len() }))
    }
}

impl Sink for KeepBodies<'_> {
    fn is_done(&self) -> bool {
        (self.stop)()
    }

    fn input(&mut self, _: CallLocation, input: Value) -> Value {
        let values = count_values(&input);
        if values <= Self::SMALL_INPUT_VALUES {
            return input;
        }
        if values > self.input_values_left {
            // As text, a list of tiny values takes a small fraction of the memory, and nothing of it is lost.
            return Value::String(input.to_string());
        }
        self.input_values_left -= values;
        input
    }

    fn output(&mut self, _: CallLocation, text: &str) -> Body {
        if text.len() <= self.memory_budget.max(Self::ALWAYS_IN_MEMORY) {
            self.memory_budget = self.memory_budget.saturating_sub(text.len());
            return text.into();
        }
        // If the disk is full, going over the memory budget is better than losing the output.
        self.spill(text).unwrap_or_else(|_| text.into())
    }
}

fn count_values(value: &Value) -> usize {
    let inner = match value {
        Value::Array(items) => items.iter().map(count_values).sum(),
        Value::Object(fields) => fields.values().map(count_values).sum(),
        _ => 0,
    };
    1 + inner
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_past_the_memory_budget_reads_back_whole() {
        let folder = tempfile::tempdir().unwrap();
        let mut sink = KeepBodies { memory_budget: 0, ..KeepBodies::new(folder.path(), &|| false) };
        let texts = ["é".repeat(400), "b".repeat(900)];
        let bodies = texts.each_ref().map(|text| sink.output(CallLocation { part: 0, turns: 1, call: 0 }, text));
        assert!(bodies.iter().all(|body| matches!(body.0, Storage::Disk { .. })));
        assert_eq!(bodies.map(|body| body.text().into_owned()), texts);
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
