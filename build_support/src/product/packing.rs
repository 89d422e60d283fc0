//! A product into a bundle, and back.

use super::{Layout, Module, Product};
use crate::bundle::{Bundle, Manifest};
use crate::cargo::Target;
use crate::lock::LockedBundle;
use crate::plan::{Operator, Output};
use crate::resolve::host::Runtime;
use crate::resolve::machine::Machine;
use crate::sys::digest::Digest;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::Invocation;

const ARCHIVE: &str = "archive";

impl<'a> Product<'a> {
    /// The bundle's record for the lock, not yet given a place, and its bytes.
    pub fn pack(
        &self,
        package: &str,
        carries_runtime: bool,
        machine: &Machine,
    ) -> Result<(LockedBundle, Vec<u8>)> {
        let mut manifest = self.manifest.clone();
        if self.archive.is_some() {
            // nvcc's host compiler can be newer than the one that `CXX` names.
            let release = |compiler| Runtime::of(Invocation::new(compiler), machine.env).libstdcxx;
            let newest = self.cpp_compilers.iter().filter_map(release).max();
            manifest.glibc = machine.runtime().glibc;
            manifest.libstdcxx =
                machine.runtime().libstdcxx.max(newest).filter(|_| manifest.uses_cpp);
        }
        let mut members = self.members()?;
        manifest.backend.builder().pack(
            self,
            carries_runtime,
            machine,
            &mut manifest,
            &mut members,
        )?;
        let bytes = Bundle::pack(&manifest, &members);
        let record = LockedBundle {
            id: self.bundle_id(package, &manifest),
            operator: self.operator.name.clone(),
            sha256: Digest::of(&bytes),
            path: None,
            url: None,
            manifest: manifest.to_inline(),
        };
        Ok((record, bytes))
    }

    /// Its own files, by their names in a bundle.
    fn members(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let mut members = Vec::new();
        if let Some(archive) = &self.archive {
            members.push((ARCHIVE.to_owned(), files::read(archive)?));
        }
        for (index, Module { name, file, kernels }) in self.modules.iter().enumerate() {
            members.push((format!("{index}.module"), files::read(file)?));
            members
                .push((format!("{index}.names"), format!("{name}\n{}", kernels.join("\n")).into()));
        }
        Ok(members)
    }

    fn bundle_id(&self, package: &str, manifest: &Manifest) -> String {
        let version = manifest.toolkit.map(|version| version.to_string()).unwrap_or_default();
        let toolkit = format!("{}{version}", manifest.backend);
        // The digest tells apart bundles that differ in the plan, features or system libraries.
        let (archs, variant) =
            (manifest.architectures().join("."), Digest::of(manifest.to_inline()).short());
        let parts = [package, &self.operator.name, &manifest.target, &toolkit, &archs, &variant];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
    }

    pub fn unpack(
        operator: &'a Operator,
        bundle: &Bundle,
        layout: &Layout,
        target: &Target,
    ) -> Result<Self> {
        let mut product = Self::new(operator, bundle.manifest.clone());
        let member = |name: &str| {
            let missing =
                Error::new(format!("{} lacks the member `{name}`", bundle.path.display()));
            bundle
                .member(name)
                .ok_or(missing.help("set OPSMITH_SELECT=source, and tell the crate's maintainer"))
        };
        if operator.output == Output::Archive {
            let archive = layout.libraries.join(target.static_library(&operator.archive_name.0));
            files::write(&archive, member(ARCHIVE)?)?;
            product.archive = Some(archive);
        }
        for (index, names) in
            (0..).map_while(|index| Some((index, bundle.member(&format!("{index}.names"))?)))
        {
            let names = String::from_utf8_lossy(names);
            let (name, kernels) = names.split_once('\n').unwrap_or((&names, ""));
            let (bytes, kernels) =
                (member(&format!("{index}.module"))?, kernels.lines().map(str::to_owned).collect());
            product.modules.push(Module::write(layout, operator, name, bytes, kernels)?);
        }
        operator.backend.builder().unpack(bundle, &mut product, layout, target)?;
        Ok(product)
    }
}
