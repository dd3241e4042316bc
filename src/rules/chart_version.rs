//! A piped stream has no `Chart.yaml`, but most charts put their version in a label.

use crate::cluster::Metadata;
use crate::findings::{Release, Resource, Verdict};

/// A label's value is cut off at this length.
const LONGEST_LABEL: usize = 63;

/// Call this before ignore rules apply, as that label is what users ignore first.
pub fn from_labels(release: &Release) -> Option<String> {
    let prefix = format!("{}-", release.chart.as_ref()?);
    let version = |object: &Resource| {
        let labels = Metadata::of(object.bodies.after.as_ref().or(object.unchanged.as_ref())?).labels;
        let label = labels.get("helm.sh/chart").or(labels.get("chart")).filter(|it| it.len() < LONGEST_LABEL)?;
        let version = label.strip_prefix(&prefix)?;
        // A label cannot hold the `+` of a version's build metadata.
        version.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit()).then(|| version.replace('_', "+"))
    };
    let is_top_level = |object: &&Resource| {
        object.template.as_ref().is_some_and(|path| path.split('/').nth(1) == Some("templates"))
            && !matches!(object.verdict, Verdict::Remove | Verdict::Keep)
            && object.kind != "CustomResourceDefinition"
    };
    release.objects.iter().filter(is_top_level).find_map(version)
}
