//! The libraries to link, in the order that a linker needs: archives first, then what they call.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::cpp_runtime;
use super::directives::{Directives, Linkage};
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::text::list;
use crate::plan::{Backend, Cudart};
use crate::product::{Layout, Product, driver_stub};
use crate::select::machine::Machine;
use crate::select::rocm;

pub fn link(
    products: &[Product],
    layout: &Layout,
    machine: &Machine,
    out: &mut Directives,
) -> Result<()> {
    check_one_runtime(products)?;
    let archived: Vec<_> = products.iter().filter(|product| product.archive.is_some()).collect();
    for product in &archived {
        out.search(&layout.libraries);
        out.link(Linkage::Static, &product.library);
    }
    for product in products {
        for library in &product.manifest.link {
            match product.manifest.backend {
                Backend::Cuda => link_with_toolkit(&library.0, layout, machine, out)?,
                _ => out.link(Linkage::Shared, library),
            }
        }
    }
    link_static_runtime(&archived, machine, out)?;
    if archived.iter().any(|product| product.operator.cudart == Cudart::Shared) {
        link_shared_runtime(layout, machine, out)?;
    }
    if archived.iter().any(|product| product.manifest.backend == Backend::Rocm) {
        rocm::library_dir(&machine.hipcc()?).iter().for_each(|dir| out.search(dir));
        out.link(Linkage::Shared, "amdhip64");
    }
    if archived.iter().any(|product| product.manifest.uses_cpp) {
        let compilers = archived.iter().flat_map(|product| &product.cpp_compilers);
        let compilers: BTreeSet<_> = compilers.map(PathBuf::as_path).collect();
        cpp_runtime::link(&Vec::from_iter(compilers), layout, machine, out)?;
    }
    Ok(())
}

/// Two runtimes in one program link without complaint, and then disagree about sizes and state.
fn check_one_runtime(products: &[Product]) -> Result<()> {
    let users: Vec<_> =
        products.iter().filter(|product| product.operator.cudart != Cudart::None).collect();
    let runtime = |product: &Product| {
        (product.operator.cudart, product.manifest.toolkit.map_or(0, |version| version.major))
    };
    if users.iter().all(|product| runtime(product) == runtime(users[0])) {
        return Ok(());
    }
    let describe = |product: &&Product| {
        format!("`{}` ({}, CUDA {})", product.operator.name, runtime(product).0, runtime(product).1)
    };
    Err(Error::new(format!("operators need different CUDA runtimes: {}", list(users.iter().map(describe))))
        .help("set `cudart` once under `[defaults]`, and choose among bundles as in OPSMITH_SELECT=cuda13"))
}

/// From the toolkit if there is one, or else the newest that a bundle carried.
fn link_static_runtime(
    products: &[&Product],
    machine: &Machine,
    out: &mut Directives,
) -> Result<()> {
    // In this order the device runtime comes before the runtime that it calls.
    let names: BTreeSet<_> =
        products.iter().flat_map(|product| product.runtime_libraries()).collect();
    for name in names {
        let file = machine.target.static_library(name);
        let carriers =
            products.iter().filter(|product| product.runtime_libraries().contains(&name));
        let carried = carriers
            .max_by_key(|product| product.manifest.toolkit)
            .and_then(|product| product.carried_runtime.as_ref());
        match carried.filter(|_| machine.toolkit_if_used().is_none()) {
            Some(dir) => out.search(dir),
            None => search_beside(
                &machine.toolkit()?.required_library(&file, machine.env, machine.target)?,
                out,
            ),
        }
        out.link(Linkage::Static, name);
    }
    Ok(())
}

fn link_shared_runtime(layout: &Layout, machine: &Machine, out: &mut Directives) -> Result<()> {
    let (toolkit, target) = (machine.toolkit()?, machine.target);
    if target.is_msvc() {
        return link_with_toolkit("cudart", layout, machine, out);
    }
    let path = match toolkit.shared_library("cudart", machine.env) {
        Some(path) => path,
        None => toolkit.required_library("libcudart.so", machine.env, target)?,
    };
    // `cargo run` and `cargo test` look for libraries only inside the target folder.
    files::write(&layout.libraries.join(files::name(&path)), files::read(&path)?)?;
    out.watch(&path);
    out.link(Linkage::File, files::name(&path));
    Ok(())
}

/// Links `name` from the toolkit if it is there, and otherwise leaves it to the linker.
fn link_with_toolkit(
    name: &str,
    layout: &Layout,
    machine: &Machine,
    out: &mut Directives,
) -> Result<()> {
    let (toolkit, target) = (machine.toolkit()?, machine.target);
    if target.is_msvc() {
        toolkit
            .library(&target.static_library(name), machine.env)
            .iter()
            .for_each(|path| search_beside(path, out));
        out.link(Linkage::Shared, name);
        return Ok(());
    }
    let path = match toolkit.shared_library(name, machine.env) {
        None if name == "cuda" => {
            Some(driver_stub::create(&layout.libraries, toolkit, machine.env)?)
        }
        found => found,
    };
    match path {
        Some(path) => {
            path.parent().into_iter().for_each(|dir| out.search(dir));
            out.link(Linkage::File, files::name(&path));
        }
        None => out.link(Linkage::Shared, name),
    }
    Ok(())
}

fn search_beside(library: &Path, out: &mut Directives) {
    out.watch(library);
    library.parent().into_iter().for_each(|dir| out.search(dir));
}
