//! Splits a stream into documents, and parses those in parallel.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow, bail};
use rayon::prelude::*;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::document::is_in_crds_folder;
use super::large::{self, MAX_OBJECT_BYTES};
use super::yaml::{self, Extent, MAX_DEPTH, SyntaxError};
use super::{Document, ListFault, Place, Role};

/// Reads multi-document YAML, or JSON values that follow one another. `file` names the text in errors.
pub fn parse(text: &str, file: &str) -> Result<Vec<Document>> {
    let (file, text): (Arc<str>, _) = (file.into(), without_registry_notes(text));
    let results: Vec<_> = split(&text).into_par_iter().map(|chunk| chunk.parse(&file)).collect();
    // In order, so that the first error in the text is the one reported.
    let mut documents: Vec<Document> = results.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    // A file under `crds/` is often another chart's output, with that chart's comments.
    for next in 1..documents.len() {
        let (previous, document) = (&documents[next - 1], &documents[next]);
        if previous.role == Role::Crd
            && document.is_crd()
            && document.role == Role::Object
            && document.chart() != previous.chart()
        {
            (documents[next].role, documents[next].template) = (Role::Crd, previous.template.clone());
        }
    }
    Ok(documents)
}

/// Helm 4.2 prints these to stdout when it pulls an OCI chart (`processChartPull`). Line numbers stay as they are.
fn without_registry_notes(text: &str) -> Cow<'_, str> {
    static NOTES: LazyLock<Regex> = LazyLock::new(|| {
        let underscore = r"\S+ contains an underscore\.\s+OCI artifact references (?s:.{0,400}?) from a registry\.";
        let pattern = format!(r"(?mR)^(?:Warning: chart media type .*\s+)?Pulled: .*\s+Digest: .*(?:\s+{underscore})?");
        Regex::new(&pattern).expect("the pattern is fixed")
    });
    if !text.contains("Pulled: ") {
        return text.into();
    }
    NOTES.replace_all(text, |found: &Captures| "\n".repeat(found[0].matches('\n').count()))
}

struct Chunk<'a> {
    text: &'a str,
    first_line: usize,
    template: Option<Arc<str>>,
}

/// Cuts at `---` lines before parsing, as Kubernetes does. A file under `crds/` may hold many documents after
/// one `# Source:` comment, so a comment holds until the next.
fn split(text: &str) -> Vec<Chunk<'_>> {
    let mut chunks = Vec::new();
    let (mut start, mut first_line, mut template) = (0, 1, None);
    let (mut offset, mut in_header, mut has_source) = (0, true, false);
    let is_comment = |line: &str| line.starts_with('#') || line.trim().is_empty();
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let after_marker = line.trim_start_matches('\u{feff}').strip_prefix("---");
        if after_marker.is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace)) {
            // Where a file of `crds/` starts with `---`, Helm's comment is for the document after it.
            let awaits_document = has_source && text[start..offset].lines().skip(1).all(is_comment);
            chunks.push(Chunk { text: &text[start..offset], first_line, template: Option::clone(&template) });
            let is_crd_file = template.as_deref().is_some_and(is_in_crds_folder);
            (start, first_line, in_header, has_source) = (offset, index + 1, !(awaits_document && is_crd_file), false);
        } else if in_header {
            if let Some(path) = line.strip_prefix("# Source: ").map(str::trim).filter(|path| is_chart_path(path)) {
                // Helm's own comment comes first, and a template may have another.
                (template, in_header, has_source) = (Some(path.into()), false, true);
            }
            in_header &= is_comment(line);
        }
        offset += line.len();
    }
    chunks.push(Chunk { text: &text[start..], first_line, template });
    chunks
}

/// Upstream CRD files often carry a `# Source:` comment of their own, with a URL.
fn is_chart_path(path: &str) -> bool {
    matches!(path.split('/').nth(1), Some("templates" | "charts" | "crds"))
}

