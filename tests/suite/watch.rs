//! `kubectl helmdrift watch`, and the metrics that it shares with `audit -o prometheus`.

use std::process::Child;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;

use crate::harness::Scene;

pub struct Watch<'a> {
    scene: &'a Scene,
    process: Child,
}

impl<'a> Watch<'a> {
    pub fn start(scene: &'a Scene, flags: &str) -> Watch<'a> {
        scene.write("remarks", "");
        let line = format!("exec kubectl-helmdrift watch --listen 127.0.0.1:0 {flags} >events 2>remarks");
        let watch = Watch { scene, process: scene.command(&line).spawn().unwrap() };
        watch.until("it starts", || scene.read("remarks").contains("Watching. Releases"));
        watch
    }

    #[track_caller]
    fn until(&self, what: &str, holds: impl Fn() -> bool) {
        for _ in 0..1200 {
            if holds() {
                return;
            }
            sleep(Duration::from_millis(100));
        }
        panic!("waited in vain for: {what}\n{}{}", self.scene.read("events"), self.scene.read("remarks"));
    }

    /// With the status line and the headers.
    fn get(&self, path: &str) -> String {
        use std::io::{Read, Write};
        let remarks = self.scene.read("remarks");
        let address = remarks.split_once("http://").unwrap().1.split('/').next().unwrap();
        let (mut socket, mut answer) = (std::net::TcpStream::connect(address).unwrap(), String::new());
        write!(socket, "GET {path} HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
        socket.read_to_string(&mut answer).unwrap();
        answer
    }

    #[track_caller]
    fn shows(&self, line: &str) {
        self.until(line, || self.get("/metrics").lines().any(|it| it == line));
    }

    #[track_caller]
    pub fn counts(&self, release: &str, drifted: usize, unchecked: usize) {
        let labels = format!("{{namespace=\"{}\",release=\"{release}\"}}", self.scene.namespace);
        self.shows(&format!("helmdrift_unchecked_objects{labels} {unchecked}"));
        self.shows(&format!("helmdrift_drifted_objects{labels} {drifted}"));
    }

    /// The text events without their time and namespace, once there are so many.
    #[track_caller]
    fn events(&self, count: usize) -> Vec<String> {
        self.until(&format!("{count} events"), || self.scene.read("events").lines().count() >= count);
        self.scene.read("events").lines().map(|line| line.split_once('/').unwrap().1.to_owned()).collect()
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn drift_is_told_when_it_appears_and_ends_and_an_upgrade_is_none() {
    for helm in [3, 4] {
        let scene = Scene::installed(helm, "@web\n@config c | a: x{{ .Values.a }}\n@config old");
        let watch = Watch::start(&scene, "");
        watch.counts("app", 0, 0);
        scene.chart("@web\n@config c | a: x{{ .Values.a }}\n@config new");
        scene.must("for a in 1 2; do helm upgrade app chart --set a=$a; done; helm rollback app");
        scene.must("k set image deploy/web web=web:2");
        watch.counts("app", 1, 0);
        scene.must("k delete cm new");
        watch.counts("app", 2, 0);
        assert!(watch.get("/metrics").ends_with(&scene.run("drift audit -o prometheus").expect(1, &[]).stdout));

        scene.must(if helm == 4 { "helm upgrade app chart --force-conflicts" } else { "helm upgrade app chart" });
        let expected = [
            "app: Deployment web drifted: spec.template.spec.containers[name=web].image (kubectl-set)",
            "app: ConfigMap new was deleted",
            "app: ConfigMap new no longer drifts",
            "app: Deployment web no longer drifts",
        ];
        assert_eq!(watch.events(4), expected);
        scene.must("helm uninstall app");
        watch.until("the release is gone", || !watch.get("/metrics").contains("release="));
        assert_eq!(watch.events(4), expected);
    }
}

#[test]
fn events_hold_no_values_and_follow_the_ignore_rules() {
    let scene =
        Scene::installed(4, "@secret s | stringData: {password: Xq7-password}\n@config c\n@web env: [{name: A}]");
    scene.must("k label cm c by=hand; k set env deploy/web Xq7-password=x");
    let watch = Watch::start(&scene, "-o json --ignore ConfigMap/c");
    scene.must(r#"k patch secret s -p '{"stringData":{"password":"Zk4-password"}}'; k label deploy web b=x"#);
    watch.until("three events", || scene.read("events").lines().count() == 3);
    watch.counts("app", 2, 0);
    let events = scene.read("events");
    assert!(!events.contains("-password"), "{events}");
    let mut event: Value = serde_json::from_str(events.lines().find(|it| it.contains("Secret")).unwrap()).unwrap();
    assert_eq!(event["time"].take().as_str().unwrap().len(), "2026-01-01T00:00:00Z".len());
    let object = json!({
        "apiVersion": "v1", "kind": "Secret", "namespace": scene.namespace, "name": "s", "deleted": false,
        "fields": [{"field": "data.password", "manager": "kubectl-patch"}],
    });
    let expected =
        json!({"time": null, "event": "drifted", "namespace": scene.namespace, "release": "app", "object": object});
    assert_eq!(event, expected);
}

#[test]
fn new_releases_and_their_kinds_are_followed() {
    let scene = Scene::new(4);
    let watch = Watch::start(&scene, "-A -l suite=$NS");
    scene.write("crd.yaml", &Scene::expand("@crd"));
    scene.chart("@widget size: 1\n@object scheduling.k8s.io/v1 | PriorityClass | name: $NS | value: 1");
    scene.must("k create -f crd.yaml; k wait --for condition=established -f crd.yaml");
    scene.must("HELM_DRIVER=configmap helm install app chart -l suite=$NS");
    watch.counts("app", 0, 0);
    scene.must(r#"k patch widgets.$NS.example.com w --type merge -p '{"spec":{"size":2}}'"#);
    assert_eq!(watch.events(1), ["app: Widget w drifted: spec.size (kubectl-patch)"]);

    scene.must("k delete -f crd.yaml");
    assert_eq!(watch.events(2)[1], "app: Widget w was deleted");
    scene.must(
        "k create -f crd.yaml; k wait --for condition=established -f crd.yaml
         HELM_DRIVER=configmap helm upgrade app chart",
    );
    watch.counts("app", 0, 0);
}

#[test]
fn a_reader_sees_drift_and_what_it_may_not_watch_is_unchecked() {
    let scene = Scene::installed(4, "@config c | a: b\n@web");
    scene.grant("get,list,watch", "secrets,configmaps");
    scene.must("k create role web --verb=get,list --resource=deploy; k create rolebinding web --role=web --user=$NS");
    let watch = Watch::start(&scene, "--as $NS");
    watch.counts("app", 0, 1);
    assert!(scene.read("remarks").contains("warning: cannot watch deployments"));
    scene.must(r#"k patch role web --type json -p '[{"op":"add","path":"/rules/0/verbs/-","value":"watch"}]'"#);
    watch.counts("app", 0, 0);

    // Only the ConfigMap's edit is a reason to read anything.
    let reads = || scene.audit_events().iter().filter(|it| it["objectRef"]["name"] == "web").count();
    scene.must(r#"k patch cm c -p '{"data":{"a":"c"}}'"#);
    watch.counts("app", 1, 0);
    let before = reads();
    scene.must(r#"k patch deploy web --subresource status -p '{"status":{"replicas":1}}'"#);
    scene.must(r#"k patch cm c -p '{"data":{"a":"b"}}'"#);
    watch.counts("app", 0, 0);
    assert!(before > 0 && reads() == before);
}

/// A way to the server that is cut when it is dropped.
fn link(scene: &Scene, port: u16) -> (Runtime, u16) {
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(TcpListener::bind(("127.0.0.1", port))).unwrap();
    let (port, server) = (listener.local_addr().unwrap().port(), scene.sandbox.server().replace("https://", ""));
    runtime.spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let mut far = TcpStream::connect(&server).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await });
        }
    });
    (runtime, port)
}

#[test]
fn an_outage_shows_and_ends_even_with_another_token() {
    let scene = Scene::installed(4, "@config c\n@config d");
    scene.must(
        "k create role reader --verb=get,list,watch --resource=secrets,configmaps
         for a in old new; do
           k create sa $a; k create rolebinding $a --role=reader --serviceaccount=$NS:$a; k create token $a > $a
         done
         cp old token; until k auth can-i list secrets --token $(cat new); do sleep 0.05; done",
    );
    let (first, port) = link(&scene, 0);
    scene.write_kubeconfig("linked", |config| {
        config["clusters"][0]["cluster"]["server"] = format!("https://127.0.0.1:{port}").into();
        config["users"][0]["user"] = json!({"tokenFile": scene.folder.join("token")});
    });
    let watch = Watch::start(&scene, "--kubeconfig linked");
    assert!(watch.get("/readyz").starts_with("HTTP/1.1 200"));

    drop(first);
    watch.shows("helmdrift_up 0");
    watch.counts("app", 0, 2);
    assert!(watch.get("/readyz").starts_with("HTTP/1.1 503") && watch.get("/healthz").starts_with("HTTP/1.1 200"));
    scene.must("k delete cm/c sa/old; cp new token; while k get cm --token $(cat old); do sleep 0.2; done");
    let _second = link(&scene, port);
    watch.shows("helmdrift_up 1");
    watch.counts("app", 1, 0);
    assert_eq!(watch.events(1), ["app: ConfigMap c was deleted"]);
}

#[test]
fn an_unreadable_release_is_unchecked() {
    let scene = Scene::installed(4, "@config c");
    let watch = Watch::start(&scene, "");
    scene.must(r#"k patch secret sh.helm.release.v1.app.v1 -p '{"stringData":{"release":"not a release"}}'"#);
    watch.counts("app", 0, 1);
    assert!(watch.get("/metrics").ends_with(&scene.run("drift audit -o prometheus").expect(2, &[]).stdout));
}

#[test]
fn mistakes_end_it_at_once() {
    let scene = Scene::new(4);
    scene.run("drift watch -n $NS-typo").expect(2, &["there is no namespace"]);
    scene.run("drift watch --as $NS").expect(2, &["cannot list the release records"]);
    scene.run("drift watch -o markdown").expect(2, &["text or json"]);
    scene.run("drift watch --listen 127.0.0.1:port").expect(2, &["cannot listen on"]);
    scene.run("drift uninstall app -o prometheus").expect(2, &["only audit"]);
}
