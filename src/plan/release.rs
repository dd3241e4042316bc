//! What Helm decides once for a whole release: the apply method, and whether it starts at all.

use std::sync::Arc;

use bytes::Bytes;

use super::{Apis, Past, Planner};
use crate::diff::{Manager, Ownership};
use crate::findings::{Method, Obstacle, Release};
use crate::helm::marks::{PLACEHOLDER_NAME, ReleaseId, has_null_label_or_annotation};
use crate::helm::{History, Major};
use crate::manifest::Document;
use crate::selector::Rules;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `None` for `auto`.
    pub server_side: Option<bool>,
    pub force_conflicts: bool,
    pub force_replace: bool,
    pub take_ownership: bool,
    pub create_namespace: bool,
    pub no_hooks: bool,
    /// The input is only a part of the release, so nothing counts as removed.
    pub partial: bool,
    /// The input is `helm template`'s, which may have left out hooks, tests and `crds/`.
    pub is_piped: bool,
    /// Hooks are left out, and what a failed release lacks is missing even if Helm never made it.
    pub audits: bool,
    /// For input that is not from Helm.
    pub field_manager: Option<String>,
    /// A difference between stored and rendered is a change even where the cluster stays as it is.
    pub counts_record: bool,
    /// A format prints whole objects.
    pub keeps_bodies: bool,
}

/// One release, and what would be applied to it.
#[derive(Debug)]
pub struct Upgrade {
    pub by_helm: bool,
    pub namespace: String,
    pub name: Option<String>,
    pub past: Past,
    pub documents: Vec<Document>,
    /// Which Helm would run, where that is known.
    pub helm: Option<Major>,
    /// For a rollback, whether its target was applied server-side.
    pub rolls_back: Option<bool>,
    /// What Helm would store, where Helm itself has rendered it.
    pub record: Option<Bytes>,
    /// Known only for an install by a `helm upgrade` line, where it is said of the release.
    pub lacks_namespace: bool,
    pub rejections: Vec<Obstacle>,
    pub warnings: Vec<String>,
}

impl Upgrade {
    pub fn new(namespace: &str, name: Option<&str>, past: Past, documents: Vec<Document>) -> Upgrade {
        Upgrade {
            by_helm: true,
            namespace: namespace.to_owned(),
            name: name.map(str::to_owned),
            past,
            documents,
            helm: None,
            rolls_back: None,
            record: None,
            lacks_namespace: false,
            rejections: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub(super) fn stored(&self) -> &[Document] {
        self.past.baseline().map_or(&[], |record| &record.documents)
    }

    pub(super) fn attempted(&self) -> &[Document] {
        self.past.history().and_then(History::attempted).map_or(&[], |record| &record.documents)
    }

    pub(super) fn all_documents(&self) -> impl Iterator<Item = &Document> {
        self.documents.iter().chain(self.stored())
    }
}

/// How far the stored manifest tells what Helm has put into the cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    NotInstalled,
    Deployed,
    /// A later revision failed or is pending, and may be applied in part.
    Overtaken,
    /// The baseline itself was never applied in full.
    Incomplete,
    /// The same, in a first install: what exists was made from this manifest.
    FirstIncomplete,
    Unreadable,
}

#[derive(Debug)]
pub struct Procedure {
    /// The release's place in the report.
    pub index: usize,
    pub name: Option<String>,
    /// What Helm stamps on each object. `None` for input that is not from Helm.
    pub marks: Option<ReleaseId>,
    pub namespace: String,
    pub manager: String,
    pub method: Method,
    /// `None` where no request depends on it.
    pub helm: Option<Major>,
    pub standing: Standing,
    /// Helm first hands its client-side fields over to its server-side self.
    pub migrates: bool,
    pub rolls_back: bool,
    /// Whether a missing namespace is no fault of each object.
    pub excuses_namespace: bool,
    /// Found out only where it matters: for a null label, and for an install that adopts.
    pub is_before_3_18: bool,
    pub options: Options,
    pub rules: Arc<Rules>,
}

impl Procedure {
    /// As hooks name it.
    pub fn operation(&self) -> &'static str {
        if self.rolls_back {
            "rollback"
        } else if self.installs() {
            "install"
        } else {
            "upgrade"
        }
    }

    pub fn installs(&self) -> bool {
        self.standing == Standing::NotInstalled
    }
}

