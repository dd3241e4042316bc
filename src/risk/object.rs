//! One object before and after the upgrade. Only the parts that a risk asks for are parsed.

use std::collections::HashMap;
use std::fmt;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::diff::Path;
use crate::findings::{Release, Resource, Risk, RiskKind, Verdict};
use crate::manifest::{Json, group_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Before,
    After,
}

#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub release: &'a Release,
    pub resource: &'a Resource,
}

impl<'a> std::ops::Deref for Object<'a> {
    type Target = &'a Resource;

    fn deref(&self) -> &&'a Resource {
        &self.resource
    }
}

impl<'a> Object<'a> {
    /// Its API group and kind.
    pub fn group_kind(self) -> (&'a str, &'a str) {
        (group_of(&self.resource.api_version), &self.resource.kind)
    }

    fn json(self, side: Side) -> Option<&'a Json> {
        let Resource { bodies, unchanged, verdict, .. } = self.resource;
        let before = bodies.before.as_ref().or(unchanged.as_ref());
        match side {
            Side::Before => before,
            Side::After if *verdict == Verdict::Remove => None,
            Side::After => bodies.after.as_ref().or(before),
        }
    }

    pub fn exists(self, side: Side) -> bool {
        self.json(side).is_some()
    }

    /// Null where the field or the object is absent.
    pub fn get(self, side: Side, fields: &[&str]) -> Value {
        self.json(side).and_then(|json| part(json, fields)).unwrap_or_default()
    }

    /// The field before and after.
    pub fn both(self, fields: &[&str]) -> [Value; 2] {
        [Side::Before, Side::After].map(|side| self.get(side, fields))
    }

    pub fn is_added(self) -> bool {
        !self.exists(Side::Before) && self.exists(Side::After)
    }

    pub fn is_removed(self) -> bool {
        self.verdict == Verdict::Remove
    }

    /// Whether it is added or changed, even if the server refuses that for now.
    pub fn is_written(self) -> bool {
        self.is_added() || !self.changes.is_empty() && !self.is_removed()
    }

    /// Whether the upgrade changes anything at, above or below a field. Parses nothing.
    pub fn touches(self, fields: &[&str]) -> bool {
        let overlaps = |path: &Path| path.0.iter().zip(fields).all(|(step, field)| step.field() == Some(field));
        self.is_added() || self.is_removed() || self.changes.iter().any(|change| overlaps(&change.field))
    }

    /// A test, or an install hook of a release that is installed already.
    pub fn is_idle_hook(self) -> bool {
        let is_installed = self.release.status.revision().is_some();
        let is_idle = |event: &String| event.starts_with("test") || is_installed && event.ends_with("-install");
        self.is_hook() && self.events.iter().all(is_idle)
    }

    /// A risk at one of its fields. `predicate` continues the sentence that starts with its kind and name.
    pub fn risk(self, kind: RiskKind, fields: &[&str], predicate: impl fmt::Display) -> Risk {
        let risk = Risk::new(kind, format!("{self} {predicate}"));
        if fields.is_empty() { risk } else { risk.at(Path::of(fields)) }
    }
}

impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.resource.title_in(&self.release.namespace))
    }
}

fn part(json: &Json, fields: &[&str]) -> Option<Value> {
    let mut text = std::str::from_utf8(json.bytes()).ok()?;
    for field in fields {
        text = serde_json::from_str::<HashMap<String, &RawValue>>(text).ok()?.get(*field)?.get();
    }
    serde_json::from_str(text).ok()
}
