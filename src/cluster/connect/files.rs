//! Reads and merges kubeconfig files as kubectl does (`ClientConfigLoadingRules.Load` in client-go).

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::manifest::{self, yaml};

/// The settings that name a file, relative to the kubeconfig.
const PATHS: [&str; 5] =
    ["/certificate-authority", "/client-certificate", "/client-key", "/tokenFile", "/exec/command"];

/// The first file to set a name wins. Only the entries in use are checked, as kubectl lets the others be incomplete.
pub struct Files(Vec<(PathBuf, Value)>);

impl Files {
    /// A missing file is an error only where the flag names it.
    pub fn read(flag: Option<&Path>) -> Result<Files> {
        let paths: Vec<PathBuf> = match (flag, env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
            (Some(path), _) => vec![path.to_owned()],
            (None, Some(list)) => env::split_paths(&list).filter(|path| path.exists()).collect(),
            (None, None) => {
                env::home_dir().map(|home| home.join(".kube/config")).into_iter().filter(|p| p.exists()).collect()
            }
        };
        let mut files = Vec::new();
        for path in paths {
            let bytes =
                std::fs::read(&path).with_context(|| format!("cannot read the kubeconfig {}", path.display()))?;
            let first = documents(&bytes).with_context(|| invalid(&path))?.into_iter().next().unwrap_or_default();
            let config = Some(first).filter(|config| config.is_object() || config.is_null());
            let config = config.with_context(|| invalid(&path))?;
            files.push((path, config));
        }
        Ok(Files(files))
    }

    pub fn current_context(&self) -> Option<String> {
        let mut names = self.0.iter().filter_map(|(_, config)| config["current-context"].as_str());
        names.find(|name| !name.is_empty()).map(str::to_owned)
    }

    /// `kind` is `context`, `cluster` or `user`.
    pub fn names(&self, kind: &str) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        let names = self.entries(kind).map(|(_, name, _)| name);
        names.filter(|name| !name.is_empty() && seen.insert(*name)).map(str::to_owned).collect()
    }

    pub fn get<T: DeserializeOwned>(&self, kind: &str, name: &str) -> Result<Option<T>> {
        let Some((path, _, settings)) = self.entries(kind).find(|(_, candidate, _)| *candidate == name) else {
            return Ok(None);
        };
        let mut settings = if settings.is_null() { Map::new().into() } else { settings.clone() };
        normalize(&mut settings);
        let file = std::path::absolute(path)?;
        for pointer in PATHS {
            // A command without a folder is looked up in PATH.
            if let Some(Value::String(text)) = settings.pointer_mut(pointer)
                && (pointer != "/exec/command" || text.contains(std::path::is_separator))
            {
                *text = file.with_file_name(&*text).to_string_lossy().into_owned();
            }
        }
        // serde's message could quote a credential.
        serde_json::from_value(settings).ok().map(Some).with_context(|| invalid(path))
    }

    fn entries(&self, kind: &str) -> impl Iterator<Item = (&Path, &str, &Value)> {
        self.0.iter().flat_map(move |(path, config)| {
            let entries = config[format!("{kind}s")].as_array().into_iter().flatten();
            entries.map(move |entry| (path.as_path(), entry["name"].as_str().unwrap_or_default(), &entry[kind]))
        })
    }
}

/// The documents of a file in YAML or JSON. There is no error to return, as it could quote a credential.
pub fn documents(bytes: &[u8]) -> Option<Vec<Value>> {
    yaml::load(&manifest::decode(bytes).ok()?).ok()
}

fn invalid(path: &Path) -> String {
    format!("{} is not a valid kubeconfig; `kubectl config view` says why", path.display())
}

/// To Go, null and "" are the same as a missing key, and base64 may have line breaks.
fn normalize(settings: &mut Value) {
    match settings {
        Value::Array(items) => items.iter_mut().for_each(normalize),
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null() && *value != "");
            for (key, value) in map {
                match value {
                    Value::String(base64) if key.ends_with("-data") => base64.retain(|c| c != '\r' && c != '\n'),
                    Value::Array(extensions) if key == "extensions" => {
                        extensions.retain(|entry| entry["name"].is_string() && !entry["extension"].is_null());
                    }
                    _ => normalize(value),
                }
            }
        }
        _ => {}
    }
}
