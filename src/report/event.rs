//! The line that `watch` prints when drift appears, changes or ends. It holds no values.

use serde::Serialize;

use super::{escape, printable};
use crate::findings::Resource;
use crate::words::listed;

const MOST_NAMED: usize = 10;

#[derive(Serialize)]
pub struct Event {
    pub time: String,
    #[serde(rename = "event")]
    pub kind: EventKind,
    pub namespace: String,
    pub release: String,
    pub object: DriftedObject,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    Drifted,
    /// The event has the drift that has ended.
    Resolved,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DriftedObject {
    api_version: String,
    kind: String,
    namespace: Option<String>,
    name: String,
    deleted: bool,
    fields: Vec<DriftedField>,
}

#[derive(Clone, PartialEq, Serialize)]
struct DriftedField {
    field: String,
    manager: Option<String>,
}

impl DriftedObject {
    /// `None` for an object without drift.
    pub fn of(resource: &Resource) -> Option<DriftedObject> {
        let edits = resource.drift.iter().filter(|drift| !drift.field.0.is_empty());
        (!resource.drift.is_empty()).then(|| DriftedObject {
            api_version: resource.api_version.clone(),
            kind: resource.kind.clone(),
            namespace: resource.namespace.clone(),
            name: resource.name.clone(),
            deleted: resource.is_missing(),
            fields: edits.map(|it| DriftedField { field: it.field.to_string(), manager: it.manager.clone() }).collect(),
        })
    }
}

impl Event {
    pub fn json(&self) -> String {
        escape::json(self).lines().map(str::trim_start).chain(["\n"]).collect()
    }

    pub fn text(&self) -> String {
        let Event { time, namespace, release, object, .. } = self;
        let mut name = format!("{} {}", object.kind, object.name);
        if let Some(other) = object.namespace.as_ref().filter(|own| *own != namespace) {
            name = format!("{name} in {other}");
        }
        let describe = |it: &DriftedField| match &it.manager {
            Some(manager) => format!("{} ({manager})", it.field),
            None => it.field.clone(),
        };
        let news = match self.kind {
            EventKind::Resolved => "no longer drifts".into(),
            EventKind::Drifted if object.deleted => "was deleted".into(),
            EventKind::Drifted => format!("drifted: {}", listed(object.fields.iter().map(describe), MOST_NAMED)),
        };
        format!("{}\n", printable(&format!("{time} {namespace}/{release}: {name} {news}")))
    }
}
