//! Finds the same object in several manifests.

use std::collections::BTreeMap;

use super::Document;

/// For each key, its documents in each manifest. A manifest may hold an object twice.
pub fn pair_by<K: Ord, const N: usize>(
    manifests: [&[Document]; N],
    mut key: impl FnMut(&Document) -> K,
) -> BTreeMap<K, [Vec<&Document>; N]> {
    let mut pairs = BTreeMap::new();
    for (side, manifest) in manifests.into_iter().enumerate() {
        for document in manifest {
            pairs.entry(key(document)).or_insert([const { Vec::new() }; N])[side].push(document);
        }
    }
    pairs
}
