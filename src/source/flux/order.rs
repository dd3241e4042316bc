//! The order that `dependsOn` gives.

use std::collections::HashMap;

use super::spec::HelmRelease;

/// The indexes of `releases` in stages, each of which depends only on earlier ones, and those that wait on a cycle.
pub fn stages(releases: &[HelmRelease]) -> (Vec<Vec<usize>>, Vec<usize>) {
    let names = releases.iter().map(|release| (&*release.metadata.namespace, &*release.metadata.name));
    let indexes: HashMap<_, _> = names.zip(0..).collect();
    let (mut waits_for, mut dependents) = (vec![0; releases.len()], vec![Vec::new(); releases.len()]);
    for (index, release) in releases.iter().enumerate() {
        for dependency in &release.spec.depends_on {
            let name = (dependency.namespace_or(&release.metadata.namespace), &*dependency.name);
            if let Some(&first) = indexes.get(&name) {
                waits_for[index] += 1;
                Vec::push(&mut dependents[first], index);
            }
        }
    }
    let mut ready: Vec<_> = (0..releases.len()).filter(|&index| waits_for[index] == 0).collect();
    let mut stages = Vec::new();
    while !ready.is_empty() {
        ready.sort_unstable();
        let stage = std::mem::take(&mut ready);
        for &dependent in stage.iter().flat_map(|&index| &dependents[index]) {
            waits_for[dependent] -= 1;
            if waits_for[dependent] == 0 {
                ready.push(dependent);
            }
        }
        stages.push(stage);
    }
    (stages, (0..releases.len()).filter(|&index| waits_for[index] > 0).collect())
}
