//! A release's history, in the form that Helm's memory driver loads.
//!
//! With that driver Helm renders as usual, with the cluster's capabilities and `lookup`, but has no client for the
//! release's objects. It then does not resolve each of them three times, which is nine tenths of a dry run.

use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::History;
use super::marks::ReleaseId;

pub struct MemoryDriver {
    /// Deleted when this is dropped. `None` for no releases.
    file: Option<NamedTempFile>,
    pub(super) is_installed: bool,
}

impl MemoryDriver {
    pub(super) fn empty() -> MemoryDriver {
        MemoryDriver { file: None, is_installed: false }
    }

    /// `None` where the values nest too deeply, or Helm could not open the file: it splits the path at colons, so at
    /// a drive letter too.
    pub fn of(id: &ReleaseId, history: Option<&History>) -> Result<Option<MemoryDriver>> {
        const FAULT: &str = "cannot pass the release's history to helm";
        let Some(history) = history else { return Ok(Some(MemoryDriver::empty())) };
        let mut file = NamedTempFile::new().context(FAULT)?;
        if file.path().as_os_str().as_encoded_bytes().contains(&b':') {
            return Ok(None);
        }
        let Ok(release) = release(id, history) else { return Ok(None) };
        file.write_all(&to_yaml(&[release])?).context(FAULT)?;
        Ok(Some(MemoryDriver { file: Some(file), is_installed: true }))
    }

    pub(super) fn environment(&self) -> Vec<(&'static str, OsString)> {
        let null_device = if cfg!(windows) { "NUL" } else { "/dev/null" };
        let path = self.file.as_ref().map_or(null_device.into(), |file| file.path().into());
        vec![("HELM_DRIVER", "memory".into()), ("HELM_MEMORY_DRIVER_DATA", path)]
    }
}

/// All that `prepareUpgrade` reads. As a deployed revision, it lets Helm render for a release that is stuck, too.
fn release(id: &ReleaseId, History { baseline, last }: &History) -> serde_json::Result<Value> {
    let parse =
        |json: &Option<Box<RawValue>>| serde_json::from_str::<Value>(json.as_deref().map_or("null", RawValue::get));
    Ok(json!({
        "name": id.name,
        "namespace": id.namespace,
        "version": last.revision,
        "info": {"status": "deployed"},
        "config": parse(&baseline.values)?,
        "chart": {"metadata": {"name": baseline.chart.name}, "values": parse(&baseline.defaults)?},
    }))
}

pub(super) fn to_yaml(value: impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut yaml = Vec::new();
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut yaml, FlowYaml))?;
    Ok(yaml)
}

/// Plain JSON is not quite YAML, which limits the length of a key, and refuses or folds some characters.
struct FlowYaml;

impl Formatter for FlowYaml {
    fn begin_object_key<W: ?Sized + Write>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        writer.write_all(if first { b"? " } else { b", ? " })
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(b" : ")
    }

    fn write_string_fragment<W: ?Sized + Write>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        fragment.chars().try_for_each(|character| match character {
            ' '..='~' => writer.write_all(&[character as u8]),
            _ => write!(writer, "\\U{:08X}", u32::from(character)),
        })
    }
}
