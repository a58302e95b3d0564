//! Turning the sets of sites into projects and places.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;

use super::Grouping;
use crate::model::project::layout::Owner;
use crate::model::project::remote::{is_hosted, is_namesake};
use crate::model::project::{Evidence, Place, ProjectGroup};
use crate::platform::paths;

impl Grouping<'_> {
    pub(super) fn describe(&mut self) -> Vec<Place> {
        let mut places = vec![Place::default(); self.sites.len()];
        for set in self.sets.all() {
            let mut project = self.project(&set);
            let at_top: Vec<usize> = set.iter().copied().filter(|&at| self.subdirectory(at).is_empty()).collect();
            let landmarks_at_top = LazyCell::new(|| self.landmarks(&at_top).collect::<HashSet<u32>>());
            for &at in &set {
                let site = &self.sites[at];
                let mut subdirectory = self.subdirectory(at);
                // A folder that is gone from inside a checkout may have been a worktree with the same contents.
                if !site.exists
                    && !subdirectory.is_empty()
                    && (site.is_named_after_branch() || site.landmarks.iter().any(|it| landmarks_at_top.contains(it)))
                {
                    subdirectory = "";
                }
                let place = &mut places[at];
                place.directory.clone_from(&site.recorded);
                place.subdirectory = subdirectory.to_owned();
                place.moved_to.clone_from(&site.moved_to);
                if let Some(working) = self.working_site()
                    && self.evidence[at] == Evidence::Commit
                    && site.worktree.is_none()
                    && self.is_main_checkout(at)
                {
                    place.moved_to = Some(paths::on_disk(&paths::join(self.anchors[working], subdirectory)));
                }
                place.is_replaced = site.is_replaced;
                place.evidence = self.evidence[at];
                if !self.is_outvoted[at] && !site.recorded.is_empty() {
                    project.checkouts.insert(place.checkout().to_owned());
                }
            }
            let project = Arc::new(project);
            for &at in &set {
                places[at].project = Arc::clone(&project);
            }
        }
        places
    }

    /// Whether a site's anchor is a main checkout or a plain folder, rather than a worktree of an unknown one.
    pub(super) fn is_main_checkout(&self, at: usize) -> bool {
        let site = &self.sites[at];
        if site.repository.is_some() {
            return true;
        }
        match &site.worktree {
            Some(worktree) => matches!(worktree.owner, Owner::Checkout(_)),
            None => self.anchors[at] != site.directory || !site.is_named_after_branch(),
        }
    }

    fn subdirectory(&self, at: usize) -> &str {
        let site = &self.sites[at];
        if site.repository.is_some() || site.worktree.is_some() {
            &site.subdirectory
        } else {
            paths::below(&site.directory, self.anchors[at]).unwrap_or_default()
        }
    }

    /// Orders a set's sites by how well their anchors stand for it.
    fn ranked(&self, set: &[usize]) -> Vec<usize> {
        let mut sessions = BTreeMap::<&str, usize>::new();
        for &at in set {
            *sessions.entry(self.anchors[at]).or_default() += self.sites[at].sessions;
        }
        let mut ranked = set.to_vec();
        ranked.sort_by_cached_key(|&at| {
            let anchor = self.anchors[at];
            // The working directory's site may have none, and must not give a project another name while one is there.
            let has_sessions = sessions[anchor] > 0;
            let exists = self.sites[at].repository.as_ref().is_some_and(|repository| repository.exists);
            let is_named_after_remote = self.remotes[at].iter().any(|remote| is_namesake(remote, anchor));
            let is_certain = !matches!(self.evidence[at], Evidence::Commit | Evidence::Branch | Evidence::Files);
            let is_main = self.is_main_checkout(at);
            let merits = [is_main, has_sessions && exists, has_sessions && is_named_after_remote, is_certain];
            (Reverse(merits), Reverse(sessions[anchor]), anchor.len(), anchor)
        });
        ranked
    }

    fn project(&self, set: &[usize]) -> ProjectGroup {
        let ranked = self.ranked(set);
        let mut project = ProjectGroup::default();
        for &at in &ranked {
            for remote in &self.remotes[at] {
                if !project.remotes.iter().any(|known| known == remote) {
                    project.remotes.push((*remote).to_owned());
                }
            }
            let anchor = self.anchors[at];
            let has_path = !anchor.is_empty() && (!self.is_outvoted[at] || self.sites[at].moved_to.is_some());
            if has_path && self.is_main_checkout(at) && project.checkouts.insert(anchor.to_owned()) {
                project.main_checkouts.push(anchor.to_owned());
            }
        }
        project.remotes.sort_by_key(|remote| !is_hosted(remote));
        project.root_commit = ranked.iter().find_map(|&at| self.sites[at].repository.as_ref()?.root_commit.clone());

        let best = ranked[0];
        let shared_folder = self.sites[best].shared_folder().filter(|_| !self.is_main_checkout(best));
        project.path = shared_folder.map_or(self.anchors[best], |(folder, _)| folder).to_owned();
        let is_nameless = project.path.is_empty() || !self.is_main_checkout(best);
        let remote = project.remotes.first().filter(|_| is_nameless);
        project.name = paths::name(remote.unwrap_or(&project.path)).to_owned();
        project
    }
}
