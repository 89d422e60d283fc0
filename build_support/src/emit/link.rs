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
    let (mut uses_cpp, mut compilers) = (false, Vec::<&Path>::new());
    for product in products {
        if product.archive.is_some() {
            out.search(&layout.libraries);
            out.link(Linkage::Static, &product.library);
            uses_cpp |= product.manifest.uses_cpp;
        }
        for compiler in &product.cpp_compilers {
            if !compilers.contains(&compiler.as_path()) {
                compilers.push(compiler);
            }
        }
    }
    for product in products {
        for library in &product.manifest.link {
            product.manifest.backend.builder().link_library(library, layout, machine, out)?;
        }
    }
    for &backend in Backend::ALL {
        let mut own = Vec::new();
        for product in products {
            if product.archive.is_some() && product.manifest.backend == backend {
                own.push(product);
            }
        }
        if !own.is_empty() {
            backend.builder().link_runtime(&own, layout, machine, out)?;
        }
    }
    if uses_cpp { cpp_runtime::link(&compilers, layout, machine, out) } else { Ok(()) }
}
