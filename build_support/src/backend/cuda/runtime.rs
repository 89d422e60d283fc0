//! CUDA's runtime and libraries: linking them, and carrying them in a bundle.

use std::path::{Path, PathBuf};

use super::driver_stub;
use super::libraries::{CudaLibrary, is_loaded_with};
use super::settings::Cudart;
use super::toolkit::Toolkit;
use crate::bundle::{Bundle, Manifest};
use crate::cargo::Target;
use crate::emit::directives::{Directives, Linkage};
use crate::product::{Layout, Product};
use crate::resolve::machine::Machine;
use crate::sys::collections::{CollectVec, Set};
use crate::sys::error::{Error, IoContext, Result};
use crate::sys::files;
use crate::sys::text::list;

/// The static library that relocatable device code calls.
pub const DEVICE_RUNTIME: &str = "cudadevrt";

/// The static libraries of CUDA's own that `product` needs.
fn libraries(product: &Product) -> Vec<&'static str> {
    let mut names = Vec::new();
    if product.operator.may_use_rdc() && !product.manifest.images.is_empty() {
        names.push(DEVICE_RUNTIME);
    }
    if product.operator.cudart() == Cudart::Static {
        names.push("cudart_static");
    }
    names
}

/// One of those libraries, from the product's bundle or else from the toolkit.
pub fn file(product: &Product, name: &str, machine: &Machine) -> Result<PathBuf> {
    let file = machine.target.static_library(name);
    match &product.carried_runtime {
        Some(dir) => Ok(dir.join(file)),
        None => machine.toolkit()?.required_library(&file, machine.env, machine.target),
    }
}

pub fn pack(
    product: &Product,
    carries_runtime: bool,
    machine: &Machine,
    manifest: &mut Manifest,
    members: &mut Vec<(String, Vec<u8>)>,
) -> Result<()> {
    manifest.needs_toolkit =
        !manifest.link.is_empty() || product.operator.cudart() == Cudart::Shared;
    for name in libraries(product) {
        match carries_runtime {
            true => members.push((name.to_owned(), files::read(&file(product, name, machine)?)?)),
            false => manifest.needs_toolkit = true,
        }
    }
    Ok(())
}

pub fn unpack(
    bundle: &Bundle,
    product: &mut Product,
    layout: &Layout,
    target: &Target,
) -> Result<()> {
    for name in libraries(product) {
        if let Some(bytes) = bundle.member(name) {
            let dir = layout.libraries.join(&product.operator.name);
            files::write(&dir.join(target.static_library(name)), bytes)?;
            product.carried_runtime = Some(dir);
        }
    }
    Ok(())
}

pub fn link(
    products: &[&Product],
    layout: &Layout,
    machine: &Machine,
    out: &mut Directives,
) -> Result<()> {
    check_one_runtime(products)?;
    link_static_runtime(products, machine, out)?;
    if products.iter().any(|product| product.operator.cudart() == Cudart::Shared) {
        link_shared_runtime(layout, machine, out)?;
    }
    Ok(())
}

/// Two runtimes in one program link without complaint, and then disagree about sizes and state.
fn check_one_runtime(products: &[&Product]) -> Result<()> {
    let users = products
        .iter()
        .copied()
        .filter(|product| product.operator.cudart() != Cudart::None)
        .collect_vec();
    let runtime = |product: &Product| {
        (product.operator.cudart(), product.manifest.toolkit.map_or(0, |version| version.major))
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
    let mut names = Set::default();
    for product in products {
        names.extend(libraries(product));
    }
    for name in names {
        let file = machine.target.static_library(name);
        let carriers = products.iter().filter(|product| libraries(product).contains(&name));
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
    make_loadable("cudart", &path, toolkit, layout, out)?;
    out.link(Linkage::File, files::name(&path));
    Ok(())
}

/// Links `name` from the toolkit if it is there, and otherwise leaves it to the linker.
pub fn link_with_toolkit(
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
        Some(path) => path,
        None if name == "cuda" => driver_stub::create(&layout.libraries, toolkit, machine.env)?,
        None => {
            if CudaLibrary::owner_of(name).is_some() {
                // Link again once the library has been installed.
                toolkit.library_dirs.iter().for_each(|dir| out.watch(dir));
            }
            out.link(Linkage::Shared, name);
            return Ok(());
        }
    };
    path.parent().into_iter().for_each(|dir| out.search(dir));
    // A program must load the installed driver, and never a stub.
    if name != "cuda" && !is_stub(&path) {
        make_loadable(name, &path, toolkit, layout, out)?;
    }
    out.link(Linkage::File, files::name(&path));
    Ok(())
}

/// Names each of NVIDIA's libraries that `product` links and that cannot be found. This is no
/// error, because build.rs or RUSTFLAGS can tell the linker of further folders.
pub fn missing_libraries(product: &Product, machine: &Machine) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for name in &product.manifest.link {
        let Some(library) = CudaLibrary::owner_of(&name.0) else { continue };
        let toolkit = machine.toolkit()?;
        if let Some(absence) = library.absence(toolkit, machine.env)
            && toolkit.shared_library(&name.0, machine.env).is_none()
        {
            lines.push(format!("`{}` links {name}, but {absence}", product.operator.name));
        }
    }
    Ok(lines)
}

/// `cargo run` and `cargo test` look for shared libraries only inside the target folder. So this
/// makes links there to the library `name` at `path`, and to the libraries that it loads. A link to
/// the toolkit's whole folder would do less well: conda's would hide the system's libraries.
fn make_loadable(
    name: &str,
    path: &Path,
    toolkit: &Toolkit,
    layout: &Layout,
    out: &mut Directives,
) -> Result<()> {
    let mut loaded = vec![path.to_owned()];
    for dir in [&[path.with_file_name("")], &toolkit.library_dirs[..]].concat() {
        for file in files::entries(&dir) {
            if is_loaded_with(name, &file) && !is_stub(&file) && file.is_file() {
                loaded.push(file);
            }
        }
    }
    files::create_dir(&layout.libraries)?;
    for file in loaded {
        let link = layout.libraries.join(files::name(&file));
        if !link.exists() {
            #[cfg(unix)]
            std::os::unix::fs::symlink(files::real_path(&file)?, &link).doing("create", &link)?;
            #[cfg(not(unix))]
            std::fs::copy(&file, &link).doing("create", &link)?;
            out.watch(&file);
        }
    }
    out.search(&layout.libraries);
    Ok(())
}

fn is_stub(library: &Path) -> bool {
    library.parent().is_some_and(|dir| dir.ends_with("stubs"))
}

fn search_beside(library: &Path, out: &mut Directives) {
    out.watch(library);
    library.parent().into_iter().for_each(|dir| out.search(dir));
}
