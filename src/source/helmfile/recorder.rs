//! helmdrift, run by helmfile under the name `helm`.
//!
//! It records the calls that are about a release, with copies of their files, as helmfile deletes those when it ends.
//! All other calls, such as `repo add` or `secrets decrypt`, go to the real Helm.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use super::call::{Call, Line, Verb};

/// Holds the [`Settings`] as JSON.
pub(super) const VARIABLE: &str = "HELMDRIFT_RECORDER";
const CALL_FILE: &str = "call.json";
/// A larger folder holds more than a chart, such as a whole repository with a `.helmignore`. It is used where it is.
const MOST_COPIED_FILES: usize = 10_000;
const MOST_COPIED_BYTES: u64 = 100 << 20;

#[derive(Serialize, Deserialize)]
pub struct Settings {
    /// Where the calls go. `None` while `helmfile build` runs.
    pub(super) recording: Option<PathBuf>,
    /// Gets a copy of each file that helm-secrets decrypts, so that the report can mask its values.
    pub(super) decrypted: PathBuf,
    pub(super) helm: PathBuf,
    /// The values that the real Helm gets, in place of those that we set for helmfile.
    pub(super) environment: Vec<(String, OsString)>,
}

/// `Some` if this process is the recorder.
pub fn settings(arguments: &[OsString]) -> Option<Settings> {
    let is_named_helm = Path::new(arguments.first()?).file_stem()? == "helm";
    serde_json::from_str(&env::var(VARIABLE).ok().filter(|_| is_named_helm)?).ok()
}

/// Returns the exit status.
pub fn run(settings: Settings, arguments: &[OsString]) -> Result<u8> {
    let texts: Vec<_> = arguments[1..].iter().map(|argument| argument.to_string_lossy().into_owned()).collect();
    let line = Line::parse(&texts);
    let verb = line.verb();
    // helmfile runs the path in `--helm-binary`. A hook finds the recorder on PATH, and wants the real Helm.
    let is_from_helmfile = Path::new(&arguments[0]).is_absolute();
    if let Some((folder, verb)) = settings.recording.as_ref().zip(verb).filter(|_| is_from_helmfile) {
        record(folder, &texts).context("cannot record a call of helm")?;
        if verb != Verb::Template {
            return Ok(0);
        }
    }
    let mut helm = Command::new(&settings.helm);
    helm.args(&arguments[1..]).envs(settings.environment).env_remove(VARIABLE);
    // `helmfile build` never fetches dependencies, and yet renders its own copy of a chart that has patches.
    if settings.recording.is_none() && verb == Some(Verb::Template) {
        helm.arg("--dependency-update");
    }
    let cannot_run = || format!("cannot run {}", settings.helm.display());
    let status = if is_from_helmfile && line.words.first().is_some_and(|(_, verb)| *verb == "secrets") {
        let output = helm.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output().with_context(cannot_run)?;
        NamedTempFile::new_in(&settings.decrypted)?.keep()?.0.write_all(&output.stdout)?;
        io::stdout().write_all(&output.stdout)?;
        io::stdout().flush()?;
        output.status
    } else {
        helm.status().with_context(cannot_run)?
    };
    Ok(status.code().and_then(|code| code.try_into().ok()).unwrap_or(1))
}

fn record(recording: &Path, arguments: &[String]) -> Result<()> {
    let folder = tempfile::tempdir_in(recording)?.keep();
    let (line, mut recorded) = (Line::parse(arguments), arguments.to_vec());
    let files = line.flags.iter().filter_map(|&(name, at, value)| match name {
        "values" => Some((at, value)),
        "set-file" => Some((at, value.split_once('=')?.1)),
        _ => None,
    });
    let chart = line.words.get(3).copied().filter(|_| line.verb() == Some(Verb::Diff));
    for (at, path) in files.chain(chart) {
        let source = Path::new(path);
        let copy = folder.join(at.to_string()).join(source.file_name().unwrap_or("chart".as_ref()));
        // What is not copied, such as a URL or a chart in a repository, is left to Helm.
        if copy_all(source, &copy).is_ok() {
            recorded[at] = format!("{}{}", &arguments[at][..arguments[at].len() - path.len()], copy.display());
        }
    }
    Ok(fs::write(folder.join(CALL_FILE), serde_json::to_vec(&(recorded, env::current_dir()?))?)?)
}

/// Copies a file or a folder. It follows links, as Helm does.
fn copy_all(source: &Path, copy: &Path) -> io::Result<()> {
    let mut bytes = 0;
    let entries = WalkDir::new(source).follow_links(true).into_iter();
    for (count, entry) in entries.filter_entry(|entry| entry.file_name() != ".git").enumerate() {
        let entry = entry?;
        if count > MOST_COPIED_FILES || bytes > MOST_COPIED_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        if entry.file_type().is_file() {
            let within = entry.path().strip_prefix(source).map_err(io::Error::other)?;
            let target: PathBuf = copy.iter().chain(within).collect();
            fs::create_dir_all(target.parent().unwrap_or(copy))?;
            bytes += fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}

pub(super) fn read_calls(recording: &Path) -> Result<Vec<Call>> {
    let mut calls = Vec::new();
    for entry in fs::read_dir(recording)? {
        let (arguments, directory): (Vec<String>, _) =
            serde_json::from_slice(&fs::read(entry?.path().join(CALL_FILE))?)?;
        calls.push(
            Call::parse(&arguments, directory).context("helmfile called helm in a way that is new to helmdrift")?,
        );
    }
    Ok(calls)
}
