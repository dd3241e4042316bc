//! Reads files of a chart and of all its subcharts, enabled or not. Helm's own output has only the top-level chart's.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use walkdir::WalkDir;

use super::{Helm, Render};
use crate::manifest::{MAX_INPUT_BYTES, read_limited};

const MOST_NESTED_ARCHIVES: usize = 8;
const PULL_FLAGS: &str = "version repo username password ca-file cert-file key-file registry-config repository-cache \
    repository-config devel plain-http pass-credentials pass-credentials-all insecure-skip-tls-verify";

impl Render {
    /// The files whose path within the chart is `wanted`, such as `charts/db/values.yaml`. A remote chart is downloaded
    /// for this, and `None` means that this failed.
    pub async fn chart_files(&self, wanted: impl Fn(&Path) -> bool) -> Option<Vec<(PathBuf, Vec<u8>)>> {
        let mut search = Search { wanted: &wanted, found: Vec::new() };
        let chart = Path::new(&self.chart);
        if chart.is_dir() {
            search.in_folder(chart);
        } else if chart.is_file() {
            search.in_archive(Path::new(""), File::open(chart).ok()?, MOST_NESTED_ARCHIVES);
        } else {
            search.in_folder(self.pull().await?.path());
        }
        Some(search.found)
    }

    /// The chart with its version and repository, quoted for a shell.
    pub fn chart_arguments(&self) -> Option<String> {
        let flags = ["version", "repo"].map(|flag| Some(format!("--{flag}={}", self.flags.values_of(flag).last()?)));
        shlex::try_join([self.chart.as_str()].into_iter().chain(flags.iter().flatten().map(String::as_str))).ok()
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

struct Search<'a> {
    wanted: &'a dyn Fn(&Path) -> bool,
    found: Vec<(PathBuf, Vec<u8>)>,
}

impl Search<'_> {
    fn in_folder(&mut self, folder: &Path) {
        for entry in WalkDir::new(folder).follow_links(true).into_iter().flatten() {
            if entry.file_type().is_file()
                && let (Ok(path), Ok(mut file)) = (entry.path().strip_prefix(folder), File::open(entry.path()))
            {
                self.in_file(path, &mut file, MOST_NESTED_ARCHIVES);
            }
        }
    }

    /// An archive has one folder, named after its chart. That name is left out for the top-level chart.
    fn in_archive(&mut self, folder: &Path, archive: impl Read, depth: usize) {
        let mut archive = tar::Archive::new(GzDecoder::new(archive).take(2 * MAX_INPUT_BYTES as u64));
        for mut entry in archive.entries().into_iter().flatten().map_while(Result::ok) {
            let is_top_level = folder.as_os_str().is_empty();
            let path: PathBuf = entry.path().unwrap_or_default().iter().skip(is_top_level.into()).collect();
            self.in_file(&folder.join(path), &mut entry, depth);
        }
    }

    fn in_file(&mut self, path: &Path, content: &mut dyn Read, depth: usize) {
        if depth > 0 && path.extension().is_some_and(|ending| ending == "tgz") {
            self.in_archive(path.parent().unwrap_or(path), content, depth - 1);
        } else if (self.wanted)(path) {
            self.found.extend(read_limited(content).map(|content| (path.to_owned(), content)));
        }
    }
}
