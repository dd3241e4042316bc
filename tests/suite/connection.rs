//! Every kubeconfig that kubectl accepts. Each is also tried with the real kubectl.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::harness::Scene;
use crate::harness::front::{Front, Reply};

fn release() -> Scene {
    Scene::installed(4, "@config c")
}

/// `setup` is shell; `flags` go to kubectl, to the pipe and to `upgrade`.
#[track_caller]
fn works(scene: &Scene, setup: &str, flags: &str) {
    scene.must(&format!("{setup}\nk get cm c {flags}"));
    for (command, end) in
        [("piped", "1 unchanged. Checked 1 release.\n"), ("drift upgrade app chart", "1 unchanged.\n")]
    {
        scene.run(&format!("{setup}\n{command} {flags}")).expect(0, &["revision 1", "no changes.", end]);
    }
}

fn with_user(scene: &Scene, user: Value) {
    scene.write_kubeconfig("conf/user", |config| config["users"][0]["user"] = user);
}

fn with_cluster(scene: &Scene, settings: Value) {
    scene
        .write_kubeconfig("conf/cluster", |config| json_patch::merge(&mut config["clusters"][0]["cluster"], &settings));
}

#[test]
fn several_files_are_merged() {
    let scene = release();
    scene.write("empty", "");
    scene.write("first", "current-context: ''\nusers: [{name: admin, user: {tokenFile: conf/token}}]");
    scene.write("conf/token", "admin-token\n");
    scene.write_kubeconfig("conf/second", |config| {
        config["users"][0]["user"]["token"] = "overruled".into();
        config["clusters"][0]["cluster"]["certificate-authority"] = "../../certs/apiserver.crt".into();
    });
    works(&scene, "export KUBECONFIG=absent:empty:first::conf/second", "");
    works(&scene, "unset KUBECONFIG; mkdir -p .kube; cp kubeconfig .kube/config", "");
}

#[test]
fn flags_override_the_kubeconfig() {
    let scene = release();
    with_user(&scene, json!({"token": "wrong"}));
    scene.run("piped --kubeconfig conf/user").expect(2, &["did not accept the credentials"]).lacks(&["wrong"]);
    works(&scene, "", "--kubeconfig conf/user --token admin-token");
    let server = format!("-n $NS -s {} --token admin-token", scene.sandbox.server());
    works(&scene, "export KUBECONFIG=absent", &format!("{server} --certificate-authority ../certs/apiserver.crt"));
    scene.run(&format!("KUBECONFIG=absent piped {server}")).expect(2, &["cannot reach the cluster", "certificate"]);
    scene.run(&format!("KUBECONFIG=absent piped {server} --insecure-skip-tls-verify")).expect(0, &[]);
    works(
        &scene,
        "k config set-credentials admin --token=wrong; k config set-credentials other --token=admin-token",
        "--user other",
    );
}

#[test]
fn a_mistake_is_an_error_and_never_another_cluster() {
    let scene = release();
    scene.write("broken", "users: [{name: a, user: {token: hunter2-hunter2}}\n");
    for (flags, message) in [
        ("--context typo", "no context named \"typo\""),
        ("--cluster typo", "no cluster named \"typo\""),
        ("--user typo", "no user named \"typo\""),
        ("--kubeconfig absent", "cannot read the kubeconfig absent"),
        ("--kubeconfig broken", "broken is not a valid kubeconfig"),
    ] {
        assert_ne!(scene.run(&format!("k get cm c {flags}")).status, 0);
        scene.run(&format!("piped {flags}")).expect(2, &[message]).lacks(&["hunter2"]);
    }
    scene.run("HELM_KUBECONTEXT=typo drift upgrade app chart").expect(2, &["no context named"]);
    scene.run("KUBECONFIG=absent piped").expect(2, &["no cluster is configured"]);
}

#[test]
fn client_certificates_of_every_kind_work() {
    let scene = release();
    with_user(&scene, json!({"client-certificate": "me.crt", "client-key": "me.key"}));
    for (key, version) in [
        ("genrsa 2048", "-x509v1"),
        ("genrsa -traditional 2048", "-x509"),
        ("ecparam -genkey -name prime256v1", "-x509"),
    ] {
        scene.must(&format!(
            "openssl {key} > conf/me.key
             openssl req -config /dev/null -new {version} -key conf/me.key -subj /O=system:masters/CN=me -CA ../ca.crt -CAkey ../ca.key -out conf/me.crt
             openssl x509 -in conf/me.crt -text | grep 'Version: {}'",
            if version == "-x509v1" { 1 } else { 3 }
        ));
        works(&scene, "", "--kubeconfig conf/user");
    }
    works(&scene, "k config view --kubeconfig conf/user --flatten > flat", "--kubeconfig flat");
}

