//! `-o undo`: a POSIX shell script of kubectl commands that returns each object to what Helm left.
//!
//! Text from a cluster gets into it in three ways: in a `comment`, as a quoted `word`, or as JSON in a here-document.

use std::collections::HashSet;

use super::{escape, printable};
use crate::findings::{
    ClusterFindings, Fate, Method, Release, Resource, RiskKind, Undo, UndoLimit, UndoRequest, Verdict,
};
use crate::rules::Report;

const HEADER: &str = "#!/bin/sh
# Returns each drifted object to what Helm left. Read it, then run it with sh.
# A command fails if its target has changed since this was printed. The script then stops: print it again.
set -eu
";

const MUST_BE_ABSENT: &str = r#"
must_be_absent() {
  found=$(kubectl get "$@" --ignore-not-found --output=name)
  [ -z "$found" ] || { echo "$found exists again" >&2; exit 1; }
}
"#;

const UNFINISHED: &str = "\necho 'Some drift may be left: see NOT UNDONE in this script.' >&2\n";

pub fn write(report: &Report) -> String {
    let mut objects = Vec::new();
    let mut unchecked = Vec::from_iter(report.errors());
    for (cluster, release) in report.releases_with_clusters() {
        let name = release.name.as_deref().unwrap_or_default();
        unchecked.extend(release.error.iter().map(|error| format!("release {name}: {error}")));
        for resource in &release.objects {
            if let Verdict::Unknown(reason) = &resource.verdict {
                unchecked.push(format!("{}: {reason}", resource.title_in("")));
            } else if let Some(undo) = &resource.undo {
                objects.push(Object { cluster, release, resource, undo });
            }
        }
    }
    // A restored workload may need a deleted ConfigMap, and a deleted object its namespace or CRD.
    objects.sort_by_key(|object| (!object.is_created(), object.resource.namespace.is_some()));

    let mut script = HEADER.to_owned();
    if objects.iter().any(Object::is_created) {
        script += MUST_BE_ABSENT;
    }
    for object in &objects {
        script += &format!("\n{}{}", object.comments(), object.commands());
    }
    for reason in &unchecked {
        script += &format!("\n{}", comment(&format!("NOT UNDONE, as it could not be checked: {reason}")));
    }
    if !unchecked.is_empty() || objects.iter().any(|object| object.undo.limit.is_some()) {
        script += UNFINISHED;
    } else if objects.is_empty() {
        script += "\n# There is nothing to undo.\n";
    }
    script
}

struct Object<'a> {
    cluster: &'a ClusterFindings,
    release: &'a Release,
    resource: &'a Resource,
    undo: &'a Undo,
}

