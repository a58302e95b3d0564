//! Merging two machines' histories. A merge always succeeds, and its result never has a conflict marker.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::Result;
use git2::{Commit, Tree};

use super::filters::ATTRIBUTES;
use super::lists::{INDEX, List};
use super::markdown_merge::keep_both;
use super::meta::Key;
use super::record::{META, TextFile};
use super::remarks::{self, Remarks};
use super::trees::TreeItem;
use super::{Record, Repo, checkout, conversation, decode, moves, naming};
use crate::model::session::Time;
use crate::platform::files;

/// Brings `theirs` into the current branch and onto the disk.
pub fn merge(repo: &Repo, theirs: &Commit) -> Result<()> {
    let ours = repo.git.find_commit(repo.head_id()?)?;
    let base = repo.git.merge_base(ours.id(), theirs.id()).ok();
    if base == Some(theirs.id()) {
        return Ok(());
    }
    let base_tree = repo.tree_of(base.map(|base| repo.git.find_commit(base)).transpose()?.as_ref())?;
    let target = with_their_attributes(repo, &base_tree, &theirs.tree()?, || {
        if base == Some(ours.id()) {
            return Ok(theirs.id());
        }
        let tree = merge_trees(repo, base_tree.clone(), [ours.tree()?, theirs.tree()?])?;
        repo.create_commit(tree.id(), &[&ours, theirs], "sync: merge another machine's changes")
    })?;
    checkout::check_out(repo, target)
}

/// `sides` are ours, then theirs.
pub fn merge_trees<'a>(repo: &'a Repo, base: Tree<'a>, sides: [Tree<'a>; 2]) -> Result<Tree<'a>> {
    Merger::new(repo, base, sides)?.merge()
}

/// Puts the `.gitattributes` files that the other side changed on disk before `work` runs, since they say which filter
/// its files are read through. If `work` fails, ours are put back.
pub fn with_their_attributes<T>(
    repo: &Repo,
    base: &Tree,
    theirs: &Tree,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let mut replaced = Vec::new();
    for path in repo.changed(base, theirs)? {
        let is_attributes = path.rsplit('/').next() == Some(ATTRIBUTES);
        if !is_attributes || !checkout::is_safe(&path) || files::has_link(&repo.root, &path) {
            continue;
        }
        let ours = repo.read_working_file(&path)?;
        if let Some(new) = repo.content(theirs, &path)?
            && ours == repo.content(base, &path)?
        {
            files::replace(&repo.root.join(&path), &new)?;
            replaced.push((repo.root.join(&path), ours));
        }
    }
    let outcome = work();
    if outcome.is_err() {
        for (file, ours) in replaced {
            match ours {
                Some(content) => files::replace(&file, &content)?,
                None => fs::remove_file(file)?,
            }
        }
    }
    outcome
}

/// The folders of the records that these paths are in.
pub fn records_of(paths: &BTreeSet<String>) -> BTreeSet<&str> {
    paths.iter().filter_map(|path| naming::record_of(path)).collect()
}

#[derive(Clone, Copy)]
enum Side {
    Ours,
    Theirs,
}

/// One three-way merge of trees.
struct Merger<'a> {
    repo: &'a Repo,
    base: Tree<'a>,
    ours: Tree<'a>,
    theirs: Tree<'a>,
    /// The new content of the files that both sides have changed. `None` deletes a file.
    resolved: BTreeMap<String, Option<Vec<u8>>>,
}

impl<'a> Merger<'a> {
    fn new(repo: &'a Repo, base: Tree<'a>, [ours, theirs]: [Tree<'a>; 2]) -> Result<Self> {
        let [base, ours, theirs] = moves::follow_projects(repo, [base, ours, theirs])?;
        let our_paths = repo.changed(&base, &ours)?;
        let their_paths = repo.changed(&base, &theirs)?;
        let [base, ours, theirs] =
            moves::follow_records(repo, [base, ours, theirs], &records_of(&our_paths), &records_of(&their_paths))?;
        Ok(Self { repo, base, ours, theirs, resolved: BTreeMap::new() })
    }

    fn merge(mut self) -> Result<Tree<'a>> {
        let our_paths = self.repo.changed(&self.base, &self.ours)?;
        let their_paths = self.repo.changed(&self.base, &self.theirs)?;
        let only_ours = our_paths.difference(&their_paths).map(|path| (path, TreeItem::at(&self.ours, path)));
        let undisputed = self.repo.graft(&self.theirs, only_ours)?;
        for path in our_paths.intersection(&their_paths) {
            if TreeItem::at(&self.ours, path) != TreeItem::at(&self.theirs, path) {
                let merged = self.merge_file(path)?;
                self.resolved.insert(path.clone(), merged);
            }
        }
        for folder in records_of(&our_paths).intersection(&records_of(&their_paths)) {
            self.merge_record(folder)?;
        }
        self.merge_remarks(&undisputed)?;
        self.repo.amend(&undisputed, self.resolved)
    }

