//! Rewriting the commits that were never pushed, so that they hold nothing that must not leave the machine.
//!
//! The records of forgotten and excluded sessions are taken out, with their lines in the lists, their headlines in
//! commit messages and their lineage. What the remote has of them already is left as it is, and so are the user's own
//! files and messages. Files that missed their filter get it, and commits of ours that missed their signature get that.
//!
//! The commits are checked before every push, so nothing has to be remembered from `forget` to `sync`. A kill is
//! harmless because the branch moves only once, at the end.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use git2::{Commit, Oid, Tree};

use super::commit::{self, LISTS_REFRESHED, NewCommit, SAVE_PREFIX, SAVE_WITHOUT_HEADLINE};
use super::lists::{self, INDEX, List, PROJECT, PROJECTS};
use super::record::{self, META};
use super::trees::{TreeItem, session_of};
use super::{Meta, Repo, checkout, conversation, merge, naming, notes, read_text, remarks, withheld};
use crate::model::session::SessionId;
use crate::platform::environment::Environment;
use crate::storage::lineage;
use crate::storage::tombstones::Tombstones;

/// Says whether a session is excluded, given its record's `meta.yaml` if there is one. It fails if that cannot be told.
pub type ExclusionRule<'a> = &'a dyn Fn(SessionId, Option<&Meta>) -> Result<bool>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Status {
    Allowed,
    Forgotten,
    Excluded,
}

/// Rewrites the current branch's commits that are not in the history of `published`. Returns how many records of
/// excluded sessions it took out. Those are kept among the [`withheld`] records.
pub fn scrub(
    repo: &Repo,
    environment: &Environment,
    published: Vec<Oid>,
    is_excluded: Option<ExclusionRule>,
) -> Result<usize> {
    let forgotten = Tombstones::load(environment, &repo.root).ensure_complete()?;
    let has_filters = repo.may_have_filters();
    if forgotten.is_empty() && is_excluded.is_none() && !has_filters && !repo.signs_commits() {
        return Ok(0);
    }
    let mut scrubber = Scrubber {
        repo,
        forgotten,
        is_excluded,
        has_filters,
        rewritten: HashMap::default(),
        records: HashMap::default(),
        excluded_folders: BTreeSet::new(),
        short_ids: HashSet::default(),
    };
    let head = repo.head_id()?;
    for id in repo.commits_between(published, [head])? {
        let new_id = scrubber.rewrite(&repo.git.find_commit(id)?)?;
        scrubber.rewritten.insert(id, new_id);
    }
    let Some(&target) = scrubber.rewritten.get(&head).filter(|target| **target != head) else { return Ok(0) };
    let count = withheld::keep(repo, environment, scrubber.excluded_folders.iter().map(String::as_str))?;
    checkout::check_out(repo, target)?;
    Ok(count)
}

/// One version of a file that a save wrote, in a commit that no remote has.
pub struct UnpushedFile {
    pub session: SessionId,
    pub is_conversation: bool,
    pub text: String,
}

impl Repo {
    /// Visits the summaries, excerpts and conversations that a push would send. The user's own commits are left out.
    pub fn for_each_unpushed_file(&self, mut visit: impl FnMut(UnpushedFile) -> Result<()>) -> Result<()> {
        let published = self.git.references_glob("refs/remotes/*")?.flatten().filter_map(|tip| tip.target());
        for id in self.commits_between(published, [self.head_id()?])? {
            let commit = self.git.find_commit(id)?;
            if !commit.message_raw_bytes().starts_with(SAVE_PREFIX.as_bytes()) {
                continue;
            }
            let tree = self.tree_of(Some(&commit))?;
            for path in self.changed(&self.tree_of(commit.parents().next().as_ref())?, &tree)? {
                if let Some(folder) = naming::record_of(&path)
                    && record::is_file(&path)
                    && !path.ends_with(META)
                    && TreeItem::file_at(&tree, &path).is_some()
                {
                    let session = session_of(&self.meta_in(&tree, folder)?, folder);
                    let is_conversation = conversation::is_file(&path);
                    visit(UnpushedFile { session, is_conversation, text: self.text(&tree, &path)? })?;
                }
            }
        }
        Ok(())
    }
}

