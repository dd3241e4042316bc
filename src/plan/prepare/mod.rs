//! The second stage, per release and without requests: what Helm decides before it sends anything.

mod admission;
mod allocations;
mod demand;
mod dependencies;
mod method;
mod pairing;
pub mod record_size;
mod refusals;
mod steps;
pub mod versions;
mod withdrawals;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

pub use dependencies::{Dependencies, OrderEffect};
pub use pairing::ObjectPair;
pub use steps::{HookRun, Phase, Step};

use super::read::Observed;
use super::{Applier, ApplyFlags, Coverage, CrdPolicy, Operation, Settings, Upgrade};
use crate::cluster::Api;
use crate::findings::{Method, Rejection};
use crate::helm::marks::{PLACEHOLDER_NAME, ReleaseId};
use crate::helm::{HELM_COMMAND, Installers, ReleaseState, RevisionStatus, Version};
use crate::manifest::Document;
use crate::snapshot::Apis;

/// What holds for every object of a release.
#[derive(Debug)]
pub struct ReleasePlan {
    /// The place of its `Upgrade` in the run.
    pub index: usize,
    pub namespace: String,
    /// What Helm stamps on each object. `None` for input that is not from Helm.
    pub marks: Option<ReleaseId>,
    pub field_manager: String,
    pub installers: Installers,
    pub helm: Version,
    pub operation: Operation,
    pub coverage: Coverage,
    pub flags: ApplyFlags,
    pub baseline: Baseline,
    /// When the baseline's record was last written.
    pub recorded: Option<String>,
    /// Secrets or ConfigMaps.
    pub record_api: Arc<Api>,
    /// The user's labels on the last record, which the next one inherits.
    pub record_labels: BTreeMap<String, String>,
    /// An object that renders as stored and has no sign of drift gets no dry run.
    pub may_skip_dry_runs: bool,
    existing_crds: HashSet<String>,
    pub method: Method,
    /// Helm first moves the fields that it wrote client-side to its server-side entry in `managedFields`.
    pub migrates: bool,
    /// The release's namespace is created first, or its absence is reported once for the whole release.
    pub tolerates_missing_namespace: bool,
    pub settings: Arc<Settings>,
}

/// How far the stored manifest tells what Helm has put into the cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Baseline {
    NotInstalled,
    Deployed,
    /// A later revision failed or is pending, and may be applied in part.
    DeployedThenFailed,
    /// It was never applied in full.
    Failed,
    /// The same, for the first revision: whatever exists was made from this manifest.
    FailedInstall,
    /// It was installed into another namespace than the one that Helm is now run in.
    InOtherNamespace,
    Unreadable,
}

pub struct PreparedRelease {
    pub plan: Arc<ReleasePlan>,
    pub rejections: Vec<Rejection>,
    /// Stored documents that are not compared.
    pub left_out: Vec<Document>,
}

/// Also returns the objects of all releases, in the order of the report.
pub fn prepare(
    upgrades: &[Upgrade],
    observed: Vec<Observed>,
    apis: &Apis,
    settings: &Arc<Settings>,
) -> (Vec<PreparedRelease>, Vec<Arc<ObjectPair>>) {
    let (mut releases, mut all_pairs) = (Vec::new(), Vec::new());
    for (index, (upgrade, observed)) in upgrades.iter().zip(observed).enumerate() {
        let plan = Arc::new(ReleasePlan::new(index, upgrade, &observed, settings));
        let (pairs, left_out) = pairing::pair(upgrade, &plan, apis);
        all_pairs.extend(pairs);
        releases.push(PreparedRelease { rejections: refusals::all(upgrade, &observed, plan.method), plan, left_out });
    }
    (releases, all_pairs)
}

impl ReleasePlan {
    fn new(index: usize, upgrade: &Upgrade, observed: &Observed, settings: &Arc<Settings>) -> ReleasePlan {
        let marks = match &upgrade.applier {
            Applier::Helm { name, .. } => Some(ReleaseId {
                namespace: upgrade.namespace.clone(),
                name: name.as_deref().unwrap_or(PLACEHOLDER_NAME).to_owned(),
            }),
            Applier::Kubectl { .. } => None,
        };
        let mut flags = upgrade.flags.clone();
        let field_manager = match (&upgrade.applier, &observed.installers.last) {
            (Applier::Helm { field_manager: Some(name), .. } | Applier::Kubectl { field_manager: name }, _) => {
                name.clone()
            }
            (_, Some(installer)) => {
                flags.force_conflicts |= installer.forces_conflicts();
                installer.field_manager.clone()
            }
            (_, None) => HELM_COMMAND.to_owned(),
        };
        ReleasePlan {
            index,
            namespace: upgrade.namespace.clone(),
            marks,
            field_manager,
            installers: observed.installers.clone(),
            helm: upgrade.applier.helm_version(),
            operation: upgrade.operation,
            coverage: upgrade.coverage,
            flags,
            baseline: Baseline::of(upgrade),
            recorded: upgrade.state.baseline().and_then(|record| record.written.clone()),
            record_api: observed.record_api.clone().unwrap_or_else(Api::secrets),
            record_labels: upgrade.state.history().map(|history| history.last.labels.clone()).unwrap_or_default(),
            may_skip_dry_runs: upgrade.may_skip_dry_runs(settings),
            existing_crds: observed.existing_crds.clone(),
            method: method::choose(upgrade, observed),
            migrates: method::migrates(upgrade, observed),
            tolerates_missing_namespace: upgrade.flags.create_namespace || observed.lacks_namespace,
            settings: settings.clone(),
        }
    }

    pub fn installs(&self) -> bool {
        self.baseline == Baseline::NotInstalled
    }

    /// Whether this document of `crds/` is sent to the server.
    pub fn applies_crd(&self, crd: &Document) -> bool {
        match self.flags.crds {
            CrdPolicy::OnInstall => self.installs(),
            CrdPolicy::Create => !self.existing_crds.contains(&crd.name),
            CrdPolicy::CreateReplace => true,
        }
    }

    pub fn audits(&self) -> bool {
        self.operation == Operation::Audit
    }

    pub fn uninstalls(&self) -> bool {
        self.operation == Operation::Uninstall
    }

    pub fn rolls_back(&self) -> bool {
        matches!(self.operation, Operation::Rollback { .. })
    }

    /// Whether Helm has applied the release server-side, and will again.
    pub fn stays_server_side(&self) -> bool {
        self.marks.is_some() && self.method == Method::ServerSide && (!self.migrates || self.rolls_back())
    }

    /// The operation as hook events name it: `pre-upgrade` runs before an `upgrade`.
    pub fn hook_event(&self) -> &'static str {
        match self.operation {
            Operation::Rollback { .. } => "rollback",
            Operation::Uninstall => "delete",
            _ if self.installs() => "install",
            _ => "upgrade",
        }
    }
}

impl Baseline {
    fn of(upgrade: &Upgrade) -> Baseline {
        let history = match &upgrade.state {
            ReleaseState::NotInstalled => return Baseline::NotInstalled,
            ReleaseState::Unreadable(_) | ReleaseState::NotFound(_) => return Baseline::Unreadable,
            ReleaseState::Installed(history) => history,
        };
        match (history.baseline.status == RevisionStatus::Deployed, history.attempted()) {
            _ if history.baseline.is_for_other_namespace(&upgrade.namespace) => Baseline::InOtherNamespace,
            (true, None) => Baseline::Deployed,
            (true, Some(_)) => Baseline::DeployedThenFailed,
            (false, _) if history.last.revision == 1 => Baseline::FailedInstall,
            (false, _) => Baseline::Failed,
        }
    }
}
