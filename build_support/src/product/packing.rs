//! Packs a product into a bundle, and unpacks it again.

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
use crate::sys::text::strings;

const ARCHIVE: &str = "archive";

impl<'a> Product<'a> {
    /// The bundle's record for the lock, which has no path or URL yet, and the bundle's bytes.
    pub fn pack(
        &self,
        package: &str,
        carries_runtime: bool,
        machine: &Machine,
    ) -> Result<(LockedBundle, Vec<u8>)> {
        let mut manifest = self.manifest.clone();
        if self.archive.is_some() {
            manifest.glibc = machine.runtime().glibc;
            if manifest.uses_cpp {
                manifest.libstdcxx = machine.runtime().libstdcxx;
                // A GPU compiler's host compiler can be newer than the compiler that `CXX` names.
                for compiler in &self.cpp_compilers {
                    let runtime = Runtime::of(Invocation::new(compiler), machine.env);
                    manifest.libstdcxx = manifest.libstdcxx.max(runtime.libstdcxx);
                }
            }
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

    /// The product's files, by their names in a bundle.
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
        let Manifest { target, backend, .. } = manifest;
        let mut id = format!("{package}-{}-{target}-{backend}", self.operator.name);
        if let Some(version) = manifest.toolkit {
            id += &version.to_string();
        }
        let architectures = manifest.architectures();
        if !architectures.is_empty() {
            id += &format!("-{}", architectures.join("."));
        }
        // The digest tells apart bundles that differ in the plan, features or system libraries.
        format!("{id}-{}", Digest::of(manifest.to_inline()).short())
    }

    pub fn unpack(
        operator: &'a Operator,
        bundle: &Bundle,
        layout: &Layout,
        target: &Target,
    ) -> Result<Self> {
        let mut product = Self::new(operator, bundle.manifest.clone());
        let member = |name: &str| match bundle.member(name) {
            Some(bytes) => Ok(bytes),
            None => Err(Error::new(format!("{} lacks the member `{name}`", bundle.path.display()))
                .help("set OPSMITH_SELECT=source, and tell the crate's maintainer")),
        };
        if operator.output == Output::Archive {
            let archive = layout.archive(&operator.archive_name, target);
            files::write(&archive, member(ARCHIVE)?)?;
            product.archive = Some(archive);
        }
        while let Some(names) = bundle.member(&format!("{}.names", product.modules.len())) {
            let names = String::from_utf8_lossy(names);
            let (name, kernels) = names.split_once('\n').unwrap_or((&names, ""));
            let bytes = member(&format!("{}.module", product.modules.len()))?;
            let kernels = strings(kernels.lines());
            product.modules.push(Module::write(layout, operator, name, bytes, kernels)?);
        }
        operator.backend.builder().unpack(bundle, &mut product, layout, target)?;
        Ok(product)
    }
}