    /// The entries of `INDEX.md` are regenerated, but what the user wrote after one has to survive the merge.
    fn merge_remarks(&mut self, undisputed: &Tree) -> Result<()> {
        let remarks_in = |tree: &Tree| -> Result<Remarks> {
            remarks::of(&self.repo.text(tree, INDEX)?, |path| self.repo.text(tree, path))
        };
        let base = remarks_in(&self.base)?;
        let ours = remarks_in(&self.ours)?;
        let theirs = remarks_in(&self.theirs)?;
        let index = match self.resolved.get(INDEX) {
            Some(merged) => merged.clone(),
            None => self.repo.content(undisputed, INDEX)?,
        };
        if let Some(index) = index
            && let Ok(index) = String::from_utf8(index)
            && let Some(merged) = remarks::merged_into(&index, &base, ours, theirs)
        {
            self.resolved.insert(INDEX.to_owned(), Some(merged.into_bytes()));
        }
        Ok(())
    }

    /// Gives the record in the folder `to` the conversation that one side has in the folder `from`.
    fn take_conversation(&mut self, side: Side, from: &str, to: &str) -> Result<()> {
        let repo = self.repo;
        let conversation_files = |tree: &Tree, folder: &str| {
            let mut paths = repo.files_in(tree, folder);
            paths.retain(|path| conversation::is_file(path));
            paths
        };
        for tree in [&self.ours, &self.theirs] {
            for stale in conversation_files(tree, to) {
                self.resolved.insert(stale, None);
            }
        }
        let tree = match side {
            Side::Ours => &self.ours,
            Side::Theirs => &self.theirs,
        };
        for path in conversation_files(tree, from) {
            self.resolved.insert(path.replacen(from, to, 1), repo.content(tree, &path)?);
        }
        Ok(())
    }

    /// Merges a file that both sides changed. If one side deleted it, the other side's version is kept.
    fn merge_file(&mut self, path: &str) -> Result<Option<Vec<u8>>> {
        let base = self.repo.content(&self.base, path)?;
        let ours = self.repo.content(&self.ours, path)?;
        let theirs = self.repo.content(&self.theirs, path)?;
        let (ours, theirs) = match (ours, theirs) {
            (Some(ours), Some(theirs)) if ours != theirs => (ours, theirs),
            (ours, theirs) => return Ok(ours.or(theirs)),
        };
        let is_binary = ours.contains(&0) || theirs.contains(&0);
        if is_binary {
            // Both versions are kept, ours under a new name.
            self.resolved.insert(format!("{path}.{:.7}", self.ours.id().to_string()), Some(ours));
            return Ok(Some(theirs));
        }
        let without_entries = |file: &[u8]| match (List::at(path), str::from_utf8(file)) {
            (Some(list), Ok(text)) => list.fill(text, &[]).into_bytes(),
            _ => file.to_vec(),
        };
        let base = base.as_deref().map(without_entries);
        Ok(Some(keep_both(base.as_deref(), &without_entries(&ours), &without_entries(&theirs))))
    }

    fn record(&self, tree: &Tree, folder: &str) -> Result<Record> {
        let mut record = Record { meta: self.repo.meta_in(tree, folder)?, ..Record::default() };
        for file in TextFile::ALL {
            record.texts[file] = self.repo.text(tree, &format!("{folder}/{}", file.name()))?;
        }
        Ok(record)
    }

