//! Every reason for which Helm refuses a release as a whole. Only the record's size has a file of its own.

use std::sync::LazyLock;

use regex::Regex;

use super::method::was_server_side;
use crate::findings::{Method, Rejection};
use crate::helm::{Behavior, Record, RevisionStatus};
use crate::manifest::{Document, ListFault, Role};
use crate::plan::read::Observed;
use crate::plan::{Operation, Upgrade};

const HELM_3_FLAGS: &[&str] = &["recreate-pods"];
const HELM_4_FLAGS: &[&str] = &["server-side", "force-conflicts", "force-replace", "rollback-on-failure"];

/// Kubernetes' syntax of a label, as `KEY=VALUE`.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let (word, name) = ("[a-z0-9]([-a-z0-9]*[a-z0-9])?", "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?");
    Regex::new(&format!(r"^({word}(\.{word})*/)?{name}=({name})?$")).expect("the pattern is fixed")
});

pub fn all(upgrade: &Upgrade, observed: &Observed, method: Method) -> Vec<Rejection> {
    if !upgrade.applier.is_helm() {
        return Vec::new();
    }
    let validates = !upgrade.flags.disable_openapi_validation;
    let lists = upgrade.rendered.iter().filter_map(|document| faulty_list(document, validates));
    (upgrade.render_failure.iter().map(Rejection::new))
        .chain(lists)
        .chain(upgrade.flags.labels.iter().filter_map(|label| invalid_label(label)))
        .chain(not_installed(upgrade))
        .chain(missing_namespace(upgrade, observed, method))
        .chain(unknown_flags(upgrade))
        .chain(unfinished_operation(upgrade))
        .chain(contradicting_flags(upgrade, observed, method))
        .collect()
}

/// `Client.Build`.
fn faulty_list(list: &Document, validates: bool) -> Option<Rejection> {
    let fault = match list.role {
        Role::FaultyList(ListFault::NoItems) => "has no items",
        Role::FaultyList(ListFault::BadItem) => "has an item that is empty, or is a List itself",
        Role::FaultyList(ListFault::NullItems) if validates => "has nothing after `items:`, where Helm needs []",
        Role::FaultyList(ListFault::NoApiVersion) if validates => "has no apiVersion",
        _ => return None,
    };
    let place = list.template.as_ref().map_or_else(|| list.place.to_string(), |template| template.to_string());
    Some(Rejection::new(format!("the List in {place} {fault}")))
}

/// `--labels` go on the release's record.
fn invalid_label(label: &str) -> Option<Rejection> {
    let key = label.split('=').next().unwrap_or_default();
    let message = || format!("{key} in --labels is not a valid label, so Helm cannot store the release");
    (!LABEL.is_match(label)).then(|| Rejection::new(message()))
}

fn not_installed(upgrade: &Upgrade) -> Option<Rejection> {
    (upgrade.installs() && !upgrade.flags.install)
        .then(|| Rejection::new("the release does not exist").hint("--install installs it"))
}

/// An install stores its record before it applies any object, so the chart cannot bring its own namespace.
fn missing_namespace(upgrade: &Upgrade, observed: &Observed, method: Method) -> Option<Rejection> {
    let namespace = &upgrade.namespace;
    if !observed.lacks_namespace {
        return None;
    }
    if !upgrade.flags.create_namespace {
        let rejection = Rejection::new(format!("the namespace {namespace} does not exist"));
        let hint = match upgrade.flags.storage_namespace {
            Some(_) => "add it to the input, or set install.createNamespace for a targetNamespace",
            None => "--create-namespace makes it",
        };
        return Some(rejection.hint(hint));
    }
    let is_own = |it: &Document| it.role == Role::Object && it.kind == "Namespace" && it.name == *namespace;
    (method != Method::ServerSide && upgrade.rendered.iter().any(is_own))
        .then(|| Rejection::new(format!("both --create-namespace and the chart create the namespace {namespace}")))
}

fn unknown_flags(upgrade: &Upgrade) -> impl Iterator<Item = Rejection> {
    let is_helm_4 = upgrade.applier.helm_version().has(Behavior::ServerSideApply);
    let (major, of_the_other) = if is_helm_4 { (4, HELM_3_FLAGS) } else { (3, HELM_4_FLAGS) };
    let unknown = of_the_other.iter().filter(|flag| upgrade.flags.given.contains(flag));
    unknown.map(move |flag| Rejection::new(format!("Helm {major} has no flag --{flag}")))
}

/// `prepareUpgrade`. A rollback and an uninstall start from any status.
fn unfinished_operation(upgrade: &Upgrade) -> Option<Rejection> {
    let is_stopped = matches!(upgrade.operation, Operation::Upgrade | Operation::Audit) && !upgrade.flags.unlocks;
    let history = upgrade.state.history().filter(|_| is_stopped)?;
    let Record { revision, status, .. } = &*history.last;
    if status.is_pending() {
        let rejection = Rejection::new(format!("another operation is in progress: revision {revision} is {status}"));
        return Some(rejection.hint("wait for it; if it was interrupted, `helm rollback` ends it"));
    }
    if matches!(history.baseline.status, RevisionStatus::Deployed | RevisionStatus::Failed | RevisionStatus::Superseded)
    {
        return None;
    }
    let rejection = Rejection::new(format!("the release has no deployed revision: revision {revision} is {status}"));
    Some(rejection.hint("finish with `helm uninstall`, then install"))
}

/// `Client.Update`, which a first install does not call.
fn contradicting_flags(upgrade: &Upgrade, observed: &Observed, method: Method) -> Option<Rejection> {
    let updates = was_server_side(upgrade, observed).is_some();
    let is_helm_4 = upgrade.applier.helm_version().has(Behavior::ServerSideApply);
    match (upgrade.flags.force_replace, upgrade.flags.force_conflicts, method) {
        (true, true, _) => Some(Rejection::new("Helm refuses --force-replace together with --force-conflicts")),
        (true, false, Method::ServerSide) if updates => Some(
            Rejection::new("Helm refuses --force-replace on a server-side release").hint("add --server-side=false"),
        ),
        (false, true, Method::ClientSide) if updates && is_helm_4 => Some(
            Rejection::new("Helm refuses --force-conflicts on a client-side release")
                .hint("leave it out, or add --server-side=true"),
        ),
        _ => None,
    }
}
