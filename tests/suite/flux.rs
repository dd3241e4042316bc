//! HelmReleases in the input, without a controller. `tests/flux` holds the predictions against the real one.

use std::sync::Once;

use crate::harness::Scene;
use crate::harness::registry::Registry;

const CHART: &str = "@config {{ .Release.Name }} | text: '{{ .Values.text }}', version: '{{ .Chart.Version }}'
{{ if .Values.keep }}
@claim data | 1Gi
{{ end }}";
const FROM_REPOSITORY: &str =
    "chart: {spec: {chart: chart, version: 1.x, sourceRef: {kind: HelmRepository, name: charts}}}";
const APPLY: &str = "k apply --server-side --field-manager=kustomize-controller -f input.yaml";

fn scene(helm: u8) -> Scene {
    static CRDS: Once = Once::new();
    let scene = Scene::new(helm);
    CRDS.call_once(|| create_crds(&scene));
    scene.chart(CHART);
    Registry::publish(&scene, "1.0.0");
    scene
}

pub fn create_crds(scene: &Scene) {
    let crd = |(group, version, kind, plural)| {
        let schema = "{openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}";
        format!(
            "@object apiextensions.k8s.io/v1 | CustomResourceDefinition | name: {plural}.{group}.toolkit.fluxcd.io | \
                 spec: {{group: {group}.toolkit.fluxcd.io, scope: Namespaced, names: {{kind: {kind}, plural: {plural}}}, \
                 versions: [{{name: {version}, served: true, storage: true, schema: {schema}}}]}}\n"
        )
    };
    let kinds = [
        ("helm", "v2", "HelmRelease", "helmreleases"),
        ("source", "v1", "HelmRepository", "helmrepositories"),
        ("source", "v1", "OCIRepository", "ocirepositories"),
        ("kustomize", "v1", "Kustomization", "kustomizations"),
    ];
    scene.write("crds.yaml", &Scene::expand(&kinds.map(crd).concat()));
    scene.must("k apply -f crds.yaml; until k get helmreleases,helmrepositories,ocirepositories,kustomizations; do sleep 0.1; done");
}

fn release(name: &str, spec: &str) -> String {
    format!("@object helm.toolkit.fluxcd.io/v2 | HelmRelease | name: {name} | spec: {{{spec}}}\n")
}

fn source(kind: &str, spec: &str) -> String {
    format!("@object source.toolkit.fluxcd.io/v1 | {kind} | name: charts | spec: {{{spec}}}\n")
}

fn repository(registry: &Registry) -> String {
    source("HelmRepository", &format!("url: 'http://{}'", registry.host))
}

fn input(scene: &Scene, parts: &[&str]) {
    scene.write("input.yaml", &Scene::expand(&parts.concat()));
}

#[test]
fn new_values_that_delete_a_volume_fail_the_check_without_a_conflict() {
    let scene = scene(4);
    let repository = repository(&Registry::start(&scene, false));
    let with = |keep| release("app", &format!("{FROM_REPOSITORY}, values: {{keep: {keep}}}"));
    input(&scene, &[&repository, &with(true)]);
    scene.must(&format!(
        "helm install app chart --set keep=true; {APPLY}
         sed 's/name: app,/name: app, labels: {{kustomize.toolkit.fluxcd.io\\/name: apps}},/' input.yaml >held.yaml
         {}",
        APPLY.replace("input", "held")
    ));
    input(&scene, &[&repository, &with(false)]);
    let run = scene.run("drift -f input.yaml --fail-on destroy").expect(1, &[]);
    crate::snapshot!(scene, "flux", run);
}

#[test]
fn releases_come_in_order_and_share_one_download() {
    let scene = scene(3);
    let registry = Registry::start(&scene, false);
    let first = release("a", &format!("{FROM_REPOSITORY}, dependsOn: [{{name: b}}]"));
    input(&scene, &[&repository(&registry), &first, &release("b", FROM_REPOSITORY)]);
    let report = scene.run("drift -f input.yaml").expect(1, &[]).stdout;
    assert!(report.find("ConfigMap b").unwrap() < report.find("ConfigMap a").unwrap(), "{report}");
    assert_eq!(*registry.log.lock().unwrap(), ["GET /index.yaml ", "GET /chart-1.0.0.tgz "]);
}

#[test]
fn credentials_go_only_to_the_address_that_the_cluster_knows() {
    let scene = scene(4);
    scene.must("k create secret generic login --from-literal=username=me --from-literal=password=Zq81xKpw");
    let by_reference = "chartRef: {kind: OCIRepository, name: charts}";
    for (kind, url, chart) in
        [("HelmRepository", "http://HOST", FROM_REPOSITORY), ("OCIRepository", "oci://HOST/chart", by_reference)]
    {
        let [known, other] = [(); 2].map(|()| Registry::start(&scene, true));
        let write = |registry: &Registry| {
            let url = url.replace("HOST", &registry.host);
            let spec = format!("url: '{url}', insecure: true, ref: {{tag: 1.0.0}}, secretRef: {{name: login}}");
            input(&scene, &[&source(kind, &spec), &release("app", chart)]);
        };
        let logins = |registry: &Registry| {
            let log = registry.log.lock().unwrap();
            assert!(!log.is_empty());
            log.iter().filter(|line| line.contains("Basic bWU6WnE4MXhLcHc=")).count()
        };
        write(&known);
        scene.run("drift -f input.yaml").expect(2, &["no credentials were sent"]);
        assert_eq!(logins(&known), 0);
        scene.run(&format!("{APPLY}; drift -f input.yaml")).expect(1, &["ConfigMap app"]).lacks(&["Zq81xKpw"]);
        assert!(logins(&known) > 0);
        write(&other);
        scene.run("drift -f input.yaml").expect(2, &["no credentials were sent"]);
        assert_eq!(logins(&other), 0);
    }
}

