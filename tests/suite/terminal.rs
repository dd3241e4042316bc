//! What reaches a terminal or a CI log, and signals while it is not read.

use std::io::Read;
use std::process::Stdio;

use crate::harness::Scene;

#[test]
fn a_chart_cannot_start_a_ci_command() {
    let scene = Scene::installed(4, "@config c | a: b");
    let text =
        r#""marker\n::error::a\n  ::warning::b\r::notice::c ##[error]d ##vso[task.complete]e ##teamcity[f] \u061c""#;
    let check = |flags: &str| {
        let run = scene.run(&format!("drift upgrade app chart {flags}"));
        let all = run.lacks(&["##[", "##vso[", "##teamcity[", "\u{61c}", "\r"]).to_string();
        assert!(all.contains("marker") && !all.lines().any(|line| line.trim_start().starts_with("::")), "{all}");
    };
    for chart in [format!("@config c | a: {text}"), format!("{{{{ fail {text} }}}}")] {
        scene.chart(&chart);
        for format in ["text", "json", "yaml", "markdown", "junit"] {
            check(&format!("-o {format}"));
        }
        check("-o diff");
    }
}

#[test]
fn a_signal_ends_a_write_to_a_full_pipe() {
    let scene = Scene::new(4);
    let lines = r#"(repeat 20000 "a line of text\n")"#;
    let cases = [
        (format!("@config c | a: {{{{ quote {lines} }}}}"), "", "INT", 130),
        (format!("{{{{ fail {lines} }}}}"), "2>&1", "TERM", 143),
    ];
    for (chart, redirect, signal, status) in cases {
        scene.chart(&chart);
        let script =
            format!("mkdir -p tmp; TMPDIR=tmp exec kubectl-helmdrift upgrade app chart --install -o diff {redirect}");
        let mut child = scene.command(&script).stdout(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdout.take().unwrap();
        pipe.read_exact(&mut [0]).unwrap();
        scene.must(&format!("kill -{signal} {}", child.id()));
        assert_eq!(child.wait().unwrap().code(), Some(status));
        assert_eq!(scene.must("ls -A tmp"), "");
    }
}
