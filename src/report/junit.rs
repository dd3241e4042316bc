//! `-o junit`: a suite for each release and a case for each object, which fails as `--fail-on` says.

use std::collections::HashSet;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::entry::{Entry, Writer};
use super::fields::Times;
use super::line::{Line, Tone, join, printable};
use super::overview::Row;
use super::verdict::{self, FailOn, Grade};
use super::{View, outline, text};
use crate::findings::{ClusterFindings, Release, Risk};
use crate::rules::Report;

pub fn write(report: &Report, view: View) -> String {
    let mut suites = quick_junit::Report::new("helmdrift");
    suites.add_test_suites(
        report.releases_with_clusters().map(|(cluster, release)| suite(report, cluster, release, view)),
    );
    for error in report.errors() {
        let lines: Vec<_> = error.lines().map(|line| Line::new(Tone::Plain, 0, line)).collect();
        suites.add_test_suite(suite_of_run("The run", Grade::Unknown, &lines));
    }
    if report.comparison.is_some() {
        let line = Line::new(Tone::Plain, 0, verdict::baseline(report));
        suites.add_test_suite(suite_of_run("The baseline", Grade::of_baseline(report, view.fail_on), &[line]));
    }
    suites.to_string().expect("a report is XML")
}

fn suite_of_run(name: &str, grade: Grade, lines: &[Line]) -> TestSuite {
    let mut suite = TestSuite::new("helmdrift");
    suite.add_test_case(case("helmdrift", name, grade, lines));
    suite
}

fn suite(report: &Report, cluster: &ClusterFindings, release: &Release, view: View) -> TestSuite {
    let question = report.question;
    let writer = Writer { namespace: &release.namespace, question, detail: view.detail, times: Times::Absolute };
    let class = outline::label(&outline::name(release), report.label_of(cluster).as_slice());
    let place = if report.covers_several() { outline::place(cluster) } else { String::new() };
    let mut suite = TestSuite::new(&*printable(&(outline::heading(release) + &place)));
    let mut add = |name: &str, grade, risks: &[Risk], entries: &[Option<Entry>]| {
        // The first line is the message of a failure, so a risk that makes the case fail goes there.
        let fails = |risk: &&Risk| grade == Grade::HasFindings && view.fail_on.contains(&FailOn::Risk(risk.kind));
        let (failing, others): (Vec<_>, Vec<_>) = risks.iter().partition(fails);
        let risk_lines = |risk| text::row_lines(&Row::of_risk(risk), Tone::Plain);
        let mut lines: Vec<_> = failing.into_iter().flat_map(risk_lines).collect();
        lines.extend(entries.iter().flatten().flat_map(|entry| text::entry_lines(entry, view.detail)));
        lines.extend(others.into_iter().flat_map(risk_lines));
        suite.add_test_case(case(&class, name, grade, &lines));
    };
    let grade = Grade::of_release(release, question, view.fail_on);
    add("The release", grade, &release.risks, &[writer.release_entry(release)]);
    for resource in release.resources() {
        let name = writer.title(resource) + if resource.is_hook() { " (hook)" } else { "" };
        let entries = [writer.entry(resource, &HashSet::new()), writer.drift_entry(resource)];
        add(&name, Grade::of_resource(resource, view.fail_on), &resource.risks, &entries);
    }
    suite
}

fn case(class: &str, name: &str, grade: Grade, lines: &[Line]) -> TestCase {
    let text = join(lines, false);
    let mut case = TestCase::new(&*printable(name), TestCaseStatus::success());
    case.set_classname(&*printable(class));
    if grade > Grade::Passes {
        let kind = if grade == Grade::Unknown { NonSuccessKind::Error } else { NonSuccessKind::Failure };
        let title = text.lines().next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
        case.status = TestCaseStatus::non_success(kind);
        case.status.set_message(title).set_description(text);
    } else if !text.is_empty() {
        case.set_system_out(text);
    }
    case
}
