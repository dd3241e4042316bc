//! `-o json`, version 1. Users store these reports, so keys may be added and none may change.
//! The comments here are the descriptions in `docs/report.schema.json`.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::Summary;
use crate::findings::{self, HeldRisk, RiskKind, Verdict};
use crate::rules;

/// What helmdrift found.
#[derive(Serialize, JsonSchema)]
pub struct Report<'a> {
    /// The version of this format.
    version: u32,
    /// The kubeconfig context, unless the run covers several.
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a str>,
    releases: Vec<Release<'a>>,
    /// What a reviewer must know, the worst first. Only reports of earlier releases lack this key.
    #[schemars(skip_serializing_if = "Vec::is_empty")]
    risks: Vec<Risk<'a>>,
    resources: Vec<Resource<'a>>,
    hooks: Vec<Resource<'a>>,
    /// What holds for the run as a whole.
    notes: Vec<String>,
    /// Why the run, or a whole cluster, could not be checked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    errors: Vec<String>,
    summary: Summary,
    /// With `--baseline`. The report then holds only the new findings.
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<Comparison>,
}

#[derive(Serialize, JsonSchema)]
struct Comparison {
    /// Findings that the baseline has too.
    known: usize,
    /// Findings that only the baseline has.
    gone: usize,
}

#[derive(Serialize, JsonSchema)]
struct Release<'a> {
    #[serde(flatten)]
    place: Place<'a>,
    /// Null for input that is not from Helm, or a first install whose name the input does not give.
    name: Option<&'a str>,
    namespace: &'a str,
    /// False for input that is not from Helm.
    helm: bool,
    /// The release is to be uninstalled.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    uninstall: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    chart: Option<&'a str>,
    /// The chart's version in the release record.
    #[serde(rename = "storedChartVersion", skip_serializing_if = "Option::is_none")]
    stored_chart_version: Option<&'a str>,
    /// The version of the chart that was rendered.
    #[serde(rename = "renderedChartVersion", skip_serializing_if = "Option::is_none")]
    rendered_chart_version: Option<&'a str>,
    /// The program that manages the release, if that is not the Helm command.
    #[serde(skip_serializing_if = "Option::is_none")]
    installer: Option<&'a str>,
    /// The revision that the upgrade starts from; null for a first install.
    revision: Option<u32>,
    /// The status of the last revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<Method>,
    /// Why the upgrade as a whole would fail.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rejections: Vec<Rejection<'a>>,
    /// Why the release could not be checked in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
    /// How the user's values differ from those of the last release.
    #[serde(rename = "valueChanges", skip_serializing_if = "Vec::is_empty")]
    value_changes: Vec<ValueChange<'a>>,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
struct Place<'a> {
    /// The kubeconfig context, where the run covers several clusters or environments.
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a str>,
    /// helmfile's environment, where `-e` names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    environment: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
struct ValueChange<'a> {
    /// The path of the Helm value.
    value: String,
    /// Absent where the value is added.
    #[serde(skip_serializing_if = "Option::is_none")]
    old: Option<&'a Value>,
    /// Absent where the value is removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    new: Option<&'a Value>,
}

#[derive(Serialize, JsonSchema)]
struct Risk<'a> {
    #[serde(flatten)]
    place: Place<'a>,
    /// As `--fail-on` takes it. Later releases may add kinds.
    kind: &'static str,
    message: &'a str,
    /// What to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'a str>,
    release: Option<&'a str>,
    /// The namespace of the release.
    namespace: &'a str,
    /// Absent where the risk is about the release as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<ObjectReference<'a>>,
    /// The field of the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    /// For the kind `values`: the path of the Helm value.
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ObjectReference<'a> {
    api_version: &'a str,
    kind: &'a str,
    /// Absent for a cluster-scoped object.
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    name: &'a str,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Method {
    ServerSide,
    ClientSide,
    Replace,
}

