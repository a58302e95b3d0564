//! Following a record or a project to another folder, so that a merge leaves it with one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use git2::build::TreeUpdateBuilder;
use git2::{FileMode, ObjectType, Tree};

use super::record::META;
use super::{Meta, Repo, decode};

fn session_in(repo: &Repo, tree: &Tree, folder: &str) -> Option<String> {
    Meta::parse(&decode(&repo.content(tree, &format!("{folder}/{META}"))?)).text("session_id")
}

/// The paths of the folders in a folder.
fn folders_in(repo: &Repo, tree: &Tree, folder: &str) -> BTreeSet<String> {
    let tree = tree.get_path(Path::new(folder)).and_then(|it| repo.git.find_tree(it.id()));
    let folders = tree.iter().flatten().filter(|entry| entry.kind() == Some(ObjectType::Tree));
    folders.filter_map(|entry| Some(format!("{folder}/{}", entry.name().ok()?))).collect()
}

/// `trees` are the ancestor and the two sides. Returns them as they would be had the projects that one side renamed
/// always had their new names. A project is the same if it has one of the same sessions.
pub fn follow_projects<'a>(repo: &'a Repo, mut trees: [Tree<'a>; 3]) -> Result<[Tree<'a>; 3]> {
    let sessions = |tree: &Tree, project: &String| -> BTreeSet<String> {
        folders_in(repo, tree, &format!("{project}/sessions"))
            .iter()
            .filter_map(|it| session_in(repo, tree, it))
            .collect()
    };
    for (mover, other) in [(1, 2), (2, 1)] {
        let [base, moved, kept] = [0, mover, other].map(|at| folders_in(repo, &trees[at], "projects"));
        let gone: Vec<&String> = base.difference(&moved).filter(|project| kept.contains(*project)).collect();
        let mut gone: Vec<_> = gone.into_iter().map(|project| (project, sessions(&trees[0], project))).collect();
        for new in moved.difference(&base).filter(|project| !kept.contains(*project)) {
            let has = if gone.is_empty() { break } else { sessions(&trees[mover], new) };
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
    let id_in = |tree: &Tree, folder: &str| session_in(repo, tree, folder);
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