impl Object<'_> {
    fn is_created(&self) -> bool {
        matches!(self.undo.requests[..], [UndoRequest::Create { .. }])
    }

    fn comments(&self) -> String {
        let Object { release, resource, undo, .. } = self;
        let name = release.name.as_deref().unwrap_or_default();
        let mut lines = vec![format!("{}, of the release {name}", resource.title_in(""))];
        let restored: HashSet<_> = undo.restored.iter().collect();
        for drift in resource.drift.iter().filter(|drift| drift.fate != Fate::Adopted) {
            let mark = if restored.contains(&drift.field) { "" } else { "NOT UNDONE: " };
            let field = if drift.field.0.is_empty() { "it".into() } else { drift.field.to_string() };
            let edit = match (&drift.stored, &drift.live) {
                (_, None) => "deleted",
                (None, Some(_)) => "added",
                (Some(_), Some(_)) => "changed",
            };
            let by = drift.manager.as_ref().map(|manager| format!(" by {manager}")).unwrap_or_default();
            let hint = drift.hint.as_ref().map(|hint| format!(" ({hint})")).unwrap_or_default();
            lines.push(format!("  {mark}{field} was {edit}{by}{hint}"));
        }
        for risk in resource.risks.iter().filter(|risk| risk.kind == RiskKind::Ownership) {
            let mark = if undo.requests.is_empty() { "NOT UNDONE: " } else { "" };
            lines.push(format!("  {mark}{}", risk.message));
        }
        lines.extend(undo.limit.into_iter().flat_map(|limit| self.advice(limit)));
        lines.iter().map(|line| comment(line)).collect()
    }

    fn advice(&self, limit: UndoLimit) -> Vec<String> {
        let reason = match limit {
            UndoLimit::Secret => "That would print a secret. Print this script with --show-secrets to include it.",
            UndoLimit::Terminating => "It is still being deleted. Print this script again once it is gone.",
            UndoLimit::NotServed => "The cluster does not serve its apiVersion. Print this script again once it does.",
            UndoLimit::OtherRelease => "Its annotations name another release, which this script must not change.",
        };
        let mut lines = vec![reason.to_owned()];
        if let Some(rollback) = self.rollback().filter(|_| limit == UndoLimit::Secret) {
            lines.extend(["Or have Helm apply the whole release again, with its rollback hooks:".into(), rollback]);
        }
        lines
    }

    /// `None` where another program manages the release, and for a custom resource that Helm patches client-side,
    /// as that patch ignores the live object.
    fn rollback(&self) -> Option<String> {
        let Object { cluster, release, resource, .. } = self;
        let is_server_side = release.method == Some(Method::ServerSide);
        let is_ignored = !is_server_side && !resource.shape.is_built_in() && !resource.is_missing();
        if is_ignored || release.installer.is_some() {
            return None;
        }
        let (name, revision) = (word(release.name.as_ref()?), release.status.revision()?);
        let flags = cluster.connection_flags.iter().map(|(flag, value)| match *flag {
            "kubeconfig" => Some(option(flag, value)),
            "context" => Some(option("kube-context", value)),
            "server" => Some(option("kube-apiserver", value)),
            _ => None,
        });
        let flags = flags.collect::<Option<String>>()? + &option("namespace", &release.namespace);
        let force = if is_server_side { " --force-conflicts" } else { "" };
        Some(format!("  helm rollback {name} {revision}{flags}{force}"))
    }

    fn commands(&self) -> String {
        let Resource { api_version, kind, namespace, name, .. } = self.resource;
        let mut scope: String = self.cluster.connection_flags.iter().map(|(flag, value)| option(flag, value)).collect();
        scope.extend(namespace.iter().map(|namespace| option("namespace", namespace)));
        let target = word(&match api_version.split_once('/') {
            Some((group, version)) => format!("{kind}.{version}.{group}/{name}"),
            None => format!("{kind}/{name}"),
        });
        // No line of JSON can end the here-document, and the quotes keep the shell from expanding it.
        let command = |request: &UndoRequest| match request {
            UndoRequest::Create { object, field_manager, is_server_side } => {
                let verb = if *is_server_side { "apply --server-side" } else { "create" };
                let (manager, body) = (option("field-manager", field_manager), escape::json(object));
                format!(
                    "must_be_absent {target}{scope}\n\
                     kubectl {verb}{scope}{manager} --validate=false --filename=- <<'EOF'\n{body}EOF\n"
                )
            }
            UndoRequest::Patch { operations, field_manager } => {
                let manager = option("field-manager", field_manager);
                // kubectl reads a JSON patch as YAML.
                let body = operations.iter().map(escape::yaml_line).collect::<Vec<_>>().join(",\n ");
                format!(
                    "kubectl patch {target}{scope}{manager} --type=json --patch-file=/dev/stdin <<'EOF'\n[{body}]\nEOF\n"
                )
            }
        };
        self.undo.requests.iter().map(command).collect()
    }
}

fn comment(text: &str) -> String {
    format!("# {}\n", printable(text))
}

fn option(name: &str, value: &str) -> String {
    format!(" --{name}={}", word(value))
}

/// One argument. Text that a terminal or a CI runner would act on is spelled in octal.
fn word(text: &str) -> String {
    match shlex::try_quote(text) {
        Ok(quoted) if printable(text) == text => quoted.into_owned(),
        _ => format!("\"$(printf '{}')\"", text.bytes().map(|byte| format!("\\{byte:03o}")).collect::<String>()),
    }
}
