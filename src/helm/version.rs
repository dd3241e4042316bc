//! Helm's version, and the one table of all that depends on it.

use std::fmt;

use tokio::sync::OnceCell;

use super::Helm;
use crate::diff::Shape;
use crate::manifest::Document;

/// Major, minor and patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

/// What only some versions of Helm do. Each names the function in Helm's source.
#[derive(Clone, Copy, Debug)]
pub enum Behavior {
    /// It can apply server-side, and has the flags for that (`Client.Update`).
    ServerSideApply,
    /// A replace is sent with `fieldValidation=Strict` (`replaceResource`).
    StrictReplace,
    /// An object that cannot be deleted fails the upgrade. Otherwise it is only logged (`Client.update`).
    FailsOnRefusedDelete,
    /// A custom resource's patch passes integers through a float (`createPatch`).
    RoundsLargeIntegers,
    /// A null label or annotation drops all the others (`setMetadataVisitor`).
    DropsMapsWithNull,
    /// An install patches the custom resources that it adopts (`Client.UpdateThreeWayMerge`).
    PatchesAdoptedResources,
    /// Without `--wait`, an install may render before its `crds/` are served (`installCRDs`).
    RendersBeforeCrdsAreServed,
    /// An object that exists but is not in the old manifest is patched from its live version. Otherwise Helm fails on
    /// it (`Client.update`).
    PatchesUnrecordedObjects,
    /// An object whose `apiVersion` changes is applied, and then deleted as the old one (`isMatchingInfo`).
    DeletesOnVersionChange,
    /// A server-side upgrade creates a new object with a POST, and not with an apply (`Client.update`).
    PostsNewObjects,
    /// An object that is adopted while field managers are migrated is applied as it was read, which the server refuses
    /// (`requireAdoption`).
    AppliesAdoptedAsRead,
    /// White space at the end of a template stays in its last document (`SplitManifests`).
    KeepsTrailingSpace,
    /// An uninstall leaves an object whose marks name another owner (`verifyOwnershipBeforeDelete`).
    UninstallsOnlyOwnObjects,
}

impl Version {
    pub const OLDEST: Version = Version(3, 17, 0);
    /// The newest that are tested. They are assumed where `helm` cannot be asked, or makes no difference.
    pub const NEWEST_3: Version = Version(3, 22, 2);
    pub const NEWEST_4: Version = Version(4, 3, 3);

    pub fn has(self, behavior: Behavior) -> bool {
        use Behavior::*;
        let since = |major, minor| self >= Version(major, minor, 0);
        match behavior {
            ServerSideApply | StrictReplace | FailsOnRefusedDelete => since(4, 0),
            RoundsLargeIntegers => !since(4, 0),
            DropsMapsWithNull => !since(3, 18),
            PatchesAdoptedResources => since(3, 18),
            RendersBeforeCrdsAreServed => (Version(4, 0, 0)..Version(4, 3, 1)).contains(&self),
            PatchesUnrecordedObjects => since(3, 22) && !since(4, 0) || self == Version(4, 0, 5) || since(4, 2),
            DeletesOnVersionChange => (Version(4, 0, 0)..Version(4, 1, 1)).contains(&self),
            PostsNewObjects | AppliesAdoptedAsRead => self == Version(4, 0, 0),
            KeepsTrailingSpace => since(4, 2),
            UninstallsOnlyOwnObjects => since(4, 3),
        }
    }

    /// Whether this Helm has a Go type for the kind, and so sends a strategic merge patch (`createPatch`).
    pub fn has_type_of(self, document: &Document) -> bool {
        let client_go = match self {
            Version(3, 21, 2..) => 36,
            Version(3, minor @ ..=20, _) => 15 + minor,
            Version(3, 21, _) => 35,
            Version(4, minor @ ..=2, _) => 34 + minor,
            _ => 37,
        };
        Shape::is_in_client_go(&document.api_version, &document.kind, client_go)
    }

    pub fn note_if_newer(self) -> Option<String> {
        let Version(major, minor, _) = if self.0 == 3 { Version::NEWEST_3 } else { Version::NEWEST_4 };
        let tested = format!("the newest that this helmdrift was tested with is {major}.{minor}");
        ((self.0, self.1) > (major, minor)).then(|| format!("this is Helm {self}; {tested}"))
    }

    /// From `helm version --short`, such as `v3.19.0+g3d8990f`. A build from source prints only `v3.22`.
    fn parse(text: &str) -> Option<Version> {
        let numbers = text.lines().find_map(|line| line.strip_prefix('v'))?.split(['+', '-', ' ']).next()?;
        let mut numbers = numbers.split('.').map(|number| number.parse().ok());
        Some(Version(numbers.next()??, numbers.next()??, numbers.next().unwrap_or(Some(0))?))
    }

    /// Of `HELM_BIN`, or of the `helm` on PATH. Starting Helm takes longer than a small plan, so ask only if needed.
    pub async fn installed() -> Option<Version> {
        static INSTALLED: OnceCell<Option<Version>> = OnceCell::const_new();
        let ask = async || {
            let output = Helm::offline(None).run(&["version".into(), "--short".into()], &[], None).await.ok()?;
            Version::parse(str::from_utf8(&output).ok()?)
        };
        *INSTALLED.get_or_init(ask).await
    }

    /// `installed` if it is of the major version that is known to run, else the newest of that major version.
    pub fn of_major(is_helm_4: bool, installed: Option<Version>) -> Version {
        let newest = if is_helm_4 { Version::NEWEST_4 } else { Version::NEWEST_3 };
        installed.filter(|version| version.has(Behavior::ServerSideApply) == is_helm_4).unwrap_or(newest)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_version_is_read() {
        for (text, expected) in [
            ("v3.19.0+g3d8990f\n", Some(Version(3, 19, 0))),
            ("v3.22\n", Some(Version(3, 22, 0))),
            ("v3.22+unreleased", Some(Version(3, 22, 0))),
            ("a warning\nv4.1.3-rc.1", Some(Version(4, 1, 3))),
            ("version unknown", None),
        ] {
            assert_eq!(Version::parse(text), expected, "{text}");
        }
    }
}