#[derive(Serialize, JsonSchema)]
// Other schemas may refer to it by its published name.
#[schemars(rename = "Obstacle")]
struct Rejection<'a> {
    /// Why the upgrade would fail.
    rejection: &'a str,
    /// How to avoid the failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Resource<'a> {
    #[serde(flatten)]
    place: Place<'a>,
    api_version: &'a str,
    kind: &'a str,
    /// Absent for a cluster-scoped object.
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    name: &'a str,
    release: Option<&'a str>,
    action: Action,
    /// False where the server could not be asked; `note` says why.
    verified: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    #[serde(flatten)]
    rejection: Option<Rejection<'a>>,
    /// From the server, or about what Helm does that the chart does not say.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
    /// It exists outside the release, and the upgrade takes it over.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    adopted: bool,
    /// The change replaces its pods.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    restarts: bool,
    /// The data that goes with it when it is removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    destroys: Option<&'a str>,
    /// For a hook: when it runs.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    events: &'a [String],
    /// For `change`: RFC 6902 operations that turn the live object into the predicted one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<Value>>")]
    patch: Option<&'a json_patch::Patch>,
    /// For `add`: the object that is created.
    #[serde(skip_serializing_if = "Option::is_none")]
    predicted: Option<Value>,
    changes: Vec<Change<'a>>,
    drift: Vec<Drift<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Add,
    Change,
    Remove,
    Unchanged,
    /// Leaves the release, and stays in the cluster.
    Keep,
    /// The upgrade fails here.
    Reject,
    /// Could not be checked.
    Unknown,
}

#[derive(Serialize, JsonSchema)]
struct Change<'a> {
    field: String,
    /// Absent where the field is added. For a hook, the stored value.
    #[serde(skip_serializing_if = "Option::is_none")]
    live: Option<&'a Value>,
    /// Absent where the field is removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    predicted: Option<&'a Value>,
    cause: Cause,
    /// Only the order of a list's items changes; both values then list their keys.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    reordered: bool,
    /// The chart gives another value on every render.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    volatile: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Cause {
    Chart,
    Drift,
    /// Admission or defaulting changes it.
    Server,
}

#[derive(Serialize, JsonSchema)]
struct Drift<'a> {
    /// Empty where the object was deleted.
    field: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    stored: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    live: Option<&'a Value>,
    /// The field manager; null for a deletion, or where `managedFields` names none.
    manager: Option<&'a str>,
    /// When that manager last wrote to the object.
    time: Option<&'a str>,
    fate: Fate,
    /// The Helm flag that would keep the edit, quoted for a shell.
    #[serde(skip_serializing_if = "Option::is_none")]
    adopt: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Fate {
    /// The upgrade overwrites it.
    Reverted,
    /// It stays.
    Kept,
    /// It makes the upgrade fail.
    Conflict,
    /// The chart now says what the cluster has, so the upgrade ends the drift.
    Adopted,
}

/// The JSON Schema of the report.
pub fn schema() -> String {
    let generator = schemars::generate::SchemaSettings::draft2020_12().for_serialize().into_generator();
    format!("{:#}\n", generator.into_root_schema_for::<Report>().as_value())
}

impl<'a> Report<'a> {
    pub fn of(report: &'a rules::Report) -> Self {
        let place = |cluster: &'a findings::ClusterFindings| Place {
            context: cluster.context.as_deref().filter(|_| report.covers_several()),
            environment: cluster.environment.as_deref(),
        };
        let releases = || report.releases_with_clusters().map(|(cluster, release)| (place(cluster), release));
        let all = |list: fn(&findings::Release) -> &[findings::Resource]| {
            let of_release = |(place, release)| list(release).iter().map(move |it| Resource::of(place, release, it));
            releases().flat_map(of_release).collect()
        };
        let first = report.clusters.first().and_then(|cluster| cluster.context.as_deref());
        Report {
            version: 1,
            context: first.filter(|_| report.clusters.iter().all(|cluster| cluster.context.as_deref() == first)),
            releases: releases().map(|(place, release)| Release::of(place, release)).collect(),
            risks: report.risks().into_iter().map(|held| Risk::of(place(held.cluster), held)).collect(),
            resources: all(|release| &release.objects),
            hooks: all(|release| &release.hooks),
            notes: report.notes().collect(),
            errors: report.errors().collect(),
            summary: Summary::of(report),
            baseline: report.comparison.as_ref().map(|it| Comparison { known: it.known, gone: it.gone }),
        }
    }
}

impl<'a> Release<'a> {
    fn of(place: Place<'a>, release: &'a findings::Release) -> Self {
        Release {
            place,
            name: release.name.as_deref(),
            namespace: &release.namespace,
            helm: release.is_helm,
            uninstall: release.is_removed(),
            chart: release.chart.as_deref(),
            stored_chart_version: release.chart_versions.stored.as_deref(),
            rendered_chart_version: release.chart_versions.rendered.as_deref(),
            installer: release.installer.as_deref(),
            revision: release.status.revision(),
            status: release.status.name(),
            method: release.method.map(|method| match method {
                findings::Method::ServerSide => Method::ServerSide,
                findings::Method::ClientSide => Method::ClientSide,
                findings::Method::Replace => Method::Replace,
            }),
            rejections: release.rejections.iter().map(Rejection::of).collect(),
            error: release.error.as_deref(),
            warnings: &release.warnings,
            value_changes: release.value_changes.iter().map(ValueChange::of).collect(),
        }
    }
}