struct Scrubber<'a> {
    repo: &'a Repo,
    forgotten: Tombstones,
    is_excluded: Option<ExclusionRule<'a>>,
    has_filters: bool,
    /// The commit that takes the place of each one so far. For a commit that was dropped, that is its parent's.
    rewritten: HashMap<Oid, Oid>,
    /// The session and status of a record, by the blob of its `meta.yaml`.
    records: HashMap<Oid, (SessionId, Status)>,
    excluded_folders: BTreeSet<String>,
    /// The short ids of the records that were taken out, by which a commit message names them.
    short_ids: HashSet<String>,
}

/// A commit's tree as it was, and as it is after the rewrite.
struct Versions<'a> {
    old: Tree<'a>,
    new: Tree<'a>,
}

impl<'a> Scrubber<'a> {
    fn rewrite(&mut self, commit: &Commit) -> Result<Oid> {
        let repo = self.repo;
        let mut parents: Vec<Commit> = Vec::new();
        let mut parent_trees = Vec::new();
        for old in commit.parents() {
            let new = repo.git.find_commit(*self.rewritten.get(&old.id()).unwrap_or(&old.id()))?;
            parent_trees.push(Versions { old: repo.tree_of(Some(&old))?, new: repo.tree_of(Some(&new))? });
            if parents.iter().all(|known| known.id() != new.id()) {
                parents.push(new);
            }
        }
        if parent_trees.is_empty() {
            parent_trees.push(Versions { old: repo.tree_of(None)?, new: repo.tree_of(None)? });
        }
        let tree = self.rewrite_tree(repo.tree_of(Some(commit))?, &parent_trees)?;

        let old_message = String::from_utf8_lossy(commit.message_raw_bytes());
        let is_automatic = commit::is_automatic(&old_message);
        let message = if self.names_withdrawn_record(&old_message) {
            LISTS_REFRESHED
        } else if old_message.starts_with(SAVE_PREFIX) && self.writes_filtered_record(&parent_trees[0].new, &tree)? {
            SAVE_WITHOUT_HEADLINE
        } else {
            &old_message
        };
        let is_same = tree.id() == commit.tree_id()
            && message == old_message
            && commit.parent_ids().eq(parents.iter().map(Commit::id));
        let rewritten = NewCommit {
            tree: tree.id(),
            parents: &Vec::from_iter(&parents),
            message,
            author: commit.author(),
            committer: commit.committer(),
        };
        if is_same {
            // The signer may have been locked when the commit was made.
            let is_signed = ["gpgsig", "gpgsig-sha256"].iter().any(|name| commit.header_field_bytes(*name).is_ok());
            let signed = if is_automatic && !is_signed { repo.try_signing(&rewritten) } else { None };
            return Ok(signed.unwrap_or(commit.id()));
        }
        match &parents[..] {
            [parent] if is_automatic && parent.tree_id() == tree.id() => Ok(parent.id()),
            _ => repo.write_commit(&rewritten),
        }
    }

    fn writes_filtered_record(&self, before: &Tree, after: &Tree) -> Result<bool> {
        if !self.has_filters {
            return Ok(false);
        }
        for folder in merge::records_of(&self.repo.changed(before, after)?) {
            if self.repo.filter_of(&format!("{folder}/{}", record::SUMMARY))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn names_withdrawn_record(&self, message: &str) -> bool {
        let names = |(end, _): (usize, &str)| {
            message[..end].rsplit(' ').next().is_some_and(|word| self.short_ids.contains(word))
        };
        message.starts_with(SAVE_PREFIX) && message.match_indices(" - ").any(names)
    }

    /// Replays a commit's changes on its new first parent, and then takes out what it must not have.
    fn rewrite_tree(&mut self, old: Tree<'a>, parents: &[Versions<'a>]) -> Result<Tree<'a>> {
        let repo = self.repo;
        let first = &parents[0];
        let new = if first.old.id() == first.new.id() {
            old.clone()
        } else {
            let changes = repo.differences(&first.old, &old)?;
            repo.graft(&first.new, changes.iter().map(|path| (path, TreeItem::at(&old, path))))?
        };
        let mut trees = Versions { old, new };

        // A file that comes unchanged from a parent has been checked there, or is on the remote.
        let mut paths = BTreeSet::new();
        for parent in parents {
            paths.append(&mut repo.changed(&parent.old, &trees.old)?);
        }
        let mut files = Vec::new();
        for path in &paths {
            let Some(item) = TreeItem::file_at(&trees.old, path) else { continue };
            let has_it = |tree| TreeItem::at(tree, path) == Some(item);
            if !parents.iter().any(|parent| has_it(&parent.old) && has_it(&parent.new)) {
                files.push((path.as_str(), item));
            }
        }

        let replacements = self.replace_files(&files, &paths, &trees.old, parents)?;
        trees.new = repo.graft(&trees.new, replacements)?;
        // The lists follow the records, and the index follows the lists.
        for (path, _) in files.iter().filter(|(path, _)| *path != INDEX && List::at(path).is_some()) {
            trees.new = self.rewrite_project_list(path, &trees, parents)?;
        }
        if files.iter().any(|(path, _)| *path == INDEX) {
            trees.new = self.rewrite_index(&trees)?;
        }
        Ok(trees.new)
    }

