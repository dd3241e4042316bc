//! The values that a chart knows of: those in its `values.yaml` and its subcharts', and those that templates mention.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::mentions::Mentions;
use super::tree::{self, Key};
use crate::manifest::yaml;

type Files = BTreeMap<PathBuf, Vec<u8>>;

#[derive(Default)]
pub struct Known {
    pub defaults: Value,
    pub mentions: Mentions,
    /// Where the values of each subchart are.
    subcharts: BTreeSet<Key>,
}

impl Known {
    pub fn of_defaults(defaults: Value) -> Known {
        Known { defaults, ..Known::default() }
    }

    /// From all files of a chart. Subcharts count whether or not they are enabled.
    pub fn of_files(files: Vec<(PathBuf, Vec<u8>)>) -> Known {
        let mut known = Known::of_defaults(json!({}));
        known.add_chart(&Files::from_iter(files), Path::new(""), &[]);
        known
    }

    /// Any text among the values may be given to `tpl`.
    pub fn add_templates_in(&mut self, values: &Value) {
        for scope in self.subcharts.iter().chain([&Key::new()]) {
            let texts = tree::get(values, scope).into_iter().flat_map(tree::scalars).filter_map(Value::as_str);
            texts.filter(|text| text.contains("{{")).for_each(|text| self.mentions.add(scope, text));
        }
    }

    fn add_chart(&mut self, files: &Files, folder: &Path, scope: &[String]) {
        let metadata = read(files, &folder.join("Chart.yaml"));
        let requirements = read(files, &folder.join("requirements.yaml"));
        let dependencies = [&metadata, &requirements].map(|file| file["dependencies"].as_array());
        let dependencies = Vec::from_iter(dependencies.into_iter().flatten().flatten());
        dependencies.iter().for_each(|dependency| self.add_switches(dependency, scope));

        // The templates of a library chart run with the values of the chart that includes them.
        let is_library = metadata["type"] == "library";
        let template_scope = &scope[..scope.len().saturating_sub(is_library.into())];
        let charts = folder.join("charts");
        for (path, content) in files.iter().filter(|(path, _)| path.starts_with(folder)) {
            if !path.starts_with(&charts) {
                self.mentions.add(template_scope, &String::from_utf8_lossy(content));
            } else if let Some(subchart) = path.parent().filter(|it| it.parent() == Some(&charts))
                && path.ends_with("Chart.yaml")
            {
                for name in names_of(&read(files, path)["name"], &dependencies) {
                    self.subcharts.insert(tree::child(scope, name));
                    self.add_chart(files, subchart, &tree::child(scope, name));
                }
            }
        }
        // After the subcharts, whose defaults these override.
        if let own @ Value::Object(_) = read(files, &folder.join("values.yaml")) {
            let mut placed = Value::Null;
            tree::set(&mut placed, scope, own);
            tree::merge(&mut self.defaults, &placed);
        }
    }

    /// Helm itself reads the condition and the tags of a dependency.
    fn add_switches(&mut self, dependency: &Value, scope: &[String]) {
        for condition in dependency["condition"].as_str().into_iter().flat_map(|list| list.split(',')) {
            self.mentions
                .keys
                .insert(scope.iter().cloned().chain(condition.trim().split('.').map(Into::into)).collect());
        }
        for tag in tree::scalars(&dependency["tags"]).into_iter().filter_map(Value::as_str) {
            self.mentions.keys.insert(vec!["tags".into(), tag.into()]);
        }
    }

    /// The topmost keys of `given` that the chart does not know.
    pub fn unknown_keys(&self, given: &Value) -> Vec<Key> {
        let (mut unknown, mut open) = (Vec::new(), vec![(Key::new(), given)]);
        while let Some((parent, map)) = open.pop() {
            for (name, value) in map.as_object().into_iter().flatten() {
                // Globals are meant for whichever chart cares, and one file often serves many charts.
                if name == "global" && (parent.is_empty() || self.subcharts.contains(&parent)) {
                    continue;
                }
                let key = tree::child(&parent, name);
                match tree::get(&self.defaults, &key) {
                    _ if self.subcharts.contains(&key) => open.push((key, value)),
                    Some(Value::Object(declared)) if !declared.is_empty() => open.push((key, value)),
                    // An empty default takes any keys.
                    Some(_) => {}
                    None if self.mentions.keys.contains(&key) => {}
                    None if self.mentions.reach(&key) => open.push((key, value)),
                    None => unknown.push(key),
                }
            }
        }
        unknown.sort();
        unknown
    }

    /// Every key, of maps too.
    pub fn keys(&self) -> BTreeSet<Key> {
        let mentioned = self.mentions.keys.iter().flat_map(|key| (1..=key.len()).map(|length| key[..length].to_vec()));
        tree::nodes(&self.defaults).into_keys().chain(mentioned).collect()
    }
}

fn read(files: &Files, path: &Path) -> Value {
    let documents = files.get(path).and_then(|content| yaml::load(&String::from_utf8_lossy(content)).ok());
    documents.into_iter().flatten().next().unwrap_or_default()
}

/// A subchart is there once for each of its aliases.
fn names_of<'a>(chart: &'a Value, dependencies: &[&'a Value]) -> Vec<&'a str> {
    let uses = dependencies.iter().filter(|dependency| dependency["name"] == *chart);
    let names = Vec::from_iter(uses.filter_map(|dependency| dependency["alias"].as_str().or(chart.as_str())));
    if names.is_empty() { Vec::from_iter(chart.as_str()) } else { names }
}
