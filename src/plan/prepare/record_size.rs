//! Whether a release fits into its record. Helm stores the record before it applies anything (`encodeRelease`).

use std::io::Write;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::findings::Rejection;
use crate::manifest::Role;
use crate::plan::{Operation, Upgrade};
use crate::task::compute;

/// The limit of a Secret or a ConfigMap.
const MAX_STORED_BYTES: f64 = (1 << 20) as f64;
/// Go's gzip and ours differ by less than this.
const GZIP_MARGIN: f64 = 0.04;
/// Objects compress to about the same size as JSON as they do as Helm's YAML.
const FORMAT_MARGIN: f64 = 0.1;
/// The chart is in the record too, and usually holds the same data again.
const LARGE_MANIFEST: f64 = 0.5;

/// Returns a warning where the release is too near the limit to tell.
pub async fn check(upgrade: &Upgrade) -> Result<Option<String>, Rejection> {
    let (what, parts, least, most) = match &upgrade.chart {
        Some(chart) => ("the release", vec![chart.record.clone()], 1.0 - GZIP_MARGIN, 1.0 + GZIP_MARGIN),
        None if upgrade.applier.is_helm() && upgrade.operation == Operation::Upgrade => {
            let stored = upgrade.rendered.iter().filter(|it| it.role != Role::Crd && !it.has_aliases);
            let parts = stored.map(|document| document.json.bytes().clone()).collect();
            ("the manifest, without the chart,", parts, LARGE_MANIFEST, 1.0 + FORMAT_MARGIN)
        }
        None => return Ok(None),
    };
    let Some(share) = compute(move || share_of_record(&parts, least)).await else { return Ok(None) };
    let size = format!("{what} compresses to {:.0}% of the 1 MiB that a release record can hold", share * 100.0);
    if share > most {
        return Err(Rejection::new(size).hint("leave files out with .helmignore, or split the chart"));
    }
    Ok(Some(format!("{size}, so it may not fit")))
}

/// How much of a record `parts` fill, in gzip and base64: 1 is all of it. `None` where that is below `least`.
fn share_of_record(parts: &[Bytes], least: f64) -> Option<f64> {
    let share = |bytes: usize| Some(bytes as f64 * 4.0 / 3.0 / MAX_STORED_BYTES).filter(|&share| share >= least);
    let compressed = |level| {
        let mut encoder = GzEncoder::new(Vec::new(), level);
        let written = parts.iter().try_for_each(|part| encoder.write_all(part));
        written.and_then(|()| encoder.finish()).expect("writing to a Vec cannot fail").len()
    };
    // Helm's level is slow, and the two quick upper bounds nearly always settle it.
    share(parts.iter().map(Bytes::len).sum())?;
    share(compressed(Compression::new(2)))?;
    share(compressed(Compression::best()))
}