    /// What each of the files that a commit wrote is to be. `changed` has the paths that it removed too.
    fn replace_files<'p>(
        &mut self,
        files: &[(&'p str, TreeItem)],
        changed: &BTreeSet<String>,
        tree: &Tree,
        parents: &[Versions],
    ) -> Result<Vec<(&'p str, Option<TreeItem>)>> {
        // In a merge, the remote's side is the last parent.
        let published = |path: &str| parents.iter().rev().find_map(|parent| TreeItem::at(&parent.new, path));
        let mut former_folders = None;
        let mut replacements = Vec::new();
        for &(path, item) in files {
            if let Some(folder) = naming::record_of(path).filter(|_| record::is_file(path) || record::is_backup(path)) {
                let (session, status) = self.status_of_record(tree, folder)?;
                if status != Status::Allowed {
                    self.note_withdrawal(folder, status);
                    // A record that the remote has and the user has moved must not look deleted.
                    let former_folders = match &former_folders {
                        Some(known) => known,
                        None => former_folders.insert(self.removed_records(changed, tree, &parents[0].old)?),
                    };
                    let moved = former_folders.get(&session).and_then(|old| published(&path.replacen(folder, old, 1)));
                    replacements.push((path, published(path).or(moved)));
                    continue;
                }
            }
            if lineage::is_record(path) && self.names_withdrawn_session(&self.repo.text(tree, path)?)? {
                replacements.push((path, published(path)));
            } else if self.has_filters {
                replacements.push((path, Some(TreeItem { id: self.repo.refilter(path, item.id)?, ..item })));
            }
        }
        Ok(replacements)
    }

    fn note_withdrawal(&mut self, folder: &str, status: Status) {
        self.short_ids.extend(folder.rsplit('-').next().map(str::to_owned));
        if status == Status::Excluded {
            self.excluded_folders.insert(folder.to_owned());
        }
    }

    /// The folders of the records that `before` has and `tree` has not, by their sessions.
    fn removed_records(
        &self,
        changed: &BTreeSet<String>,
        tree: &Tree,
        before: &Tree,
    ) -> Result<BTreeMap<SessionId, String>> {
        let mut folders = BTreeMap::new();
        for path in changed.iter().filter(|path| path.ends_with(META) && TreeItem::at(tree, path).is_none()) {
            if let Some(folder) = naming::record_of(path) {
                folders.insert(session_of(&self.repo.meta_in(before, folder)?, folder), folder.to_owned());
            }
        }
        Ok(folders)
    }

    fn status_of_record(&mut self, tree: &Tree, folder: &str) -> Result<(SessionId, Status)> {
        let blob = TreeItem::at(tree, format!("{folder}/{META}")).map(|item| item.id);
        if let Some(known) = blob.and_then(|blob| self.records.get(&blob)) {
            return Ok(*known);
        }
        let meta = self.repo.meta_in(tree, folder)?;
        let session = session_of(&meta, folder);
        let status = self.status_of(session, Some(&meta))?;
        if let Some(blob) = blob.filter(|_| meta.session_id().is_some()) {
            self.records.insert(blob, (session, status));
        }
        Ok((session, status))
    }

    fn status_of(&self, session: SessionId, meta: Option<&Meta>) -> Result<Status> {
        if self.forgotten.has(session) {
            return Ok(Status::Forgotten);
        }
        match self.is_excluded {
            Some(is_excluded) if is_excluded(session, meta)? => Ok(Status::Excluded),
            _ => Ok(Status::Allowed),
        }
    }

    fn names_withdrawn_session(&self, lineage_record: &str) -> Result<bool> {
        for session in lineage::sessions_in(lineage_record) {
            if self.status_of(session, None)? != Status::Allowed {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a list must not describe the file at this path. A save that was killed can leave a record that is in a
    /// list before it is in a commit, and that may have been forgotten since.
    fn is_withdrawn(&self, path: &str, trees: &Versions) -> bool {
        match (TreeItem::at(&trees.old, path), TreeItem::at(&trees.new, path)) {
            (None, None) => !self.forgotten.is_empty(),
            (Some(_), None) => true,
            _ => false,
        }
    }

    fn rewrite_project_list(&self, path: &str, trees: &Versions, parents: &[Versions]) -> Result<Tree<'a>> {
        let repo = self.repo;
        let project = naming::project_of(path).unwrap_or_default();
        let Some(old) = self.utf8_text(&trees.new, path)? else { return repo.amend(&trees.new, []) };
        let mut inherited = String::new();
        for parent in parents {
            inherited += &repo.text(&parent.new, path)?;
        }
        let inherited_links: HashSet<&str> = inherited.lines().filter_map(lists::record_link_text).collect();
        let new = lists::without_headlines(&old, |link| {
            if inherited_links.contains(link.text) {
                return false;
            }
            // A record that went back to the remote's version may have had another headline.
            let folder = format!("{project}/sessions/{}", link.name);
            let summary = format!("{folder}/{}", record::SUMMARY);
            let is_reverted = self.short_ids.contains(link.name.rsplit('-').next().unwrap_or_default())
                && TreeItem::at(&trees.old, &summary) != TreeItem::at(&trees.new, &summary);
            is_reverted || self.is_withdrawn(&summary, trees)
        });

        // The name and path of a project say something too, so it goes with its last record if the remote never had it.
        let was_dropped = parents.iter().any(|parent| TreeItem::at(&parent.old, path).is_some());
        let is_dropped = inherited.is_empty()
            && (new != old || was_dropped)
            && repo.folders_in(&trees.new, project).is_empty()
            && notes::written_in(path, &new).is_none()
            && !self.has_remark_in_index(project)?;
        let change = match new {
            _ if is_dropped => Some((path.to_owned(), None)),
            new if new != old => Some((path.to_owned(), Some(new.into_bytes()))),
            _ => None,
        };
        repo.amend(&trees.new, change)
    }

    fn has_remark_in_index(&self, project: &str) -> Result<bool> {
        let read = |path: &str| Ok(read_text(&self.repo.root.join(path)));
        let mut remarked = remarks::of(&read(INDEX)?, read)?.into_keys();
        Ok(remarked.any(|target| lists::folder_name(&target).as_deref() == project.strip_prefix("projects/")))
    }

    fn rewrite_index(&self, trees: &Versions) -> Result<Tree<'a>> {
        let old = self.utf8_text(&trees.new, INDEX)?.unwrap_or_default();
        let mut new = String::new();
        for line in old.split_inclusive('\n') {
            let target = PROJECTS.link_in(line).filter(|_| PROJECTS.is_entry(line)).map(|(target, _)| target);
            if let Some(project) = target.and_then(lists::folder_name).map(|name| format!("projects/{name}"))
                && self.is_withdrawn(&format!("{project}/{PROJECT}"), trees)
                && !self.has_remark_in_index(&project)?
            {
                continue;
            }
            new += line;
        }
        self.repo.amend(&trees.new, (new != old).then(|| (INDEX.to_owned(), Some(new.into_bytes()))))
    }

    /// A list that is not UTF-8 gets no entries from us, so it has none to take out.
    fn utf8_text(&self, tree: &Tree, path: &str) -> Result<Option<String>> {
        Ok(self.repo.content(tree, path)?.and_then(|content| String::from_utf8(content).ok()))
    }
}
