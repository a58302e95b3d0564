//! Session ids, and the digests that stand in for longer identities.

use std::fmt;
use std::hash::{BuildHasher, Hash};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use type_safe_id::{StaticType, TypeSafeId};
use uuid::{Builder, Uuid, Version};

/// The id that names a session on every machine: a TypeID derived from the agent's own id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SessionId([u8; 16]);

/// Ids are ordered by their bytes. Comparing them as integers avoids a call to `memcmp`.
impl Ord for SessionId {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        u128::from_be_bytes(self.0).cmp(&u128::from_be_bytes(other.0))
    }
}

impl PartialOrd for SessionId {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Default)]
struct SessionPrefix;

impl StaticType for SessionPrefix {
    const TYPE: &'static str = "sess";
}

impl SessionId {
    /// Derives the id from the agent's own. A dashed UUID keeps its bytes, and any other id is hashed into the shape of
    /// a version 7 UUID.
    pub fn of(native_id: &str) -> Self {
        if let Some(uuid) = Uuid::try_parse(native_id).ok().filter(|_| native_id.len() == 36) {
            return Self(uuid.into_bytes());
        }
        let hash = Sha256::new().chain_update(b"sess\0").chain_update(native_id).finalize();
        let bytes = std::array::from_fn(|at| hash[at]);
        let shaped = Builder::from_random_bytes(bytes).with_version(Version::SortRand);
        Self(shaped.into_uuid().into_bytes())
    }

    /// Parses the `sess_…` form, which is how an id is displayed.
    pub fn parse(text: &str) -> Option<Self> {
        text.parse::<TypeSafeId<SessionPrefix>>().ok().map(|id| Self(id.uuid().into_bytes()))
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        TypeSafeId::<SessionPrefix>::from_uuid(Uuid::from_bytes(self.0)).fmt(formatter)
    }
}

/// Returns a fast hash that is the same in every run of one build. It may differ between builds, so only the index,
/// which is a cache, may store it.
pub fn digest(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

/// Returns the SHA-256 of a directory's path, in hex.
pub fn path_digest(path: &str) -> String {
    hex::encode(Sha256::digest(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_agree_with_usp() {
        for (native, typed) in [
            ("019e36d4-d784-7c32-b5a7-4b70b05ac8d1", "sess_01krvd9nw4fgsbb9tbe2r5nj6h"),
            ("FE2EB947-ECAB-4293-A26C-3485062E8E6A", "sess_7y5twmfv5b8a9t4v1mgm32x3ka"),
            ("ses_1d4f7a2c9ffeK3mQx8TzLw0bNe", "sess_43dh0sfecef5srgtv0rkrbdyfp"),
            ("my-tag", "sess_3qra189y63f6tv1rnyd259h01g"),
        ] {
            assert_eq!(SessionId::of(native).to_string(), typed);
            assert_eq!(SessionId::parse(typed), Some(SessionId::of(native)));
        }
    }
}
