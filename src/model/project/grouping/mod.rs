//! Sorting directories into projects.
//!
//! Each [`Site`] first gets an *anchor*, which is the main checkout that it belongs to as far as its path tells. Sites
//! are then joined by what is certain: one anchor, one repository on the disk, one remote or one root commit. A set of
//! sites that has neither a repository nor a remote is a *stray*, and `strays` attaches it by weaker signs. Those join
//! two remotes only if one is a mirror of the other. `describe` turns the sets into the result.

mod describe;
mod sets;
mod strays;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use self::sets::Sets;
use super::layout::{self, Owner};
use super::remote::{is_hosted, is_namesake, loose_name};
use super::{Evidence, Place, Site};
use crate::model::session::Commit;
use crate::platform::paths;

/// The questions about a checkout that are asked only when they can settle something, since they take time.
pub trait Checkouts {
    fn has_branch(&mut self, main: &str, branch: &str) -> bool;
    fn has_commit(&mut self, main: &str, commit: &Commit) -> bool;
    /// The landmarks among all the files that git tracks there.
    fn landmarks(&mut self, main: &str) -> HashSet<u32>;
}

struct Grouping<'a> {
    sites: &'a [Site],
    home: &'a str,
    anchors: Vec<&'a str>,
    /// The remotes that count for each site, with the one that is most likely in use first.
    remotes: Vec<Vec<&'a str>>,
    evidence: Vec<Evidence>,
    /// Whether a site's path has also held another repository, which has the better claim to it.
    is_outvoted: Vec<bool>,
    sets: Sets,
}

/// How many sessions name a remote. One that an agent recorded beats one that sessions pushed to.
#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Votes {
    recorded: usize,
    pushed: usize,
}

/// Returns the place of each site.
pub fn group(sites: &[Site], home: &str, checkouts: &mut dyn Checkouts) -> Vec<Place> {
    let mut grouping = Grouping {
        sites,
        home,
        anchors: sites.iter().map(anchor_of).collect(),
        remotes: vec![Vec::new(); sites.len()],
        evidence: vec![Evidence::Path; sites.len()],
        is_outvoted: sites.iter().map(|site| site.is_replaced).collect(),
        sets: Sets::new(sites.len()),
    };
    grouping.anchor_subfolders();
    grouping.choose_remotes();
    grouping.join_certain();
    grouping.join_by_root_commit();
    grouping.join_mirrors();
    grouping.attach_strays(checkouts);
    grouping.attach_new_clone(checkouts);
    grouping.describe()
}

fn anchor_of(site: &Site) -> &str {
    match (&site.repository, &site.worktree) {
        (Some(repository), _) => &repository.main,
        (None, Some(worktree)) => match &worktree.owner {
            Owner::Checkout(main) => main,
            Owner::Named { .. } | Owner::Unknown => &worktree.root,
        },
        (None, None) => &site.directory,
    }
}

