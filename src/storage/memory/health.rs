//! What is wrong with the repo, for `doctor`. It takes no lock, changes nothing and uses no network.

use std::path::Path;

use anyhow::Result;

use super::sync::MissingFiles;
use super::upstream::Upstream;
use super::{Repo, remote};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub finding: String,
    /// What the user should do.
    pub fix: String,
}

/// An unfinished git operation, missing files, or a rewritten history. There are none if the repo does not exist.
pub fn problems(root: &Path) -> Result<Vec<Problem>> {
    let Some(repo) = Repo::inspect(root)?.filter(|repo| repo.head().is_some()) else { return Ok(Vec::new()) };
    if let Some(operation) = repo.unfinished_operation()? {
        return Ok(vec![Problem { finding: operation.finding(), fix: operation.fix() }]);
    }
    let mut problems = Vec::new();
    let missing = repo.edits()?.missing;
    if !missing.is_empty() {
        let fix = "run `everywhere sync`, which asks whether to restore or to delete".to_owned();
        problems.push(Problem { finding: MissingFiles(missing).to_string(), fix });
    }
    if let Some(name) = remote::name(&repo.git)
        && let Ok(upstream) = Upstream::of(&repo, &name)
        && let Some(rewrite) = upstream.rewrite()?
    {
        problems.push(Problem { finding: rewrite.to_string(), fix: rewrite.fix().to_owned() });
    }
    Ok(problems)
}
