//! What an added object holds, and what a role gains and loses.

use serde_json::Value;

use super::line::{Line, Tone};
use super::{Detail, compact, values};
use crate::findings::{Bodies, Resource, Verdict};
use crate::manifest::{CrdSpec, Json};
use crate::risk::permissions::Permissions;
use crate::words::{counted, listed};

const MAX_LINES: usize = 12;
const MAX_RESOURCES: usize = 20;

fn parsed(Bodies { before, after }: &Bodies) -> [Option<Value>; 2] {
    [before, after].map(|body| body.as_ref().map(Json::value))
}

/// Of an added object. With `--full`, also of a removed one.
pub fn lines(resource: &Resource, detail: Detail) -> Vec<Line> {
    match (&resource.verdict, &resource.bodies.after, detail) {
        (Verdict::Add | Verdict::Remove, _, Detail::Full) => {
            let [before, after] = parsed(&resource.bodies);
            values::lines(before.as_ref(), after.as_ref(), detail)
        }
        (Verdict::Add, Some(body), Detail::Normal) => {
            let crd = Some(body).filter(|_| resource.kind == "CustomResourceDefinition").and_then(CrdSpec::of);
            folded(crd.map_or_else(|| substance(body.value()), |crd| vec![definition(&crd)]))
        }
        _ => Vec::new(),
    }
}

fn definition(crd: &CrdSpec) -> String {
    format!("the kind {} in {}", crd.names.kind, listed(crd.versions.iter().map(|it| crd.api_version(it)), 5))
}

/// Without what the title says, and with the metadata last.
fn substance(mut object: Value) -> Vec<String> {
    let mut metadata = object.get_mut("metadata").map(Value::take).unwrap_or_default();
    if let Some(Value::Object(labels)) = metadata.get_mut("labels") {
        labels.retain(|name, _| !name.starts_with("app.kubernetes.io/") && name != "helm.sh/chart");
    }
    let fields = object.as_object().into_iter().flatten().chain(metadata.as_object().into_iter().flatten());
    let is_shown = |(name, value): &(&String, &Value)| {
        let is_empty = value.is_null() || value.as_object().is_some_and(|map| map.is_empty());
        !is_empty && !["apiVersion", "kind", "name", "namespace"].contains(&name.as_str())
    };
    fields.filter(is_shown).flat_map(|(name, value)| compact::field(name, value)).collect()
}

fn folded(all: Vec<String>) -> Vec<Line> {
    let shown = if all.len() > MAX_LINES + 1 { MAX_LINES } else { all.len() };
    let added = |text: &String| Line::new(Tone::Added, values::INDENT, format!("+ {}", values::window(text, 0)));
    let mut lines: Vec<_> = all[..shown].iter().map(added).collect();
    if shown < all.len() {
        let rest = counted(all.len() - shown, "more line");
        lines.push(Line::new(Tone::Faint, values::INDENT, format!("  and {rest} (--full shows all)")));
    }
    lines
}

/// Stands for all the changes of a role's `rules`. `None` for any other object.
pub fn permissions(resource: &Resource) -> Option<Vec<Line>> {
    if !resource.api_version.starts_with("rbac.authorization.k8s.io/") {
        return None;
    }
    let [before, after] = parsed(&resource.bodies);
    let (before, after) = (before?, after?);
    let (before, after) = (Permissions::of([&before["rules"]]), Permissions::of([&after["rules"]]));
    let line = |tone, lead: &str, phrase| Line::new(tone, values::INDENT, format!("{lead} {phrase}"));
    let gains = after.beyond(&before, MAX_RESOURCES).into_iter().map(|it| line(Tone::Added, "+ gains", it));
    let losses = before.beyond(&after, MAX_RESOURCES).into_iter().map(|it| line(Tone::Removed, "- loses", it));
    let mut lines = vec![Line::new(Tone::Plain, 4, "rules")];
    lines.extend(gains.chain(losses));
    if lines.len() == 1 {
        lines.push(Line::new(Tone::Faint, values::INDENT, "  the same permissions, written differently"));
    }
    Some(lines)
}
