//! Following a record to another folder, so that a merge leaves a session with one.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use git2::Tree;

use super::record::META;
use super::{Meta, Repo, decode};

/// `trees` are the ancestor and the two sides, and `changed` are the folders of the records that each side changed.
/// Returns the trees as they would be had each of those records always been in the same folder.
pub fn follow<'a>(repo: &'a Repo, trees: [Tree<'a>; 3], changed: [BTreeSet<&str>; 2]) -> Result<[Tree<'a>; 3]> {
    let id_in = |tree: &Tree, folder: &str| {
        Meta::parse(&decode(&repo.content(tree, &format!("{folder}/{META}"))?)).text("session_id")
    };
    let by_id = |tree: &Tree, folders: &BTreeSet<&str>| -> BTreeMap<String, String> {
        folders.iter().filter_map(|folder| Some((id_in(tree, folder)?, (*folder).to_owned()))).collect()
    };
    let ours = by_id(&trees[1], &changed[0]);
    if ours.is_empty() {
        return Ok(trees);
    }
    let (base, theirs) = (by_id(&trees[0], &changed[0]), by_id(&trees[2], &changed[1]));
    let mut moves = [Vec::new(), Vec::new(), Vec::new()];
    for (id, ours) in &ours {
        let Some(theirs) = theirs.get(id).filter(|theirs| *theirs != ours) else { continue };
        let folders = [base.get(id), Some(ours), Some(theirs)];
        // The name that somebody chose counts. Of two, every machine picks the same.
        let target = [ours, theirs].into_iter().filter(|folder| Some(*folder) != folders[0]).min().unwrap_or(ours);
        // A copy is no move, and a folder may be taken.
        let has_only = |(tree, own): (&Tree, Option<&String>)| {
            [ours, theirs].into_iter().all(|folder| Some(folder) == own || id_in(tree, folder).is_none())
        };
        if trees.iter().zip(folders).all(has_only) {
            for ((tree, folder), moves) in trees.iter().zip(folders).zip(&mut moves) {
                let Some(folder) = folder.filter(|folder| *folder != target) else { continue };
                for path in repo.files_in(tree, folder) {
                    moves.extend([(path.replacen(folder, target, 1), repo.content(tree, &path)), (path, None)]);
                }
            }
        }
    }
    let moved = |at: usize| anyhow::Ok(repo.git.find_tree(repo.amend(&trees[at], moves[at].clone())?)?);
    Ok([moved(0)?, moved(1)?, moved(2)?])
}