    /// The side with the later activity wins, except for what the user edited by hand on either side.
    fn merge_record(&mut self, folder: &str) -> Result<()> {
        let base = self.record(&self.base, folder)?;
        let mut ours = self.record(&self.ours, folder)?;
        let theirs = self.record(&self.theirs, folder)?;
        if let Some(our_id) = ours.meta.session_id()
            && theirs.meta.session_id().is_some_and(|their_id| their_id != our_id)
        {
            // Two sessions whose ids start alike were each given the short name, so ours moves to its long name.
            let prefix = folder.rsplit_once('-').map_or(folder, |(start, _)| start);
            let long_id = naming::long_id(&our_id);
            let new_folder = format!("{prefix}-{long_id}");
            ours.meta.set_short_id(&long_id);
            self.put(&new_folder, &ours);
            self.take_conversation(Side::Ours, folder, &new_folder)?;
            self.take_conversation(Side::Theirs, folder, folder)?;
            self.put(folder, &theirs);
            return Ok(());
        }

        let ours_wins = Precedence::of(&ours, &base) > Precedence::of(&theirs, &base);
        self.take_conversation(if ours_wins { Side::Ours } else { Side::Theirs }, folder, folder)?;
        let (mut winner, loser) = if ours_wins { (ours, theirs) } else { (theirs, ours) };
        let edited_in_winner = edited_files(&winner, &base);
        for file in edited_files(&loser, &base) {
            let text = &loser.texts[file];
            if !edited_in_winner.contains(&file) {
                winner.texts[file].clone_from(text);
            } else if *text != base.texts[file] {
                // The user edited the file on both sides, so `merge_file` has combined the two.
                winner.texts[file] = match self.resolved.get(&format!("{folder}/{}", file.name())) {
                    Some(Some(merged)) => decode(merged),
                    _ => text.clone(),
                };
            }
        }
        merge_meta_edits(&mut winner, &loser, &base);
        self.put(folder, &winner);
        Ok(())
    }

    /// Makes `record` the result for this folder. A file whose text is empty is deleted.
    fn put(&mut self, folder: &str, record: &Record) {
        let mut put_file = |name: &str, text: &str| {
            let content = (!text.is_empty()).then(|| text.as_bytes().to_vec());
            self.resolved.insert(format!("{folder}/{name}"), content);
        };
        for file in TextFile::ALL {
            put_file(file.name(), &record.texts[file]);
        }
        put_file(META, &record.meta.to_string());
    }
}

/// Of two versions of a record, the one with the higher precedence wins. The fields are compared in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Precedence {
    has_meta: bool,
    last_activity: Option<Time>,
    needs_no_retry: bool,
    has_changed_meta: bool,
    /// This breaks a tie, so that both machines come to the same answer, whichever of them merges.
    meta_text: String,
}

impl Precedence {
    fn of(record: &Record, base: &Record) -> Self {
        Self {
            has_meta: !record.meta.is_empty(),
            last_activity: record.meta.last_activity(),
            needs_no_retry: !record.meta.needs_retry(),
            has_changed_meta: record.meta != base.meta,
            meta_text: record.meta.to_string(),
        }
    }
}

/// The files that the user edited in one side's record.
fn edited_files(side: &Record, base: &Record) -> Vec<TextFile> {
    if side.has_digests() {
        return side.edited_files();
    }
    // The plugin's records have no digests. A file counts as edited if it changed while `meta.yaml` did not.
    TextFile::filter(|file| {
        side.meta == base.meta && side.texts[file] != base.texts[file] && !side.texts[file].is_empty()
    })
}

/// Applies the user's edits of the loser's `meta.yaml` to the winner's.
fn merge_meta_edits(winner: &mut Record, loser: &Record, base: &Record) {
    let has_new_title =
        |side: &Record| (side.has_edited_title() || side.is_same_save(base)) && side.title() != base.title();
    let has_new_tags =
        |side: &Record| (side.has_edited_tags() || side.is_same_save(base)) && side.tags() != base.tags();
    if has_new_title(loser) && !has_new_title(winner) {
        winner.meta.copy(Key::Title, &loser.meta);
    }
    if has_new_tags(loser) && has_new_tags(winner) {
        // The result is the loser's tags, without those that the winner removed and with those that it added.
        let base_tags = base.tags();
        let winner_tags = winner.tags();
        let mut tags = loser.tags();
        tags.retain(|tag| winner_tags.contains(tag) || !base_tags.contains(tag));
        tags.extend(winner_tags.into_iter().filter(|tag| !base_tags.contains(tag) && !loser.tags().contains(tag)));
        winner.meta.set_tags(&tags);
    } else if has_new_tags(loser) {
        winner.meta.copy(Key::Tags, &loser.meta);
    }
    winner.meta.merge_user_keys(&loser.meta, &base.meta);
}
