//! What is Helm's own: release records, ownership marks, its flags, and running it to render a chart.

mod chart_files;
pub mod flags;
mod history;
mod inputs;
mod installer;
pub mod marks;
mod memory_driver;
mod program;
mod record;
mod render;
mod repository;
mod version;

pub use history::{History, ReleaseState, Revision, RevisionStatus, Revisions};
pub use inputs::{Content, Inputs};
pub use installer::{FLUX, HELM_COMMAND, Installer, Installers};
pub use memory_driver::MemoryDriver;
pub use program::Helm;
pub use record::{Chart, Record};
pub use render::{Capabilities, ChartFailure, Render, Rendered, Variation, parse_crd_file};
pub use repository::{Access, Archive, Repository};
pub use version::{Behavior, Version};

/// The order in which Helm installs kinds (`InstallOrder`); all others follow.
const INSTALL_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy \
    PodDisruptionBudget ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim \
    CustomResourceDefinition ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod \
    ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress \
    APIService";

pub fn install_rank(kind: &str) -> usize {
    INSTALL_ORDER.split(' ').position(|known| known == kind).unwrap_or(usize::MAX)
}