impl<'a> Grouping<'a> {
    /// For each anchor that was never seen, the remotes that its sessions name, with the most credible first.
    fn remotes_by_anchor(&self) -> HashMap<&'a str, Vec<&'a str>> {
        let mut votes = HashMap::<&str, BTreeMap<&str, Votes>>::default();
        for (site, &anchor) in self.sites.iter().zip(&self.anchors) {
            if site.repository.is_some() || anchor.is_empty() {
                continue;
            }
            if let Some(remote) = &site.remote {
                votes.entry(anchor).or_default().entry(remote).or_default().recorded += site.sessions;
            }
            for remote in site.pushed_to.iter().filter(|_| !site.exists) {
                votes.entry(anchor).or_default().entry(remote).or_default().pushed += 1;
            }
        }
        let ranked = |votes: BTreeMap<&'a str, Votes>| {
            let mut remotes: Vec<&str> = votes.keys().copied().collect();
            remotes.sort_by_key(|remote| Reverse(votes[remote]));
            remotes
        };
        votes.into_iter().map(|(anchor, votes)| (anchor, ranked(votes))).collect()
    }

    /// Anchors a folder that is gone to the checkout above it, if sessions show that there was one.
    fn anchor_subfolders(&mut self) {
        let remotes = self.remotes_by_anchor();
        let mut checkouts = HashSet::default();
        for (site, &anchor) in self.sites.iter().zip(&self.anchors) {
            let was_checkout = remotes.contains_key(anchor) || !site.branches.is_empty();
            if site.repository.is_none() && !site.exists && was_checkout && !layout::is_home(anchor, self.home) {
                checkouts.insert(anchor);
            }
        }
        for (site, anchor) in self.sites.iter().zip(&mut self.anchors) {
            if site.repository.is_some() {
                continue;
            }
            let mut own_remote = remotes.get(*anchor).map(|remotes| remotes[0]);
            for above in paths::ancestors(anchor).skip(1).filter(|above| checkouts.contains(above)) {
                let remote_above = remotes.get(above).map(|remotes| remotes[0]);
                // A folder with another remote is a submodule, or a repository of its own.
                if own_remote.is_some_and(|own| !is_namesake(own, remote_above.unwrap_or(above))) {
                    break;
                }
                own_remote = own_remote.or(remote_above);
                *anchor = above;
            }
        }
    }

    fn choose_remotes(&mut self) {
        let by_anchor = self.remotes_by_anchor();
        for (at, site) in self.sites.iter().enumerate() {
            let recorded = site.remote.as_deref();
            let named = by_anchor.get(self.anchors[at]);
            if let Some(repository) = &site.repository {
                // A former remote with another name may be a template, which unrelated repositories began with too.
                let seen = repository.remote.as_deref();
                let former = recorded.filter(|recorded| seen.is_none_or(|seen| is_namesake(seen, recorded)));
                self.remotes[at] = seen.into_iter().chain(former).collect();
            } else if let Some(own) = recorded
                && named.is_none_or(|named| !is_namesake(own, named[0]))
            {
                self.remotes[at] = vec![own];
                self.is_outvoted[at] = true;
            } else if let Some(named) = named {
                self.remotes[at] = named.iter().copied().filter(|remote| is_namesake(remote, named[0])).collect();
            }
            let is_at_anchor = self.anchors[at] == site.directory;
            self.evidence[at] = if site.is_assigned {
                Evidence::Moved
            } else if site.repository.is_some() && (site.exists || site.worktree.is_none()) {
                Evidence::Git
            } else if recorded.is_some() || (is_at_anchor && !self.remotes[at].is_empty()) {
                Evidence::Remote
            } else if is_at_anchor {
                Evidence::Path
            } else {
                Evidence::Layout
            };
        }
    }

    fn join_certain(&mut self) {
        #[derive(PartialEq, Eq, Hash)]
        enum Key<'a> {
            Anchor(&'a str),
            Repository(&'a str),
            Remote { owner: &'a str, name: String },
        }
        let mut first_with = HashMap::default();
        for (at, site) in self.sites.iter().enumerate() {
            let mut keys = Vec::new();
            if !self.is_outvoted[at] {
                keys.push(Key::Anchor(self.anchors[at]));
            }
            keys.extend(site.repository.as_ref().map(|repository| Key::Repository(&repository.identity)));
            // A relative path names another repository in each checkout.
            for remote in self.remotes[at].iter().filter(|remote| !remote.starts_with('.')) {
                keys.push(Key::Remote { owner: paths::parent(remote), name: loose_name(paths::name(remote)) });
            }
            for key in keys {
                self.sets.join(at, *first_with.entry(key).or_insert(at));
            }
        }
    }

    /// Joins forks, copies and local clones. Repositories that began from one template share a root commit too, and are
    /// told apart by the names of their remotes.
    fn join_by_root_commit(&mut self) {
        let mut by_commit = HashMap::<&str, BTreeMap<Option<String>, Vec<usize>>>::default();
        for (at, site) in self.sites.iter().enumerate() {
            if let Some(commit) = site.repository.as_ref().and_then(|repository| repository.root_commit.as_deref()) {
                // A clone of a checkout on this machine goes with whatever that checkout is.
                let remote = self.remotes[at].first().filter(|remote| is_hosted(remote));
                let name = remote.map(|remote| loose_name(paths::name(remote)));
                by_commit.entry(commit).or_default().entry(name).or_default().push(at);
            }
        }
        for by_name in by_commit.values() {
            for namesakes in by_name.values() {
                self.sets.join_all(namesakes.iter().copied());
            }
            if by_name.len() == 2 && by_name.contains_key(&None) {
                self.sets.join_all(by_name.values().map(|namesakes| namesakes[0]));
            }
        }
    }
}
