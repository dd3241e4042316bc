//! A control plane from `scripts/with-cluster`. It ends when its stdin closes, so also when the tests are killed.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock};

use serde_json::Value;

pub struct Sandbox {
    pub variables: HashMap<String, String>,
    pub folder: PathBuf,
    pub kubeconfig: Value,
    script: Child,
}

static SHARED: LazyLock<Arc<Sandbox>> = LazyLock::new(|| Sandbox::start(&["--audit"]));

impl Sandbox {
    pub fn shared() -> Arc<Sandbox> {
        SHARED.clone()
    }

    pub fn start(flags: &[&str]) -> Arc<Sandbox> {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/with-cluster"))
            .args(flags)
            .args(["sh", "-c", "env | grep -E '^(PATH|HELM|KUBE|CLUSTER_DIR)'; echo; cat"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the tests need python3");
        let lines = BufReader::new(script.stdout.take().unwrap()).lines().map(Result::unwrap);
        let variables: HashMap<_, _> =
            lines.map_while(|line| line.split_once('=').map(|(name, value)| (name.into(), value.into()))).collect();
        let folder = PathBuf::from(variables.get("CLUSTER_DIR").expect("the control plane did not start"));
        let kubeconfig = serde_json::from_slice(&std::fs::read(folder.join("kubeconfig")).unwrap()).unwrap();
        Arc::new(Sandbox { variables, folder, kubeconfig, script })
    }

    /// Of `HELM3`, `HELM4` or `KUBERNETES`.
    pub fn version(&self, program: &str) -> Vec<u32> {
        numbers(&self.variables[&format!("{program}_VERSION")])
    }

    pub fn server(&self) -> &str {
        self.kubeconfig["clusters"][0]["cluster"]["server"].as_str().unwrap()
    }
}

pub fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map(|number| number.parse().unwrap()).collect()
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // This closes its stdin first.
        self.script.wait().unwrap();
    }
}
