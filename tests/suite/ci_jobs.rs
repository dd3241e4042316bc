//! The GitHub action and the GitLab job, against a mock of their APIs.

use helmdrift::manifest::yaml;
use serde_json::Value;

use crate::harness::forge::Forge;
use crate::harness::{Run, Scene};

const ARCHIVE: &str = concat!("helmdrift-", env!("CARGO_PKG_VERSION"), "-linux-amd64.tar.gz");

/// The release `shop` is installed, and a release of helmdrift is published.
fn start() -> (Scene, Forge) {
    let scene = Scene::new(4);
    scene.chart("@config c | a: '{{ .Values.a }}'");
    scene.write("prod.yaml", "a: old");
    // The real program would take seconds to pack.
    scene.write("kubectl-helmdrift", "#!/bin/sh\nenv > environment; exec kubectl-helmdrift \"$@\"");
    scene.write("event.json", r#"{"pull_request": {"number": 7}}"#);
    scene.must(&format!(
        "helm install shop chart -f prod.yaml; chmod +x kubectl-helmdrift; mkdir dist
         tar -czf dist/{ARCHIVE} kubectl-helmdrift -C $PROJECT/scripts post-report; cd dist; sha256sum * > checksums.txt"
    ));
    let forge = Forge::start(&scene);
    (scene, forge)
}

/// Runs the step of `action.yml`. `inputs` take the place of the defaults.
fn action(scene: &Scene, forge: &Forge, args: &str, inputs: &[(&str, &str)]) -> Run {
    let step = yaml::load(include_str!("../../action.yml")).unwrap()[0]["runs"]["steps"][0].clone();
    let given = |expression: &Value| match expression.as_str().unwrap().trim_matches(['$', '{', '}', ' ']) {
        name if let Some((_, value)) = inputs.iter().find(|(input, _)| *input == name) => value,
        "inputs.args" => args,
        "inputs.token" => "t0ken",
        "inputs.comment-id" => "plan",
        "github.action_repository || github.repository" => "makers/helmdrift",
        other => panic!("no value for {other}"),
    };
    let mut command = scene.command(&format!(
        "export GITHUB_ACTION_PATH=$PROJECT GITHUB_SERVER_URL={0} GITHUB_API_URL={0}/api GITHUB_REPOSITORY=team/shop \
           GITHUB_EVENT_PATH=event.json GITHUB_OUTPUT=output GITHUB_PATH=path GITHUB_STEP_SUMMARY=summary \
           RUNNER_TEMP=$PWD RUNNER_OS=Linux RUNNER_ARCH=X64
         rm -f output summary; {1}",
        forge.url,
        step["run"].as_str().unwrap()
    ));
    command.envs(step["env"].as_object().unwrap().iter().map(|(name, expression)| (name, given(expression))));
    let run = Run::of(command);
    assert_eq!(scene.read("output"), format!("status={}\n", run.status), "{run}");
    run
}

#[test]
fn the_action_keeps_one_comment_and_the_summary_up_to_date() {
    let (scene, forge) = start();
    let shows = |text: &str| {
        let posted = forge.posted();
        assert!(posted.len() == 1 && posted[0].contains(text), "no {text:?} in {posted:#?}");
        assert_eq!(scene.read("summary").trim_end(), posted[0]);
    };
    (0..120).for_each(|_| forge.add_comment_of_stranger("Looks good"));
    action(&scene, &forge, "upgrade shop chart\n --set 'a=$(touch x) *'", &[]).expect(1, &["1 to change"]);
    shows("+ $(touch x) *");
    assert!(!scene.read("environment").contains("t0ken"));

    // A quote of our comment comes first, and is not ours to edit.
    forge.comments.lock().unwrap()[0]["body"] = forge.posted()[0].clone().into();
    action(&scene, &forge, "audit", &[]).expect(0, &[]);
    shows("Found no drift");
    action(&scene, &forge, "upgrade absent chart", &[]).expect(3, &[]);
    shows("would fail");
    action(&scene, &forge, "audit --context absent", &[]).expect(2, &[]);
    shows("no context named");
    for mistake in ["audit --no-such-flag", "audit 'open", ""] {
        action(&scene, &forge, "audit", &[]).expect(0, &[]);
        action(&scene, &forge, mistake, &[]).expect(2, &["error: "]);
        shows("Could not check");
    }

    action(&scene, &forge, "version", &[]).expect(0, &["helmdrift "]);
    action(&scene, &forge, "audit", &[("inputs.comment-id", "other")]).expect(0, &[]);
    assert_eq!(forge.posted().len(), 2);
}

#[test]
fn the_action_runs_no_archive_with_a_wrong_checksum() {
    let (scene, forge) = start();
    scene.must(&format!("echo >> dist/{ARCHIVE}"));
    action(&scene, &forge, "audit", &[]).expect(2, &["does not have the checksum"]);
    assert!(!scene.folder.join("environment").exists());
    assert!(forge.posted()[0].contains("Could not check"));
}

#[test]
fn a_token_that_may_not_comment_leaves_the_result_as_it_is() {
    let (scene, forge) = start();
    action(&scene, &forge, "audit", &[("inputs.token", "of-a-fork")])
        .expect(0, &["could not post"])
        .lacks(&["of-a-fork"]);
    action(&scene, &forge, "audit", &[("inputs.token", "")]).expect(0, &[]).lacks(&["could not post"]);
    scene.write("event.json", "{}");
    action(&scene, &forge, "audit", &[]).expect(0, &[]).lacks(&["could not post"]);
    assert!(forge.posted().is_empty() && scene.read("summary").contains("Found no drift"));
}

#[test]
fn the_gitlab_job_keeps_one_note_up_to_date() {
    let (scene, forge) = start();
    let job = yaml::load(include_str!("../../docs/ci/gitlab.yaml")).unwrap()[0]["helmdrift"].clone();
    let lines = |key: &str| Vec::from_iter(job[key].as_array().unwrap().iter().filter_map(Value::as_str)).join("\n");
    let variable = |name: &str| job["variables"][name].as_str().unwrap();
    let variables = format!(
        "export GITLAB_CI=true CI_API_V4_URL={}/api/v4 CI_MERGE_REQUEST_PROJECT_ID=3 CI_MERGE_REQUEST_IID=7 \
           CI_JOB_NAME=helmdrift HELMDRIFT_TOKEN=t0ken DOWNLOADS={} ARCHIVE={}\n",
        forge.url,
        variable("DOWNLOADS").replace("https://github.com/OWNER", &format!("{}/makers", forge.url)),
        variable("ARCHIVE")
    );
    for (chart, status, text) in [("@config c | a: new", 0, "+ new"), ("{{ fail \"broken\" }}", 3, "would fail")] {
        scene.chart(chart);
        let script = lines("script").replace("-n prod", "-n $NS");
        scene.run(&format!("{variables}rm -rf .helmdrift\n{script}")).expect(status, &[]);
        scene.must(&format!("{variables}{}", lines("after_script")));
        let posted = forge.posted();
        assert!(posted.len() == 1 && posted[0].contains(text), "{posted:#?}");
    }
    assert!(!scene.read("environment").contains("t0ken"));
}
