//! The label and the two annotations by which Helm knows its objects.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::cluster::Metadata;
use crate::diff::bookkeeping::{MANAGED_BY, RELEASE_NAME, RELEASE_NAMESPACE};
use crate::manifest::Document;

/// The name that `helm template` uses when it is given none.
pub const PLACEHOLDER_NAME: &str = "release-name";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ReleaseId {
    pub namespace: String,
    pub name: String,
}

impl ReleaseId {
    /// The release that an object's annotations name.
    pub fn owner_of(metadata: &Metadata) -> Option<ReleaseId> {
        let (name, namespace) =
            metadata.annotations.get(RELEASE_NAME).zip(metadata.annotations.get(RELEASE_NAMESPACE))?;
        Some(ReleaseId { namespace: namespace.clone(), name: name.clone() })
    }

    /// `checkOwnership`: all three marks must match.
    pub fn owns(&self, metadata: &Metadata) -> bool {
        ReleaseId::owner_of(metadata).as_ref() == Some(self)
            && metadata.labels.get(MANAGED_BY).is_some_and(|by| by == "Helm")
    }

    /// Each with its section of the metadata, and its key.
    pub fn marks(&self) -> [(&'static str, &'static str, &str); 3] {
        [
            ("labels", MANAGED_BY, "Helm"),
            ("annotations", RELEASE_NAME, &self.name),
            ("annotations", RELEASE_NAMESPACE, &self.namespace),
        ]
    }

    /// `setMetadataVisitor`. It reads the maps as strings, which turns a null into an empty one. Before Helm 3.18,
    /// a null makes it lose the whole map.
    pub fn stamp(&self, object: &mut Value, loses_maps_with_null: bool) {
        for (section, key, mark) in self.marks() {
            let section = &mut object["metadata"][section];
            if section.is_null() || loses_maps_with_null && holds_null(section) {
                *section = Map::new().into();
            }
            if let Value::Object(map) = section {
                map.values_mut().filter(|value| value.is_null()).for_each(|value| *value = "".into());
                map.insert(key.into(), mark.into());
            }
        }
    }
}

fn holds_null(map: &Value) -> bool {
    map.as_object().is_some_and(|map| map.values().any(Value::is_null))
}

pub fn has_null_label_or_annotation(document: &Document) -> bool {
    #[derive(Deserialize)]
    struct Object {
        metadata: Value,
    }
    let metadata =
        serde_json::from_slice(document.json.bytes()).map(|Object { metadata }| metadata).unwrap_or_default();
    holds_null(&metadata["labels"]) || holds_null(&metadata["annotations"])
}
