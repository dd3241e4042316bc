//! `-o diff`: a unified diff of live and predicted YAML.

use rayon::prelude::*;
use similar::{ChangeTag, TextDiff};

use super::View;
use super::line::{Line, Tone, join};
use crate::diff::bookkeeping;
use crate::findings::{Resource, Verdict};
use crate::manifest::{Json, yaml};
use crate::rules::Report;

pub fn write(report: &Report, view: View) -> String {
    let is_shown = |resource: &&Resource| !matches!(resource.verdict, Verdict::Unchanged | Verdict::Keep);
    let mut shown = Vec::new();
    for cluster in &report.clusters {
        let objects = cluster.releases.iter().flat_map(|release| &release.objects);
        let hooks = cluster.releases.iter().flat_map(|release| &release.hooks);
        shown.extend(objects.chain(hooks).filter(is_shown).map(|resource| (report.label_of(cluster), resource)));
    }
    shown.into_par_iter().map(|(cluster, resource)| join(&lines(cluster, resource), view.color)).collect()
}

fn lines(cluster: Option<String>, resource: &Resource) -> Vec<Line> {
    let [before, after] = [&resource.bodies.before, &resource.bodies.after].map(|body| as_yaml(body.as_ref()));
    let path = [cluster.as_ref(), resource.namespace.as_ref(), Some(&resource.kind), Some(&resource.name)]
        .into_iter()
        .flatten()
        .cloned()
        .collect::<Vec<_>>()
        .join("/");
    let sides = if resource.events.is_empty() { ["live", "predicted"] } else { ["stored-hook", "rendered-hook"] };
    let name = |side: &str, text: &str| if text.is_empty() { "/dev/null".to_owned() } else { format!("{side}/{path}") };
    let mut lines = Vec::new();
    for hunk in TextDiff::from_lines(&before, &after).unified_diff().iter_hunks() {
        if lines.is_empty() {
            lines.push(Line::new(Tone::Heading, 0, format!("--- {}", name(sides[0], &before))));
            lines.push(Line::new(Tone::Heading, 0, format!("+++ {}", name(sides[1], &after))));
        }
        lines.push(Line::new(Tone::Faint, 0, hunk.header().to_string()));
        lines.extend(hunk.iter_changes().map(|change| diff_line(change.tag(), "", change.value())));
    }
    lines
}

pub fn diff_line(tag: ChangeTag, gap: &str, text: &str) -> Line {
    let tone = match tag {
        ChangeTag::Equal => Tone::Plain,
        ChangeTag::Delete => Tone::Removed,
        ChangeTag::Insert => Tone::Added,
    };
    Line::new(tone, 0, format!("{tag}{gap}{}", text.trim_end_matches('\n')))
}

/// Empty for an object that does not exist.
pub fn as_yaml(body: Option<&Json>) -> String {
    let Some(mut object) = body.map(Json::value) else { return String::new() };
    bookkeeping::align_empty_maps(&serde_json::Value::Null, &mut object);
    yaml::write(&object)
}
