//! Runs helmfile. It and all that it starts, such as hooks, get a kubeconfig that can only read.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use super::call::{Call, Verb};
use super::recorder;
use super::state::{self, Spec};
use crate::cluster::{Connection, ReadOnlyContexts};
use crate::helm::Helm;
use crate::helm::flags::Given;
use crate::log;
use crate::manifest::yaml;

/// For some settings, helmfile insists on a `diff` plugin of a recent version, although it never gets to run one here.
const DIFF_PLUGIN: &str = "{name: diff, version: 3.999.0}";

/// The flags of `helmfile apply`.
#[derive(Debug, Default)]
pub struct Options {
    /// Those that every command of helmfile takes, such as `--file=FILE`.
    pub global: Vec<String>,
    pub environments: Vec<String>,
    pub selectors: Vec<String>,
    /// Those that `helmfile diff` has too, such as `--set=a=b`.
    pub for_diff: Vec<String>,
    pub includes_needs: bool,
    /// Those that `helm upgrade` gets as they are, such as `--wait`.
    pub for_upgrade: Vec<String>,
    pub sync_args: Option<String>,
    pub cascade: Option<String>,
    pub helm: Option<PathBuf>,
    /// Whether `--context` takes the place of the helmfile's own contexts.
    pub overrides_context: bool,
}

/// One `helmfile apply`.
pub struct Run<'a> {
    pub environment: Option<&'a str>,
    pub context: Option<&'a str>,
}

/// helmfile has failed. Its output may quote values.
#[derive(Debug, thiserror::Error)]
#[error("helmfile failed: {}", self.summary())]
pub struct Failure {
    pub stderr: String,
    /// The values that helmfile had given to Helm by then.
    pub flags: Given,
}

#[derive(Deserialize, PartialEq)]
pub struct Listed {
    pub name: String,
    pub namespace: String,
    enabled: bool,
}

/// The copies of charts and values last as long as this does.
pub struct Program<'a> {
    pub options: &'a Options,
    folder: TempDir,
    clusters: ReadOnlyContexts,
    helm: PathBuf,
    plugins: OsString,
}

