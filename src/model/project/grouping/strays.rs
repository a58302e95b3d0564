//! Attaching the folders that were never seen in a repository and whose sessions name no remote.
//!
//! A name alone is never enough, since many unrelated folders are called `api`. A sign counts only if it points to
//! exactly one project.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::{Checkouts, Grouping};
use crate::model::project::remote::{is_hosted, is_namesake, loose_name};
use crate::model::project::{Evidence, layout};
use crate::platform::paths;

/// How many landmarks a stray has to share with a project of its name, or with any project if it is a worktree.
const MIN_SHARED_LANDMARKS: usize = 2;
/// How many landmarks of a project a new clone with another name has to have.
const MIN_TRACKED_LANDMARKS: usize = 6;

/// The numbers of the sets that a key leads to.
type Lookup<K> = HashMap<K, BTreeSet<usize>>;

/// The sets as they were before any stray was attached, with ways to find one.
#[derive(Default)]
struct Candidates<'a> {
    sets: Vec<Vec<usize>>,
    /// Whether each set has a repository or a remote.
    is_identified: Vec<bool>,
    /// By the loose names of their main checkouts and remotes.
    by_name: Lookup<String>,
    /// By the loose `owner/name` of their remotes.
    by_owner_and_name: Lookup<String>,
    by_shared_folder: Lookup<&'a str>,
    by_anchor: Lookup<&'a str>,
    /// The main checkouts that exist, with their sets, by the folder that they are in.
    checkouts_in: HashMap<&'a str, BTreeMap<&'a str, usize>>,
    /// By the landmarks that some stray has too.
    by_landmark: Lookup<u32>,
}

impl<'a> Grouping<'a> {
    /// Joins the remotes that have one `owner/name` on two hosts, if their sessions share landmarks.
    pub(super) fn join_mirrors(&mut self) {
        let sets = self.sets.all();
        let mut first_with = HashMap::default();
        for set in &sets {
            let Some(remote) = set.iter().flat_map(|&at| &self.remotes[at]).find(|it| is_hosted(it)) else { continue };
            let first: &Vec<usize> = first_with.entry(owner_and_name(remote)).or_insert(set);
            if first[0] != set[0] {
                let own: HashSet<u32> = self.landmarks(set).collect();
                let shared: HashSet<u32> = self.landmarks(first).filter(|landmark| own.contains(landmark)).collect();
                if shared.len() >= MIN_SHARED_LANDMARKS {
                    self.sets.join(first[0], set[0]);
                }
            }
        }
    }

    pub(super) fn attach_strays(&mut self, checkouts: &mut dyn Checkouts) {
        let candidates = self.candidates();
        for (number, stray) in candidates.sets.iter().enumerate() {
            if candidates.is_identified[number] || !self.can_be_attached(stray) {
                continue;
            }
            if let Some(set) = self.by_layout(&candidates, stray).filter(|set| *set != number) {
                self.attach(stray, candidates.sets[set][0], Evidence::Layout);
            } else if let Some(set) = self.by_branch(&candidates, stray, checkouts) {
                self.attach(stray, candidates.sets[set][0], Evidence::Branch);
            } else if let Some(set) = self.by_landmarks(&candidates, stray) {
                self.attach(stray, candidates.sets[set][0], Evidence::Files);
            } else if let Some(site) = self.by_commit(stray, checkouts) {
                self.attach(stray, site, Evidence::Commit);
            }
        }
    }

    /// The site of the working directory, which is the last one if that is in a checkout.
    pub(super) fn working_site(&self) -> Option<usize> {
        self.sites.last().filter(|site| site.sessions == 0).map(|_| self.sites.len() - 1)
    }

    /// Recognizes a checkout that was renamed or moved before it was ever seen. Looking for commits takes time, so only
    /// the working directory is tried, and only for a folder that was beside it or had its name.
    fn by_commit(&self, stray: &[usize], checkouts: &mut dyn Checkouts) -> Option<usize> {
        let site = self.working_site()?;
        let main = self.anchors[site];
        let anchor = self.anchors[stray[0]];
        let is_likely = paths::parent(anchor) == paths::parent(main) || is_namesake(anchor, main);
        let mut commits = stray.iter().flat_map(|&at| &self.sites[at].commits);
        (is_likely && commits.any(|commit| checkouts.has_commit(main, commit))).then_some(site)
    }

