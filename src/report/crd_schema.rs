//! Sums up the changes of a CRD's schemas by the fields that are added, removed and changed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::line::{Line, Tone};
use super::values::INDENT;
use crate::diff::{Depth, Path, Shape, Step, differences};
use crate::findings::{Cause, Change, Resource};
use crate::words::counted;

const MAX_FIELDS: usize = 5;
const SCHEMA: [&str; 2] = ["schema", "openAPIV3Schema"];

/// The fields of one version, each after its depth so that the outermost come first.
#[derive(Default)]
struct Summary {
    added: BTreeSet<(usize, String)>,
    removed: BTreeSet<(usize, String)>,
    changed: BTreeSet<(usize, String)>,
}

/// Whether [`lines`] stands for this change.
pub fn covers(resource: &Resource, change: &Change) -> bool {
    resource.kind == "CustomResourceDefinition"
        && change.cause != Cause::Drift
        && change.field.starts_with(&["spec", "versions"])
        && (change.field.0.len() == 2 || change.field.0.get(3..).and_then(within_schema).is_some())
}

/// `steps` start at a version.
fn within_schema(steps: &[Step]) -> Option<&[Step]> {
    let (start, rest) = steps.split_at_checked(SCHEMA.len())?;
    start.iter().map(Step::field).eq(SCHEMA.map(Some)).then_some(rest)
}

pub fn lines(changes: &[&Change]) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut summaries = BTreeMap::<_, Summary>::new();
    for change in changes {
        let (old, new) = (change.live.as_ref(), change.predicted.as_ref());
        match change.field.0.split_at_checked(3) {
            Some((version, steps)) => {
                summaries.entry(Path(version.into()).to_string()).or_default().add(steps, old, new)
            }
            None => lines.extend(versions(old, new)),
        }
    }
    lines.extend(summaries.iter().flat_map(|(version, summary)| summary.lines(version)));
    lines
}

/// A list of versions that grows or shrinks is one change as a whole.
fn versions(old: Option<&Value>, new: Option<&Value>) -> Vec<Line> {
    fn by_name(list: Option<&Value>) -> BTreeMap<String, &Value> {
        list.and_then(Value::as_array).into_iter().flatten().map(|it| (Step::text_of(&it["name"]), it)).collect()
    }
    let (old, new) = (by_name(old), by_name(new));
    let mut lines = vec![Line::new(Tone::Plain, 4, "spec.versions")];
    let removed = old.keys().filter(|name| !new.contains_key(*name));
    lines.extend(removed.map(|name| Line::new(Tone::Removed, INDENT, format!("- {name}"))));
    let added = new.keys().filter(|name| !old.contains_key(*name));
    lines.extend(added.map(|name| Line::new(Tone::Added, INDENT, format!("+ {name}"))));
    for (name, old, new) in old.iter().filter_map(|(name, old)| Some((name, old, new.get(name)?))) {
        let (mut summary, version) = (None::<Summary>, format!("spec.versions[name={name}]"));
        for found in differences(old, new, &Shape::default(), Depth::Finest) {
            if within_schema(&found.path.0).is_some() {
                summary.get_or_insert_default().add(&found.path.0, found.from, found.to);
            } else {
                lines.push(Line::new(Tone::Plain, 4, format!("{version}.{}", found.path)));
                lines.extend(super::values::lines(found.from, found.to, super::Detail::Normal));
            }
        }
        lines.extend(summary.iter().flat_map(|summary| summary.lines(&version)));
    }
    lines
}

impl Summary {
    fn add(&mut self, steps: &[Step], old: Option<&Value>, new: Option<&Value>) {
        let steps: Vec<_> = within_schema(steps).unwrap_or_default().iter().map_while(Step::field).collect();
        let (field, keywords) = field_of(&steps);
        let named = |name: String| (name.matches('.').count(), name.trim_start_matches('.').to_owned());
        let changes = match (old, new) {
            (None, _) => &mut self.added,
            (_, None) => &mut self.removed,
            _ => &mut self.changed,
        };
        match keywords {
            ["description"] => {}
            [] => changes.extend([named(field)]),
            ["properties"] => {
                let names = old.or(new).and_then(Value::as_object).into_iter().flat_map(|map| map.keys());
                changes.extend(names.map(|name| named(format!("{field}.{name}"))));
            }
            [keyword, ..] => self.changed.extend([named(format!("{field} ({keyword})"))]),
        }
    }

    fn lines(&self, version: &str) -> Vec<Line> {
        let mut lines = vec![Line::new(Tone::Plain, 4, format!("{version}.schema"))];
        for (tone, sign, fields) in
            [(Tone::Removed, '-', &self.removed), (Tone::Changed, '~', &self.changed), (Tone::Added, '+', &self.added)]
        {
            let shown = fields.iter().take(MAX_FIELDS);
            lines.extend(shown.map(|(_, field)| Line::new(tone, INDENT, format!("{sign} {field}"))));
            if fields.len() > MAX_FIELDS {
                let rest = counted(fields.len() - MAX_FIELDS, "more field");
                lines.push(Line::new(tone, INDENT, format!("{sign} and {rest} (--full shows all)")));
            }
        }
        if lines.len() == 1 {
            lines.push(Line::new(Tone::Faint, INDENT, "  only descriptions change"));
        }
        lines
    }
}

/// Splits a path in a schema into the field that it describes, such as `.spec.ports[].name`, and the keywords after it.
fn field_of<'a>(mut steps: &'a [&'a str]) -> (String, &'a [&'a str]) {
    let mut field = String::new();
    loop {
        let (part, rest) = match steps {
            ["properties", name, rest @ ..] => (format!(".{name}"), rest),
            ["items", rest @ ..] if !rest.is_empty() => ("[]".into(), rest),
            ["additionalProperties", rest @ ..] if !rest.is_empty() => (".*".into(), rest),
            _ => return (field, steps),
        };
        field += &part;
        steps = rest;
    }
}
