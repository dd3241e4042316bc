//! The keys of a Secret or a ConfigMap, read without their values.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Json;

type Section = Option<BTreeMap<String, IgnoredAny>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Keys {
    data: Section,
    binary_data: Section,
    string_data: Section,
    r#type: Option<String>,
}

impl Keys {
    pub fn of(object: &Json) -> Keys {
        serde_json::from_slice(object.bytes()).unwrap_or_default()
    }

    /// A controller fills in the keys of a service account's token.
    pub fn has(&self, key: &str) -> bool {
        [&self.data, &self.binary_data, &self.string_data].into_iter().flatten().any(|keys| keys.contains_key(key))
            || self.r#type.as_deref() == Some("kubernetes.io/service-account-token")
    }

    /// The keys that go when `next` is applied in place of this. One that was under `stringData` stays.
    pub fn dropped_by(self, next: &Keys) -> BTreeSet<String> {
        let keys = [self.data, self.binary_data].into_iter().flatten().flat_map(BTreeMap::into_keys);
        keys.filter(|key| !next.has(key)).collect()
    }
}
