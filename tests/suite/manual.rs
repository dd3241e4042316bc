//! The manual: its generated pages, the commands of its guides, and its links.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Arg, Command};
use itertools::Itertools;
use regex::Regex;

use crate::harness::{Sandbox, Scene};

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn assert_generated(path: &str, text: &str) {
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        std::fs::write(project(path), text).unwrap();
    }
    assert!(std::fs::read_to_string(project(path)).unwrap() == text, "run with INSTA_UPDATE=always to write {path}");
}

#[test]
fn the_json_schema_is_that_of_the_types() {
    assert_generated("docs/report.schema.json", &helmdrift::report::schema());
}

#[test]
fn the_reference_of_flags_is_that_of_the_program() {
    let mut root = helmdrift::cli::command();
    root.build();
    let mut page =
        "# Flags\n\nThis page is generated from the program. `kubectl helmdrift help COMMAND` prints the same.\n"
            .to_owned();
    page += &section("Every command", "", root.get_arguments().filter(|arg| arg.is_global_set()));
    page += &section("-f", "Preview rendered manifests or Flux HelmReleases.\n", own_arguments(&root));
    for command in root.get_subcommands().filter(|command| own_arguments(command).next().is_some()) {
        let about = [command.get_about(), command.get_after_help()].into_iter().flatten();
        let about = about.map(|text| format!("{}.\n", text.to_string().trim_end_matches('.'))).join("");
        page += &section(command.get_name(), &about, own_arguments(command));
    }
    assert_generated("docs/flags.md", &page);
}

fn own_arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    command
        .get_arguments()
        .filter(|arg| !arg.is_global_set() && !matches!(arg.get_long(), Some("help" | "version") if !arg.is_hide_set()))
}

fn section<'a>(title: &str, about: &str, arguments: impl Iterator<Item = &'a Arg>) -> String {
    let (hidden, shown): (Vec<_>, Vec<_>) = arguments.partition(|arg| arg.is_hide_set());
    let mut text = format!("\n## {title}\n\n{about}").trim_end().to_owned() + "\n\n| Argument | Meaning |\n|---|---|\n";
    for arg in shown {
        let short = arg.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
        let defaults = arg.get_default_values().iter().filter(|_| arg.get_action().takes_values());
        let default = defaults.map(|value| format!(" [default: {}]", value.display())).join("");
        text += &format!("| `{short}{arg}` | {}{default} |\n", arg.get_help().unwrap());
    }
    if !hidden.is_empty() {
        let names = hidden.iter().map(|arg| format!("`--{}`", arg.get_long().unwrap())).sorted().collect_vec();
        text += &format!("\nAlso accepted: {}.\n", names.chunks(5).map(|line| line.join(", ")).join(",\n"));
    }
    text
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap();
    let docs = walkdir::WalkDir::new(project("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let pages = docs.chain(["README.md", "CHANGELOG.md"].map(project));
    for page in pages.filter(|path| path.extension().is_some_and(|ending| ending == "md")) {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |anchor: &str| {
                let text = std::fs::read_to_string(&target).unwrap().to_lowercase().replace(['`', ','], "");
                text.lines()
                    .any(|line| line.starts_with('#') && line.replace(' ', "-").ends_with(&format!("#-{anchor}")))
            };
            let is_sound = target.exists() && found.get(2).is_none_or(|anchor| has_heading(anchor.as_str()));
            assert!(is_sound, "{}: {}", page.display(), &found[0]);
        }
    }
}

/// Each command of a page's `sh` blocks, with the status that its comment `# exits N` states, or else 0.
fn commands(page: &str) -> Vec<(String, i32)> {
    let text = std::fs::read_to_string(project(page)).unwrap().replace("\\\n", " ");
    let blocks = text.split("```sh\n").skip(1).flat_map(|rest| rest.split("```").next().unwrap().lines());
    let status = |line: &str| line.split_once("# exits ").map_or(0, |(_, rest)| rest[..1].parse().unwrap());
    let commands = blocks.filter(|line| !line.is_empty()).map(|line| (line.to_owned(), status(line))).collect_vec();
    assert!(!commands.is_empty(), "{page} has no commands");
    commands
}

/// The release `shop` in `prod`, and a change to its values that is not deployed yet.
fn shop(sandbox: &Arc<Sandbox>) -> Scene {
    let scene = Scene::without_namespace(sandbox.clone(), 4);
    scene.write("prod.yaml", "tag: 1.5.0");
    scene.write("helmfile.yaml", "{environments: {prod: {}, staging: {}}}\n---\nreleases: [{name: shop, namespace: prod, chart: ./chart, labels: {tier: web}, values: [prod.yaml]}]");
    scene.write("apps/prod/kustomization.yaml", "{namespace: prod, resources: [shop.yaml]}");
    let chart = "{spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: apps}}}";
    let spec = format!("{{interval: 1h, chart: {chart}, values: {{cache: false}}, releaseName: shop}}");
    scene.write(
        "apps/prod/shop.yaml",
        &Scene::expand(&format!("@object helm.toolkit.fluxcd.io/v2 | HelmRelease | name: shop | spec: {spec}")),
    );
    scene.must(
        "cp -r $PROJECT/scripts/demo-chart chart; cp -r $PROJECT/charts .
         if helm status shop -n prod; then helm uninstall shop -n prod; k delete pvc --all -n prod --wait=false; fi
         helm install shop chart -n prod --create-namespace",
    );
    scene
}

fn follow(scene: &Scene, guide: &str) {
    for (command, status) in commands(&format!("docs/guides/{guide}.md")) {
        let run = if command.contains("helmdrift watch") {
            // It never ends, so it is stopped once it is up.
            let command = command.split('#').next().unwrap().replace(":9090", ":0");
            scene.run(&format!(
                "{command} 2> log & until grep -q Watching log; do kill -0 $!; sleep 0.05; done; kill $!"
            ))
        } else {
            scene.run(&command)
        };
        assert_eq!(run.status, status, "{guide}: {command}\n{run}");
    }
}

#[test]
fn the_commands_of_the_guides_work() {
    let sandbox = Sandbox::start(&["--server-flag=--disable-admission-plugins=StorageObjectInUseProtection"]);
    follow(&shop(&sandbox), "review-an-upgrade");
    follow(&shop(&sandbox), "watch-for-drift");

    let scene = shop(&sandbox);
    scene.must("k scale deployment web --replicas=5 -n prod; k set env deployment/web DEBUG=1 -n prod; k delete service metrics -n prod");
    follow(&scene, "clean-up-after-an-incident");

    let scene = shop(&sandbox);
    crate::flux::create_crds(&scene);
    follow(&scene, "helmfile-and-flux");

    let scene = shop(&sandbox);
    if sandbox.version("KUBERNETES") < vec![1, 30] {
        scene.run("drift rbac --for-serviceaccount ci/helmdrift").expect(2, &["1.30"]);
    } else {
        follow(&scene, "check-pull-requests");
    }
}
