//! The metrics of `watch` and of `audit -o prometheus`. They hold counts, and name only releases.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use crate::findings::{ClusterFindings, Release};
use crate::rules::Report;

#[derive(Debug)]
pub struct ClusterMetrics {
    /// Only where there are several.
    pub context: Option<String>,
    pub is_up: bool,
    pub releases: Vec<ReleaseMetrics>,
}

#[derive(Debug)]
pub struct ReleaseMetrics {
    pub namespace: String,
    pub name: String,
    pub drifted: usize,
    pub unchecked: usize,
    pub is_deployed: bool,
}

#[derive(Debug)]
struct Metrics(Vec<ClusterMetrics>);

type Gauge = (&'static str, &'static str, fn(&ReleaseMetrics) -> usize);

const OF_RELEASE: [Gauge; 3] = [
    ("helmdrift_drifted_objects", "Objects that are not as Helm left them.", |it| it.drifted),
    ("helmdrift_unchecked_objects", "Objects whose drift is not known.", |it| it.unchecked),
    ("helmdrift_release_deployed", "Whether the last revision is deployed.", |it| it.is_deployed.into()),
];

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let help = "Whether the releases can be read.";
        let mut up = encoder.encode_descriptor("helmdrift_up", help, None, MetricType::Gauge)?;
        for cluster in &self.0 {
            let value = i64::from(cluster.is_up);
            match &cluster.context {
                Some(context) => up.encode_family(&[("context", context.as_str())])?.encode_gauge(&value)?,
                None => up.encode_gauge(&value)?,
            }
        }
        for (name, help, value_of) in OF_RELEASE {
            let mut gauge = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for cluster in &self.0 {
                for release in &cluster.releases {
                    let mut labels = vec![("namespace", release.namespace.as_str()), ("release", &release.name)];
                    if let Some(context) = &cluster.context {
                        labels.insert(0, ("context", context));
                    }
                    gauge.encode_family(&labels)?.encode_gauge(&(value_of(release) as i64))?;
                }
            }
        }
        Ok(())
    }
}

/// In Prometheus's text format.
pub fn encode(clusters: Vec<ClusterMetrics>) -> String {
    let (mut registry, mut text) = (Registry::default(), String::new());
    registry.register_collector(Box::new(Metrics(clusters)));
    prometheus_text::encode(&mut text, &registry).expect("the names are valid, and a String takes any text");
    text
}

pub(super) fn write(report: &Report) -> String {
    let of_release = |release: &Release| {
        let unknown = release.objects.iter().filter(|object| object.verdict.is_unknown()).count();
        ReleaseMetrics {
            namespace: release.namespace.clone(),
            name: release.name.clone().unwrap_or_default(),
            drifted: release.objects.iter().filter(|object| !object.drift.is_empty()).count(),
            unchecked: unknown.max(release.error.is_some().into()),
            is_deployed: release.status.revision().is_some() && !release.status.is_unsettled(),
        }
    };
    let of_cluster = |cluster: &ClusterFindings| ClusterMetrics {
        context: report.label_of(cluster),
        is_up: cluster.error.is_none(),
        releases: cluster.releases.iter().map(of_release).collect(),
    };
    encode(report.clusters.iter().map(of_cluster).collect())
}
