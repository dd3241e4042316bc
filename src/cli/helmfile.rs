//! The arguments of `helmfile`, which are those of `helmfile apply`.

use std::path::{PathBuf, is_separator};

use anyhow::Result;
use clap::Args;
use itertools::Itertools;

use super::Input;
use super::connection::{ConnectionArgs, variable};
use crate::source::helmfile::Options;

#[derive(Args)]
#[command(before_help = "Example:\n  kubectl helmdrift helmfile -e staging -e prod -l tier=web")]
#[command(
    after_help = "helmfile's `prepare` and `cleanup` hooks run, with read-only access to the cluster. Its other hooks do not run."
)]
pub struct HelmfileArgs {
    /// The helmfile, or a folder of them [default: as in helmfile]
    #[arg(short, long, value_name = "FILE")]
    file: Option<String>,
    /// The environment. Repeat it to get one report for several
    #[arg(short, long, value_name = "NAME")]
    environment: Vec<String>,
    /// Only releases with these labels. May be repeated
    #[arg(short = 'l', long, value_name = "LABELS")]
    selector: Vec<String>,
    /// Also the releases that the selected ones need directly
    #[arg(long)]
    include_needs: bool,
    /// Also the releases that the selected ones need, directly or indirectly
    #[arg(long)]
    include_transitive_needs: bool,
    /// Set state values, as in helmfile
    #[arg(long, value_name = "KEY=VALUE")]
    state_values_set: Vec<String>,
    /// Set state values as strings
    #[arg(long, value_name = "KEY=VALUE")]
    state_values_set_string: Vec<String>,
    /// Read state values from a file
    #[arg(long, value_name = "FILE")]
    state_values_file: Vec<String>,
    /// Do not update repositories or build dependencies
    #[arg(long)]
    skip_deps: bool,
    /// Do not update repositories
    #[arg(long)]
    skip_refresh: bool,
    /// The path of the helm binary
    #[arg(short = 'b', long, value_name = "FILE")]
    helm_binary: Option<String>,
    #[command(flatten)]
    others: OtherArgs,
}

/// These mean what they do in `helmfile apply`.
#[derive(Args)]
struct OtherArgs {
    #[arg(short, long, hide = true)]
    kustomize_binary: Option<String>,
    #[arg(long, hide = true)]
    oci_plain_http: bool,
    #[arg(long, hide = true)]
    set: Vec<String>,
    #[arg(long, hide = true)]
    values: Vec<String>,
    #[arg(long, hide = true)]
    reuse_values: bool,
    #[arg(long, hide = true)]
    reset_values: bool,
    #[arg(long, hide = true)]
    take_ownership: bool,
    #[arg(long, hide = true)]
    skip_crds: bool,
    #[arg(long, hide = true)]
    wait: bool,
    #[arg(long, hide = true)]
    wait_for_jobs: bool,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    sync_args: Option<String>,
    #[arg(long, hide = true)]
    cascade: Option<String>,
    /// The default.
    #[arg(long = "skip-needs", hide = true)]
    _skip_needs: bool,
    #[arg(short, long = "quiet", hide = true)]
    _quiet: bool,
}

impl HelmfileArgs {
    pub fn resolve(self, connection: &ConnectionArgs) -> Result<Input> {
        let (others, given) = (self.others, connection.resolve());
        let global = [
            with_values("file", self.file),
            with_values("namespace", given.namespace),
            with_values("state-values-set", self.state_values_set),
            with_values("state-values-set-string", self.state_values_set_string),
            with_values("state-values-file", self.state_values_file),
            with_values("kustomize-binary", others.kustomize_binary),
            switch("skip-deps", self.skip_deps),
            switch("skip-refresh", self.skip_refresh),
            switch("oci-plain-http", others.oci_plain_http),
        ];
        let for_diff = [
            with_values("set", others.set),
            with_values("values", others.values),
            switch("include-needs", self.include_needs),
            switch("include-transitive-needs", self.include_transitive_needs),
            switch("reuse-values", others.reuse_values),
            switch("reset-values", others.reset_values),
        ];
        let for_upgrade = [
            switch("take-ownership", others.take_ownership),
            switch("skip-crds", others.skip_crds),
            switch("wait", others.wait),
            switch("wait-for-jobs", others.wait_for_jobs),
        ];
        // helmfile runs Helm from the helmfile's folder.
        let from_here = |name: String| {
            if name.contains(is_separator) { std::path::absolute(name) } else { Ok(PathBuf::from(name)) }
        };
        Ok(Input::Helmfile(Options {
            global: global.concat(),
            environments: self.environment.into_iter().unique().collect(),
            selectors: self.selector,
            for_diff: for_diff.concat(),
            includes_needs: self.include_needs || self.include_transitive_needs,
            for_upgrade: for_upgrade.concat(),
            sync_args: others.sync_args,
            cascade: others.cascade,
            helm: self.helm_binary.or(variable("HELMFILE_HELM_BINARY")).map(from_here).transpose()?,
            overrides_context: connection.names_several() || given.context.is_some(),
        }))
    }
}

fn with_values(name: &str, values: impl IntoIterator<Item = String>) -> Vec<String> {
    values.into_iter().map(|value| format!("--{name}={value}")).collect()
}

fn switch(name: &str, is_on: bool) -> Vec<String> {
    if is_on { vec![format!("--{name}")] } else { Vec::new() }
}
