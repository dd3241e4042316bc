//! The arguments of `upgrade`.

use anyhow::Result;
use clap::Args;

use super::Input;
use super::helm_flags::{self, HelmFlags};
use crate::helm::flags;

#[derive(Args)]
#[command(args = helm_flags::args(flags::all()))]
#[command(
    before_help = "Example:\n  kubectl helmdrift upgrade shop ./chart --install -n prod -f prod.yaml --set image.tag=1.5"
)]
#[command(after_help = "Every flag of `helm upgrade` is accepted too, with the same meaning.")]
pub struct UpgradeArgs {
    /// The name of the release
    release: String,
    /// A folder, an archive, a URL, or a reference to a repository or registry
    chart: String,
    #[command(flatten)]
    flags: HelmFlags,
}

impl UpgradeArgs {
    pub fn resolve(self) -> Result<Input> {
        let flags = self.flags.apply_flags()?;
        Ok(Input::Chart(self.flags.render(self.release, self.chart)?, flags))
    }
}
