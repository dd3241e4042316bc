//! What the server does to a built-in object by itself: it adds defaults, leaves out zeros and normalizes quantities.
//!
//! This only saves dry runs, and stands in for them under a read-only account. A test holds it against a real server.

use serde_json::Value;

use super::{Depth, Difference, Shape, Step, differences, is_blank};

const DEFAULTS: &str = "apiGroup=rbac.authorization.k8s.io apiVersion=v1 backoffLimit=6 completionMode=NonIndexed \
    completions=1 concurrencyPolicy=Allow defaultMode=420 dnsPolicy=ClusterFirst enableServiceLinks=true \
    expirationSeconds=3600 externalTrafficPolicy=Cluster failedJobsHistoryLimit=1 failurePolicy=Fail failureThreshold=3 \
    imagePullPolicy=Always imagePullPolicy=IfNotPresent internalTrafficPolicy=Cluster ipFamilyPolicy=SingleStack \
    allocateLoadBalancerNodePorts=true manualSelector=false matchPolicy=Equivalent maxSurge=0 maxSurge=25% \
    maxUnavailable=1 maxUnavailable=25% minReplicas=1 parallelism=1 partition=0 path=/ periodSeconds=10 phase=Pending \
    podManagementPolicy=OrderedReady podReplacementPolicy=TerminatingOrFailed port=443 progressDeadlineSeconds=600 \
    protocol=TCP reinvocationPolicy=Never replicas=1 restartPolicy=Always revisionHistoryLimit=10 \
    schedulerName=default-scheduler scheme=HTTP scope=* sessionAffinity=None successThreshold=1 \
    successfulJobsHistoryLimit=3 suspend=false terminationGracePeriodSeconds=30 \
    terminationMessagePath=/dev/termination-log terminationMessagePolicy=File timeoutSeconds=1 timeoutSeconds=10 \
    type=ClusterIP type=Opaque type=RollingUpdate volumeMode=Filesystem whenDeleted=Retain whenScaled=Retain \
    kind=PersistentVolumeClaim divisor=0 creationTimestamp=null";
/// These are allocated, or copied from another field.
const ASSIGNED: &str =
    "clusterIP clusterIPs healthCheckNodePort ipFamilies nodePort policyTypes serviceAccount targetPort";

fn is_default(name: &str, value: &Value) -> bool {
    match value {
        Value::Object(map) => map.iter().all(|(name, value)| is_default(name, value)),
        _ if ASSIGNED.split(' ').any(|assigned| assigned == name) => true,
        _ => {
            let setting = format!("{name}={}", Step::text_of(value));
            DEFAULTS.split(' ').any(|default| default == setting)
        }
    }
}

impl Difference<'_> {
    /// For a difference from a manifest to the live object: whether the server alone can account for all of it.
    pub fn is_normalization(&self, root: &Shape) -> bool {
        let Some((from, to)) = self.from.zip(self.to).filter(|_| !self.reordered) else {
            return self.is_single_normalization(root);
        };
        differences(from, to, root.at(&self.path), Depth::Finest).into_iter().all(|mut part| {
            part.path.0.splice(..0, self.path.0.iter().cloned());
            part.is_single_normalization(root)
        })
    }

    fn is_single_normalization(&self, root: &Shape) -> bool {
        let Some((Step::Field(name), parent)) = self.path.0.split_last() else { return false };
        let is_field = parent.iter().fold(root, Shape::child).is_built_in();
        match (self.from, self.to) {
            (Some(Value::Null), None) => true,
            (Some(from), None) => is_field && is_blank(from),
            (from, Some(to)) if is_field && from.is_none_or(is_blank) => is_default(name, to),
            _ => self.is_same_quantity(root),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_default_is_told_from_an_edit_by_its_value() {
        for (manifest, live, expected) in [
            (json!({}), json!({"replicas": 1, "strategy": {"type": "RollingUpdate"}}), true),
            (json!({}), json!({"replicas": 5}), false),
            (json!({"paused": false}), json!({}), true),
            (json!({"replicas": 3}), json!({"replicas": 1}), false),
            (json!({"selector": {"matchLabels": {}}}), json!({"selector": {"matchLabels": {"type": "Opaque"}}}), false),
        ] {
            let (from, to) = (json!({"spec": manifest}), json!({"spec": live}));
            let shape = Shape::of_kind("apps/v1", "Deployment");
            let found = differences(&from, &to, &shape, Depth::Owned);
            assert_eq!(found.iter().all(|difference| difference.is_normalization(&shape)), expected, "{live}");
        }
    }
}
