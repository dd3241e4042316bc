//! What a run found: clusters, their releases, and the objects of each.

mod resource;
mod risk;
mod undo;
mod unverified;

use itertools::Itertools;

pub use resource::{Bodies, Cause, Change, Drift, Fate, Resource, Verdict};
pub use risk::{HeldRisk, Risk, RiskKind};
pub use undo::{Undo, UndoLimit, UndoRequest, UndoSource};
pub use unverified::Unverified;

use crate::helm::RevisionStatus;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    /// What will this upgrade do?
    Upgrade,
    Rollback,
    Uninstall,
    /// Upgrades, installs and uninstalls together, as in `helmfile apply`.
    Deploy,
    /// What is not as Helm left it?
    Audit,
}

#[derive(Debug)]
pub struct Findings {
    pub question: Question,
    pub clusters: Vec<ClusterFindings>,
}

#[derive(Debug, Default)]
pub struct ClusterFindings {
    /// The kubeconfig context.
    pub context: Option<String>,
    /// The kubectl flags that lead to this cluster, each with its value. None is a credential.
    pub connection_flags: Vec<(&'static str, String)>,
    /// helmfile's environment, if `-e` names it.
    pub environment: Option<String>,
    /// Whether the input was a stream, which may lack whole releases.
    pub is_piped: bool,
    /// Why nothing could be checked.
    pub error: Option<String>,
    pub releases: Vec<Release>,
    /// Trees of values that the user keeps encrypted. They are masked in the whole report.
    pub secret_values: Vec<serde_json::Value>,
    /// What holds for all its releases.
    pub notes: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Release {
    /// `None` for input that is not from Helm, or a first install whose name the input does not give.
    pub name: Option<String>,
    pub namespace: String,
    pub is_helm: bool,
    /// The operation is an uninstall.
    pub uninstalls: bool,
    pub chart: Option<String>,
    pub chart_versions: ChartVersions,
    /// The program that manages it, if that is not the Helm command.
    pub installer: Option<String>,
    pub status: ReleaseStatus,
    pub method: Option<Method>,
    /// Why the upgrade as a whole would fail.
    pub rejections: Vec<Rejection>,
    /// Why the release could not be checked in full.
    pub error: Option<String>,
    pub warnings: Vec<String>,
    /// Those that are not about one object.
    pub risks: Vec<Risk>,
    /// How the user's values differ from the last release's, where Helm rendered the chart for us.
    pub value_changes: Vec<Change>,
    /// The values that came from a Secret, which must be masked wherever they turn up.
    pub secret_values: Vec<String>,
    pub objects: Vec<Resource>,
    pub hooks: Vec<Resource>,
    /// Objects that the report leaves out, and whose secrets must be masked all the same.
    pub unlisted: Vec<Resource>,
    /// One of its Secrets, or its record, could not be read. Any value from the cluster may then hold a secret.
    pub has_unread_secrets: bool,
}

#[derive(Debug, Default)]
pub struct ChartVersions {
    pub stored: Option<String>,
    pub rendered: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ReleaseStatus {
    #[default]
    NotInstalled,
    Installed {
        /// The revision that an upgrade starts from.
        revision: u32,
        /// The status of the last revision, which may be a later one.
        last: RevisionStatus,
    },
    Unreadable,
    NotFound,
}

/// How Helm sends objects to the server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    ServerSide,
    ClientSide,
    Replace,
}

/// Why the upgrade would fail.
#[derive(Clone, Debug, PartialEq)]
pub struct Rejection {
    pub message: String,
    /// How to avoid the failure.
    pub hint: Option<String>,
}

impl Rejection {
    pub fn new(message: impl Into<String>) -> Rejection {
        Rejection { message: message.into(), hint: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Rejection {
        Rejection { hint: Some(hint.into()), ..self }
    }
}

impl Question {
    /// What reports call the operation. An audit tells what an upgrade would do.
    pub fn noun(self) -> &'static str {
        match self {
            Question::Upgrade | Question::Audit => "upgrade",
            Question::Rollback => "rollback",
            Question::Uninstall => "uninstall",
            Question::Deploy => "deploy",
        }
    }
}

impl ClusterFindings {
    /// Such as `eu`, or `prod@eu` for the environment `prod`.
    pub fn label(&self) -> Option<String> {
        match (&self.environment, &self.context) {
            (Some(environment), Some(context)) if environment != context => Some(format!("{environment}@{context}")),
            (environment, context) => context.clone().or(environment.clone()),
        }
    }
}

impl Findings {
    pub fn covers_several(&self) -> bool {
        self.clusters.len() > 1
    }

    /// `None` where the run has no other cluster to tell it from.
    pub fn label_of(&self, cluster: &ClusterFindings) -> Option<String> {
        cluster.label().filter(|_| self.covers_several())
    }

    pub fn releases_with_clusters(&self) -> impl Iterator<Item = (&ClusterFindings, &Release)> {
        self.clusters.iter().flat_map(|cluster| cluster.releases.iter().map(move |release| (cluster, release)))
    }

    pub fn releases(&self) -> impl Iterator<Item = &Release> {
        self.clusters.iter().flat_map(|cluster| &cluster.releases)
    }

    pub fn releases_mut(&mut self) -> impl Iterator<Item = &mut Release> {
        self.clusters.iter_mut().flat_map(|cluster| &mut cluster.releases)
    }

    /// Why whole clusters could not be checked.
    pub fn errors(&self) -> impl Iterator<Item = String> {
        self.once_each(|cluster| cluster.error.as_slice())
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.once_each(|cluster| &cluster.notes)
    }

    /// Each text after the clusters that have it.
    fn once_each(&self, texts_of: fn(&ClusterFindings) -> &[String]) -> impl Iterator<Item = String> {
        self.clusters.iter().flat_map(texts_of).unique().map(move |text| {
            let holders = self.clusters.iter().filter(|cluster| texts_of(cluster).contains(text));
            let labels = Vec::from_iter(holders.filter_map(|cluster| self.label_of(cluster)));
            if labels.is_empty() { text.clone() } else { format!("{}: {text}", labels.join(", ")) }
        })
    }

    pub fn objects(&self) -> impl Iterator<Item = &Resource> {
        self.releases().flat_map(|release| &release.objects)
    }

    pub fn hooks(&self) -> impl Iterator<Item = &Resource> {
        self.releases().flat_map(|release| &release.hooks)
    }
}

impl Release {
    /// Whether it is installed now, and will not be afterwards.
    pub fn is_removed(&self) -> bool {
        self.uninstalls && self.status.revision().is_some()
    }

    pub fn add(&mut self, resource: Resource) {
        self.has_unread_secrets |= resource.verdict.is_unknown() && !resource.confidential.is_empty();
        if resource.is_hook() { &mut self.hooks } else { &mut self.objects }.push(resource);
    }

    /// Its objects, and then its hooks.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.objects.iter().chain(&self.hooks)
    }

    pub fn resources_mut(&mut self) -> impl Iterator<Item = &mut Resource> {
        self.objects.iter_mut().chain(&mut self.hooks)
    }
}

impl ReleaseStatus {
    /// Whether its last operation failed or has not finished.
    pub fn is_unsettled(self) -> bool {
        matches!(self, ReleaseStatus::Installed { last, .. } if last != RevisionStatus::Deployed)
    }

    pub fn revision(self) -> Option<u32> {
        if let ReleaseStatus::Installed { revision, .. } = self { Some(revision) } else { None }
    }

    /// As reports print it.
    pub fn name(self) -> Option<String> {
        match self {
            ReleaseStatus::NotInstalled => None,
            ReleaseStatus::Installed { last, .. } => Some(last.to_string()),
            ReleaseStatus::Unreadable => Some("unreadable".into()),
            ReleaseStatus::NotFound => Some("not found".into()),
        }
    }
}
