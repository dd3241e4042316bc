//! The images that an upgrade changes, each change once with the objects that it is made in.

use serde_json::Value;

use super::overview::Row;
use crate::diff::{Path, Step};
use crate::findings::{Change, Release, Resource, Verdict};
use crate::risk::split_image;
use crate::words::listed;

const CONTAINER_LISTS: [&str; 2] = ["containers", "initContainers"];

/// The old image, if there was one, and the new.
type Swap = (Option<String>, String);

pub fn rows(release: &Release) -> Vec<Row> {
    let mut swaps: Vec<_> =
        release.objects.iter().flat_map(|it| swaps(it).into_iter().map(move |swap| (swap, it))).collect();
    // An image that replaces another comes first.
    swaps.sort_by_key(|(swap, _)| (swap.0.is_none(), swap.clone()));
    swaps.dedup_by(|(a, in_a), (b, in_b)| a == b && std::ptr::eq(*in_a, *in_b));
    let row = |same: &[(Swap, &Resource)]| {
        let holders = listed(same.iter().map(|(_, object)| object.title_in(&release.namespace)), 1);
        Row { aside: format!("in {holders}"), ..Row::new(wording(&same[0].0)) }
    };
    swaps.chunk_by(|a, b| a.0 == b.0).map(row).collect()
}

fn wording((old, new): &Swap) -> String {
    let new = with_short_digest(new);
    let Some(old) = old.as_deref().map(with_short_digest) else { return format!("{new} is added") };
    let [(old_name, old_tag), (name, tag)] = [old, new].map(split_image);
    let is_same = old_name.trim_start_matches("docker.io/") == name.trim_start_matches("docker.io/");
    if is_same && old_tag != tag && !old_tag.is_empty() && !tag.is_empty() {
        format!("{name} {old_tag} -> {tag}")
    } else {
        format!("{old} -> {new}")
    }
}

/// The details have all of it.
fn with_short_digest(image: &str) -> &str {
    const SHOWN: usize = "@sha256:".len() + 12;
    image.find("@sha256:").and_then(|at| image.get(..at + SHOWN)).unwrap_or(image)
}

fn swaps(object: &Resource) -> Vec<Swap> {
    if ["ConfigMap", "Secret", "CustomResourceDefinition"].contains(&object.kind.as_str()) {
        return Vec::new();
    }
    let mut swaps: Vec<_> = object.changes.iter().filter_map(swap).collect();
    if let (Verdict::Add, Some(body)) = (&object.verdict, &object.bodies.after) {
        add_images(&body.value()["spec"], &mut swaps);
    }
    swaps
}

fn swap(Change { field: Path(steps), live, predicted, .. }: &Change) -> Option<Swap> {
    let pointer = match &steps[..] {
        [Step::Field(top), .., Step::Field(last)] if top == "spec" && last == "image" => "",
        [.., Step::Field(list), Step::Key(_)] if CONTAINER_LISTS.contains(&list.as_str()) => "/image",
        _ => return None,
    };
    let [old, new] = [live, predicted].map(|value| Some(value.as_ref()?.pointer(pointer)?.as_str()?.to_owned()));
    Some((old, new?))
}

fn add_images(value: &Value, swaps: &mut Vec<Swap>) {
    for (name, part) in value.as_object().into_iter().flatten() {
        match part.as_array().filter(|_| CONTAINER_LISTS.contains(&name.as_str())) {
            Some(containers) => {
                swaps.extend(containers.iter().filter_map(|it| Some((None, it["image"].as_str()?.into()))))
            }
            None => add_images(part, swaps),
        }
    }
}
