//! What everywhere keeps for the user: the archive, the memory repo, lineage records and tombstones.

pub mod archive;
pub mod lineage;
pub mod memory;
pub mod tombstones;
