//! Reads the `values.yaml` of a chart and of all its subcharts. `helm show values` has only the first.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use flate2::read::GzDecoder;
use walkdir::WalkDir;

use crate::helm::{Helm, Render};
use crate::manifest::{MAX_INPUT_BYTES, read_limited};

const MOST_NESTED_ARCHIVES: usize = 8;
const PULL_FLAGS: &str = "version repo username password ca-file cert-file key-file registry-config repository-cache \
    repository-config devel plain-http pass-credentials insecure-skip-tls-verify";

impl Render {
    /// Those that can be read. A remote chart is downloaded for this.
    pub async fn chart_defaults(&self) -> Vec<Vec<u8>> {
        let mut files = Vec::new();
        let chart = Path::new(&self.chart);
        if chart.is_dir() {
            in_folder(chart, &mut files);
        } else if chart.is_file() {
            File::open(chart).into_iter().for_each(|file| in_archive(file, MOST_NESTED_ARCHIVES, &mut files));
        } else if let Some(folder) = self.pull().await {
            in_folder(folder.path(), &mut files);
        }
        files
    }

    async fn pull(&self) -> Option<tempfile::TempDir> {
        let folder = tempfile::tempdir().ok()?;
        let theirs = self.inputs.arguments(&self.flags, |_| true).ok()?;
        let is_for_pull = |flag: &&String| PULL_FLAGS.split(' ').any(|name| flag.starts_with(&format!("--{name}=")));
        let mut arguments = vec!["pull".to_owned(), format!("--destination={}", folder.path().display())];
        arguments.extend(theirs.flags.iter().filter(is_for_pull).cloned());
        arguments.extend(["--".into(), self.chart.clone()]);
        Helm::offline(None).run(&arguments, &[], None).await.ok()?;
        Some(folder)
    }
}

fn in_folder(folder: &Path, files: &mut Vec<Vec<u8>>) {
    for entry in WalkDir::new(folder).follow_links(true).into_iter().flatten() {
        if entry.file_type().is_file()
            && let Ok(mut file) = File::open(entry.path())
        {
            in_file(entry.path(), &mut file, MOST_NESTED_ARCHIVES, files);
        }
    }
}

fn in_archive(archive: impl Read, depth: usize, files: &mut Vec<Vec<u8>>) {
    let mut archive = tar::Archive::new(GzDecoder::new(archive).take(2 * MAX_INPUT_BYTES as u64));
    for mut entry in archive.entries().into_iter().flatten().map_while(Result::ok) {
        let path = entry.path().unwrap_or_default().into_owned();
        in_file(&path, &mut entry, depth, files);
    }
}

fn in_file(path: &Path, content: &mut dyn Read, depth: usize, files: &mut Vec<Vec<u8>>) {
    if path.ends_with("values.yaml") {
        files.extend(read_limited(content));
    } else if depth > 0 && path.extension().is_some_and(|ending| ending == "tgz") {
        in_archive(content, depth - 1, files);
    }
}
