//! Merging two machines' histories. There is always an answer, and it never holds a conflict marker.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use git2::{Commit, Oid, Tree};

use super::both::keep_both;
use super::lists::{self, INDEX, List};
use super::record::{FILES, META, TAGS, TITLE};
use super::{Meta, Record, Repo, checkout, conversation, decode, moves, naming, remarks};

/// Brings `theirs` into the current branch and onto the disk. Returns the paths that this changed.
pub fn merge(repo: &Repo, theirs: &Commit) -> Result<BTreeSet<String>> {
    let head = repo.head();
    let base = head.as_ref().and_then(|ours| repo.git.merge_base(ours.id(), theirs.id()).ok());
    let target = match &head {
        _ if base == Some(theirs.id()) => return Ok(BTreeSet::new()),
        Some(ours) if base != Some(ours.id()) => {
            let base = repo.tree_of(base.map(|base| repo.git.find_commit(base)).transpose()?.as_ref())?;
            let tree = Merger::new(repo, base, [ours.tree()?, theirs.tree()?])?.merge()?;
            repo.create_commit(tree, &[ours, theirs], "sync: merge another machine's changes")?
        }
        _ => theirs.id(),
    };
    let arrived = changed(repo, &repo.tree_of(head.as_ref())?, &repo.git.find_commit(target)?.tree()?)?;
    checkout::check_out(repo, target).map(|()| arrived)
}

/// Remakes every list, and commits those that were not up to date.
pub fn refresh_lists(repo: &Repo) -> Result<()> {
    let projects: Vec<String> =
        lists::subfolders(&repo.root.join("projects")).iter().map(|name| format!("projects/{name}")).collect();
    repo.commit(&lists::refresh(&repo.root, projects.iter().map(String::as_str))?, "sync: refresh the lists").map(drop)
}

fn changed(repo: &Repo, old: &Tree, new: &Tree) -> Result<BTreeSet<String>> {
    let diff = repo.git.diff_tree_to_tree(Some(old), Some(new), None)?;
    Ok(diff.deltas().filter_map(|delta| Some(delta.new_file().path()?.to_str()?.to_owned())).collect())
}

fn records_of(paths: &BTreeSet<String>) -> BTreeSet<&str> {
    paths.iter().filter_map(|path| naming::record_of(path)).collect()
}

struct Merger<'a> {
    repo: &'a Repo,
    base: Tree<'a>,
    /// Ours, then theirs.
    sides: [Tree<'a>; 2],
    /// What is to change in their tree.
    resolved: BTreeMap<String, Option<Vec<u8>>>,
}

impl<'a> Merger<'a> {
    fn new(repo: &'a Repo, base: Tree<'a>, [ours, theirs]: [Tree<'a>; 2]) -> Result<Self> {
        let [base, ours, theirs] = moves::follow_projects(repo, [base, ours, theirs])?;
        let paths = [changed(repo, &base, &ours)?, changed(repo, &base, &theirs)?];
        let [base, sides @ ..] = moves::follow_records(repo, [base, ours, theirs], paths.each_ref().map(records_of))?;
        Ok(Self { repo, base, sides, resolved: BTreeMap::new() })
    }

    fn merge(mut self) -> Result<Oid> {
        let (ours, theirs) =
            (changed(self.repo, &self.base, &self.sides[0])?, changed(self.repo, &self.base, &self.sides[1])?);
        for path in &ours {
            let merged =
                if theirs.contains(path) { self.merge_file(path) } else { self.repo.content(&self.sides[0], path) };
            self.resolved.insert(path.clone(), merged);
        }
        for folder in records_of(&ours).intersection(&records_of(&theirs)) {
            self.merge_record(folder);
        }
        self.merge_remarks();
        self.repo.amend(&self.sides[1], self.resolved)
    }

    /// The entries of `INDEX.md` are made anew, but what the user wrote after one has to come through.
    fn merge_remarks(&mut self) {
        let text = |tree: &Tree, path: &str| decode(&self.repo.content(tree, path).unwrap_or_default());
        let all = [&self.base, &self.sides[0], &self.sides[1]]
            .map(|tree| remarks::of(&text(tree, INDEX), |path| text(tree, path)));
        let index = self.resolved.get(INDEX).cloned().unwrap_or_else(|| self.repo.content(&self.sides[1], INDEX));
        let index = index.and_then(|it| String::from_utf8(it).ok()).and_then(|it| remarks::merged_into(&it, all));
        self.resolved.extend(index.map(|index| (INDEX.to_owned(), Some(index.into_bytes()))));
    }

    /// Makes one side's conversation of the record in `from` that of the record in `to`.
    fn take_conversation(&mut self, side: usize, from: &str, to: &str) {
        let shared = |tree, folder| self.repo.files_in(tree, folder).into_iter().filter(|it| conversation::is_file(it));
        let stale = self.sides.iter().flat_map(|tree| shared(tree, to)).map(|path| (path, None));
        let tree = &self.sides[side];
        let taken = shared(tree, from).map(|path| (path.replacen(from, to, 1), self.repo.content(tree, &path)));
        self.resolved.extend(stale.chain(taken));
    }

    /// What one side deleted and the other changed is kept.
    fn merge_file(&mut self, path: &str) -> Option<Vec<u8>> {
        let [base, ours, theirs] =
            [&self.base, &self.sides[0], &self.sides[1]].map(|tree| self.repo.content(tree, path));
        let (ours, theirs) = match (ours, theirs) {
            (Some(ours), Some(theirs)) if ours != theirs => (ours, theirs),
            (ours, theirs) => return ours.or(theirs),
        };
        if ours.contains(&0) || theirs.contains(&0) {
            self.resolved.insert(format!("{path}.{:.7}", self.sides[0].id().to_string()), Some(ours));
            return Some(theirs);
        }
        let without_entries = |file: &[u8]| match (List::at(path), str::from_utf8(file)) {
            (Some(list), Ok(text)) => list.fill(text, &[]).into_bytes(),
            _ => file.to_vec(),
        };
        let base = base.as_deref().map(without_entries);
        Some(keep_both(base.as_deref(), &without_entries(&ours), &without_entries(&theirs)))
    }

    fn record(&self, tree: &Tree, folder: &str) -> Record {
        let text = |name: &str| decode(&self.repo.content(tree, &format!("{folder}/{name}")).unwrap_or_default());
        Record { meta: Meta::parse(&text(META)), texts: FILES.map(text) }
    }

    /// The side with the later activity wins, but for what the user edited by hand on either.
    fn merge_record(&mut self, folder: &str) {
        let (base, [mut ours, theirs]) =
            (self.record(&self.base, folder), self.sides.each_ref().map(|tree| self.record(tree, folder)));
        if let (Some(our_id), Some(their_id)) = (ours.meta.text("session_id"), theirs.meta.text("session_id"))
            && our_id != their_id
        {
            // Two sessions whose ids start alike were each given the short name.
            let (date, long) = (folder.rsplit_once('-').map_or(folder, |(date, _)| date), naming::long_id(&our_id));
            ours.meta.set("session_id_short", &long);
            self.put(&format!("{date}-{long}"), ours);
            self.take_conversation(0, folder, &format!("{date}-{long}"));
            self.take_conversation(1, folder, folder);
            return self.put(folder, theirs);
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
        self.take_conversation(usize::from(!is_ours), folder, folder);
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
