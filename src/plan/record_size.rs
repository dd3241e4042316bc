//! Helm stores a revision before it applies anything, and fails there if the record is too large.

use super::{Planner, Upgrade};
use crate::findings::{Obstacle, Release};
use crate::helm::share_of_record;
use crate::manifest::Role;
use crate::task::compute;

/// Go's gzip and ours differ by less than this.
const GZIP_MARGIN: f64 = 0.04;
/// Objects pack to about the same as JSON as they do as Helm's YAML.
const FORMAT_MARGIN: f64 = 0.1;
/// The chart is in the record too, and usually holds the same data again.
const LARGE_MANIFEST: f64 = 0.5;

pub enum Fit {
    Fits,
    Doubtful(String),
    TooLarge(String),
}

impl Planner<'_> {
    pub(super) async fn record_fit(&self, upgrade: &Upgrade) -> Fit {
        let (what, parts, least, most) = match &upgrade.record {
            Some(record) => ("the release", vec![record.clone()], 1.0 - GZIP_MARGIN, 1.0 + GZIP_MARGIN),
            None if upgrade.by_helm && !self.options.audits && upgrade.rolls_back.is_none() => {
                let rendered =
                    upgrade.documents.iter().filter(|document| document.role != Role::Crd && !document.has_aliases);
                let parts = rendered.map(|document| document.json.bytes().clone()).collect();
                ("the manifest, without the chart,", parts, LARGE_MANIFEST, 1.0 + FORMAT_MARGIN)
            }
            None => return Fit::Fits,
        };
        let Some(share) = compute(move || share_of_record(&parts, least)).await else { return Fit::Fits };
        let size = format!("{what} packs to {:.0}% of the 1 MiB that Helm's record can hold", share * 100.0);
        if share > most { Fit::TooLarge(size) } else { Fit::Doubtful(size) }
    }
}

impl Fit {
    pub fn tell(self, release: &mut Release) {
        match self {
            Fit::Fits => {}
            Fit::Doubtful(size) => release.warnings.push(format!("{size}, so it may not fit")),
            Fit::TooLarge(size) => release
                .rejections
                .push(Obstacle::new(size).hint("leave files out with .helmignore, or split the chart")),
        }
    }
}
