//! What the upgrade takes away that pods may need, also those that it does not restart.

use std::collections::HashSet;
use std::sync::Arc;

use super::ObjectPair;
use crate::manifest::Keys;

const NEEDED_BY_PODS: [&str; 4] = ["Secret", "ConfigMap", "ServiceAccount", "PersistentVolumeClaim"];

/// Each is a kind, a name, and a key where only that goes.
pub struct Withdrawals(HashSet<(String, String, Option<String>)>);

impl Withdrawals {
    pub fn of(pairs: &[Arc<ObjectPair>]) -> Withdrawals {
        let mut found = HashSet::new();
        for pair in pairs.iter().filter(|it| it.hook.is_none() && NEEDED_BY_PODS.contains(&it.id.kind.as_str())) {
            let keys = match (&pair.stored, &pair.rendered) {
                (_, None) => vec![None],
                (Some(stored), Some(rendered)) if stored.json != rendered.json => {
                    Keys::of(&stored.json).dropped_by(&Keys::of(&rendered.json)).into_iter().map(Some).collect()
                }
                _ => continue,
            };
            found.extend(keys.into_iter().map(|key| (pair.id.kind.clone(), pair.id.name.clone(), key)));
        }
        Withdrawals(found)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, kind: &str, name: &str, key: Option<&str>) -> bool {
        self.0.contains(&(kind.to_owned(), name.to_owned(), key.map(str::to_owned)))
    }
}
