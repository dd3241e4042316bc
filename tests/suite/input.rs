//! Files as people save them, and input that is not a manifest.

use std::io::Write;

use base64::prelude::*;

use crate::harness::Scene;
use crate::snapshot;

#[test]
fn windows_files_give_the_clean_result() {
    let scene = Scene::installed(
        4,
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  text: |\n    größe\n    zwei\n",
    );
    let clean = scene.must("helm template app chart").replace("zwei", "drei");
    let crlf = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| crlf.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let report = |bytes: &[u8]| {
        std::fs::write(scene.folder.join("saved.yaml"), bytes).unwrap();
        scene.run("drift -f saved.yaml -o json").expect(1, &[r"größe\ndrei\n"]).stdout
    };
    for saved in [crlf.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(report(&saved), report(clean.as_bytes()));
    }
}

#[test]
fn what_is_no_manifest_gets_one_clear_message() {
    let scene = Scene::installed(4, "@config c");
    scene.write("values.yaml", "replicas: 3\n");
    let commands = [
        "true | drift -f -",
        "printf -- '---\\n# Source: chart/templates/empty.yaml\\n' | drift -f -",
        "drift -f values.yaml",
        "drift -f chart/Chart.yaml",
        "drift -f chart",
        "drift -f absent.yaml",
        "printf 'apiVersion: v1\\nkind: ConfigMap\\n' | drift -f -",
        "printf 'apiVersion: v1\\nkind: ConfigMap\\nmetadata: {name: 7}' | drift -f -",
        "printf 'apiVersion: v1\\nmetadata:\\n  name: {{ .Values.name }}' | drift -f -",
        "printf 'a: 1\\n\\tb: 2' | drift -f -",
        "echo 'Error: it failed' | drift -f -",
        "echo '[1]' | drift -f -",
        "printf 'name: gr\\366sse' | drift -f -",
        "piped --ignore spec.replicas",
        "piped --server https://127.0.0.1:1",
    ];
    let transcript = commands.map(|command| format!("$ {command}\n{}", scene.run(command).expect(2, &[]).stderr));
    snapshot!(scene, "bad_input", transcript.concat().replace(" (os error 111)", "").replace(" (os error 61)", ""));
}

#[test]
fn input_past_a_limit_is_refused_in_little_memory() {
    let scene = Scene::installed(4, "@config c");
    let limited = |command: &str| {
        scene.run(&format!("if [ $(uname) = Linux ]; then ulimit -d 262144; fi; set +o pipefail; {command}"))
    };
    limited("yes 'a: b' | drift -f -").expect(2, &["larger than the limit of 64 MiB"]);
    limited("yes '[' | head -n 1000000 | drift -f -").expect(2, &["nested more than 100 levels"]);
    let level = |n: usize| format!("a{}: &a{} {{x: *a{n}, y: *a{n}, z: *a{n}}}\n", n + 1, n + 1);
    scene.write("bomb.yaml", &("a0: &a0 x\n".to_owned() + &(0..40).map(level).collect::<String>()));
    limited("drift -f bomb.yaml").expect(2, &["aliases expand to more than 32 MiB"]);

    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:";
    let json = r#"{"apiVersion": "v1", "kind": "List", "items": [{"data": ["#;
    for large in [
        format!("{head}\n{}", "- a: 1\n".repeat(500_000)),
        format!("{head} &anchor\n{}", "- a: 1\n".repeat(500_000)),
        format!("{json}{}1]}}]}}", r#"{"a":1},"#.repeat(600_000)),
    ] {
        scene.write("large.yaml", &large);
        limited("drift -f large.yaml").expect(2, &["larger than the 3 MiB that an API server accepts"]);
    }

    let manifest = scene.read("large.yaml");
    let release = serde_json::json!({"version": 1, "info": {"status": "deployed"}, "manifest": manifest});
    for (content, error) in [
        (release.to_string().into_bytes(), "larger than the 3 MiB that an API server accepts"),
        (vec![b' '; 65 << 20], "unpacks to more than the limit of 64 MiB"),
    ] {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        packer.write_all(&content).unwrap();
        let record = serde_json::json!({"stringData": {"release": BASE64_STANDARD.encode(packer.finish().unwrap())}});
        scene.write("record.json", &record.to_string());
        scene.must("k patch secret sh.helm.release.v1.app.v1 --patch-file record.json");
        limited("drift audit").expect(2, &[error]);
    }
}

#[test]
fn a_name_cannot_change_the_request() {
    let scene = Scene::new(4);
    for name in ["x?dryRun=&a=", "x#", "../secrets/x", "..", "a b%2F"] {
        scene.write("name.yaml", &Scene::expand(&format!("@config '{name}'")));
        assert!(scene.run("drift -f name.yaml").status >= 2, "{name}");
    }
    assert_eq!(scene.must("k get cm,secrets -o name"), "");
}
