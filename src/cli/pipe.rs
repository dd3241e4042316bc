//! The flags of the pipe, which has no subcommand.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Input;
use crate::plan::ApplyFlags;
use crate::source::flags;
use crate::source::flux::Checkouts;
use crate::source::stream::Stream;

#[derive(Args, Default, PartialEq)]
pub struct PipeArgs {
    /// Rendered manifests or Flux HelmReleases: a file, a folder, or - for stdin. May be repeated
    #[arg(short = 'f', long, value_name = "FILE", required = true)]
    filename: Vec<PathBuf>,
    /// Also read subfolders
    #[arg(short = 'R', long)]
    recursive: bool,
    /// The release that the manifests belong to. Repeat it if there are several [default: detected]
    #[arg(long, value_name = "NAME")]
    release: Vec<String>,
    /// The manifests are only a part of the release, so do not report the rest as removed
    #[arg(long)]
    partial: bool,
    /// Predict a server-side apply, as in Helm 4: true, false or auto
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    server_side: Option<String>,
    /// Predict `helm upgrade --force-conflicts`
    #[arg(long)]
    force_conflicts: bool,
    /// Predict `helm upgrade --force-replace`, which is --force in Helm 3
    #[arg(long, alias = "force")]
    force_replace: bool,
    /// Predict `helm upgrade --take-ownership`
    #[arg(long)]
    take_ownership: bool,
    /// Predict `helm upgrade --wait`, where pods that cannot start fail the upgrade
    #[arg(long, value_name = "STRATEGY", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    wait: Option<String>,
    /// Predict `helm upgrade --wait-for-jobs`
    #[arg(long)]
    wait_for_jobs: bool,
    /// For manifests that are not from Helm: predict a server-side apply by this field manager
    #[arg(long, value_name = "NAME", conflicts_with = "release")]
    pub field_manager: Option<String>,
    /// The local checkout of a Flux GitRepository, or of the one called NAME [default: the current Git repository]
    #[arg(long, value_name = "[NAME=]FOLDER")]
    checkout: Vec<String>,
}

impl PipeArgs {
    pub fn resolve(self, namespace_is_given: bool) -> Result<Input> {
        let flags = ApplyFlags {
            server_side: flags::server_side(self.server_side.as_deref())?,
            force_conflicts: self.force_conflicts,
            force_replace: self.force_replace,
            take_ownership: self.take_ownership,
            wait: flags::waits(self.wait.as_deref())?,
            wait_for_jobs: self.wait_for_jobs,
            install: true,
            create_namespace: true,
            ..ApplyFlags::default()
        };
        let stream = Stream {
            namespace_is_given,
            releases: self.release,
            is_partial: self.partial,
            field_manager: self.field_manager,
            flags,
        };
        Ok(Input::Manifests {
            files: self.filename,
            recursive: self.recursive,
            stream,
            checkouts: Checkouts(self.checkout),
        })
    }
}
