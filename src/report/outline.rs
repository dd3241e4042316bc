//! The report arranged for people: a section for each release.

use super::Detail;
use super::entry::{Entry, Writer};
use crate::findings::{Method, Release, Resource};
use crate::rules::Report;

pub struct Section<'a> {
    pub release: &'a Release,
    pub resources: Vec<&'a Resource>,
    pub heading: String,
    pub entries: Vec<Entry>,
    /// Drift that is no part of a change.
    pub drift: Vec<Entry>,
    pub hooks: Vec<Entry>,
    pub notes: Vec<String>,
}

/// Each release with its objects and its hooks.
pub fn by_release(report: &Report) -> Vec<(&Release, Vec<&Resource>, Vec<&Resource>)> {
    let mut groups: Vec<_> = report.releases.iter().map(|release| (release, Vec::new(), Vec::new())).collect();
    report.resources.iter().for_each(|resource| groups[resource.release_index].1.push(resource));
    report.hooks.iter().for_each(|hook| groups[hook.release_index].2.push(hook));
    groups
}

pub fn sections<'a>(report: &'a Report, detail: Detail) -> Vec<Section<'a>> {
    let section = |(release, resources, hooks): (&'a Release, Vec<&'a Resource>, Vec<&'a Resource>)| {
        let writer = Writer { namespace: &release.namespace, question: report.question, detail };
        let mut notes = release.warnings.clone();
        notes.extend(writer.doubts(resources.iter().chain(&hooks).copied()));
        Section {
            release,
            heading: heading(release),
            entries: writer.release_entry(release).into_iter().chain(writer.entries(&resources)).collect(),
            drift: resources.iter().filter_map(|resource| writer.drift_entry(resource)).collect(),
            hooks: writer.entries(&hooks),
            resources,
            notes,
        }
    };
    by_release(report).into_iter().map(section).collect()
}

pub fn heading(release: &Release) -> String {
    let Release { namespace, name, revision, status, .. } = release;
    let subject = match (name, &release.chart) {
        _ if !release.helm => "Objects that are not from Helm".to_owned(),
        (Some(name), _) => format!("Release {name} in {namespace}"),
        (None, Some(chart)) => format!("A release of the chart {chart} in {namespace}"),
        (None, None) => format!("A release in {namespace}"),
    };
    let state = match (revision, status.as_deref()) {
        (Some(revision), None | Some("deployed")) => Some(format!("revision {revision}")),
        (Some(revision), Some(status)) => Some(format!("revision {revision} (the last is {status})")),
        (None, Some(_)) => Some("revision unknown".into()),
        (None, None) => (release.helm && release.method.is_some()).then(|| "first install".into()),
    };
    let method = release.method.map(|method| match method {
        Method::ServerSide => "server-side apply".to_owned(),
        Method::ClientSide => "client-side apply".to_owned(),
        Method::Replace => "by replacement".to_owned(),
    });
    [Some(subject), state, method].into_iter().flatten().collect::<Vec<_>>().join(", ")
}
