//! The engine's input: all that a source says about one release.

use std::collections::HashMap;
use std::rc::Rc;

use bytes::Bytes;
use futures_util::future::{LocalBoxFuture, Shared};
use serde_json::Value;

use crate::diff::Path;
use crate::findings::{Change, Risk};
use crate::helm::{HELM_COMMAND, History, ReleaseState, RevisionStatus, Version};
use crate::manifest::{Document, Json, ObjectId, Role};

pub struct Upgrade {
    pub namespace: String,
    pub applier: Applier,
    pub operation: Operation,
    pub state: ReleaseState,
    pub rendered: Vec<Document>,
    pub coverage: Coverage,
    pub flags: ApplyFlags,
    /// The deploy skips this release unless something changes, as `helmfile apply` does.
    pub is_skipped_if_unchanged: bool,
    /// JSON pointers to the fields that the applier does not touch, by `Document::id`. An empty one is the whole object.
    pub left_alone: HashMap<ObjectId, Vec<String>>,
    /// The values that came from a Secret, in this revision or the last.
    pub secret_values: Vec<String>,
    /// How a shell command names the chart, such as `repo/shop --version=1.2.0`.
    pub chart_arguments: Option<String>,
    /// Only where Helm rendered the chart for us.
    pub chart: Option<RenderedChart>,
    /// Helm's message, if the chart refuses these values or does not render.
    pub render_failure: Option<String>,
    /// What the source could not find out.
    pub error: Option<String>,
    pub warnings: Vec<String>,
}

/// The program that sends the objects to the server.
#[derive(Clone, Debug, PartialEq)]
pub enum Applier {
    Helm {
        /// `None` for a first install whose name the input does not give.
        name: Option<String>,
        /// `None` for whichever program installed the release.
        field_manager: Option<String>,
        version: Version,
    },
    /// `kubectl apply --server-side`.
    Kubectl { field_manager: String },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    /// Or a first install.
    Upgrade,
    Rollback {
        /// How the target revision was applied.
        server_side: bool,
    },
    /// An upgrade to the release's own stored manifest, without hooks.
    Audit,
    /// `Upgrade::rendered` has only the stored hooks.
    Uninstall,
}

/// How much of the release is in `Upgrade::rendered`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coverage {
    Complete,
    /// The output of `helm template`, which may have left out hooks, tests and `crds/`.
    HelmTemplate,
    /// Only a part, so nothing counts as removed.
    Partial,
}

/// Helm's flags that decide what is sent, or whether Helm starts at all.
#[derive(Clone, Debug, Default)]
pub struct ApplyFlags {
    /// `None` for `auto`.
    pub server_side: Option<bool>,
    pub force_conflicts: bool,
    pub force_replace: bool,
    pub take_ownership: bool,
    pub install: bool,
    pub create_namespace: bool,
    pub no_hooks: bool,
    pub disable_openapi_validation: bool,
    /// Helm waits until the workloads are ready. `--atomic` implies it.
    pub wait: bool,
    pub wait_for_jobs: bool,
    /// Helm 3 deletes the pods of every object that it updates (`recreate`).
    pub recreates_pods: bool,
    /// `None` for Helm's default.
    pub history_max: Option<u32>,
    /// `--cascade=orphan` of an uninstall.
    pub orphans_dependents: bool,
    pub crds: CrdPolicy,
    /// Where the records are, if not in the release's namespace.
    pub storage_namespace: Option<String>,
    /// A pending revision is marked as failed first, and so does not stop the upgrade.
    pub unlocks: bool,
    /// Each `KEY=VALUE` of `--labels`.
    pub labels: Vec<String>,
    /// The names of all flags that were given, as not every Helm knows each.
    pub given: Vec<&'static str>,
}

/// What becomes of the files in `crds/`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum CrdPolicy {
    /// The Helm command applies them on a first install only.
    #[default]
    OnInstall,
    /// Flux creates those that are missing.
    Create,
    /// Flux also replaces the others.
    CreateReplace,
}

pub struct RenderedChart {
    /// The release record that Helm would store, before it is packed.
    pub record: Bytes,
    pub version: String,
    /// As in `Record`.
    pub templates_hash: u64,
    pub value_changes: Vec<Change>,
    /// This may run Helm again, so it is awaited beside the dry runs.
    pub value_findings: Option<Shared<LocalBoxFuture<'static, ValueFindings>>>,
    pub adopting_flags: Option<AdoptingFlags>,
    pub second_render: Option<SecondRender>,
}

