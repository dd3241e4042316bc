//! Decides which files Helm's flags read. A pipe gives its content only once, so it is read here, and every run of
//! Helm gets a copy. Regular files and URLs are left to Helm.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};

use super::flags::{Flag, Given};
use crate::manifest::read_limited;

/// What Helm takes a file's content for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    /// `-f`: a YAML document of values.
    Values,
    /// `--set-file`: one value.
    OneValue,
    /// A certificate, a key or a list of repositories.
    Settings,
}

#[derive(Debug, Default)]
pub struct Inputs {
    files: Vec<Input>,
    /// For the path `-`.
    stdin: Vec<u8>,
}

#[derive(Debug)]
struct Input {
    /// The index of its flag in [`Given`].
    flag: usize,
    /// Where the flag's value names it.
    span: Range<usize>,
    content: Content,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Stdin,
    Pipe(Vec<u8>),
    PathOrUrl(String),
}

/// The user's flags for one run of Helm. Keep it until Helm has ended.
pub(super) struct Arguments {
    pub flags: Vec<String>,
    _copies: Vec<File>,
}

impl Inputs {
    pub fn read(given: &Given) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        for (index, (flag, value)) in given.0.iter().enumerate() {
            let (content, paths) = match flag.name {
                "values" => (Content::Values, paths_in_list(value)),
                "set-file" => (Content::OneValue, paths_in_assignments(value)),
                "ca-file" | "cert-file" | "key-file" | "keyring" | "registry-config" | "repository-config" => {
                    (Content::Settings, vec![(0..value.len(), value.clone())])
                }
                _ => continue,
            };
            for (span, path) in paths {
                let source = if content != Content::Settings && path.trim() == "-" {
                    inputs.stdin.extend(read_limited(io::stdin()).context("cannot read stdin")?);
                    Source::Stdin
                } else if is_pipe(Path::new(&path)) {
                    let bytes = File::open(&path).and_then(read_limited);
                    Source::Pipe(bytes.with_context(|| format!("cannot read {path}"))?)
                } else {
                    Source::PathOrUrl(path)
                };
                inputs.files.push(Input { flag: index, span, content, source });
            }
        }
        Ok(inputs)
    }

    /// For flags that start with `--values=-`, and read nothing else.
    pub(super) fn of_values(yaml: Vec<u8>) -> Inputs {
        let values = Input { flag: 0, span: 0..1, content: Content::Values, source: Source::Stdin };
        Inputs { files: vec![values], stdin: yaml }
    }

    /// What each file holds, but for URLs and files that cannot be read.
    pub fn contents(&self) -> impl Iterator<Item = (Content, Cow<'_, [u8]>)> {
        self.files.iter().filter_map(|input| {
            let bytes = match &input.source {
                Source::Stdin => Cow::from(&self.stdin),
                Source::Pipe(bytes) => Cow::from(bytes),
                Source::PathOrUrl(path) => Cow::from(File::open(path).and_then(read_limited).ok()?),
            };
            Some((input.content, bytes))
        })
    }

    pub(super) fn stdin(&self) -> &[u8] {
        &self.stdin
    }

    /// `given` must be the flags that these inputs were read from. More may have been added since.
    pub(super) fn arguments(&self, given: &Given, wanted: impl Fn(Flag) -> bool) -> Result<Arguments> {
        let (mut flags, mut copies) = (Vec::new(), Vec::new());
        for (index, (flag, value)) in given.0.iter().enumerate().filter(|(_, (flag, _))| wanted(*flag)) {
            let mut value = value.clone();
            // From the end, so that the spans before it stay right.
            for input in self.files.iter().rev().filter(|input| input.flag == index) {
                if let Source::Pipe(bytes) = &input.source {
                    let (copy, path) = inherited_copy(bytes).context("cannot pass a pipe's content to helm")?;
                    value.replace_range(input.span.clone(), &path);
                    copies.push(copy);
                }
            }
            flags.push(format!("--{}={value}", flag.name));
        }
        Ok(Arguments { flags, _copies: copies })
    }
}

