//! Whether a release fits into the one Secret or ConfigMap that Helm stores it in.

use std::io::Write;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;

const MAX_STORED_BYTES: f64 = (1 << 20) as f64;

/// How much of a record `parts` fill, in gzip and base64: 1 is all of it. `None` where that is below `least`.
pub fn share_of_record(parts: &[Bytes], least: f64) -> Option<f64> {
    let share = |bytes: usize| Some(bytes as f64 * 4.0 / 3.0 / MAX_STORED_BYTES).filter(|&share| share >= least);
    let packed = |level| {
        let mut packer = GzEncoder::new(Vec::new(), level);
        parts
            .iter()
            .try_for_each(|part| packer.write_all(part))
            .and_then(|()| packer.finish())
            .expect("a Vec takes all")
            .len()
    };
    // Helm's level is slow, and the quick bounds nearly always settle it.
    share(parts.iter().map(Bytes::len).sum())?;
    share(packed(Compression::new(2)))?;
    share(packed(Compression::best()))
}