fn with_exec_plugin(scene: &Scene, tokens: &str) {
    let credential =
        r#"{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"%s"}}"#;
    scene.write("conf/login", &format!("#!/bin/sh\ncat >/dev/null; echo \"$PROMPT\" >&2; echo >> runs\nprintf '{credential}' $(echo {tokens} | cut -d, -f$(($(wc -l < runs))))"));
    scene.must("chmod +x conf/login");
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "./login", "interactiveMode": "IfAvailable", "env": [{"name": "PROMPT", "value": "Open this link"}]});
    with_user(scene, json!({"exec": exec}));
}

#[test]
fn an_exec_plugin_runs_once_and_leaves_stdin_alone() {
    let scene = release();
    with_exec_plugin(&scene, "admin-token");
    for command in ["k get cm c", "piped", "drift upgrade app chart"] {
        scene.run(&format!("rm -f runs; {command} --kubeconfig conf/user")).expect(0, &["Open this link"]);
        assert_eq!(scene.read("runs"), "\n", "{command}");
    }
    with_user(
        &scene,
        json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "absent-login", "installHint": "Install it first"}}),
    );
    scene.run("piped --kubeconfig conf/user").expect(2, &["absent-login", "Install it first"]);
}

#[test]
fn entries_may_be_as_loose_as_kubectl_allows() {
    let scene = release();
    let wrapped = scene.must("openssl base64 < ../certs/apiserver.crt");
    scene.write_kubeconfig("loose", |config| {
        let cluster = json!({"certificate-authority": "", "certificate-authority-data": wrapped, "extensions": [{"name": "a"}]});
        json_patch::merge(&mut config["clusters"][0]["cluster"], &cluster);
        config["users"][0]["user"] = json!({"token": "admin-token", "exec": null, "as-groups": null, "client-key": "absent"});
        for (list, unused) in [
            ("contexts", json!([{"name": "a", "context": {"user": "admin"}}, {"context": {"cluster": null}}])),
            ("clusters", json!([{"name": "a", "cluster": null}, {"cluster": {}}])),
            ("users", json!([{"name": "a", "user": {"exec": {"env": [{"name": "A", "value": null}], "interactiveMode": ""}}}, {"name": null}, {"name": "b", "user": {"auth-provider": {"config": null}}}])),
        ] {
            config[list].as_array_mut().unwrap().extend(unused.as_array().unwrap().clone());
        }
    });
    works(&scene, "", "--kubeconfig loose");
    works(&scene, "sed 's/,\"/,\\n\\t\"/g' loose > tabs", "--kubeconfig tabs");
}

#[test]
fn an_exec_plugin_is_told_what_kubectl_tells_it_and_may_issue_a_certificate_in_yaml() {
    let scene = release();
    scene.must(
        "openssl req -config /dev/null -x509 -newkey rsa:2048 -nodes -subj /O=system:masters/CN=me -CA ../ca.crt -CAkey ../ca.key -keyout me.key -out me.crt",
    );
    scene.write(
        "conf/login",
        r#"#!/bin/sh
echo "$KUBERNETES_EXEC_INFO" >> told
printf 'apiVersion: client.authentication.k8s.io/v1\nkind: ExecCredential\nstatus:\n  token: ""\n'
echo '  clientCertificateData: |'; sed 's/^/    /' me.crt
echo '  clientKeyData: |'; sed 's/^/    /' me.key"#,
    );
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "./login", "interactiveMode": "Never", "provideClusterInfo": true});
    with_user(&scene, json!({"exec": exec}));
    works(&scene, "chmod +x conf/login", "--kubeconfig conf/user");
    let mut told: Vec<Value> = scene.read("told").lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    assert_eq!(told.len(), 3, "once for each command, and never for Helm");
    told[0]["spec"]["cluster"].as_object_mut().unwrap().retain(|_, value| !value.is_null());
    assert_eq!(told[0], told[2]);
}

