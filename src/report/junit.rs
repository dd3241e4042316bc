//! `-o junit`: a suite for each release and a case for each object, which fails as `--fail-on` says.

use std::collections::HashSet;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::entry::{Entry, Writer};
use super::line::{join, printable};
use super::outline;
use super::{FailOn, View, text};
use crate::rules::Report;

pub fn write(report: &Report, view: View) -> String {
    let mut suites = quick_junit::Report::new("helmdrift");
    for release in report.releases() {
        let writer = Writer { namespace: &release.namespace, question: report.question, detail: view.detail };
        let class = format!("{}/{}", release.namespace, release.name.as_deref().unwrap_or("(no release)"));
        let case = |name: &str, is_error: bool, is_failure: bool, entries: Vec<Entry>| {
            let text = join(
                &entries.iter().flat_map(|entry| text::entry_lines(entry, view.detail)).collect::<Vec<_>>(),
                false,
            );
            let mut case = TestCase::new(&*printable(name), TestCaseStatus::success());
            case.set_classname(&*printable(&class));
            if is_error || is_failure {
                case.status =
                    TestCaseStatus::non_success(if is_error { NonSuccessKind::Error } else { NonSuccessKind::Failure });
                let title = text.lines().next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
                case.status.set_message(title).set_description(text);
            } else if !text.is_empty() {
                case.set_system_out(text);
            }
            case
        };
        let mut suite = TestSuite::new(&*printable(&outline::heading(release)));
        let is_rejected = !release.rejections.is_empty() && view.fail_on.contains(&FailOn::Reject);
        suite.add_test_case(case(
            "The release",
            release.error.is_some(),
            is_rejected,
            writer.release_entry(release).into_iter().collect(),
        ));
        for resource in release.resources() {
            let entries =
                writer.entry(resource, &HashSet::new()).into_iter().chain(writer.drift_entry(resource)).collect();
            let is_failure = view.fail_on.iter().any(|finding| finding.is_met_by(resource));
            let name = writer.title(resource) + if resource.events.is_empty() { "" } else { " (hook)" };
            suite.add_test_case(case(&name, resource.verdict.is_unknown(), is_failure, entries));
        }
        suites.add_test_suite(suite);
    }
    suites.to_string().expect("a report is XML")
}
