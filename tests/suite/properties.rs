//! Seeded properties of the YAML loader, paths, FieldsV1, rules and patches.

use helmdrift::diff::{Depth, FieldSet, Locator, Path, Shape, Step, differences, graft};
use helmdrift::manifest::{self, yaml};
use helmdrift::patch::{merge, strategic};
use helmdrift::selector::{Rules, Selector};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::harness::Scene;

fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn scalar() -> impl Strategy<Value = Value> {
    prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "(?s).{0,8}|[0-9a-fxoyn._: \n#-]{0,6}".prop_map(Value::from)
    ]
}

fn value() -> impl Strategy<Value = Value> {
    scalar().prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map("[a-c]|.{0,4}", inner, 0..4).prop_map(Value::from_iter)
        ]
    })
}

fn path() -> impl Strategy<Value = Path> {
    let key = btree_map("[a-z]{1,3}|.{1,3}", scalar(), 1..3).prop_map(|key| Step::Key(key.into_iter().collect()));
    let step = prop_oneof![
        ".{0,6}|[a-z*]{1,3}".prop_map(Step::Field),
        key,
        scalar().prop_map(Step::Value),
        (0..9usize).prop_map(Step::Index)
    ];
    vec(step, 1..5).prop_map(Path)
}

fn pod() -> impl Strategy<Value = Value> {
    let names = || subsequence(vec!["a", "b", "c", "d"], 1..=4).prop_shuffle();
    let container = (names(), vec(0..2u8, 0..3)).prop_map(
        |(env, args)| json!({"env": env.iter().map(|name| json!({"name": name})).collect::<Vec<_>>(), "args": args}),
    );
    (names(), vec(container, 4), btree_map("[x-z]", "[01]", 1..3)).prop_map(|(names, mut containers, labels)| {
        containers.truncate(names.len());
        containers.iter_mut().zip(names).for_each(|(container, name)| container["name"] = name.into());
        json!({"metadata": {"labels": labels}, "spec": {"containers": containers}})
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn written_yaml_is_read_back(value in value()) {
        prop_assert_eq!(yaml::load(&yaml::write(&value)).unwrap(), [value]);
    }

    #[test]
    fn an_error_gives_a_line_of_the_text(text in "([a-c\\[\\]{}:,&*!|>'\"#%?< \n-]|\n---\n){0,40}") {
        if let Err(error) = yaml::load(&text) {
            prop_assert!((1..=text.lines().count() + 2).contains(&error.line));
        }
        prop_assert!(manifest::parse(&text, "-").is_ok_and(|documents| documents.is_empty()) || manifest::parse(&text, "-").unwrap_err().to_string().starts_with("-, line "));
    }

    #[test]
    fn a_printed_path_is_a_rule_for_itself(path in path()) {
        let selector: Selector = format!("Kind/name:{path}").parse().unwrap();
        prop_assert!(selector.patterns("Kind", "name").any(|pattern| pattern.covers(&path)));
        prop_assert_eq!(selector.patterns("Kind", "other").count(), 0);
    }

    #[test]
    fn a_rule_is_read_or_named_in_the_error(rule in "[a-c*?/:.=,\"\\[\\]\\\\{} é]{0,12}") {
        if let Err(error) = Rules::parse(&json!({"version": 1, "ignore": [rule]}).to_string()) {
            let (error, rule) = (format!("{error:#}"), format!("{rule:?}"));
            prop_assert!(error.contains(&rule));
        }
    }

    #[test]
    fn fields_v1_holds_the_paths_written_into_it(paths in vec(path(), 1..6)) {
        let mut fields = json!({});
        for path in &paths {
            let node = path.0.iter().fold(&mut fields, |node, step| &mut node[match step {
                Step::Field(name) => format!("f:{name}"),
                Step::Key(key) => format!("k:{}", Value::from_iter(key.iter().cloned())),
                Step::Value(value) => format!("v:{value}"),
                Step::Index(index) => format!("i:{index}"),
            }]);
            node["."] = json!({});
        }
        let set = FieldSet::from_fields_v1(&fields);
        prop_assert!(paths.iter().all(|path| set.touches(path) && set.members().contains(path)));
        prop_assert_eq!(&FieldSet::from_fields_v1(&set.to_fields_v1()), &set);
        prop_assert_eq!(set, paths.iter().collect());
    }

    #[test]
    fn grafting_all_differences_gives_the_other_side(from in pod(), to in pod()) {
        let shape = Shape::of_kind("v1", "Pod");
        let found = differences(&from, &to, &shape, Depth::Finest);
        let locator = Locator::new(&to, &shape);
        prop_assert!(found.iter().all(|difference| locator.get(&difference.path) == difference.to));
        let mut result = from.clone();
        graft(&mut result, &to, &found.iter().map(|difference| &difference.path).collect(), &shape);
        prop_assert_eq!(result, to);
    }

    #[test]
    fn a_merge_patch_leads_from_stored_to_rendered(stored in value(), rendered in value()) {
        let (mut result, rendered) = (json!({"spec": stored}), json!({"spec": rendered}));
        let patch = merge::two_way(&result, &rendered);
        json_patch::merge(&mut result, &patch);
        prop_assert_eq!(result, rendered);
    }

    #[test]
    fn a_strategic_patch_is_empty_only_without_a_change(stored in pod(), rendered in pod()) {
        let patch = |stored, live| strategic::three_way(stored, &rendered, live, &Shape::of_kind("v1", "Pod")).unwrap().body;
        prop_assert_eq!(patch(&rendered, &rendered), json!({}));
        prop_assert_eq!(patch(&stored, &stored) == json!({}), stored == rendered);
        prop_assert!(!patch(&rendered, &stored).to_string().contains("delete"), "only what was stored is deleted");
    }
}

#[test]
fn scalars_are_read_as_kubectl_reads_them() {
    let spelling = "[-+]?(0[xob]?)?[0-9a-f_]{1,4}|[-+]?[0-9_]{0,3}\\.[0-9_]{0,2}([eE][-+]?[0-9]{1,3})?|[0-9]{17,21}|0b[-+][01]|(?i:y|n|yes|no|on|off|true|null)|[0-9]{1,2}:[0-9]{2}|20[0-9]{2}-0[1-9]-1[0-9]";
    let mut runner = TestRunner::new(seeded());
    let spellings: Vec<String> =
        (0..3000).map(|_| spelling.new_tree(&mut runner).unwrap().current()).filter(|text| text.is_ascii()).collect();
    let items: String = spellings.iter().map(|text| format!("- {text}\n")).collect();
    let text = format!("apiVersion: example.com/v1\nkind: Sample\nmetadata: {{name: a}}\nitems-read:\n{items}");
    let scene = Scene::new(4);
    scene.write("sample.yaml", &text);
    let theirs: Value = serde_json::from_str(&scene.must("k annotate --local -f sample.yaml -o json unused-")).unwrap();
    let ours = yaml::load(&text).unwrap().remove(0);
    for (index, text) in spellings.iter().enumerate() {
        let [ours, theirs] = [&ours, &theirs].map(|object| &object["items-read"][index]);
        assert!(
            ours == theirs || ours.as_i64().is_none() && ours.is_number() && ours.as_f64() == theirs.as_f64(),
            "{text}: {ours}, and to kubectl {theirs}"
        );
    }
}