impl<'a> ValueChange<'a> {
    fn of(change: &'a findings::Change) -> Self {
        ValueChange { value: change.field.to_string(), old: change.live.as_ref(), new: change.predicted.as_ref() }
    }
}

impl<'a> Risk<'a> {
    fn of(place: Place<'a>, HeldRisk { release, resource, risk, .. }: HeldRisk<'a>) -> Self {
        let path = risk.field.as_ref().map(ToString::to_string);
        let (field, value) = if risk.kind == RiskKind::Values { (None, path) } else { (path, None) };
        Risk {
            place,
            kind: risk.kind.name(),
            message: &risk.message,
            hint: risk.hint.as_deref(),
            release: release.name.as_deref(),
            namespace: &release.namespace,
            object: resource.map(|resource| ObjectReference {
                api_version: &resource.api_version,
                kind: &resource.kind,
                namespace: resource.namespace.as_deref(),
                name: &resource.name,
            }),
            field,
            value,
        }
    }
}

impl<'a> Rejection<'a> {
    fn of(rejection: &'a findings::Rejection) -> Self {
        Rejection { rejection: &rejection.message, hint: rejection.hint.as_deref() }
    }
}

impl<'a> Resource<'a> {
    fn of(place: Place<'a>, release: &'a findings::Release, resource: &'a findings::Resource) -> Self {
        let verdict = &resource.verdict;
        let unverified = match verdict {
            Verdict::Unknown(cause) => Some(cause.clone()),
            _ => resource.unverified.as_ref().map(ToString::to_string),
        };
        Resource {
            place,
            api_version: &resource.api_version,
            kind: &resource.kind,
            namespace: resource.namespace.as_deref(),
            name: &resource.name,
            release: release.name.as_deref(),
            action: match verdict {
                Verdict::Add => Action::Add,
                Verdict::Change { .. } => Action::Change,
                Verdict::Remove => Action::Remove,
                Verdict::Keep => Action::Keep,
                Verdict::Unchanged => Action::Unchanged,
                Verdict::Reject(_) => Action::Reject,
                Verdict::Unknown(_) => Action::Unknown,
            },
            verified: unverified.is_none(),
            note: unverified.or_else(|| resource.note.clone()),
            rejection: if let Verdict::Reject(rejection) = verdict { Some(Rejection::of(rejection)) } else { None },
            warnings: &resource.warnings,
            adopted: matches!(verdict, Verdict::Change { adopts: true, .. }),
            restarts: resource.restarts(),
            destroys: resource.destroys.as_deref(),
            events: &resource.events,
            patch: resource.patch.as_ref(),
            predicted: resource.added(),
            changes: resource.changes.iter().map(Change::of).collect(),
            drift: resource.drift.iter().map(Drift::of).collect(),
        }
    }
}

impl<'a> Change<'a> {
    fn of(change: &'a findings::Change) -> Self {
        Change {
            field: change.field.to_string(),
            live: change.live.as_ref(),
            predicted: change.predicted.as_ref(),
            cause: match change.cause {
                findings::Cause::Chart => Cause::Chart,
                findings::Cause::Drift => Cause::Drift,
                findings::Cause::Server => Cause::Server,
            },
            reordered: change.reordered,
            volatile: change.volatile,
        }
    }
}

impl<'a> Drift<'a> {
    fn of(drift: &'a findings::Drift) -> Self {
        Drift {
            field: drift.field.to_string(),
            stored: drift.stored.as_ref(),
            live: drift.live.as_ref(),
            manager: drift.manager.as_deref(),
            time: drift.time.as_deref(),
            fate: match drift.fate {
                findings::Fate::Reverted => Fate::Reverted,
                findings::Fate::Kept => Fate::Kept,
                findings::Fate::Conflict => Fate::Conflict,
                findings::Fate::Adopted => Fate::Adopted,
            },
            adopt: drift.adopt.as_deref(),
            hint: drift.hint.as_deref(),
        }
    }
}
