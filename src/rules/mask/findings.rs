//! Applies the mask to all that a run found. The rest of this folder knows nothing of [`Findings`].

use std::collections::{BTreeSet, HashSet};

use aho_corasick::AhoCorasick;
use json_patch::PatchOperation;
use serde_json::Value;

use super::fields::each_scalar_at;
use super::known::SHORTEST_SECRET;
use super::names::Named;
use super::spellings::from_base64;
use super::{Confidential, Holder, Known, Mask, Place, Written, texts_in};
use crate::diff::{Locator, Path, Step};
use crate::findings::{Cause, Findings, Release, Resource, Risk, Verdict};
use crate::manifest::Json;
use crate::rules::undo;
use crate::selector::Rules;

const UNREAD: &str = "A Secret or a release record could not be read, so values from the cluster are withheld. \
    --show-secrets shows them.";

impl<'a> Mask<'a> {
    /// Call this before ignore rules apply: an ignored Secret's values must still be masked elsewhere.
    pub fn of(findings: &Findings, rules: &'a Rules, prints_body: impl Fn(&Resource) -> bool) -> Mask<'a> {
        let listed = || findings.releases().flat_map(Release::resources);
        let mut known = Known::default();
        if listed().any(prints_values) || findings.releases().any(has_messages) {
            for name in listed().flat_map(|resource| resource.namespace.iter().chain([&resource.name])) {
                known.add_public_name(name);
            }
            for resource in listed().chain(findings.releases().flat_map(|release| &release.unlisted)) {
                known.add_object(rules, &Confidential { holder: holder(resource), versions: &resource.confidential });
            }
            for value in findings.releases().flat_map(|release| &release.secret_values) {
                known.add(Named::Credential, value);
            }
            for resource in listed().filter(|it| it.confidential.is_empty()) {
                add_credentials(resource, prints_body(resource), &mut known);
            }
            for mut tree in findings.clusters.iter().flat_map(|cluster| cluster.secret_values.clone()) {
                each_scalar_at(Place::ROOT, &mut tree, &mut |place, it| {
                    known.add(place.named.max(Named::Probably), &Step::text_of(it))
                });
            }
            for change in findings.releases().flat_map(|release| &release.value_changes) {
                for value in change.live.iter().chain(&change.predicted) {
                    // The last release's value came from the same encrypted file.
                    if is_encrypted(findings, &change.field) {
                        known.add(Place::at(&change.field, |_| None).named.max(Named::Probably), &Step::text_of(value));
                    }
                    known.add_credentials(Place::at(&change.field, |_| None), &mut value.clone());
                }
            }
            findings.releases().for_each(|release| add_values_within_secrets(release, rules, &mut known));
        }
        Mask::new(rules, known, None)
    }

    pub fn apply(&mut self, findings: &mut Findings) {
        for cluster in &mut findings.clusters {
            if cluster.releases.iter().any(|it| it.has_unread_secrets && it.objects.iter().any(prints_values)) {
                cluster.notes.push(UNREAD.into());
            }
        }
        let fields = findings.releases().flat_map(|release| &release.value_changes).map(|change| &change.field);
        let encrypted: HashSet<_> = fields.filter(|field| is_encrypted(findings, field)).cloned().collect();
        findings.clusters.iter_mut().for_each(|cluster| cluster.secret_values.clear());
        findings.releases_mut().for_each(|release| self.release(release, &encrypted));
    }

    fn release(&mut self, release: &mut Release, encrypted: &HashSet<Path>) {
        self.secret_values = std::mem::take(&mut release.secret_values).into_iter().collect();
        let rejections = release.rejections.iter_mut().map(|rejection| &mut rejection.message);
        rejections.chain(&mut release.error).chain(&mut release.warnings).for_each(|text| self.text(text));
        self.written = release.has_unread_secrets.then(Written::default);
        if let Some(written) = &mut self.written {
            release.resources().flat_map(manifest_parts).for_each(|part| written.add(&part));
        }
        release.unlisted.clear();
        for change in &mut release.value_changes {
            for value in change.live.iter_mut().chain(&mut change.predicted) {
                if encrypted.contains(&change.field) {
                    *value = self.placeholder(value.take()).into();
                } else {
                    self.given_values(&change.field, value);
                }
            }
        }
        release.risks.iter_mut().for_each(|risk| self.text(&mut risk.message));
        release.risks.iter_mut().for_each(|risk| self.hint_and_field(risk));
        release.resources_mut().for_each(|resource| self.resource(resource));
        self.written = None;
    }

    fn hint_and_field(&mut self, risk: &mut Risk) {
        risk.hint.iter_mut().for_each(|hint| self.text(hint));
        risk.field.iter_mut().for_each(|field| self.path(field));
    }

    fn resource(&mut self, resource: &mut Resource) {
        let versions = std::mem::take(&mut resource.confidential);
        let places = places(resource);
        let (kind, name, shape) = (resource.kind.clone(), resource.name.clone(), resource.shape.clone());
        let holder = Holder { kind: &kind, name: &name, shape: &shape };
        undo::add(resource, &mut |path, value| self.would_hide(holder, path, value));
        let unmasked = Vec::from_iter(resource.drift.iter().map(|it| (it.field.clone(), it.live.clone())));
        let changes = resource.changes.iter_mut().map(|it| (&mut it.field, [&mut it.live, &mut it.predicted]));
        let drift = resource.drift.iter_mut().map(|it| (&mut it.field, [&mut it.stored, &mut it.live]));
        for ((path, sides), place) in changes.chain(drift).zip(places) {
            sides.into_iter().flatten().for_each(|value| self.field(holder, path, place, value));
            self.path(path);
        }
        // The flag spells out the live value.
        for (drift, (field, live)) in resource.drift.iter_mut().zip(unmasked) {
            drift.adopt.take_if(|_| drift.field != field || drift.live != live);
        }
        for body in [&mut resource.bodies.before, &mut resource.bodies.after].into_iter().flatten() {
            let mut value = body.value();
            self.field(holder, &Path::default(), Place::ROOT, &mut value);
            *body = Json::new(&value);
        }
        if let (Some(patch), Some(after)) = (&mut resource.patch, &resource.bodies.after) {
            take_values_from(&after.value(), patch);
        }
        resource.risks.iter_mut().for_each(|risk| self.hint_and_field(risk));
        for text in resource.messages_mut() {
            if versions.is_empty() {
                self.text(text);
            } else {
                self.text_about(&Confidential { holder, versions: &versions }, text);
            }
        }
    }
}

/// A template may make a Helm value a part of a Secret's value, as in `v1:{{ .Values.seed }}`.
fn add_values_within_secrets(release: &Release, rules: &Rules, known: &mut Known) {
    let sides = release.value_changes.iter().flat_map(|change| change.live.iter().chain(&change.predicted));
    let given = Vec::from_iter(sides.flat_map(texts_in).filter(|text| text.len() >= SHORTEST_SECRET));
    let Some(search) = AhoCorasick::new(&given).ok().filter(|_| !given.is_empty()) else { return };
    let mut found = BTreeSet::new();
    for resource in release.resources().chain(&release.unlisted) {
        for written in
            (Confidential { holder: holder(resource), versions: &resource.confidential }).values(rules).keys()
        {
            for bytes in from_base64(written).as_deref().into_iter().chain([written.as_bytes()]) {
                found.extend(search.find_overlapping_iter(bytes).map(|place| place.pattern().as_usize()));
            }
        }
    }
    found.into_iter().for_each(|index| known.add(Named::Unknown, &given[index]));
}

/// Whether a file that the user keeps encrypted sets this Helm value.
fn is_encrypted(findings: &Findings, value: &Path) -> bool {
    let mut trees = findings.clusters.iter().flat_map(|cluster| &cluster.secret_values);
    trees.any(|tree| value.0.iter().map_while(Step::field).try_fold(tree, |part, key| part.get(key)).is_some())
}

fn holder(resource: &Resource) -> Holder<'_> {
    Holder { kind: &resource.kind, name: &resource.name, shape: &resource.shape }
}

