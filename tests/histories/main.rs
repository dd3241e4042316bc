//! Runs each history in `cases/` as a test of its own, such as `drift::scaled_by_hand::helm4`.

#[expect(dead_code, reason = "the other tests use the rest of it")]
#[path = "../harness/mod.rs"]
mod harness;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use harness::history::Case;
use helmdrift::manifest::yaml;
use libtest_mimic::{Arguments, Trial};

/// A case under one Helm.
struct History {
    name: String,
    case: Arc<Case>,
    helm: u8,
}

fn main() -> ExitCode {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/histories/cases")).unwrap();
    let histories: Vec<_> = folder.flat_map(|file| histories_in(&file.unwrap().path())).collect();
    let mut trials = vec![figure_in_the_docs(&histories)];
    for History { name, case, helm } in histories {
        trials.push(Trial::test(name, move || Ok(case.judge(helm).map(drop)?)));
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn histories_in(file: &Path) -> Vec<History> {
    let cases = yaml::load(&std::fs::read_to_string(file).unwrap()).unwrap().remove(0);
    let mut histories = Vec::new();
    for (name, case) in serde_json::from_value::<BTreeMap<String, Case>>(cases).unwrap() {
        let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let name = format!("{}::{}", file.file_stem().unwrap().display(), words.join("_"));
        let helms: Vec<_> = [3, 4].into_iter().filter(|&helm| case.expect.for_major(helm).is_some()).collect();
        assert!(!helms.is_empty(), "{name} expects nothing");
        let case = Arc::new(case);
        for helm in helms {
            histories.push(History { name: format!("{name}::helm{helm}"), case: case.clone(), helm });
        }
    }
    histories
}

/// Each history checks its own `estimate_misses`, so counting these gives the measured figure.
fn figure_in_the_docs(histories: &[History]) -> Trial {
    let right = histories.iter().filter(|it| it.case.estimate_misses.for_major(it.helm).is_none()).count();
    let figure = format!("right in {}% of", 100 * right / histories.len());
    Trial::test("the_docs_say_how_often_the_estimate_is_right", move || {
        let is_stated = include_str!("../../docs/permissions.md").contains(&figure);
        if is_stated { Ok(()) } else { Err(format!("docs/permissions.md must say {figure:?}").into()) }
    })
}
