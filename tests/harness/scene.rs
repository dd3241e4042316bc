//! One test's own namespace and folder, where shell commands run as a user would type them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use super::Sandbox;

pub struct Scene {
    pub sandbox: Arc<Sandbox>,
    pub namespace: String,
    pub folder: PathBuf,
    pub helm: u8,
}

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

const PRELUDE: &str = r#"set -eo pipefail
k() { kubectl "$@"; }
drift() { kubectl-helmdrift "$@"; }
helm3() { "$HELM3_BIN/helm" "$@"; }
helm4() { "$HELM4_BIN/helm" "$@"; }
piped() { helm template app chart | drift -f - "$@"; }
"#;

impl Scene {
    pub fn new(helm: u8) -> Scene {
        Scene::within(Sandbox::shared(), helm)
    }

    pub fn within(sandbox: Arc<Sandbox>, helm: u8) -> Scene {
        let scene = Scene::without_namespace(sandbox, helm);
        scene.must("k create namespace $NS");
        scene
    }

    pub fn without_namespace(sandbox: Arc<Sandbox>, helm: u8) -> Scene {
        static COUNT: AtomicUsize = AtomicUsize::new(100);
        // As long as `prod`, which stands for it in snapshots.
        let namespace = format!("q{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let scene = Scene { folder: sandbox.folder.join(&namespace), sandbox, namespace, helm };
        scene.write_kubeconfig("kubeconfig", |_| {});
        scene
    }

    /// A scene with the release `app` installed from `chart`.
    pub fn installed(helm: u8, manifest: &str) -> Scene {
        let scene = Scene::new(helm);
        scene.chart(manifest);
        scene.must("helm install app chart");
        scene
    }

    /// `$NS` in the text stands for the namespace.
    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text.replace("$NS", &self.namespace)).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.join(name)).unwrap()
    }

    pub fn write_kubeconfig(&self, name: &str, edit: impl FnOnce(&mut Value)) {
        let mut config = self.sandbox.kubeconfig.clone();
        config["contexts"][0]["context"]["namespace"] = self.namespace.as_str().into();
        edit(&mut config);
        self.write(name, &config.to_string());
    }

    pub fn chart(&self, manifest: &str) {
        self.chart_named("chart", manifest);
    }

    pub fn chart_named(&self, name: &str, manifest: &str) {
        self.write(&format!("{name}/Chart.yaml"), &format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
        self.write(&format!("{name}/templates/all.yaml"), &Scene::expand(manifest));
    }

    /// Spells out the shorthand lines of a manifest, which are `@NAME PART | PART ...`, one object each.
    pub fn expand(manifest: &str) -> String {
        let expand_line = |line: &str| {
            let Some(shorthand) = line.trim().strip_prefix('@') else { return format!("{line}\n") };
            let (name, rest) = shorthand.split_once(' ').unwrap_or((shorthand, ""));
            let part = |index: usize| rest.split(" | ").nth(index).unwrap_or_default().trim_matches([' ', '-']);
            let (a, b, c) = (part(0), part(1), part(2));
            let pods = format!(
                "selector: {{matchLabels: {{app: web}}}}, template: {{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{name: web, image: 'web:1', {a} }}], {b} }} }}, {c}"
            );
            let (api_version, kind, metadata, body) = match name {
                // container | pod | spec
                "web" => ("apps/v1", "Deployment", "name: web".into(), format!("spec: {{ {pods} }}")),
                "db" => ("apps/v1", "StatefulSet", "name: db".into(), format!("spec: {{serviceName: db, {pods} }}")),
                // name | body | metadata
                "config" => ("v1", "ConfigMap", format!("name: {a}, {c}"), format!("data: {{ {b} }}")),
                "secret" => ("v1", "Secret", format!("name: {a}, {c}"), b.into()),
                "service" => ("v1", "Service", format!("name: {a}, {c}"), format!("spec: {{ {b} }}")),
                "claim" => (
                    "v1",
                    "PersistentVolumeClaim",
                    format!("name: {a}, {c}"),
                    format!("spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {b} }} }} }}"),
                ),
                "widget" => ("$NS.example.com/v1", "Widget", "name: w".into(), format!("spec: {{ {a} }}")),
                // the schema of spec
                "crd" => (
                    "apiextensions.k8s.io/v1",
                    "CustomResourceDefinition",
                    "name: widgets.$NS.example.com".into(),
                    format!(
                        "spec: {{group: $NS.example.com, scope: Namespaced, names: {{kind: Widget, plural: widgets}}, versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object, properties: {{spec: {{type: object, {} }} }} }} }} }}] }}",
                        if a.is_empty() { "x-kubernetes-preserve-unknown-fields: true" } else { a }
                    ),
                ),
                // apiVersion | kind | metadata | body
                "object" => (a, b, c.into(), part(3).into()),
                _ => panic!("no shorthand {name}"),
            };
            // Without the comment, Helm 3.17 takes a hook in flow style for JSON.
            format!("---\n#\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{ {metadata} }}, {body} }}\n")
        };
        manifest.lines().map(expand_line).collect()
    }

    pub fn command(&self, script: &str) -> Command {
        let variables = &self.sandbox.variables;
        let binary = Path::new(env!("CARGO_BIN_EXE_kubectl-helmdrift")).parent().unwrap().display();
        let mut command = Command::new("bash");
        command
            .args(["-c", &format!("{PRELUDE}{script}")])
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .env_clear()
            .envs(variables);
        command.env("PATH", format!("{binary}:{}:{}", variables[&format!("HELM{}_BIN", self.helm)], variables["PATH"]));
        command.env("KUBECONFIG", self.folder.join("kubeconfig")).env("HOME", &self.folder).env("NS", &self.namespace);
        command.env("HELM_PLUGINS", self.folder.join("plugins")).env("PROJECT", env!("CARGO_MANIFEST_DIR"));
        command
    }

    pub fn run(&self, script: &str) -> Run {
        Run::of(self.command(script))
    }

    #[track_caller]
    pub fn must(&self, script: &str) -> String {
        let run = self.run(script);
        assert_eq!(run.status, 0, "{script}\n{run}");
        run.stdout
    }

    /// The requests that were sent with `--as $NS`.
    pub fn audit_events(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.sandbox.folder.join("audit.log")).unwrap();
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.filter(|event| event["impersonatedUser"]["username"] == self.namespace.as_str()).collect()
    }

    /// Grants the user `$NS` these verbs on these resources of the namespace.
    pub fn grant(&self, verbs: &str, resources: &str) {
        self.must(&format!(
            "k create role limited --verb={verbs} --resource='{resources}'; k create rolebinding limited --role=limited --user=$NS
             until k auth can-i get configmaps --as $NS; do sleep 0.05; done"
        ));
    }
}

impl Run {
    pub fn of(mut command: Command) -> Run {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { status: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON:\n{self}"))
    }

    /// Checks the exit status, and that stdout or stderr has each of `texts`.
    #[track_caller]
    pub fn expect(self, status: i32, texts: &[&str]) -> Run {
        let all = self.to_string();
        assert_eq!(self.status, status, "{all}");
        texts.iter().for_each(|text| assert!(all.contains(text), "no {text:?} in:\n{all}"));
        self
    }

    #[track_caller]
    pub fn lacks(self, texts: &[&str]) -> Run {
        let all = self.to_string();
        texts.iter().for_each(|text| assert!(!all.contains(text), "{text:?} in:\n{all}"));
        self
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.stdout)?;
        if !self.stderr.is_empty() {
            write!(f, "[stderr]\n{}", self.stderr)?;
        }
        write!(f, "[exit {}]", self.status)
    }
}