impl Planner<'_> {
    pub(super) async fn procedure(&self, upgrade: &Upgrade, index: usize, apis: &Apis<'_>) -> (Release, Procedure) {
        let options = self.options.clone();
        let history = upgrade.past.history();
        let was_server_side = match &upgrade.past {
            Past::NotInstalled => None,
            Past::Installed(history) => Some(upgrade.rolls_back.unwrap_or(history.last.is_server_side())),
            Past::Unreadable(_) => self.was_applied_server_side(upgrade, apis).await,
        };
        let needs_four = !upgrade.by_helm || options.server_side == Some(true) || options.force_conflicts;
        let written_by_four =
            was_server_side == Some(true) || history.is_some_and(|history| history.last.apply_method.is_some());
        let helm = match upgrade.helm {
            Some(helm) => Some(helm),
            None if needs_four || written_by_four || upgrade.documents.is_empty() && history.is_none() => {
                Some(Major::Four)
            }
            None if was_server_side.is_none() || options.force_replace || has_large_integer(upgrade) => {
                Some(self.helm_on_path().await)
            }
            None => None,
        };
        let server_side = helm != Some(Major::Three) && options.server_side.or(was_server_side).unwrap_or(true);
        let method = match (server_side, options.force_replace) {
            (true, _) => Method::ServerSide,
            (false, true) => Method::Replace,
            (false, false) => Method::ClientSide,
        };

        let mut rejections = upgrade.rejections.clone();
        if upgrade.rolls_back.is_none() {
            rejections.extend(history.and_then(History::obstacle).map(|(why, hint)| Obstacle::new(why).hint(hint)));
        }
        if options.force_replace && options.force_conflicts {
            rejections.push(Obstacle::new("Helm refuses --force-replace together with --force-conflicts"));
        } else if was_server_side.is_some() && server_side && options.force_replace {
            rejections.push(
                Obstacle::new("Helm refuses --force-replace on a server-side release").hint("add --server-side=false"),
            );
        } else if was_server_side.is_some() && !server_side && options.force_conflicts && helm != Some(Major::Three) {
            let obstacle = Obstacle::new("Helm refuses --force-conflicts on a client-side release");
            rejections.push(obstacle.hint("leave it out, or add --server-side=true"));
        }

        let (mut error, mut warnings) = (None, upgrade.warnings.clone());
        match &upgrade.past {
            Past::Unreadable(cause) if options.partial => warnings.push(cause.clone()),
            Past::Unreadable(cause) => error = Some(format!("{cause}; so removals and drift are unknown")),
            _ => {}
        }
        let release = Release {
            name: upgrade.name.clone(),
            namespace: upgrade.namespace.clone(),
            helm: upgrade.by_helm,
            chart: upgrade.documents.iter().find_map(Document::chart).map(str::to_owned),
            revision: history.map(|history| history.baseline.revision),
            status: match &upgrade.past {
                Past::Unreadable(_) => Some("unreadable".into()),
                _ => history.map(|history| history.last.status.clone()),
            },
            method: Some(method).filter(|_| !upgrade.documents.is_empty() || history.is_some()),
            rejections,
            error,
            warnings,
        };
        let name = upgrade.name.clone().unwrap_or_else(|| PLACEHOLDER_NAME.into());
        let baseline_was_server_side =
            history.map_or(was_server_side == Some(true), |history| history.baseline.is_server_side());
        let may_be_three = helm != Some(Major::Four) && !options.audits;
        let is_before_3_18 = may_be_three
            && (options.take_ownership || upgrade.documents.iter().any(has_null_label_or_annotation))
            && self.helm_3_on_path().await.is_some_and(|minor| minor < 18);
        let procedure = Procedure {
            is_before_3_18,
            index,
            name: upgrade.name.clone(),
            marks: upgrade.by_helm.then(|| ReleaseId { namespace: upgrade.namespace.clone(), name }),
            namespace: upgrade.namespace.clone(),
            manager: if upgrade.by_helm {
                Manager::HELM
            } else {
                options.field_manager.as_deref().unwrap_or("kubectl")
            }
            .into(),
            method,
            helm,
            standing: standing(&upgrade.past),
            migrates: upgrade.by_helm && server_side && (!baseline_was_server_side || upgrade.rolls_back.is_some()),
            rolls_back: upgrade.rolls_back.is_some(),
            excuses_namespace: options.create_namespace || upgrade.lacks_namespace,
            options,
            rules: self.rules.clone(),
        };
        (release, procedure)
    }

    /// Without the record, the live objects show how Helm wrote them.
    async fn was_applied_server_side(&self, upgrade: &Upgrade, apis: &Apis<'_>) -> Option<bool> {
        for document in upgrade.documents.iter().filter(|document| document.events().is_empty()) {
            let Ok(Some(address)) = apis.address(document, &upgrade.namespace) else { continue };
            let Ok(Some(live)) = self.live.get(self.cluster, &address).await else { continue };
            if let Some(manager) =
                Ownership::of(&live.parse().unwrap_or_default()).0.iter().find(|manager| manager.is_helm())
            {
                return Some(manager.applied);
            }
        }
        None
    }
}

/// The two Helms build the same client-side patches, except that Helm 3 rounds integers above 2^53.
fn has_large_integer(upgrade: &Upgrade) -> bool {
    const DIGITS_OF_2_TO_THE_53: usize = 16;
    let has_long_number = |document: &Document| {
        let mut tokens = document.json.bytes().split(|byte| b":,[]{}-".contains(byte));
        tokens.any(|token| token.len() >= DIGITS_OF_2_TO_THE_53 && token.iter().all(u8::is_ascii_digit))
    };
    upgrade
        .documents
        .iter()
        .filter(|document| document.api_version.contains('.') && !document.is_crd())
        .any(has_long_number)
}

fn standing(past: &Past) -> Standing {
    match past {
        Past::NotInstalled => Standing::NotInstalled,
        Past::Unreadable(_) => Standing::Unreadable,
        Past::Installed(history) if history.last.revision == 1 && history.last.status != "deployed" => {
            Standing::FirstIncomplete
        }
        Past::Installed(history) if history.baseline.status != "deployed" => Standing::Incomplete,
        Past::Installed(history) if history.attempted().is_some() => Standing::Overtaken,
        Past::Installed(_) => Standing::Deployed,
    }
}