#[test]
fn kuberc_decides_which_plugin_may_run() {
    let scene = release();
    with_exec_plugin(&scene, "admin-token");
    let kuberc = |policy: &str| {
        format!("apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\ncredentialPluginPolicy: {policy}")
    };
    let allowing = |entry: &str| kuberc(&format!("Allowlist\ncredentialPluginAllowlist: [{entry}]"));
    let login = scene.folder.join("conf/login").canonicalize().unwrap();
    let check = |setup: &str, flags: &str, error: Option<&str>| {
        let run = scene.run(&format!("rm -f runs; {setup} drift upgrade app chart --kubeconfig conf/user {flags}"));
        run.expect(if error.is_some() { 2 } else { 0 }, error.as_slice());
        assert_eq!(scene.folder.join("runs").exists(), error.is_none());
    };
    for (text, error) in [
        (kuberc("AllowAll"), None),
        (allowing(&format!("{{command: {}}}", login.display())), None),
        (allowing("{name: login}"), Some("is not allowed")),
        (allowing("{command: conf/../conf/login}"), Some("needs one command")),
        (kuberc("Allowlist"), Some("must be AllowAll")),
        (kuberc("DenyAll"), Some("is not allowed")),
    ] {
        scene.write(".kube/kuberc", &text);
        check("", "", error);
    }
    scene.write("by-name", &allowing("{name: login}"));
    check("PATH=$(pwd -P)/conf:$PATH", "--kuberc by-name", None);
    check("KUBERC=off", "", None);
    check("KUBERC=absent", "", Some("cannot read the kuberc absent"));
    // With a token, neither helmdrift nor Helm needs the plugin.
    scene.must("rm -f runs; drift upgrade app chart --kubeconfig conf/user --token admin-token; test ! -e runs");
}

#[test]
fn newer_flags_hold_for_helms_requests_too() {
    let scene = release();
    let (sender, extras) = mpsc::channel();
    let _front = Front::start(&scene, move |request| {
        let values =
            request.headers().get_all("impersonate-extra-example.com%2fscope").iter().cloned().collect::<Vec<_>>();
        let _ = sender.send((request.headers()["user-agent"].as_bytes().starts_with(b"Helm/"), values));
        Reply::Forward
    });
    let flags =
        "--as me --as-group system:masters --as-user-extra example.com/scope=a=b --as-user-extra example.com/scope=c";
    scene.must(&format!("drift upgrade app chart --kubeconfig front {flags}"));
    let extras: Vec<_> = extras.try_iter().collect();
    assert!(extras.iter().any(|(is_helm, _)| *is_helm));
    assert!(extras.iter().all(|(_, values)| values == &["a=b", "c"]), "{extras:?}");

    // Only the proxy leads from this closed port to the server.
    let (proxy, _connections) = start_proxy(&scene);
    scene.must(&format!("drift upgrade app chart --server https://127.0.0.1:1 --proxy-url http://{proxy}"));
}

#[test]
fn helms_kubeconfig_holds_no_credential_and_only_reads() {
    let scene = release();
    scene.write(
        "wrapper",
        r#"#!/bin/sh
[ "$1" = upgrade ] || exec helm "$@"
{ cat "$KUBECONFIG"; env; } > given
kubectl get cm c -o name > read
kubectl delete cm c > written 2>&1
kubectl get cm c --server "$(grep -o 'http://[0-9.:]*' "$KUBECONFIG")" > guessed 2>&1
exec helm "$@""#,
    );
    scene.must("chmod +x wrapper; HELM_BIN=./wrapper drift upgrade app chart; k get cm c");
    assert!(!scene.read("given").contains("admin-token"));
    assert_eq!(scene.read("read"), "configmap/c\n");
    assert!(scene.read("written").contains("Forbidden") && scene.read("guessed").contains("Forbidden"));
}

#[test]
fn a_token_that_expires_half_way_is_renewed() {
    let scene = release();
    with_exec_plugin(&scene, "short-lived,admin-token");
    let requests = AtomicUsize::new(0);
    let front = Front::start(&scene, move |request| {
        if requests.fetch_add(1, Ordering::Relaxed) < 3 {
            request.headers_mut().insert("authorization", "Bearer admin-token".parse().unwrap());
        }
        Reply::Forward
    });
    scene.run(&format!("piped --kubeconfig conf/user -s {}", front.url)).expect(0, &["no changes"]);
    assert_eq!(scene.read("runs"), "\n\n");
}

