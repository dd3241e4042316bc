//! Which field manager set which field, from an object's `managedFields`.

use serde_json::Value;

use super::{FieldSet, Path};

#[derive(Debug)]
pub struct Manager {
    pub name: String,
    /// By server-side apply, and not by an update or a patch.
    pub applied: bool,
    pub subresource: Option<String>,
    pub time: Option<String>,
    pub fields: FieldSet,
}

impl Manager {
    /// The name under which Helm writes, by every method.
    pub const HELM: &str = "helm";

    pub fn is_helm(&self) -> bool {
        self.name == Self::HELM
    }
}

/// Managers in the order of their last write, the newest first.
#[derive(Debug, Default)]
pub struct Ownership(pub Vec<Manager>);

impl Ownership {
    pub fn of(object: &Value) -> Ownership {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
        let mut managers: Vec<_> = entries
            .filter(|entry| entry["subresource"] != "status")
            .map(|entry| Manager {
                name: text(&entry["manager"]).unwrap_or_else(|| "unknown".into()),
                applied: entry["operation"] == "Apply",
                subresource: text(&entry["subresource"]),
                time: text(&entry["time"]),
                fields: FieldSet::from_fields_v1(&entry["fieldsV1"]),
            })
            .collect();
        managers.sort_by(|a, b| b.time.cmp(&a.time));
        Ownership(managers)
    }

    /// Helm may have several entries.
    pub fn helm(&self) -> impl Iterator<Item = &Manager> {
        self.0.iter().filter(|manager| manager.is_helm())
    }

    pub fn others(&self) -> impl Iterator<Item = &Manager> {
        self.0.iter().filter(|manager| !manager.is_helm())
    }

    /// The latest manager other than Helm that set `path`, a part of it, or the whole value that holds it.
    pub fn other_owner(&self, path: &Path) -> Option<&Manager> {
        let exact = self.others().find(|manager| manager.fields.at(path).is_some());
        exact.or_else(|| self.others().find(|manager| manager.fields.touches(path)).filter(|_| !self.helm_lists(path)))
    }

    /// Whether Helm's own entry names `path`.
    pub fn helm_lists(&self, path: &Path) -> bool {
        self.helm().any(|manager| manager.fields.at(path).is_some())
    }

    pub fn helm_owns(&self, path: &Path) -> bool {
        self.helm().any(|manager| manager.fields.touches(path))
    }
}