/// For each edit, the Helm flag that would keep it. This runs Helm again.
pub type AdoptingFlags = Box<dyn Fn(Vec<Edit>) -> LocalBoxFuture<'static, Vec<Option<String>>>>;

/// A drifted field of a rendered object.
pub struct Edit {
    pub object: ObjectId,
    pub field: Path,
    pub live: Value,
}

#[derive(Clone, Default)]
pub struct ValueFindings {
    pub risks: Vec<Risk>,
    /// What could not be checked.
    pub warnings: Vec<String>,
}

/// Shows which values a chart generates anew on every render.
pub struct SecondRender {
    /// The chart's version and `appVersion`. A value that names one of them is not random.
    pub versions: [String; 2],
    /// The objects that came out differently. Helm runs when this is first awaited.
    pub differing: Shared<LocalBoxFuture<'static, Rc<HashMap<ObjectId, Json>>>>,
}

impl Applier {
    /// The Helm command.
    pub fn helm(name: Option<&str>, version: Version) -> Applier {
        Applier::Helm { name: name.map(str::to_owned), field_manager: Some(HELM_COMMAND.into()), version }
    }

    pub fn is_helm(&self) -> bool {
        matches!(self, Applier::Helm { .. })
    }

    pub fn release_name(&self) -> Option<&str> {
        if let Applier::Helm { name, .. } = self { name.as_deref() } else { None }
    }

    /// kubectl applies as the newest Helm does.
    pub fn helm_version(&self) -> Version {
        if let Applier::Helm { version, .. } = self { *version } else { Version::NEWEST_4 }
    }
}

impl Upgrade {
    /// A complete upgrade without flags.
    pub fn new(namespace: &str, applier: Applier, state: ReleaseState, rendered: Vec<Document>) -> Upgrade {
        Upgrade {
            namespace: namespace.to_owned(),
            applier,
            operation: Operation::Upgrade,
            state,
            rendered,
            coverage: Coverage::Complete,
            flags: ApplyFlags::default(),
            is_skipped_if_unchanged: false,
            left_alone: HashMap::new(),
            secret_values: Vec::new(),
            chart_arguments: None,
            chart: None,
            render_failure: None,
            error: None,
            warnings: Vec::new(),
        }
    }

    pub fn installs(&self) -> bool {
        matches!(self.state, ReleaseState::NotInstalled)
    }

    pub fn stored(&self) -> &[Document] {
        self.state.baseline().map_or(&[], |record| &record.documents)
    }

    /// Many charts give their test pods a random name. No deploy runs them, so a new name alone is no change.
    pub fn keep_names_of_tests(&mut self) {
        let stored = Vec::from_iter(self.stored().iter().filter(|document| document.is_test()).cloned());
        let text = |document: &Document| String::from_utf8_lossy(document.json.bytes()).into_owned();
        for test in self.rendered.iter_mut().filter(|document| document.is_test()) {
            let is_renamed = |old: &&Document| text(test).replace(&test.name, &old.name) == text(old);
            let mut alike = stored.iter().filter(|old| old.template == test.template).filter(is_renamed);
            if let (Some(old), None) = (alike.next(), alike.next()) {
                (test.name, test.json) = (old.name.clone(), old.json.clone());
            }
        }
    }

    /// Whether the release is deployed, and has the same objects and hooks as before.
    pub fn renders_as_stored(&self) -> bool {
        let rendered = self.rendered.iter().filter(|document| document.role != Role::Crd);
        self.is_deployed()
            && rendered.map(|document| &document.json).eq(self.stored().iter().map(|document| &document.json))
    }

    fn is_deployed(&self) -> bool {
        self.state.history().is_some_and(|history| history.last.status == RevisionStatus::Deployed)
    }

    /// Whether only objects with a sign of drift need a dry run.
    pub(super) fn may_skip_dry_runs(&self, settings: &super::Settings) -> bool {
        match self.operation {
            Operation::Audit => settings.audits_only_suspects && self.is_deployed(),
            _ => self.is_skipped_if_unchanged && self.renders_as_stored(),
        }
    }

    /// The documents of a later revision that did not succeed.
    pub fn attempted(&self) -> &[Document] {
        self.state.history().and_then(History::attempted).map_or(&[], |record| &record.documents)
    }
}
