//! The translation from a HelmRelease to an upgrade.

use serde_json::{Value, json};

use super::address::Address;
use super::charts::with_build_metadata;
use super::objects::unresolved_variable;
use super::spec::HelmRelease;
use super::{order, reconcile, values};
use crate::helm::{History, Record, ReleaseState};
use crate::manifest::{self, yaml};
use crate::plan::CrdPolicy;

fn parse(text: &str) -> Value {
    yaml::load(text).unwrap().remove(0)
}

fn release(spec: &str) -> HelmRelease {
    HelmRelease::of(&parse(&format!("{{metadata: {{name: app}}, spec: {{{spec}}}}}")), "flux").unwrap()
}

#[test]
fn the_name_and_the_namespaces() {
    let long = format!("targetNamespace: {}", "n".repeat(50));
    for (spec, expected) in [
        ("releaseName: null", "app in flux, stored in flux"),
        ("targetNamespace: prod", "prod-app in prod, stored in flux"),
        ("targetNamespace: prod, releaseName: shop, storageNamespace: prod", "shop in prod, stored in prod"),
        (&long, &format!("{}-b85b045c943f in {}, stored in flux", "n".repeat(40), "n".repeat(50))),
    ] {
        let (target, storage) = (release(spec).target(), release(spec).storage());
        assert_eq!(format!("{} in {}, stored in {}", target.name, target.namespace, storage.namespace), expected);
    }
}

#[test]
fn the_flags_follow_the_action_and_the_last_revision() {
    // Whether the last revision was server-side, and the spec; what is on.
    for (last, spec, expected) in [
        (None, "", "server-side force-conflicts take-ownership wait reset-values"),
        (
            None,
            "install: {serverSideApply: false, disableWait: true, crds: Skip}",
            "take-ownership reset-values skip-crds",
        ),
        (
            None,
            "install: {createNamespace: true, disableTakeOwnership: true}",
            "server-side force-conflicts wait reset-values",
        ),
        (
            Some(false),
            "install: {disableWait: true}, upgrade: {force: true}",
            "force-replace take-ownership wait reset-values",
        ),
        (
            Some(true),
            "upgrade: {force: true, preserveValues: true}",
            "server-side force-conflicts take-ownership wait reuse-values",
        ),
        (
            Some(true),
            "upgrade: {serverSideApply: disabled, crds: CreateReplace}",
            "take-ownership wait replace-crds reset-values",
        ),
        (
            Some(false),
            "upgrade: {serverSideApply: enabled, disableHooks: true}",
            "server-side force-conflicts take-ownership wait no-hooks reset-values",
        ),
    ] {
        let installed = |server_side| ReleaseState::Installed(History::of_one(Record::for_test("c", server_side, "")));
        let (state, release) = (last.map_or(ReleaseState::NotInstalled, installed), release(spec));
        let flags = release.apply_flags(&state);
        let named = [
            (flags.server_side == Some(true), "server-side"),
            (flags.force_conflicts, "force-conflicts"),
            (flags.force_replace, "force-replace"),
            (flags.take_ownership, "take-ownership"),
            (flags.create_namespace, "create-namespace"),
            (flags.wait, "wait"),
            (flags.no_hooks, "no-hooks"),
            (flags.crds == CrdPolicy::CreateReplace, "replace-crds"),
        ];
        let on = named.into_iter().filter(|(is_on, _)| *is_on).map(|(_, name)| name);
        assert_eq!(Vec::from_iter(on.chain(release.render_switches(&state))).join(" "), expected, "{spec}");
    }
}

/// Each layer is a `targetPath`, or none, and the text of a Secret.
fn merged(inline: &str, layers: &[(&str, &str)]) -> anyhow::Result<values::Values> {
    let references = layers.iter().map(|(path, _)| format!("{{kind: Secret, targetPath: '{path}'}}"));
    let release = release(&format!("values: {inline}, valuesFrom: [{}]", Vec::from_iter(references).join(", ")));
    let texts = layers.iter().map(|(_, text)| text.to_string());
    values::merge(&release.spec.values, &Vec::from_iter(release.spec.values_from.iter().zip(texts)))
}

#[test]
fn values_merge_as_in_flux() {
    let table: [(_, &[_], _); 10] = [
        (
            "{a: {b: 3}, d: null}",
            &[("", "{a: {b: 1, c: 1}, l: [1, 2], d: 1}"), ("", "l: [2]"), ("", "")],
            "{a: {b: 3, c: 1}, l: [2], d: null}",
        ),
        (
            "{}",
            &[("a", "TRUE"), ("b", "007"), ("c", "-7"), ("d", "'7'"), ("e", ""), ("f", "1.5")],
            "{a: true, b: '007', c: -7, d: '7', e: '', f: '1.5'}",
        ),
        ("{}", &[(r"a\.b.c[1].d", "{x,2}")], "{a.b: {c: [null, {d: [x, 2]}]}}"),
        ("{}", &[("a", r"x\,y,b=z")], "{a: 'x,y', b: z}"),
        ("{a: inline}", &[("a", "path")], "{a: inline}"),
        ("{a: {b: inline, c: inline}}", &[("a.b", "path"), ("a.c", "path")], "{a: {b: path, c: inline}}"),
        ("{l: [inline]}", &[("l[0]", "path"), ("l[1]", "path")], "{l: [path]}"),
        ("{}", &[("a", "x,y")], "fails"),
        ("{a: text}", &[("a.b", "x")], "fails"),
        ("{}", &[("", "[hunter2]")], "fails"),
    ];
    for (inline, layers, expected) in table {
        assert_eq!(merged(inline, layers).map_or("fails".into(), |it| it.tree), parse(expected), "{layers:?}");
    }
    assert_eq!(merged("{b: 1}", &[("a[0]", "5"), ("b", "6")]).unwrap().integers, [r"\a[0]=5"]);
}