/// `a.yaml,"b,c.yaml"`: pflag reads `-f` as one line of CSV.
fn paths_in_list(list: &str) -> Vec<(Range<usize>, String)> {
    let (mut paths, mut start, mut is_quoted) = (Vec::new(), 0, false);
    for (at, character) in list.char_indices().chain([(list.len(), ',')]) {
        is_quoted ^= character == '"';
        if character == ',' && !is_quoted {
            let field = &list[start..at];
            let path = field.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(field);
            paths.push((start..at, path.replace("\"\"", "\"")));
            start = at + 1;
        }
    }
    paths
}

/// `a=one.txt,b={two.txt,three.txt}`, where a backslash escapes the next character (`strvals.ParseIntoFile`).
fn paths_in_assignments(text: &str) -> Vec<(Range<usize>, String)> {
    let mut paths = Vec::new();
    // `None` within a key.
    let mut start = None;
    let (mut path, mut is_in_list) = (String::new(), false);
    let mut characters = text.char_indices().chain([(text.len(), ',')]);
    while let Some((at, character)) = characters.next() {
        match (character, start) {
            ('\\', _) => path.extend(characters.next().map(|(_, escaped)| escaped)),
            ('=', None) => {
                path.clear();
                start = Some(at + 1);
            }
            ('{', Some(first)) if first == at && !is_in_list => (start, is_in_list) = (Some(at + 1), true),
            (',' | '}', Some(first)) if character == ',' || is_in_list => {
                paths.push((first..at, std::mem::take(&mut path)));
                is_in_list &= character == ',';
                start = is_in_list.then_some(at + 1);
            }
            _ => path.push(character),
        }
    }
    paths
}

/// Whether Helm, run twice, might not find the same content at this path as helmdrift does.
#[cfg(unix)]
fn is_pipe(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let Ok(file) = fs::metadata(path) else { return false };
    // After `<values.yaml`, `/dev/stdin` is a regular file, but Helm's own stdin is not that file.
    let is_stdin = fs::metadata("/dev/stdin").is_ok_and(|stdin| (stdin.dev(), stdin.ino()) == (file.dev(), file.ino()));
    !file.is_dir() && (!file.is_file() || is_stdin || path.starts_with("/dev/fd"))
}

/// A file that has no name, so that nothing is left of it however helmdrift ends. Helm inherits the descriptor.
#[cfg(unix)]
fn inherited_copy(bytes: &[u8]) -> io::Result<(File, String)> {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::FileExt;
    let file = tempfile::tempfile()?;
    file.write_all_at(bytes, 0)?;
    rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::empty())?;
    let path = format!("/dev/fd/{}", file.as_raw_fd());
    Ok((file, path))
}

#[cfg(not(unix))]
fn is_pipe(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| !file.is_file() && !file.is_dir())
}

#[cfg(not(unix))]
fn inherited_copy(_: &[u8]) -> io::Result<(File, String)> {
    Err(io::Error::other("on this system, use - and send it to stdin"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_paths_as_helm_does() {
        let show = |text: &str, paths: Vec<(Range<usize>, String)>| {
            Vec::from_iter(paths.into_iter().map(|(span, path)| format!("{} is {path}", &text[span]))).join("; ")
        };
        for (list, paths) in [("a,-", "a is a; - is -"), (r#""a,""b",c"#, r#""a,""b" is a,"b; c is c"#)] {
            assert_eq!(show(list, paths_in_list(list)), paths);
        }
        for (text, paths) in [
            ("a=-,b.c[0]=x=y", "- is -; x=y is x=y"),
            (r"a\=b=x\,y", r"x\,y is x,y"),
            ("a={x,y},b=z}", "x is x; y is y; z} is z}"),
            ("a", ""),
        ] {
            assert_eq!(show(text, paths_in_assignments(text)), paths);
        }
    }
}
