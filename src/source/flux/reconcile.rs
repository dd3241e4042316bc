//! What helm-controller decides to do (`DetermineReleaseState`). It upgrades only if the chart's name or version, the
//! values or the post-renderers have changed, so drift alone is never a reason.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use super::objects::setting;
use super::spec::{HelmRelease, HistoryEntry, IgnoreRule, Selector, Status};
use super::{sha256, values};
use crate::helm::marks::ReleaseId;
use crate::helm::{Record, RevisionStatus};
use crate::manifest::{Document, ObjectId};
use crate::source::chart::parse_values;

/// Whether all but the chart is as the controller last deployed it.
pub fn is_in_sync(release: &HelmRelease, status: &Status, last: &Record, given: &Value) -> bool {
    status.latest().is_some_and(|latest| latest.version == last.revision)
        && last.status == RevisionStatus::Deployed
        && values::are_same(&parse_values(last.values.as_deref()), given)
        && digest(release.spec.post_renderers.as_ref()) == status.observed_post_renderers_digest
        && digest(release.spec.common_metadata.as_ref()) == status.observed_common_metadata_digest
        && !is_forced(release, status)
}

/// Of the JSON that Go's encoder writes.
fn digest(value: Option<&impl Serialize>) -> String {
    let Some(value) = value else { return String::new() };
    let mut json = serde_json::to_string(value).expect("its keys are strings") + "\n";
    for character in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        json = json.replace(character, &format!("\\u{:04x}", u32::from(character)));
    }
    format!("sha256:{}", sha256(json.as_bytes()))
}

/// `ShouldHandleForceRequest`.
fn is_forced(release: &HelmRelease, status: &Status) -> bool {
    let annotation = |name| release.metadata.annotations.get(&format!("reconcile.fluxcd.io/{name}"));
    annotation("forceAt").is_some_and(|at| {
        annotation("requestedAt") == Some(at)
            && *at != status.last_handled_force_at
            && *at != status.last_handled_reconcile_at
    })
}

/// The release that the controller uninstalls first, and why (`ReleaseTargetChanged`).
pub fn replaced<'a>(
    release: &HelmRelease,
    status: &'a Status,
    chart_name: &str,
) -> Option<(&'a HistoryEntry, &'static str)> {
    let latest = status.latest().filter(|_| !status.storage_namespace.is_empty())?;
    let ReleaseId { namespace, name } = release.target();
    let reinstalls = matches!(&*release.spec.upgrade.chart_name_change_strategy, "" | "Reinstall");
    let changed = if release.storage().namespace != status.storage_namespace {
        "storage namespace"
    } else if namespace != latest.namespace {
        "target namespace"
    } else if name != latest.name {
        "release name"
    } else if chart_name != latest.chart_name && reinstalls {
        "chart name"
    } else {
        return None;
    };
    Some((latest, changed))
}

/// What drift correction skips, as JSON pointers (`jsondiff.UnstructuredList`). `live` finds an object.
pub fn not_corrected(
    release: &HelmRelease,
    documents: &[Document],
    live: impl Fn(&Document) -> Option<Value>,
) -> Result<HashMap<ObjectId, Vec<String>>> {
    let rules = release.spec.drift_detection.ignore.iter();
    let rules = rules.map(|rule| Ok((rule, name_patterns(&rule.target)?))).collect::<Result<Vec<_>>>()?;
    let is_exempt = |object: &Value| setting(object, "helm.toolkit.fluxcd.io/driftDetection") == Some("disabled");
    let target = release.target();
    let mut pointers = HashMap::<_, Vec<_>>::new();
    for document in documents {
        let (mut object, ignored) = (document.json.value(), pointers.entry(document.id()).or_default());
        target.stamp(&mut object, false);
        if is_exempt(&object) || live(document).is_some_and(|live| is_exempt(&live)) {
            ignored.push(String::new());
        }
        let version = document.api_version.rsplit('/').next().unwrap_or_default();
        let namespace = document.namespace.as_ref().unwrap_or(&target.namespace);
        let names = [document.group(), version, &document.kind, namespace, &document.name];
        for (IgnoreRule { paths, target }, patterns) in &rules {
            if patterns.iter().zip(names).all(|(pattern, name)| pattern.is_match(name))
                && selects(&target.label_selector, &object["metadata"]["labels"])?
                && selects(&target.annotation_selector, &object["metadata"]["annotations"])?
            {
                ignored.extend_from_slice(paths);
            }
        }
    }
    Ok(pointers)
}

fn name_patterns(Selector { group, version, kind, namespace, name, .. }: &Selector) -> Result<Vec<Regex>> {
    let compile = |pattern: &String| match pattern.as_str() {
        "" => Regex::new(""),
        _ => Regex::new(&format!("^(?:{pattern})$")),
    };
    let patterns = [group, version, kind, namespace, name].into_iter().map(compile);
    patterns.collect::<Result<_, _>>().context("a target in driftDetection.ignore is not a regular expression")
}

/// Whether labels meet a selector such as `a=b,c!=d,e,!f`.
fn selects(selector: &str, labels: &Value) -> Result<bool> {
    ensure!(!selector.contains(['(', '<', '>']), "helmdrift cannot read `{selector}` in driftDetection.ignore");
    let is_met = |requirement: &str| match requirement.split_once('=') {
        Some((key, value)) => {
            let is_equal = labels[key.trim_end_matches('!').trim()] == value.trim_start_matches('=').trim();
            is_equal != key.ends_with('!')
        }
        None => labels[requirement.trim_start_matches('!').trim()].is_null() == requirement.starts_with('!'),
    };
    Ok(selector.split(',').map(str::trim).filter(|requirement| !requirement.is_empty()).all(is_met))
}