#[test]
fn what_only_a_secret_sets_is_secret() {
    let values = merged("{a: open, l: [open]}", &[("", "{a: lost, b: [x, 1]}"), ("c", "z")]).unwrap();
    assert_eq!(values::secrets_in(&values.tree, &[&values.public]), ["x", "1", "z"]);
}

#[test]
fn what_starts_an_upgrade_and_what_an_uninstall() {
    let status = "{storageNamespace: flux, history: [{name: app, namespace: flux, version: 1, chartName: c}]}";
    let status = serde_json::from_value(parse(status)).unwrap();
    for (spec, chart, expected) in [
        ("upgrade: {force: true}, values: {}", "c", "nothing"),
        ("values: {a: 1}", "c", "upgrade"),
        ("commonMetadata: {}", "c", "upgrade"),
        ("postRenderers: []", "c", "upgrade"),
        ("storageNamespace: other", "c", "storage namespace"),
        ("targetNamespace: other", "c", "target namespace"),
        ("releaseName: other", "c", "release name"),
        ("", "other", "chart name"),
        ("upgrade: {chartNameChangeStrategy: InPlaceUpdate}, values: {a: 1}", "other", "upgrade"),
    ] {
        let (release, last) = (release(spec), Record::for_test("c", true, ""));
        let is_in_sync = reconcile::is_in_sync(&release, &status, &last, &release.spec.values.clone().into());
        let otherwise = if is_in_sync { "nothing" } else { "upgrade" };
        assert_eq!(reconcile::replaced(&release, &status, chart).map_or(otherwise, |(_, why)| why), expected, "{spec}");
    }
}

#[test]
fn drift_correction_passes_over_what_a_rule_selects() {
    let web = manifest::parse("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {a: b}}}", "test")
        .unwrap();
    for (target, is_selected) in [
        ("{}", true),
        ("{group: apps, version: v1, kind: Deploy.*, namespace: flux}", true),
        ("{name: we}", false),
        ("{labelSelector: 'a=b, a!=c, !d, a'}", true),
        ("{labelSelector: a!=b}", false),
        ("{annotationSelector: a==b}", false),
    ] {
        let release = release(&format!("driftDetection: {{ignore: [{{paths: [/spec], target: {target}}}]}}"));
        let pointers = reconcile::not_corrected(&release, &web, |_| None).unwrap();
        assert_eq!(pointers[&web[0].id()] == ["/spec"], is_selected, "{target}");
    }
}

#[test]
fn the_input_has_no_say_in_credentials() {
    let live = parse("{url: 'https://a/charts', secretRef: {name: login}}");
    let address = |spec: &str| Address::of("flux", &parse(spec), Some(&live)).unwrap();
    let known = Address::of("flux", &live, Some(&live)).unwrap();
    assert_eq!(address("{url: 'https://a/charts/', secretRef: {name: admin}, passCredentials: true}"), known);
    for moved in [
        "url: 'https://b/charts'",
        "url: 'http://a/charts'",
        "url: 'https://a/x'",
        "url: 'https://a/charts', insecure: true",
    ] {
        assert!(format!("{:?}", address(&format!("{{{moved}, secretRef: {{name: login}}}}"))).contains("Withheld"));
    }
    assert!(Address::of("flux", &json!({"url": "file:///etc"}), None).is_err());
}

#[test]
fn a_variable_is_plain_text_where_the_cluster_has_it_too() {
    let exempt = "{a: '${x}', metadata: {annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled}}}";
    for (object, live, is_final) in [
        ("{a: '${x:=1}'}", "{a: '1'}", false),
        ("{a: '$${x}'}", "{a: '${x}'}", false),
        ("{a: 'echo ${x} 2'}", "{a: 'echo ${x}'}", true),
        ("{a: '$x ${1} $(x)'}", "{}", true),
        (exempt, "{}", true),
    ] {
        assert_eq!(unresolved_variable(&parse(object), Some(&parse(live))).is_none(), is_final, "{object}");
    }
}

#[test]
fn dependencies_come_first() {
    let named = |(name, needs): (&str, &str)| {
        let mut release = release(&format!("dependsOn: [{needs}]"));
        release.metadata.name = name.into();
        release
    };
    let releases = [("a", "{name: b}"), ("b", "{name: c, namespace: other}"), ("c", "{name: d}"), ("d", "{name: c}")];
    assert_eq!(order::stages(&releases.map(named)), (vec![vec![1], vec![0]], vec![2, 3]));
}

#[test]
fn a_version_gets_new_build_metadata() {
    for (version, expected) in [("1.2.3", "1.2.3+x"), ("v1.2+old", "1.2.0+x"), ("1.2.3-rc.1+old", "1.2.3-rc.1+x")] {
        assert_eq!(with_build_metadata(version, "x"), expected);
    }
}