impl<'a> Chunk<'a> {
    fn parse(&self, file: &Arc<str>) -> Result<Vec<Document>> {
        let place = |line: usize| Place { file: file.clone(), line: self.first_line + line.max(1) - 1 };
        let located = |error: SyntaxError| anyhow!("{}: {}", place(error.line), error.message);
        let mut documents = Vec::new();
        let has_aliases;
        if self.text.len() <= MAX_OBJECT_BYTES {
            let values;
            (values, has_aliases) = self.values(yaml::load_noting_aliases, |value: Value| value).map_err(located)?;
            for (line, value) in values {
                if self.starts_as_json() && Extent::of(&value).depth > MAX_DEPTH {
                    return Err(located(SyntaxError::too_deep(line)));
                }
                self.collect(value, &place(line), None, &mut documents)?;
            }
        } else {
            let texts;
            (texts, has_aliases) =
                self.values(yaml::load_as_json, |json: &RawValue| json.get().to_owned()).map_err(located)?;
            for (line, json) in texts {
                for part in large::parts(&json, line).map_err(located)? {
                    self.collect(part.map_err(located)?, &place(line), None, &mut documents)?;
                }
            }
            // Each part of a List has reported the List's fault.
            let mut faulty_lines = HashSet::new();
            documents.retain(|document| !document.is_faulty_list() || faulty_lines.insert(document.place.line));
        }
        documents.iter_mut().for_each(|document| document.has_aliases = has_aliases);
        Ok(documents)
    }

    /// The documents with their lines, and whether there is an alias.
    fn values<J: Deserialize<'a>, T>(
        &self,
        load_yaml: impl Fn(&str) -> Result<(Vec<T>, bool), SyntaxError>,
        from_json: impl Fn(J) -> T,
    ) -> Result<(Vec<(usize, T)>, bool), SyntaxError> {
        if let Some(values) = self.json_values() {
            return Ok((values?.into_iter().map(|(line, value)| (line, from_json(value))).collect(), false));
        }
        let is_content = |line: &str| !line.trim().is_empty() && !line.starts_with(['#', '-']);
        let line = self.text.lines().position(is_content).unwrap_or(0) + 1;
        let (values, has_aliases) = load_yaml(self.text)?;
        Ok((values.into_iter().map(|value| (line, value)).collect(), has_aliases))
    }

    /// Values with their lines. `None` where the text is not JSON, such as YAML in flow style.
    fn json_values<J: Deserialize<'a>>(&self) -> Option<Result<Vec<(usize, J)>, SyntaxError>> {
        if !self.starts_as_json() {
            return None;
        }
        let mut stream = serde_json::Deserializer::from_str(self.text).into_iter::<J>();
        let (mut values, mut line, mut counted) = (Vec::new(), 1, 0);
        loop {
            let start = self.text.len() - self.text[stream.byte_offset()..].trim_start().len();
            line += self.text[counted..start].matches('\n').count();
            counted = start;
            match stream.next() {
                None => return Some(Ok(values)),
                Some(Ok(value)) => values.push((line, value)),
                Some(Err(_)) if values.is_empty() || self.text[start..].starts_with('#') => return None,
                Some(Err(error)) => {
                    return Some(Err(SyntaxError { line: error.line(), message: "not valid JSON".into() }));
                }
            }
        }
    }

    fn starts_as_json(&self) -> bool {
        self.text.trim_start().starts_with('{')
    }

    fn collect(&self, value: Value, place: &Place, list: Option<&Value>, documents: &mut Vec<Document>) -> Result<()> {
        let mut object = match value {
            Value::Null => return Ok(()),
            Value::Object(object) => object,
            _ => bail!("{place}: expected a Kubernetes object, with apiVersion and kind"),
        };
        let item_kind = object.get("kind").and_then(Value::as_str).and_then(|kind| kind.strip_suffix("List"));
        let Some(item_kind) = item_kind.filter(|kind| kind.is_empty() || object.contains_key("items")) else {
            documents.push(Document::new(&object.into(), place.clone(), self.template.clone(), list)?);
            return Ok(());
        };
        let item_kind = Value::from(item_kind);
        if let Some(fault) = list_fault(&object).filter(|_| list.is_none()) {
            let marker = json!({"apiVersion": "v1", "kind": "List", "metadata": {"name": "-"}});
            let marker = Document::new(&marker, place.clone(), self.template.clone(), object.get("metadata"))?;
            // A hook is built only when it runs.
            if marker.role == Role::Object {
                documents.push(Document { role: Role::FaultyList(fault), ..marker });
            }
        }
        let items = match object.remove("items") {
            Some(Value::Array(items)) => items,
            None | Some(Value::Null) => Vec::new(),
            Some(_) => bail!("{place}: the items of the List are not a list"),
        };
        for mut item in items {
            // The items of a ConfigMapList need not repeat their kind.
            if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
                item["kind"] = item_kind.clone();
                item["apiVersion"] = object.get("apiVersion").cloned().unwrap_or_default();
            }
            self.collect(item, place, list.or(object.get("metadata")).or(Some(&Value::Null)), documents)?;
        }
        Ok(())
    }
}

