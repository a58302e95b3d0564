//! Merging two machines' histories. There is always an answer, and it never holds a conflict marker.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::Result;
use git2::{Commit, Tree};

use super::both::keep_both;
use super::filters::ATTRIBUTES;
use super::lists::{INDEX, List};
use super::record::{FILES, META, TAGS, TITLE};
use super::remarks::{self, Remarks};
use super::trees::TreeItem;
use super::{Meta, Record, Repo, checkout, conversation, decode, moves, naming};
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

pub fn records_of(paths: &BTreeSet<String>) -> BTreeSet<&str> {
    paths.iter().filter_map(|path| naming::record_of(path)).collect()
}

struct Merger<'a> {
    repo: &'a Repo,
    base: Tree<'a>,
    /// Ours, then theirs.
    sides: [Tree<'a>; 2],
    /// The outcome for the files that both sides have changed.
    resolved: BTreeMap<String, Option<Vec<u8>>>,
}

impl<'a> Merger<'a> {
    fn new(repo: &'a Repo, base: Tree<'a>, [ours, theirs]: [Tree<'a>; 2]) -> Result<Self> {
        let [base, ours, theirs] = moves::follow_projects(repo, [base, ours, theirs])?;
        let paths = [repo.changed(&base, &ours)?, repo.changed(&base, &theirs)?];
        let [base, sides @ ..] = moves::follow_records(repo, [base, ours, theirs], paths.each_ref().map(records_of))?;
        Ok(Self { repo, base, sides, resolved: BTreeMap::new() })
    }

    fn merge(mut self) -> Result<Tree<'a>> {
        let ours = self.repo.changed(&self.base, &self.sides[0])?;
        let theirs = self.repo.changed(&self.base, &self.sides[1])?;
        let only_ours = ours.difference(&theirs).map(|path| (path, TreeItem::at(&self.sides[0], path)));
        let undisputed = self.repo.graft(&self.sides[1], only_ours)?;
        for path in ours.intersection(&theirs) {
            if TreeItem::at(&self.sides[0], path) != TreeItem::at(&self.sides[1], path) {
                let merged = self.merge_file(path)?;
                self.resolved.insert(path.clone(), merged);
            }
        }
        for folder in records_of(&ours).intersection(&records_of(&theirs)) {
            self.merge_record(folder)?;
        }
        self.merge_remarks(&undisputed)?;
        self.repo.amend(&undisputed, self.resolved)
    }

    /// The entries of `INDEX.md` are made anew, but what the user wrote after one has to come through.
    fn merge_remarks(&mut self, undisputed: &Tree) -> Result<()> {
        let remarks_in = |tree: &Tree| -> Result<Remarks> {
            remarks::of(&self.repo.text(tree, INDEX)?, |path| self.repo.text(tree, path))
        };
        let all = [remarks_in(&self.base)?, remarks_in(&self.sides[0])?, remarks_in(&self.sides[1])?];
        let index = match self.resolved.get(INDEX) {
            Some(merged) => merged.clone(),
            None => self.repo.content(undisputed, INDEX)?,
        };
        let index = index.and_then(|it| String::from_utf8(it).ok()).and_then(|it| remarks::merged_into(&it, all));
        self.resolved.extend(index.map(|index| (INDEX.to_owned(), Some(index.into_bytes()))));
        Ok(())
    }

    /// Makes one side's conversation of the record in `from` that of the record in `to`.
    fn take_conversation(&mut self, side: usize, from: &str, to: &str) -> Result<()> {
        let shared = |tree, folder| self.repo.files_in(tree, folder).into_iter().filter(|it| conversation::is_file(it));
        self.resolved.extend(self.sides.iter().flat_map(|tree| shared(tree, to)).map(|stale| (stale, None)));
        let tree = &self.sides[side];
        for path in shared(tree, from) {
            self.resolved.insert(path.replacen(from, to, 1), self.repo.content(tree, &path)?);
        }
        Ok(())
    }

