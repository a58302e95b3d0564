//! Following a record or a project to another folder, so that a merge leaves it with one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use git2::build::TreeUpdateBuilder;
use git2::{FileMode, Tree};

use super::Repo;
use super::trees::TreeItem;

fn session_in(repo: &Repo, tree: &Tree, folder: &str) -> Result<Option<String>> {
    Ok(repo.meta_in(tree, folder)?.text("session_id"))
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
        records.extend(session_in(repo, tree, folder)?.map(|id| (id, folder.to_owned())));
    }
    Ok(records)
}

/// `trees` are the ancestor and the two sides. Returns them as they would be had the projects that one side renamed
/// always had their new names. A project is the same if it has one of the same sessions.
pub fn follow_projects<'a>(repo: &'a Repo, mut trees: [Tree<'a>; 3]) -> Result<[Tree<'a>; 3]> {
    let sessions = |tree: &Tree, project: &String| -> Result<BTreeSet<String>> {
        Ok(by_session(repo, tree, repo.folders_in(tree, &format!("{project}/sessions")))?.into_keys().collect())
    };
    for (mover, other) in [(1, 2), (2, 1)] {
        let [base, moved, kept] =
            [0, mover, other].map(|at| BTreeSet::from_iter(repo.folders_in(&trees[at], "projects")));
        let mut gone = Vec::new();
        for project in base.difference(&moved).filter(|project| kept.contains(*project)) {
            gone.push((project, sessions(&trees[0], project)?));
        }
        for new in moved.difference(&base).filter(|project| !kept.contains(*project)) {
            let has = if gone.is_empty() { break } else { sessions(&trees[mover], new)? };
            let Some((old, _)) = gone.extract_if(.., |(_, had)| !had.is_disjoint(&has)).next() else { continue };
            for at in [0, other] {
                let (mut builder, folder) = (TreeUpdateBuilder::new(), trees[at].get_path(Path::new(old))?.id());
                builder.remove(old.as_str())?.upsert(new.as_str(), folder, FileMode::Tree)?;
                trees[at] = repo.git.find_tree(builder.create_updated(&repo.git, &trees[at])?)?;
            }
        }
    }
    Ok(trees)
}

/// The same for records. `changed` are the folders of the records that each side changed.
pub fn follow_records<'a>(repo: &'a Repo, trees: [Tree<'a>; 3], changed: [BTreeSet<&str>; 2]) -> Result<[Tree<'a>; 3]> {
    let ours = by_session(repo, &trees[1], &changed[0])?;
    if ours.is_empty() {
        return Ok(trees);
    }
    let base = by_session(repo, &trees[0], &changed[0])?;
    let theirs = by_session(repo, &trees[2], &changed[1])?;
    let mut moves = [Vec::new(), Vec::new(), Vec::new()];
    for (id, ours) in &ours {
        let Some(theirs) = theirs.get(id).filter(|theirs| *theirs != ours) else { continue };
        let folders = [base.get(id), Some(ours), Some(theirs)];
        // The name that somebody chose counts. Of two, every machine picks the same.
        let target = [ours, theirs].into_iter().filter(|folder| Some(*folder) != folders[0]).min().unwrap_or(ours);
        // A copy is no move, and a folder may be taken.
        let mut is_move = true;
        for (tree, own) in trees.iter().zip(folders) {
            for other in [ours, theirs].into_iter().filter(|folder| Some(*folder) != own) {
                is_move &= session_in(repo, tree, other)?.is_none();
            }
        }
        if is_move {
            for ((tree, folder), moves) in trees.iter().zip(folders).zip(&mut moves) {
                let Some(folder) = folder.filter(|folder| *folder != target) else { continue };
                for path in repo.files_in(tree, folder) {
                    moves.extend([(path.replacen(folder, target, 1), TreeItem::at(tree, &path)), (path, None)]);
                }
            }
        }
    }
    let moved = |at: usize| repo.graft(&trees[at], moves[at].clone());
    Ok([moved(0)?, moved(1)?, moved(2)?])
}