impl<'a> Program<'a> {
    pub async fn prepare(options: &'a Options, connection: &Connection) -> Result<Program<'a>> {
        let helm = Helm::offline(None).with_program(options.helm.clone());
        let program = Program {
            options,
            folder: tempfile::tempdir().context("cannot create a temporary folder for helmfile")?,
            clusters: ReadOnlyContexts::listen(connection).await?,
            plugins: helm.plugins_path().await?,
            helm: helm.program().into(),
        };
        program.write_files().context("cannot write the temporary files for helmfile")?;
        Ok(program)
    }

    fn write_files(&self) -> io::Result<()> {
        ["bin", "tmp", "decrypted", "plugins/diff"].iter().try_for_each(|name| fs::create_dir_all(self.path(name)))?;
        fs::write(self.path("plugins/diff/plugin.yaml"), DIFF_PLUGIN)?;
        fs::write(self.path("kubeconfig"), self.clusters.kubeconfig.to_string())?;
        #[cfg(unix)]
        return std::os::unix::fs::symlink(env::current_exe()?, self.recorder());
        #[cfg(not(unix))]
        fs::copy(env::current_exe()?, self.recorder()).map(drop)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn recorder(&self) -> PathBuf {
        self.path("bin/helm").with_extension(env::consts::EXE_EXTENSION)
    }

    /// Helm's calls for the selected releases, or for `only` one of them, and the helmfile's entries.
    pub(super) async fn record(&self, run: &Run<'_>, only: Option<&Listed>) -> Result<(Vec<Call>, Vec<Spec>)> {
        let recording = tempfile::tempdir_in(self.folder.path())?.keep();
        let (selectors, recorder) = (self.selectors(only), format!("--helm-binary={}", self.recorder().display()));
        // `--diff-args` takes the place of the helmfile's `diffArgs`, which the upgrade does not get.
        let mut diff = vec!["diff".into(), recorder.clone(), "--diff-args=--three-way-merge".into()];
        diff.extend(self.options.for_diff.iter().chain(&selectors).cloned());
        if only.is_some() {
            diff.push("--skip-refresh".into());
        }
        let diffed = self.output(run, &diff, Some(&recording)).await;
        let (templates, calls): (Vec<_>, _) =
            recorder::read_calls(&recording)?.into_iter().partition(|call| call.verb == Verb::Template);
        let with_values = |mut error: anyhow::Error| {
            if let Some(failure) = error.downcast_mut::<Failure>() {
                failure.flags = Given(templates.iter().flat_map(|call| call.flags.0.clone()).collect());
            }
            error
        };
        diffed.map_err(with_values)?;

        // Without `--helm-binary`, the output names the helmfile's own `helmBinary`.
        let mut build = vec!["build".into(), "--sequential-helmfiles".into()];
        if self.options.helm.is_some() {
            build.push(recorder);
        }
        if !self.options.includes_needs {
            build.extend(selectors);
        }
        let built = self.output(run, &build, None).await.map_err(with_values)?;
        let specs = state::parse(&built)?;
        // `build` runs a release's `prepare` hooks, but not the `cleanup` hooks that remove what those have made.
        if specs.iter().any(|spec| spec.has_hook("prepare") && spec.has_hook("cleanup")) {
            self.output(run, &diff, Some(&recording)).await.map_err(with_values)?;
        }
        Ok((calls, specs))
    }

    /// The content of every `secrets:` file so far.
    pub fn secret_values(&self) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for entry in fs::read_dir(self.path("decrypted"))? {
            let text = String::from_utf8_lossy(&fs::read(entry?.path())?).into_owned();
            values.extend(yaml::load(&text).unwrap_or_else(|_| vec![text.into()]));
        }
        Ok(values)
    }

    pub(super) async fn list(&self, run: &Run<'_>) -> Result<Vec<Listed>> {
        let mut list = vec!["list".into(), "--skip-charts".into(), "--output=json".into()];
        list.extend(self.selectors(None));
        let mut releases: Vec<Listed> = serde_json::from_str(&self.output(run, &list, None).await?)?;
        releases.retain(|release| release.enabled);
        releases.dedup();
        Ok(releases)
    }

    fn selectors(&self, only: Option<&Listed>) -> Vec<String> {
        let mut selectors = self.options.selectors.clone();
        if let Some(Listed { name, namespace, .. }) = only {
            let own = if namespace.is_empty() {
                format!("name={name}")
            } else {
                format!("name={name},namespace={namespace}")
            };
            selectors = selectors.iter().map(|selector| format!("{selector},{own}")).collect();
            if selectors.is_empty() {
                selectors.push(own);
            }
        }
        selectors.iter().map(|selector| format!("--selector={selector}")).collect()
    }

    async fn output(&self, run: &Run<'_>, arguments: &[String], recording: Option<&Path>) -> Result<String> {
        let mut command = Command::new("helmfile");
        command.args(arguments).args(&self.options.global).args(["--quiet", "--no-color"]);
        command.args(run.environment.map(|name| format!("--environment={name}")));
        command.args(run.context.map(|name| format!("--kube-context={name}")));
        self.set_environment(&mut command, recording)?;
        command.stdin(Stdio::null()).kill_on_drop(true);
        let output = tokio::select! {
            output = log::process(format!("helmfile {}", arguments[0]), command.output()) => output,
            error = self.clusters.serve() => return Err(error.into()),
        };
        let output = output.map_err(|error| match error.kind() {
            ErrorKind::NotFound => anyhow!("cannot find helmfile: put version 1.4 or later on PATH"),
            _ => anyhow!("cannot run helmfile: {error}"),
        })?;
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        ensure!(!stderr.contains("unknown flag: --sequential"), "helmfile is too old: helmdrift needs 1.4 or later");
        if !output.status.success() {
            return Err(Failure { stderr, flags: Given::default() }.into());
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn set_environment(&self, command: &mut Command, recording: Option<&Path>) -> Result<()> {
        let lists = [
            ("PATH", "bin", env::var_os("PATH").unwrap_or_default()),
            ("HELM_PLUGINS", "plugins", self.plugins.clone()),
        ];
        for (name, ours, theirs) in &lists {
            command.env(name, env::join_paths([self.path(ours)].into_iter().chain(env::split_paths(theirs)))?);
        }
        let settings = recorder::Settings {
            recording: recording.map(Into::into),
            decrypted: self.path("decrypted"),
            helm: self.helm.clone(),
            environment: lists.into_iter().map(|(name, _, theirs)| (name.into(), theirs)).collect(),
        };
        command.env(recorder::VARIABLE, serde_json::to_string(&settings)?);
        command.env("KUBECONFIG", self.path("kubeconfig")).env("KUBECACHEDIR", self.path("cache"));
        // So decrypted values are removed even if helmfile is killed.
        command.env("TMPDIR", self.path("tmp"));
        // These would lead around the read-only kubeconfig, print values, or change how helmfile calls Helm.
        let unwanted =
            ["HELM_KUBE", "HELM_DEBUG", "HELMFILE_DEBUG", "HELMFILE_USE_HELM_STATUS", "HELMFILE_INTERACTIVE"];
        for (name, _) in env::vars_os() {
            if unwanted.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
                command.env_remove(name);
            }
        }
        Ok(())
    }
}

impl Failure {
    /// The lines that state an error. The rest has command lines and excerpts of values files.
    fn summary(&self) -> String {
        const MOST_LINES: usize = 5;
        let mut lines = Vec::new();
        for line in self.stderr.lines() {
            let is_error = line.trim().to_lowercase().starts_with("err") && line.trim() != "ERROR:";
            if (is_error || line.starts_with("in ")) && !lines.contains(&line.trim()) && lines.len() < MOST_LINES {
                lines.push(line.trim());
            }
        }
        if lines.is_empty() {
            lines.extend(self.stderr.lines().find(|line| !line.trim().is_empty()));
        }
        lines.join("\n")
    }
}