#[test]
fn front_ends_work() {
    let scene = release();
    // Self-signed, marked as a CA, and for another name than the address.
    scene.must("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=gate -addext subjectAltName=DNS:gate.example.com -keyout gate.key -out gate.crt");
    let front = Front::with(&scene, &["http/1.1"], scene.folder.join("gate"), |request| {
        let Some(rest) = request.uri().path_and_query().unwrap().as_str().strip_prefix("/k8s/c-1") else {
            return Reply::Status(404);
        };
        *request.uri_mut() = rest.parse().unwrap();
        Reply::Forward
    });
    with_cluster(
        &scene,
        json!({"server": format!("{}/k8s/c-1", front.url), "certificate-authority": "../gate.crt", "tls-server-name": "gate.example.com"}),
    );
    works(&scene, "", "--kubeconfig conf/cluster");
    scene.run("piped --kubeconfig conf/cluster --tls-server-name other.example.com").expect(2, &["certificate"]);
    scene
        .run(&format!("piped --kubeconfig conf/cluster --tls-server-name gate.example.com -s {}", front.url))
        .expect(2, &[]);
}

/// An HTTP or SOCKS proxy that leads every connection to the sandbox, and tells of each.
fn start_proxy(scene: &Scene) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let upstream = scene.sandbox.server().trim_start_matches("https://").to_owned();
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().map(Result::unwrap) {
            let mut reader = BufReader::new(client.try_clone().unwrap());
            let greeting = if reader.fill_buf().unwrap()[0] == 5 {
                for reply in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
                    assert!(reader.read(&mut [0; 512]).unwrap() > 0);
                    client.write_all(reply).unwrap();
                }
                "socks".to_owned()
            } else {
                let head: Vec<_> =
                    reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                head.join("\n")
            };
            let _ = sender.send(greeting);
            let mut server = TcpStream::connect(&upstream).unwrap();
            let mut from_server = server.try_clone().unwrap();
            std::thread::spawn(move || std::io::copy(&mut reader, &mut server));
            std::thread::spawn(move || std::io::copy(&mut from_server, &mut client));
        }
    });
    (address, receiver)
}

#[test]
fn proxies_are_chosen_as_kubectl_does() {
    let scene = release();
    let (proxy, connections) = start_proxy(&scene);
    works(&scene, &format!("export HTTPS_PROXY=http://{proxy}"), "");
    assert_eq!(connections.try_iter().count(), 0, "loopback is never proxied");

    // The proxy is what resolves this name, which the server's certificate has.
    with_cluster(&scene, json!({"server": "https://kubernetes.default.svc"}));
    works(&scene, &format!("export HTTPS_PROXY=me:pass@{proxy} NO_PROXY=example.com,"), "--kubeconfig conf/cluster");
    let heads: Vec<_> = connections.try_iter().collect();
    assert!(
        heads.len() > 2
            && heads
                .iter()
                .all(|head| head.starts_with("CONNECT kubernetes.default.svc:443")
                    && head.contains("Basic bWU6cGFzcw==")),
        "{heads:?}"
    );

    for scheme in ["http", "socks5"] {
        with_cluster(&scene, json!({"proxy-url": format!("{scheme}://{proxy}")}));
        scene.must("k get cm c --kubeconfig conf/cluster");
        assert!(connections.try_iter().count() > 0);
        scene.must("NO_PROXY='*' piped --kubeconfig conf/cluster");
        assert_eq!(connections.try_iter().count(), 1);
    }
}

#[test]
fn only_the_api_groups_in_use_are_needed() {
    let scene = release();
    let front = Front::start(&scene, |request| {
        if request.uri().path().starts_with("/apis") { Reply::Status(503) } else { Reply::Forward }
    });
    scene.run("piped --kubeconfig front").expect(0, &["no changes"]);
    assert!(front.log.lock().unwrap().iter().all(|(request, _)| !request.contains("/apis")));
}

#[test]
fn an_old_server_is_refused() {
    let scene = release();
    let old = json!({"gitVersion": "v1.28.9-eks-1"});
    let _front = Front::start(&scene, move |request| {
        if request.uri().path() == "/version" { Reply::Json(old.clone()) } else { Reply::Forward }
    });
    scene.run("piped --kubeconfig front").expect(2, &["v1.28.9-eks-1", "1.29 or later"]);
}
