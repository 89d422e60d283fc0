//! The libraries to link, in the order that a linker needs: archives first, then what they call.

use std::path::Path;

use super::cpp_runtime;
use super::directives::{Directives, Linkage};
use crate::backend::Backend;
use crate::product::{Layout, Product};
use crate::resolve::machine::Machine;
use crate::sys::error::Result;

pub fn link(
    products: &[Product],
    layout: &Layout,
    machine: &Machine,
    out: &mut Directives,
) -> Result<()> {
    let archived: Vec<_> = products.iter().filter(|product| product.archive.is_some()).collect();
    for product in &archived {
        out.search(&layout.libraries);
        out.link(Linkage::Static, &product.library);
    }
    for product in products {
        for library in &product.manifest.link {
            product.manifest.backend.builder().link_library(library, layout, machine, out)?;
        }
    }
    for &backend in Backend::ALL {
        let mut own = archived.clone();
        own.retain(|product| product.manifest.backend == backend);
        if !own.is_empty() {
            backend.builder().link_runtime(&own, layout, machine, out)?;
        }
    }
    if archived.iter().any(|product| product.manifest.uses_cpp) {
        let mut compilers: Vec<&Path> = Vec::new();
        for product in &archived {
            for compiler in &product.cpp_compilers {
                if !compilers.contains(&compiler.as_path()) {
                    compilers.push(compiler);
                }
            }
        }
        cpp_runtime::link(&compilers, layout, machine, out)?;
    }
    Ok(())
}
