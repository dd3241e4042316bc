//! The report arranged for people: a section for each release.

use super::Detail;
use super::entry::{Entry, Writer};
use super::fields::Times;
use crate::findings::{ChartVersions, ClusterFindings, Method, Release, ReleaseStatus};
use crate::helm::RevisionStatus;
use crate::rules::Report;
use crate::words::listed;

const MAX_CLUSTERS: usize = 4;

pub struct Section<'a> {
    pub release: &'a Release,
    /// Such as `prod/shop`.
    pub name: String,
    /// The labels of its clusters, where the report has several.
    pub clusters: Vec<String>,
    pub heading: String,
    pub entries: Vec<Entry>,
    /// Drift that is no part of a change.
    pub drift: Vec<Entry>,
    pub hooks: Vec<Entry>,
    pub notes: Vec<String>,
}

pub fn sections<'a>(report: &'a Report, detail: Detail, times: Times) -> Vec<Section<'a>> {
    let section = |(cluster, release): (&ClusterFindings, &'a Release)| {
        let writer = Writer { namespace: &release.namespace, question: report.question, detail, times };
        let mut notes = release.warnings.clone();
        notes.extend(writer.unverified_notes(release.resources()));
        Section {
            release,
            name: name(release),
            clusters: Vec::from_iter(report.label_of(cluster)),
            heading: heading(release) + &place(cluster),
            entries: writer.release_entry(release).into_iter().chain(writer.entries(&release.objects)).collect(),
            drift: release.objects.iter().filter_map(|object| writer.drift_entry(object)).collect(),
            hooks: writer.entries(&release.hooks),
            notes,
        }
    };
    report.releases_with_clusters().map(section).collect()
}

pub fn name(release: &Release) -> String {
    format!("{}/{}", release.namespace, release.name.as_deref().unwrap_or("(no release)"))
}

/// Such as `prod/shop (eu and us)`.
pub fn label(name: &str, clusters: &[String]) -> String {
    if clusters.is_empty() { name.to_owned() } else { format!("{name} ({})", listed(clusters, MAX_CLUSTERS)) }
}

pub fn place(cluster: &ClusterFindings) -> String {
    match (&cluster.environment, &cluster.context) {
        (Some(environment), Some(context)) => format!(" (environment {environment}, context {context})"),
        (Some(environment), None) => format!(" (environment {environment})"),
        (None, Some(context)) => format!(" (context {context})"),
        (None, None) => String::new(),
    }
}

impl<'a> Section<'a> {
    /// An empty section for what one release has in several clusters. There must be at least one.
    pub fn shared_by<'s>(sections: impl Iterator<Item = &'s Section<'a>>) -> Section<'a>
    where
        'a: 's,
    {
        let sections = Vec::from_iter(sections);
        let (release, name) = (sections[0].release, sections[0].name.clone());
        let clusters = Vec::from_iter(sections.iter().flat_map(|section| section.clusters.clone()));
        let is_alike = sections.iter().all(|section| heading(section.release) == heading(release));
        let start = if is_alike { heading(release) } else { subject(release) };
        let heading = format!("{start} (the same in {})", listed(&clusters, usize::MAX));
        let (entries, drift, hooks, notes) = Default::default();
        Section { release, name, clusters, heading, entries, drift, hooks, notes }
    }

    /// Tells it from the other sections of the report.
    pub fn label(&self) -> String {
        label(&self.name, &self.clusters)
    }

    pub fn lists(&mut self) -> [&mut Vec<Entry>; 3] {
        [&mut self.entries, &mut self.drift, &mut self.hooks]
    }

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

fn subject(release: &Release) -> String {
    let namespace = &release.namespace;
    match (&release.name, &release.chart) {
        _ if !release.is_helm => "Objects that are not from Helm".to_owned(),
        (Some(name), _) => format!("Release {name} in {namespace}"),
        (None, Some(chart)) => format!("A release of the chart {chart} in {namespace}"),
        (None, None) => format!("A release in {namespace}"),
    }
}

pub fn heading(release: &Release) -> String {
    let state = match release.status {
        ReleaseStatus::Installed { revision, last: RevisionStatus::Deployed } => Some(format!("revision {revision}")),
        ReleaseStatus::Installed { revision, last } => Some(format!("revision {revision} (the last is {last})")),
        ReleaseStatus::Unreadable | ReleaseStatus::NotFound => Some("revision unknown".into()),
        ReleaseStatus::NotInstalled if release.uninstalls => Some("not installed".into()),
        ReleaseStatus::NotInstalled => (release.is_helm && release.method.is_some()).then(|| "first install".into()),
    };
    let method = release.method.map(|method| match method {
        _ if release.uninstalls => "to be uninstalled".to_owned(),
        Method::ServerSide => "server-side apply".to_owned(),
        Method::ClientSide => "client-side apply".to_owned(),
        Method::Replace => "by replacement".to_owned(),
    });
    let installer = release.installer.as_ref().map(|installer| format!("managed by {installer}"));
    [Some(subject(release)), chart_change(release), state, method, installer]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ")
}