fn has_messages(release: &Release) -> bool {
    release.error.is_some()
        || !release.rejections.is_empty()
        || !release.warnings.is_empty()
        || !release.risks.is_empty()
        || !release.value_changes.is_empty()
}

fn prints_values(resource: &Resource) -> bool {
    let has_messages = matches!(resource.verdict, Verdict::Reject(_) | Verdict::Unknown(_))
        || resource.unverified.is_some()
        || resource.note.is_some()
        || !resource.warnings.is_empty()
        || !resource.risks.is_empty();
    has_messages || bodies(resource).next().is_some() || fields(resource).next().is_some()
}

fn bodies(resource: &Resource) -> impl Iterator<Item = &Json> {
    resource.bodies.after.iter().chain(&resource.bodies.before)
}

/// The changes, and then the drift.
fn fields(resource: &Resource) -> impl Iterator<Item = (&Path, [&Option<Value>; 2])> {
    let changes = resource.changes.iter().map(|it| (&it.field, [&it.live, &it.predicted]));
    changes.chain(resource.drift.iter().map(|it| (&it.field, [&it.stored, &it.live])))
}

/// The place of each of [`fields`].
fn places(resource: &Resource) -> Vec<Place> {
    let has_index = fields(resource).flat_map(|(path, _)| &path.0).any(|step| matches!(step, Step::Index(_)));
    let body = bodies(resource).next().filter(|_| has_index).map(Json::value).unwrap_or_default();
    let locator = Locator::new(&body, &resource.shape);
    let name_of_item = |path: &Path| {
        let item = locator.get(path)?;
        Some(item["name"].as_str().or(item["key"].as_str()).unwrap_or_default().to_owned())
    };
    fields(resource).map(|(path, _)| Place::at(path, name_of_item)).collect()
}

/// A password that its name gives away in one place is masked in all.
fn add_credentials(resource: &Resource, prints_body: bool, known: &mut Known) {
    for ((_, sides), place) in fields(resource).zip(places(resource)) {
        sides.into_iter().flatten().for_each(|value| known.add_credentials(place, &mut value.clone()));
    }
    if prints_body && resource.kind != "CustomResourceDefinition" {
        bodies(resource).for_each(|body| known.add_credentials(Place::ROOT, &mut body.value()));
    }
}

/// The values that are known to come from a manifest.
fn manifest_parts(resource: &Resource) -> impl Iterator<Item = Value> {
    let by_chart = resource.changes.iter().filter(|change| change.cause == Cause::Chart);
    let added = resource.bodies.after.iter().filter(|_| resource.verdict == Verdict::Add).map(Json::value);
    let stored = resource.drift.iter().filter_map(|drift| drift.stored.clone());
    by_chart.filter_map(|change| change.predicted.clone()).chain(stored).chain(added)
}

/// The operations and paths stay as the real values made them.
fn take_values_from(masked: &Value, patch: &mut json_patch::Patch) {
    for operation in &mut patch.0 {
        let (path, value) = match operation {
            PatchOperation::Add(add) => (&add.path, &mut add.value),
            PatchOperation::Replace(replace) => (&replace.path, &mut replace.value),
            _ => continue,
        };
        *value = masked.pointer(path.as_str()).cloned().unwrap_or_else(|| "(hidden)".into());
    }
}
