//! Which field manager set which field, from an object's `managedFields`.

use serde_json::Value;

use super::{FieldSet, Path};

#[derive(Debug)]
pub struct Manager {
    pub name: String,
    /// By server-side apply, and not by an update or a patch.
    pub applied: bool,
    /// Whether this is Helm, or a program that embeds it and has written the release.
    pub is_helm: bool,
    pub subresource: Option<String>,
    pub time: Option<String>,
    pub fields: FieldSet,
}

/// Managers in the order of their last write, the newest first.
#[derive(Debug, Default)]
pub struct Ownership(pub Vec<Manager>);

impl Ownership {
    pub fn of(object: &Value, is_helm: impl Fn(&str) -> bool) -> Ownership {
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
        let mut managers: Vec<_> = entries
            .filter(|entry| entry["subresource"] != "status")
            .map(|entry| Manager {
                name: text(&entry["manager"]).unwrap_or_else(|| "unknown".into()),
                applied: entry["operation"] == "Apply",
                is_helm: entry["manager"].as_str().is_some_and(&is_helm),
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
        self.0.iter().filter(|manager| manager.is_helm)
    }

    pub fn others(&self) -> impl Iterator<Item = &Manager> {
        self.0.iter().filter(|manager| !manager.is_helm)
    }

    /// The latest manager other than Helm that set `path`, a part of it, or the whole value that holds it.
    pub fn other_owner(&self, path: &Path) -> Option<&Manager> {
        let exact = self.others().find(|manager| manager.fields.at(path).is_some());
        exact.or_else(|| self.others().find(|manager| manager.fields.touches(path)).filter(|_| !self.helm_lists(path)))
    }

    /// A manager with which an apply of `path` by `applier` would conflict. The applier's own updates count as another
    /// manager, unless it `migrates` them first.
    pub fn rival(&self, path: &Path, applier: &str, migrates: bool) -> Option<&Manager> {
        let is_applier = |manager: &Manager| manager.name == applier && (manager.applied || migrates);
        let other_installer = || self.helm().find(|it| !is_applier(it) && it.fields.at(path).is_some());
        self.other_owner(path).filter(|other| other.name != applier).or_else(other_installer)
    }

    /// Whether Helm's own entry names `path`.
    pub fn helm_lists(&self, path: &Path) -> bool {
        self.helm().any(|manager| manager.fields.at(path).is_some())
    }

    pub fn helm_owns(&self, path: &Path) -> bool {
        self.helm().any(|manager| manager.fields.touches(path))
    }
}
