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

fn main() -> ExitCode {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/histories/cases")).unwrap();
    let mut trials: Vec<_> = folder.flat_map(|file| trials_in(&file.unwrap().path())).collect();
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn trials_in(file: &Path) -> Vec<Trial> {
    let cases = yaml::load(&std::fs::read_to_string(file).unwrap()).unwrap().remove(0);
    let mut trials = Vec::new();
    for (name, case) in serde_json::from_value::<BTreeMap<String, Case>>(cases).unwrap() {
        let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let name = format!("{}::{}", file.file_stem().unwrap().display(), words.join("_"));
        let has_outcome = |helm: &u8| case.expect.contains_key("both") || case.expect.contains_key(&helm.to_string());
        let helms: Vec<_> = [3, 4].into_iter().filter(has_outcome).collect();
        assert!(!helms.is_empty(), "{name} expects nothing");
        let case = Arc::new(case);
        for helm in helms {
            let case = case.clone();
            trials.push(Trial::test(format!("{name}::helm{helm}"), move || Ok(case.judge(helm).map(drop)?)));
        }
    }
    trials
}
