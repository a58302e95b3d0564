//! Following a record or a project that one side of a merge has moved, so that it does not end up in two folders.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use git2::build::TreeUpdateBuilder;
use git2::{FileMode, Tree};

use super::Repo;
use super::trees::TreeItem;

// The positions of a merge's three trees in an array.
const BASE: usize = 0;
const OURS: usize = 1;
const THEIRS: usize = 2;

fn session_in(repo: &Repo, tree: &Tree, folder: &str) -> Result<Option<String>> {
    Ok(repo.meta_in(tree, folder)?.session_id())
}

/// The folders of these records, by the ids of their sessions.
fn by_session(
    repo: &Repo,
    tree: &Tree,
    folders: impl IntoIterator<Item = impl AsRef<str>>,
) -> Result<BTreeMap<String, String>> {
    let mut records = BTreeMap::new();
    for folder in folders {
        let folder = folder.as_ref();
        if let Some(id) = session_in(repo, tree, folder)? {
            records.insert(id, folder.to_owned());
        }
    }
    Ok(records)
}

/// Where one side has renamed a project's folder, renames it in the base and on the other side too.
///
/// Two folders count as the same project if they have a session in common.
pub fn follow_projects<'a>(repo: &'a Repo, mut trees: [Tree<'a>; 3]) -> Result<[Tree<'a>; 3]> {
    let projects = |tree: &Tree| BTreeSet::from_iter(repo.folders_in(tree, "projects"));
    let sessions = |tree: &Tree, project: &str| -> Result<BTreeSet<String>> {
        Ok(by_session(repo, tree, repo.folders_in(tree, &format!("{project}/sessions")))?.into_keys().collect())
    };
    for (mover, other) in [(OURS, THEIRS), (THEIRS, OURS)] {
        let in_base = projects(&trees[BASE]);
        let in_mover = projects(&trees[mover]);
        let in_other = projects(&trees[other]);
        let mut vanished = Vec::new();
        for project in in_base.difference(&in_mover).filter(|project| in_other.contains(*project)) {
            vanished.push((project, sessions(&trees[BASE], project)?));
        }
        for new_name in in_mover.difference(&in_base).filter(|project| !in_other.contains(*project)) {
            if vanished.is_empty() {
                break;
            }
            let new_sessions = sessions(&trees[mover], new_name)?;
            let same_project = vanished.iter().position(|(_, old_sessions)| !old_sessions.is_disjoint(&new_sessions));
            let Some(position) = same_project else { continue };
            let (old_name, _) = vanished.remove(position);
            for side in [BASE, other] {
                let folder = trees[side].get_path(Path::new(old_name))?.id();
                let mut builder = TreeUpdateBuilder::new();
                builder.remove(old_name.as_str())?.upsert(new_name.as_str(), folder, FileMode::Tree)?;
                trees[side] = repo.git.find_tree(builder.create_updated(&repo.git, &trees[side])?)?;
            }
        }
    }
    Ok(trees)
}

/// Where the two sides have one session's record in different folders, moves it to the same folder in all three trees.
///
/// `our_changes` and `their_changes` are the folders of the records that each side has changed.
pub fn follow_records<'a>(
    repo: &'a Repo,
    trees: [Tree<'a>; 3],
    our_changes: &BTreeSet<&str>,
    their_changes: &BTreeSet<&str>,
) -> Result<[Tree<'a>; 3]> {
    let our_folders = by_session(repo, &trees[OURS], our_changes)?;
    if our_folders.is_empty() {
        return Ok(trees);
    }
    let base_folders = by_session(repo, &trees[BASE], our_changes)?;
    let their_folders = by_session(repo, &trees[THEIRS], their_changes)?;
    let mut updates = [Vec::new(), Vec::new(), Vec::new()];
    for (id, ours) in &our_folders {
        let Some(theirs) = their_folders.get(id).filter(|theirs| *theirs != ours) else { continue };
        let folders = [base_folders.get(id), Some(ours), Some(theirs)];
        // A new name wins over the base's. If both names are new, every machine picks the same one.
        let target = [ours, theirs].into_iter().filter(|folder| Some(*folder) != folders[BASE]).min().unwrap_or(ours);
        // If a tree has a record in the other folder too, then the record was copied, or the name is taken.
        let mut is_move = true;
        for (tree, own) in trees.iter().zip(folders) {
            for other in [ours, theirs].into_iter().filter(|folder| Some(*folder) != own) {
                is_move &= session_in(repo, tree, other)?.is_none();
            }
        }
        if !is_move {
            continue;
        }
        for side in [BASE, OURS, THEIRS] {
            let Some(folder) = folders[side].filter(|folder| *folder != target) else { continue };
            for path in repo.files_in(&trees[side], folder) {
                updates[side].push((path.replacen(folder, target, 1), TreeItem::at(&trees[side], &path)));
                updates[side].push((path, None));
            }
        }
    }
    let updated = |side: usize| repo.graft(&trees[side], updates[side].clone());
    Ok([updated(BASE)?, updated(OURS)?, updated(THEIRS)?])
}
