//! Which credential plugins the user's kuberc allows (`pkg/kuberc` in kubectl 1.37, and `exec.go` in client-go).

use std::env;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::files::documents;

#[derive(Deserialize)]
struct Preference {
    #[serde(rename = "credentialPluginPolicy")]
    policy: Option<String>,
    #[serde(rename = "credentialPluginAllowlist")]
    allowlist: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    command: Option<String>,
    /// The name of `command` before kubectl 1.36.
    name: Option<String>,
}

/// The path by which to run `command`, or an error if the policy forbids it. `flag` is `--kuberc`.
pub fn permit(command: &str, flag: Option<&Path>) -> Result<PathBuf> {
    let command = clean(command);
    let Some((path, preference)) = read(flag)? else { return Ok(command) };
    let path = path.display();
    let is_allowed = match (preference.policy.as_deref().unwrap_or_default(), preference.allowlist) {
        ("" | "AllowAll", None) => true,
        ("DenyAll", None) => false,
        ("Allowlist", Some(entries)) => {
            let allowed: Option<Vec<_>> = entries.iter().map(Entry::command).collect();
            let allowed = allowed.with_context(|| {
                format!("each credentialPluginAllowlist entry in {path} needs one command, without . or ..")
            })?;
            let found = look_path(&command);
            allowed.iter().any(|entry| *entry == command || found.is_some() && look_path(entry) == found)
        }
        _ => bail!(
            "credentialPluginPolicy in {path} must be AllowAll, DenyAll, or Allowlist with a credentialPluginAllowlist"
        ),
    };
    ensure!(
        is_allowed,
        "the credential plugin {} is not allowed by credentialPluginPolicy in {path}",
        command.display()
    );
    // The plugin's own `env` may set PATH, which must not choose another program.
    Ok(look_path(&command).unwrap_or(command))
}

impl Entry {
    fn command(&self) -> Option<PathBuf> {
        let mut given = [&self.command, &self.name].into_iter().flatten().filter(|text| !text.is_empty());
        let command = given.next()?;
        let path = clean(command);
        (given.all(|name| name == command) && path.as_os_str() == command.as_str()).then_some(path)
    }
}

/// As in kubectl, a default kuberc that cannot be read sets no policy, and a named one is an error.
fn read(flag: Option<&Path>) -> Result<Option<(PathBuf, Preference)>> {
    let variable = env::var_os("KUBERC").filter(|value| !value.is_empty());
    if env::var("KUBECTL_KUBERC").is_ok_and(|gate| gate.eq_ignore_ascii_case("false")) {
        return Ok(None);
    }
    if variable.as_ref().is_some_and(|value| value == "off") {
        ensure!(flag.is_none(), "--kuberc cannot be used with KUBERC=off");
        return Ok(None);
    }
    if let Some(path) = flag.map(Path::to_owned).or(variable.map(PathBuf::from)) {
        return read_file(&path).with_context(|| format!("cannot read the kuberc {}", path.display()));
    }
    Ok(env::home_dir().and_then(|home| read_file(&home.join(".kube/kuberc")).ok()?))
}

/// The first document that is a `Preference` counts.
fn read_file(path: &Path) -> Result<Option<(PathBuf, Preference)>> {
    let mut documents = documents(&std::fs::read(path)?).context("it is not YAML")?;
    documents.retain(|document| !document.is_null());
    for document in documents.iter().filter(|document| document["kind"] == "Preference") {
        // This version has no policy.
        if document["apiVersion"] == "kubectl.config.k8s.io/v1alpha1" {
            return Ok(None);
        }
        if document["apiVersion"] == "kubectl.config.k8s.io/v1beta1"
            && let Ok(preference) = Preference::deserialize(document)
        {
            return Ok(Some((path.to_owned(), preference)));
        }
    }
    ensure!(documents.is_empty(), "it holds no valid Preference");
    Ok(None)
}

/// Go's `filepath.Clean`, which does not follow links.
fn clean(path: &str) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for component in Path::new(path).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if cleaned.file_name().is_some() => drop(cleaned.pop()),
            _ => cleaned.push(component),
        }
    }
    cleaned
}

/// Go's `exec.LookPath`, which refuses a program that it finds by a relative folder in PATH.
fn look_path(command: &Path) -> Option<PathBuf> {
    if command.components().count() > 1 {
        return Some(command.to_owned());
    }
    let folders = env::var_os("PATH")?;
    let mut candidates = env::split_paths(&folders).map(|folder| folder.join(command));
    candidates.find_map(executable).filter(|path| path.is_absolute())
}

#[cfg(unix)]
fn executable(path: PathBuf) -> Option<PathBuf> {
    use std::os::unix::fs::PermissionsExt;
    let file = path.metadata().ok()?;
    (file.is_file() && file.permissions().mode() & 0o111 != 0).then_some(path)
}

#[cfg(windows)]
fn executable(path: PathBuf) -> Option<PathBuf> {
    [path.with_added_extension("exe"), path].into_iter().find(|path| path.is_file())
}
