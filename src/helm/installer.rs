//! Which program wrote a release.
//!
//! Only the Helm command writes as the field manager `helm`. A program that embeds Helm writes under the name of its
//! own binary (`getManagedFieldsManager`), which may change with its version: `terraform-provider-helm_v3.1.2_x5`.

use std::collections::HashMap;

use serde_json::Value;

use crate::diff::bookkeeping::RELEASE_NAME;
use crate::diff::{Manager, Ownership, Path};

pub const HELM_COMMAND: &str = "helm";
pub const FLUX: &str = "helm-controller";
const TERRAFORM: &str = "terraform-provider-helm";

/// The field managers under which Helm has written one release.
#[derive(Clone, Debug, Default)]
pub struct Installers {
    /// Programs that are not known by name, and that have stamped Helm's annotation on most objects.
    others: Vec<String>,
    /// The one that wrote last.
    pub last: Option<Installer>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Installer {
    pub field_manager: String,
    pub applied_server_side: bool,
}

/// A field manager's name without its version.
fn program(manager: &str) -> &str {
    let is_version = |(at, _): &(usize, _)| manager[at + 2..].starts_with(|c: char| c.is_ascii_digit());
    manager.match_indices("_v").find(is_version).map_or(manager, |(at, _)| &manager[..at])
}

fn is_known(manager: &str) -> bool {
    [HELM_COMMAND, FLUX, TERRAFORM].contains(&program(manager))
}

impl Installers {
    /// From some of the release's live objects.
    pub fn of(objects: &[Value]) -> Installers {
        let owners: Vec<_> = objects.iter().map(|object| Ownership::of(object, is_known)).collect();
        let stamp = Path::of(&["metadata", "annotations", RELEASE_NAME]);
        // People set the annotation with kubectl to have an object adopted.
        let may_embed_helm = |it: &&Manager| !it.name.starts_with("kubectl") && it.name != "before-first-apply";
        let mut stamped = HashMap::<_, usize>::new();
        for ownership in owners.iter().filter(|ownership| !ownership.helm_lists(&stamp)) {
            if let Some(manager) = ownership.others().filter(may_embed_helm).find(|it| it.fields.at(&stamp).is_some()) {
                *stamped.entry(program(&manager.name).to_owned()).or_default() += 1;
            }
        }
        let others = stamped.into_iter().filter(|(_, count)| count * 2 > objects.len()).map(|(name, _)| name).collect();
        let installers = Installers { others, last: None };
        let entries = owners.iter().flat_map(|ownership| &ownership.0).filter(|it| installers.has(&it.name));
        let last = entries.max_by_key(|it| (&it.time, it.name != HELM_COMMAND, it.applied));
        let last = last.map(|it| Installer { field_manager: it.name.clone(), applied_server_side: it.applied });
        Installers { last, ..installers }
    }

    pub fn has(&self, manager: &str) -> bool {
        is_known(manager) || self.others.iter().any(|other| other == program(manager))
    }
}

impl Installer {
    /// As reports name it. `None` for the Helm command.
    pub fn name(&self) -> Option<&str> {
        match program(&self.field_manager) {
            HELM_COMMAND => None,
            FLUX => Some("Flux"),
            TERRAFORM => Some("Terraform"),
            other => Some(other),
        }
    }

    /// Flux always does when it applies server-side (`newUpgrade` in helm-controller).
    pub fn forces_conflicts(&self) -> bool {
        self.field_manager == FLUX
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Managers in the order in which they wrote. One that ends with `*` owns Helm's annotation.
    fn object(managers: &str) -> Value {
        let entry = |(time, name): (usize, &str)| {
            let annotation = if name.ends_with('*') { RELEASE_NAME } else { "other" };
            let fields = json!({"f:metadata": {"f:annotations": {format!("f:{annotation}"): {}}}});
            json!({"manager": name.trim_end_matches('*'), "time": time.to_string(), "fieldsV1": fields})
        };
        json!({"metadata": {"managedFields": managers.split(' ').enumerate().map(entry).collect::<Value>()}})
    }

    #[test]
    fn the_installer_is_the_last_program_that_wrote_as_helm_does() {
        let table: [(&[_], _); 8] = [
            (&["helm* kubectl-edit"], None),
            (&["terraform-provider-helm_v3.1.2_x5* terraform-provider-helm_v3.2.0_x5 k9s"], Some("Terraform")),
            (&["helm* helm-controller"], Some("Flux")),
            (&["helm-controller* helm"], None),
            (&["my-operator_v1* my-operator_v2 k9s"], Some("my-operator")),
            (&["helm* argocd-controller*"], None),
            (&["kubectl-annotate*"], None),
            (&["helm*", "dashboard*"], None),
        ];
        for (objects, expected) in table {
            let installers = Installers::of(&objects.iter().copied().map(object).collect::<Vec<_>>());
            assert_eq!(installers.last.as_ref().and_then(Installer::name), expected, "{objects:?}");
            assert!(!installers.has("k9s"));
        }
    }
}
