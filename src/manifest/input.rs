//! Reads the files, folders and standard input that `-f` names.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use super::document::RENDER_FIRST;
use super::{Document, parse};

pub const MAX_INPUT_BYTES: usize = 64 << 20;

pub fn read_inputs(inputs: &[PathBuf], recursive: bool) -> Result<Vec<Document>> {
    let mut documents = Vec::new();
    for input in inputs {
        let before = documents.len();
        for path in files_of(input, recursive)? {
            let name = name_of(&path);
            let bytes = if path == Path::new("-") {
                read_limited(io::stdin())
            } else {
                File::open(&path).and_then(read_limited)
            };
            let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
            documents.extend(parse(&decode(&bytes).with_context(|| format!("cannot read {name}"))?, &name)?);
        }
        // Otherwise a failed `helm template` in front of the pipe would read as "everything is removed".
        if documents[before..].iter().all(Document::is_faulty_list) && (input == Path::new("-") || inputs.len() == 1) {
            let advice = match input {
                _ if input.is_dir() && !recursive => "Add -R to read the folders in it",
                _ => "Did the command that renders it fail?",
            };
            bail!("{} holds no objects. {advice}", name_of(input));
        }
    }
    ensure!(!documents.iter().all(Document::is_faulty_list), "the input holds no objects");
    Ok(documents)
}

fn name_of(path: &Path) -> Cow<'_, str> {
    if path == Path::new("-") { "stdin".into() } else { path.to_string_lossy() }
}

fn files_of(input: &Path, recursive: bool) -> Result<Vec<PathBuf>> {
    if !input.is_dir() {
        return Ok(vec![input.to_owned()]);
    }
    ensure!(!input.join("Chart.yaml").exists(), "{} is a chart, not a manifest. {RENDER_FIRST}", input.display());
    let walk = WalkDir::new(input).max_depth(if recursive { usize::MAX } else { 1 }).sort_by_file_name();
    let mut files =
        walk.into_iter().map(|entry| entry.map(|entry| entry.into_path())).collect::<Result<Vec<_>, _>>()?;
    files.retain(|path| {
        path.is_file()
            && path.extension().is_some_and(|ending| ending == "yaml" || ending == "yml" || ending == "json")
            && !path.ends_with(".helmdrift.yaml")
    });
    Ok(files)
}

/// Reads to the end, but no more than the limit on any one input.
pub fn read_limited(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_INPUT_BYTES {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", MAX_INPUT_BYTES >> 20)));
    }
    Ok(bytes)
}

/// UTF-8, or what a byte order mark names.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!malformed && !text.contains('\0'), "it is not text in UTF-8, or in UTF-16 with a byte order mark");
    Ok(text)
}
