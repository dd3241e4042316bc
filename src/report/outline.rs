//! The report arranged for people: a section for each release.

use super::Detail;
use super::entry::{Entry, Writer};
use super::fields::Times;
use crate::findings::{ChartVersions, ClusterFindings, Method, Release, ReleaseStatus};
use crate::helm::RevisionStatus;
use crate::rules::Report;

pub struct Section<'a> {
    pub release: &'a Release,
    /// Tells it from the other releases of the report, such as `prod/shop`.
    pub label: String,
    pub heading: String,
    pub entries: Vec<Entry>,
    /// Drift that is no part of a change.
    pub drift: Vec<Entry>,
    pub hooks: Vec<Entry>,
    pub notes: Vec<String>,
}

pub fn sections<'a>(report: &'a Report, detail: Detail, times: Times) -> Vec<Section<'a>> {
    let section = |(context, release): (Option<&str>, &'a Release)| {
        let writer = Writer { namespace: &release.namespace, question: report.question, detail, times };
        let mut notes = release.warnings.clone();
        notes.extend(writer.unverified_notes(release.resources()));
        let label = format!("{}/{}", release.namespace, release.name.as_deref().unwrap_or("(no release)"));
        Section {
            release,
            label: context.filter(|_| report.clusters.len() > 1).map_or(label.clone(), |it| format!("{label} ({it})")),
            heading: heading(release) + &context.map(|context| format!(" (context {context})")).unwrap_or_default(),
            entries: writer.release_entry(release).into_iter().chain(writer.entries(&release.objects)).collect(),
            drift: release.objects.iter().filter_map(|object| writer.drift_entry(object)).collect(),
            hooks: writer.entries(&release.hooks),
            notes,
        }
    };
    let of_cluster = |it: &'a ClusterFindings| it.releases.iter().map(|release| (it.context.as_deref(), release));
    report.clusters.iter().flat_map(of_cluster).map(section).collect()
}

impl Section<'_> {
    pub fn all_entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().chain(&self.drift).chain(&self.hooks)
    }

    pub fn has_details(&self) -> bool {
        self.all_entries().next().is_some() || !self.notes.is_empty() || self.release.installer.is_some()
    }
}

/// `chart 1.0.0 -> 2.0.0`. `None` where the version stays, or is not known.
pub fn chart_change(release: &Release) -> Option<String> {
    let ChartVersions { stored, rendered } = &release.chart_versions;
    match (stored, rendered.as_ref()?) {
        (None, rendered) => Some(format!("chart {rendered}")),
        (Some(stored), rendered) => (stored != rendered).then(|| format!("chart {stored} -> {rendered}")),
    }
}

pub fn heading(release: &Release) -> String {
    let Release { namespace, name, status, .. } = release;
    let subject = match (name, &release.chart) {
        _ if !release.is_helm => "Objects that are not from Helm".to_owned(),
        (Some(name), _) => format!("Release {name} in {namespace}"),
        (None, Some(chart)) => format!("A release of the chart {chart} in {namespace}"),
        (None, None) => format!("A release in {namespace}"),
    };
    let state = match status {
        ReleaseStatus::Installed { revision, last: RevisionStatus::Deployed } => Some(format!("revision {revision}")),
        ReleaseStatus::Installed { revision, last } => Some(format!("revision {revision} (the last is {last})")),
        ReleaseStatus::Unreadable | ReleaseStatus::NotFound => Some("revision unknown".into()),
        ReleaseStatus::NotInstalled => (release.is_helm && release.method.is_some()).then(|| "first install".into()),
    };
    let method = release.method.map(|method| match method {
        Method::ServerSide => "server-side apply".to_owned(),
        Method::ClientSide => "client-side apply".to_owned(),
        Method::Replace => "by replacement".to_owned(),
    });
    let installer = release.installer.as_ref().map(|installer| format!("managed by {installer}"));
    [Some(subject), chart_change(release), state, method, installer]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ")
}