    fn attach(&mut self, stray: &[usize], target: usize, evidence: Evidence) {
        for &at in stray {
            self.sets.join(at, target);
            self.evidence[at] = self.evidence[at].min(evidence);
        }
    }

    /// A plain folder that exists is a project by itself. What a removed worktree leaves behind is not.
    fn can_be_attached(&self, stray: &[usize]) -> bool {
        stray
            .iter()
            .map(|&at| &self.sites[at])
            .all(|site| !site.is_assigned && (!site.exists || site.worktree.is_some()))
    }

    fn candidates(&mut self) -> Candidates<'a> {
        let mut candidates = Candidates::default();
        let sets = self.sets.all();
        for (number, set) in sets.iter().enumerate() {
            let is_identified =
                set.iter().any(|&at| self.sites[at].repository.is_some() || !self.remotes[at].is_empty());
            candidates.is_identified.push(is_identified);
            for &at in set {
                let site = &self.sites[at];
                let anchor = self.anchors[at];
                if let Some((folder, _)) = site.shared_folder() {
                    candidates.by_shared_folder.entry(folder).or_default().insert(number);
                }
                if self.is_main_checkout(at) {
                    candidates.by_name.entry(loose_name(paths::name(anchor))).or_default().insert(number);
                    candidates.by_anchor.entry(anchor).or_default().insert(number);
                }
                for remote in self.remotes[at].iter().filter(|remote| is_hosted(remote)) {
                    candidates.by_name.entry(loose_name(paths::name(remote))).or_default().insert(number);
                    candidates.by_owner_and_name.entry(owner_and_name(remote)).or_default().insert(number);
                }
                if site.repository.as_ref().is_some_and(|repository| repository.exists) {
                    candidates.checkouts_in.entry(paths::parent(anchor)).or_default().insert(anchor, number);
                }
                if !is_identified && !site.exists {
                    candidates.by_landmark.extend(site.landmarks.iter().map(|landmark| (*landmark, BTreeSet::new())));
                }
            }
        }
        for (number, set) in sets.iter().enumerate().filter(|(number, _)| candidates.is_identified[*number]) {
            for landmark in self.landmarks(set) {
                if let Some(sets) = candidates.by_landmark.get_mut(&landmark) {
                    sets.insert(number);
                }
            }
        }
        Candidates { sets, ..candidates }
    }

    pub(super) fn landmarks(&self, set: &[usize]) -> impl Iterator<Item = u32> {
        set.iter().flat_map(|&at| self.sites[at].landmarks.iter().copied())
    }

    fn by_layout(&self, candidates: &Candidates, stray: &[usize]) -> Option<usize> {
        if let Some((folder, name)) = stray.iter().find_map(|&at| self.sites[at].shared_folder()) {
            let neighbors = candidates.by_shared_folder.get(folder)?;
            let namesakes = candidates.by_name.get(&loose_name(name));
            if let Some(set) = candidates.only_identified(Some(neighbors)).or(candidates.only_identified(namesakes)) {
                return Some(set);
            }
            // Where several repositories have the name, each worktree is left to the other signs.
            return only(namesakes.into_iter().flatten().copied()).or_else(|| {
                let are_all_strays = neighbors.iter().all(|set| !candidates.is_identified[*set]);
                neighbors.first().copied().filter(|_| namesakes.is_none() && are_all_strays)
            });
        }
        // Many people keep a clone at `<owner>/<name>`.
        let owner_and_name = owner_and_name(self.anchors[stray[0]]);
        let by_path = candidates.only_identified(candidates.by_owner_and_name.get(&owner_and_name));
        by_path.or_else(|| self.by_name_beside(candidates, stray))
    }

    /// Finds `shop` for `shop-worktree2`, or for `shop.fix-cart` on the branch `fix-cart`, but not for `shop-api`.
    fn by_name_beside(&self, candidates: &Candidates, stray: &[usize]) -> Option<usize> {
        let anchor = self.anchors[stray[0]];
        let is_named_after_branch = stray.iter().any(|&at| self.sites[at].is_named_after_branch());
        anchor.rmatch_indices(['-', '.', '_']).find_map(|(at, _)| {
            let main = &anchor[..at];
            let suffix = layout::suffix_beside(anchor, main)?;
            let first_word = suffix.split(|character: char| !character.is_alphabetic()).next()?;
            let is_worktree = is_named_after_branch || matches!(first_word, "wt" | "worktree");
            only(candidates.by_anchor.get(main).filter(|_| is_worktree)?.iter().copied())
        })
    }

    /// Git keeps the branch of a worktree that was removed.
    fn by_branch(&self, candidates: &Candidates, stray: &[usize], checkouts: &mut dyn Checkouts) -> Option<usize> {
        let anchor = self.anchors[stray[0]];
        let mut found = BTreeSet::new();
        for branch in stray.iter().flat_map(|&at| &self.sites[at].branches) {
            if layout::COMMON_BRANCHES.contains(&branch.as_str()) {
                continue;
            }
            // `git worktree add ../fix/cart` puts it one level deeper.
            let folder = anchor.strip_suffix(&format!("/{branch}")).unwrap_or(paths::parent(anchor));
            let is_telling = branch.contains('/') || layout::is_named_after(anchor, branch);
            for (main, set) in candidates.checkouts_in.get(folder).into_iter().flatten() {
                let is_likely = is_telling || layout::suffix_beside(anchor, main).is_some();
                if is_likely && checkouts.has_branch(main, branch) {
                    found.insert(*set);
                }
            }
        }
        only(found.into_iter())
    }

    fn by_landmarks(&self, candidates: &Candidates, stray: &[usize]) -> Option<usize> {
        let mut shared = BTreeMap::<usize, usize>::new();
        for landmark in self.landmarks(stray).collect::<HashSet<u32>>() {
            for set in candidates.by_landmark.get(&landmark).into_iter().flatten() {
                *shared.entry(*set).or_default() += 1;
            }
        }
        shared.retain(|_, count| *count >= MIN_SHARED_LANDMARKS);
        let shared_name = self.sites[stray[0]].shared_folder().map(|(_, name)| name);
        let name = shared_name.unwrap_or(paths::name(self.anchors[stray[0]]));
        let namesakes = candidates.by_name.get(&loose_name(name));
        let is_nameless_worktree = shared_name.is_none() && !self.is_main_checkout(stray[0]);
        let is_possible = |set: &usize| is_nameless_worktree || namesakes.is_some_and(|sets| sets.contains(set));
        only(shared.into_keys().filter(is_possible))
    }

    /// The working directory may be a clone whose remote no session names. It belongs with the sessions in folders that
    /// are gone, if it has at least a third of their landmarks.
    pub(super) fn attach_new_clone(&mut self, checkouts: &mut dyn Checkouts) {
        let Some(clone) = self.working_site() else { return };
        let sets = self.sets.all();
        let Some(own) = sets.iter().find(|set| set.contains(&clone)) else { return };
        let has_hosted_remote = |set: &[usize]| set.iter().flat_map(|&at| &self.remotes[at]).any(|it| is_hosted(it));
        let is_hosted_clone = has_hosted_remote(own);
        let has_sessions = own.len() > 1;
        if is_hosted_clone && has_sessions {
            return;
        }
        let main = self.anchors[clone];
        let mut tracked = None;
        let mut matches = Vec::new();
        for set in &sets {
            let is_lost = set.iter().all(|&at| self.sites[at].repository.is_none()) && self.can_be_attached(set);
            if !is_lost || (is_hosted_clone && has_hosted_remote(set)) {
                continue;
            }
            let has_same_name = set.iter().any(|&at| is_namesake(self.anchors[at], main));
            if !has_same_name && has_sessions {
                continue;
            }
            let landmarks: HashSet<u32> = self.landmarks(set).collect();
            let at_least = if has_same_name { MIN_SHARED_LANDMARKS } else { MIN_TRACKED_LANDMARKS };
            let needed = at_least.max(landmarks.len() / 3);
            if landmarks.len() >= needed {
                let tracked = tracked.get_or_insert_with(|| checkouts.landmarks(main));
                if landmarks.intersection(tracked).count() >= needed {
                    matches.push(set);
                }
            }
        }
        if matches.iter().filter(|set| has_hosted_remote(set)).count() <= 1 {
            for set in matches {
                self.attach(set, clone, Evidence::Files);
            }
        }
    }
}

impl Candidates<'_> {
    fn only_identified(&self, sets: Option<&BTreeSet<usize>>) -> Option<usize> {
        only(sets?.iter().copied().filter(|set| self.is_identified[*set]))
    }
}

/// Returns the one item, or `None` if there are none or several.
fn only(mut items: impl Iterator<Item = usize>) -> Option<usize> {
    items.next().filter(|_| items.next().is_none())
}

fn owner_and_name(path: &str) -> String {
    loose_name(&paths::join(paths::name(paths::parent(path)), paths::name(path)))
}