#[test]
fn values_from_a_secret_are_masked_before_and_after() {
    let scene = scene(4);
    let spec = format!("{FROM_REPOSITORY}, valuesFrom: [{{kind: Secret, name: values}}]");
    input(&scene, &[&repository(&Registry::start(&scene, false)), &release("app", &spec)]);
    scene.must(
        "helm install app chart --set 'text=walrus' --set gone=plover
         k create secret generic values --from-literal=values.yaml='{text: yak, unread: 4711}'",
    );
    let formats = "-o text -o json=j -o markdown=m -o junit=u -o diff=d";
    let run = scene.run(&format!("drift -f input.yaml {formats} || cat j m u d"));
    run.expect(0, &["data.text", "(secret "]).lacks(&["walrus", "plover", "yak", "4711"]);
    scene.run("drift -f input.yaml --show-secrets").expect(1, &["walrus", "yak"]);
}

#[test]
fn a_chart_from_git_comes_from_the_checkout_with_its_values_files() {
    let scene = scene(4);
    let chart = |path: &str, more: &str| {
        let spec = format!("chart: {{spec: {{chart: {path}, sourceRef: {{kind: GitRepository, name: git}}, {more}}}}}");
        input(&scene, &[&release("app", &spec)]);
    };
    scene.write("prod.yaml", "text: from-the-file");
    scene.must("mkdir .git elsewhere; cp -r chart elsewhere/moved");
    chart("./chart", "valuesFiles: [prod.yaml]");
    scene.run("cd elsewhere; drift -f ../input.yaml -o diff").expect(1, &["from-the-file", "1.0.0+1"]);
    chart("moved", "");
    scene.run("drift -f input.yaml --checkout git=elsewhere").expect(1, &["ConfigMap app"]);
    chart("../chart", "");
    scene.run("drift -f input.yaml --checkout elsewhere").expect(2, &["outside the checkout"]);
    chart("chart", "");
    scene
        .run("helm install app chart; echo '#' >>chart/templates/all.yaml; drift -f input.yaml")
        .expect(2, &["raise the version"]);
}

#[test]
fn a_variable_is_text_where_the_kustomization_substitutes_nothing() {
    let scene = scene(4);
    let repository = repository(&Registry::start(&scene, false));
    let kustomization = "@object kustomize.toolkit.fluxcd.io/v1 | Kustomization | name: apps | spec: {prune: true}\n";
    input(&scene, &[kustomization, &release("app", FROM_REPOSITORY)]);
    scene.must(&format!("{APPLY}; k label helmrelease app kustomize.toolkit.fluxcd.io/{{name=apps,namespace=$NS}}"));
    input(&scene, &[&repository, &release("app", &format!("{FROM_REPOSITORY}, values: {{text: '${{HOME}}'}}"))]);
    scene.run("drift -f input.yaml").expect(1, &["ConfigMap app"]);
    scene.must(r#"k patch kustomization apps --type=merge -p '{"spec":{"postBuild":{}}}'"#);
    scene.run("drift -f input.yaml").expect(2, &["${HOME}"]);
}

#[test]
fn what_cannot_be_followed_never_reads_as_unchanged() {
    let scene = scene(4);
    let with = |more: &str| format!("{FROM_REPOSITORY}, {more}");
    let table = [
        (with("values: {a: '${domain}'}"), "it has the variable ${domain}"),
        (with("valuesFrom: [{kind: Secret, name: sealed}]"), "the Secret sealed is encrypted with SOPS"),
        (with("valuesFrom: [{kind: ConfigMap, name: absent}]"), "the ConfigMap absent in"),
        (with("kubeConfig: {secretRef: {name: far}}"), "its kubeConfig makes it deploy to another cluster"),
        (with("dependsOn: [{name: r4}]"), "its dependsOn leads into a cycle"),
        (with("valuesFrom: 7"), "invalid type"),
        (FROM_REPOSITORY.replace("HelmRepository", "Bucket"), "helmdrift reads charts from"),
        (FROM_REPOSITORY.replace("1.x", "9.x"), "cannot get its chart"),
    ];
    let releases: String = table.iter().enumerate().map(|(at, (spec, _))| release(&format!("r{at}"), spec)).collect();
    let sealed = "@secret sealed | data: {values.yaml: 'ENC[AES256_GCM,data:x]'}, sops: {version: '3'}\n";
    input(&scene, &[&repository(&Registry::start(&scene, false)), sealed, &releases]);
    let reasons = table.iter().enumerate().map(|(at, (_, why))| format!("the HelmRelease r{at}: {why}"));
    let reasons: Vec<_> = reasons.collect();
    scene
        .run("drift -f input.yaml")
        .expect(2, &Vec::from_iter(reasons.iter().map(String::as_str)))
        .lacks(&["rejected"]);
}