fn list_fault(list: &Map<String, Value>) -> Option<ListFault> {
    let is_bad = |item: &Value| item.is_null() || item["kind"] == "List";
    match list.get("items") {
        None => Some(ListFault::NoItems),
        Some(Value::Null) => Some(ListFault::NullItems),
        Some(Value::Array(items)) if items.iter().any(is_bad) => Some(ListFault::BadItem),
        _ => (!list.contains_key("apiVersion")).then_some(ListFault::NoApiVersion),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
    const B: &str = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}"#;

    #[test]
    fn every_spelling_of_a_stream_gives_the_same_objects() {
        let objects = |text: &str| parse(text, "-").unwrap().into_iter().map(|d| d.json).collect::<Vec<_>>();
        let clean = objects(&format!("{A}---\n{B}"));
        assert_eq!(clean.len(), 2);
        for text in [
            format!("{A}---\n{B}").replace('\n', "\r\n"),
            format!("---\n# nothing\n---\n\n--- # comment\n{A}...\n---\n{B}\n...\n"),
            format!("Pulled: example.com/c:1\nDigest: sha256:0\n---\n{A}Pulled: x\nDigest: y\n--- {B}"),
            format!(
                "{A}Pulled: r/c:1_a\nDigest: y\nr/c:1_a contains an underscore.\n\nOCI artifact references (e.g. tags)\n\
                 a plus (+) when pulling from a registry.\n---\n{B}"
            ),
            format!("{A}\u{feff}---\n{B}"),
            format!("{}\n{B}", B.replace("\"b\"", "\"a\"")),
            "apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: a}}, {metadata: {name: b}}]".into(),
            format!(
                "{A}---\n{{apiVersion: v1, kind: List, items: [{B}]}}\n---\n{{apiVersion: v1, kind: List, items: []}}"
            ),
        ] {
            assert_eq!(objects(&text), clean, "{text}");
        }
    }

    #[test]
    fn a_large_list_gives_the_objects_of_a_small_one() {
        let item = json!({"metadata": {"name": "a"}, "data": {"list": vec!["0123456789\"\\".repeat(5); 1000]}});
        let list = |count| {
            let metadata = json!({"annotations": {"helm.sh/hook": "test"}});
            json!({"apiVersion": "v1", "items": vec![&item; count], "kind": "ConfigMapList", "metadata": metadata})
        };
        let expected = parse(&list(1).to_string(), "-").unwrap().remove(0);
        for text in [format!("{:#}", list(60)), yaml::write(&list(60))] {
            assert!(text.len() > MAX_OBJECT_BYTES);
            let documents = parse(&text, "-").unwrap();
            assert_eq!(documents.len(), 60);
            assert!(documents.iter().all(|it| it.json == expected.json && it.is_test() && it.in_list));
        }
    }

    #[test]
    fn long_strings_and_comments_do_not_make_an_object_too_large() {
        let long = "x".repeat(MAX_OBJECT_BYTES);
        for text in [format!("{A}data: {{a: {long}}}"), format!("{A}# {long}")] {
            assert_eq!(parse(&text, "-").unwrap()[0].name, "a");
        }
    }

    #[test]
    fn a_source_comment_tells_crds_from_templates() {
        let role = |path: &str| parse(&format!("---\n# Source: {path}\n---\n{A}"), "-").unwrap().remove(0).role;
        assert_eq!(role("shop/crds/a.yaml"), Role::Crd);
        assert_eq!(role("shop/charts/crds/crds/a.yaml"), Role::Crd);
        assert_eq!(role("shop/crds/a.yaml\n---\n# Source: other/templates/a.yaml"), Role::Crd);
        assert_eq!(role("shop/templates/a.yaml\n# Source: other/crds/a.yaml"), Role::Object);
        assert_eq!(role("shop/templates/crds/a.yaml"), Role::Object);
        assert_eq!(role("shop/charts/crds/templates/a.yaml"), Role::Object);
    }

    #[test]
    fn errors_name_the_line_and_not_its_text() {
        let error = |text: String| parse(&text, "app.yaml").unwrap_err().to_string();
        assert_eq!(
            error(format!("{A}---\n{A}data:\n  password: @hunter2")),
            "app.yaml, line 9: this character cannot start a YAML value"
        );
        assert_eq!(error(format!("{A}---\n# c\nkind: Pod")), "app.yaml, line 6: the Pod has no apiVersion");
        assert_eq!(error(format!("{B}\n\n{{\"a\": hunter2}}")), "app.yaml, line 3: not valid JSON");
    }
}
