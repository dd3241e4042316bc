//! One object of a manifest, and what its text says about where it belongs.

use std::fmt;
use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::Value;

use super::Json;

/// What makes two objects the same one to Helm. The version is not a part of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId {
    pub namespace: Option<String>,
    pub kind: String,
    pub name: String,
    pub group: String,
}

pub fn group_of(api_version: &str) -> &str {
    api_version.rsplit_once('/').map_or("", |(group, _)| group)
}

/// Whether a hook with these events runs only under `helm test`.
pub fn are_test_events(events: &[String]) -> bool {
    !events.is_empty() && events.iter().all(|event| event.starts_with("test"))
}

#[derive(Clone, Debug)]
pub struct Place {
    pub file: Arc<str>,
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, line {}", self.file, self.line)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Object,
    /// Has the `helm.sh/hook` annotation, with these events.
    Hook(Vec<String>),
    /// Comes from a chart's `crds/` folder.
    Crd,
    /// No object, but a `List` that Helm refuses. Its items are documents of their own.
    FaultyList(ListFault),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ListFault {
    NoItems,
    NullItems,
    BadItem,
    NoApiVersion,
}

#[derive(Clone, Debug)]
pub struct Document {
    pub api_version: String,
    pub kind: String,
    /// `metadata.name`, or else `metadata.generateName`.
    pub name: String,
    pub has_generated_name: bool,
    pub namespace: Option<String>,
    pub role: Role,
    /// The path in Helm's `# Source:` comment.
    pub template: Option<Arc<str>>,
    /// The release name that the object's labels give.
    pub instance: Option<String>,
    pub in_list: bool,
    /// Whether its YAML has aliases, and so may be much shorter than its JSON.
    pub has_aliases: bool,
    pub place: Place,
    pub json: Json,
}

impl Document {
    /// `list` is the metadata of the `List` that holds the object. Helm looks for the hook annotation there.
    pub fn new(value: &Value, place: Place, template: Option<Arc<str>>, list: Option<&Value>) -> Result<Document> {
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let metadata = &value["metadata"];
        let (api_version, kind) = match (text(&value["apiVersion"]), text(&value["kind"])) {
            (Some(api_version), Some(kind)) => (api_version, kind),
            (Some(_), None) if value["name"].is_string() && !value["version"].is_null() => {
                bail!("{place}: this is a Chart.yaml, not a manifest. {RENDER_FIRST}")
            }
            (None, None) => bail!("{place}: no apiVersion and no kind. Is this a values file? {RENDER_FIRST}"),
            (Some(_), None) => bail!("{place}: the object has no kind"),
            (None, Some(kind)) => bail!("{place}: the {kind} has no apiVersion"),
        };
        if let Some(key) =
            ["name", "namespace"].iter().find(|key| !matches!(metadata[key], Value::Null | Value::String(_)))
        {
            bail!("{place}: metadata.{key} of the {kind} is not text; put it in quotes");
        }
        let Some(name) = text(&metadata["name"]).or_else(|| text(&metadata["generateName"])) else {
            bail!("{place}: the {kind} has no metadata.name")
        };
        let role = match list.unwrap_or(metadata)["annotations"]["helm.sh/hook"].as_str() {
            _ if template.as_deref().is_some_and(is_in_crds_folder) => Role::Crd,
            Some(events) => Role::Hook(
                events.split(',').map(|event| event.trim().to_lowercase().replace("test-success", "test")).collect(),
            ),
            None => Role::Object,
        };
        let labels = &metadata["labels"];
        Ok(Document {
            api_version,
            kind,
            name,
            has_generated_name: text(&metadata["name"]).is_none(),
            namespace: text(&metadata["namespace"]),
            role,
            template,
            instance: text(&labels["app.kubernetes.io/instance"]).or_else(|| text(&labels["release"])),
            in_list: list.is_some(),
            has_aliases: false,
            place,
            json: Json::new(value),
        })
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// In the namespace that it names itself, if any.
    pub fn id(&self) -> ObjectId {
        self.id_in(self.namespace.as_deref())
    }

    pub fn id_in(&self, namespace: Option<&str>) -> ObjectId {
        ObjectId {
            namespace: namespace.map(str::to_owned),
            kind: self.kind.clone(),
            name: self.name.clone(),
            group: self.group().to_owned(),
        }
    }

    /// The name of the top-level chart.
    pub fn chart(&self) -> Option<&str> {
        self.template.as_deref()?.split('/').next()
    }

    pub fn events(&self) -> &[String] {
        match &self.role {
            Role::Hook(events) => events,
            _ => &[],
        }
    }

    pub fn is_hook(&self) -> bool {
        matches!(self.role, Role::Hook(_))
    }

    pub fn is_test(&self) -> bool {
        are_test_events(self.events())
    }

    pub fn is_faulty_list(&self) -> bool {
        matches!(self.role, Role::FaultyList(_))
    }

    pub fn is_crd(&self) -> bool {
        self.kind == "CustomResourceDefinition" && self.group() == "apiextensions.k8s.io"
    }
}

pub(super) const RENDER_FIRST: &str = "Pipe `helm template` into -f -, or use `kubectl helmdrift upgrade`";

/// Whether a path is `CHART/[charts/SUBCHART/]*crds/...`, unlike `CHART/templates/crds/...`.
pub(super) fn is_in_crds_folder(template: &str) -> bool {
    template.split('/').skip(1).step_by(2).find(|folder| *folder != "charts") == Some("crds")
}