    /// What one side deleted and the other changed is kept.
    fn merge_file(&mut self, path: &str) -> Result<Option<Vec<u8>>> {
        let base = self.repo.content(&self.base, path)?;
        let (ours, theirs) = match (self.repo.content(&self.sides[0], path)?, self.repo.content(&self.sides[1], path)?)
        {
            (Some(ours), Some(theirs)) if ours != theirs => (ours, theirs),
            (ours, theirs) => return Ok(ours.or(theirs)),
        };
        if ours.contains(&0) || theirs.contains(&0) {
            self.resolved.insert(format!("{path}.{:.7}", self.sides[0].id().to_string()), Some(ours));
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
        for (text, name) in record.texts.iter_mut().zip(FILES) {
            *text = self.repo.text(tree, &format!("{folder}/{name}"))?;
        }
        Ok(record)
    }

    /// The side with the later activity wins, but for what the user edited by hand on either.
    fn merge_record(&mut self, folder: &str) -> Result<()> {
        let base = self.record(&self.base, folder)?;
        let mut ours = self.record(&self.sides[0], folder)?;
        let theirs = self.record(&self.sides[1], folder)?;
        if let (Some(our_id), Some(their_id)) = (ours.meta.text("session_id"), theirs.meta.text("session_id"))
            && our_id != their_id
        {
            // Two sessions whose ids start alike were each given the short name.
            let (date, long) = (folder.rsplit_once('-').map_or(folder, |(date, _)| date), naming::long_id(&our_id));
            ours.meta.set("session_id_short", &long);
            self.put(&format!("{date}-{long}"), ours);
            self.take_conversation(0, folder, &format!("{date}-{long}"))?;
            self.take_conversation(1, folder, folder)?;
            self.put(folder, theirs);
            return Ok(());
        }
        let edited = |side: &Record| match side.has_digests() {
            true => side.edited(),
            false => std::array::from_fn(|at| {
                side.meta == base.meta && side.texts[at] != base.texts[at] && !side.texts[at].is_empty()
            }),
        };
        // Both machines come to the same answer, whichever of them merges.
        let standing = |side: &Record| {
            (
                side.meta != Meta::default(),
                side.meta.activity(),
                !side.meta.is_true("retry"),
                side.meta != base.meta,
                side.meta.to_string(),
            )
        };
        let is_ours = standing(&ours) > standing(&theirs);
        self.take_conversation(usize::from(!is_ours), folder, folder)?;
        let (mut winner, loser) = if is_ours { (ours, theirs) } else { (theirs, ours) };
        let (by_winner, by_loser) = (edited(&winner), edited(&loser));
        for at in (0..FILES.len()).filter(|at| by_loser[*at]) {
            let merged =
                self.resolved.get(&format!("{folder}/{}", FILES[at])).cloned().flatten().map(|text| decode(&text));
            winner.texts[at] = match by_winner[at] {
                true if loser.texts[at] == base.texts[at] => continue,
                true => merged.unwrap_or_else(|| loser.texts[at].clone()),
                false => loser.texts[at].clone(),
            };
        }
        adopt_meta(&mut winner, &loser, &base);
        self.put(folder, winner);
        Ok(())
    }

    fn put(&mut self, folder: &str, record: Record) {
        for (name, text) in FILES.into_iter().zip(record.texts).chain([(META, record.meta.to_string())]) {
            self.resolved.insert(format!("{folder}/{name}"), Some(text.into_bytes()).filter(|text| !text.is_empty()));
        }
    }
}

/// Takes over what the user did to the loser's `meta.yaml`.
fn adopt_meta(winner: &mut Record, loser: &Record, base: &Record) {
    let has_new_title =
        |side: &Record| (side.has_edited_title() || side.is_same_save(base)) && side.title() != base.title();
    let has_new_tags =
        |side: &Record| (side.has_edited_tags() || side.is_same_save(base)) && side.tags() != base.tags();
    if has_new_title(loser) && !has_new_title(winner) {
        winner.meta.copy(TITLE, &loser.meta);
    }
    if has_new_tags(loser) && has_new_tags(winner) {
        let [old, ours, mut tags] = [base, winner, loser].map(Record::tags);
        tags.retain(|tag| ours.contains(tag) || !old.contains(tag));
        tags.extend(ours.into_iter().filter(|tag| !old.contains(tag) && !loser.tags().contains(tag)));
        winner.meta.set(TAGS, tags);
    } else if has_new_tags(loser) {
        winner.meta.copy(TAGS, &loser.meta);
    }
    winner.meta.adopt_keys(&loser.meta, &base.meta);
}
