//! The arguments of `uninstall`.

use anyhow::Result;
use clap::Args;
use itertools::Itertools;

use super::Input;
use super::helm_flags::{self, HelmFlags};
use crate::helm::flags;
use crate::source::installed::Uninstall;

#[derive(Args)]
#[command(args = helm_flags::args(flags::of_uninstall()))]
#[command(before_help = "Example:\n  kubectl helmdrift uninstall shop -n prod --fail-on destroy")]
#[command(after_help = "Every flag of `helm uninstall` is accepted too, with the same meaning.")]
pub struct UninstallArgs {
    /// The names of the releases
    #[arg(value_name = "RELEASE", required = true)]
    releases: Vec<String>,
    #[command(flatten)]
    flags: HelmFlags,
}

impl UninstallArgs {
    pub fn resolve(self) -> Result<Input> {
        let options = Uninstall {
            flags: self.flags.apply_flags()?,
            ignores_not_found: self.flags.0.is_on("ignore-not-found"),
            keeps_history: self.flags.0.is_on("keep-history"),
        };
        Ok(Input::Uninstall { releases: self.releases.into_iter().unique().collect(), options })
    }
}
