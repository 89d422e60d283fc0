//! Static archives: making them, and checking what they define against the bindings.

use std::collections::BTreeSet;
use std::path::Path;

use super::Product;
use super::isolation::{self, Isolated, Isolator};
use crate::bindings::Bindings;
use crate::plan::Operator;
use crate::product::static_library;
use crate::resolve::host;
use crate::resolve::machine::Machine;
use crate::sys::error::{Error, IoContext, Result};
use crate::sys::text::count;
use crate::sys::{files, process};

const LIST: &str = "objects.txt";

/// A crate's archives, before they are written.
pub enum Archives<'a> {
    Isolated(Isolated<'a>),
    /// The target's archiver makes them, and symbols keep their names.
    Plain,
}

impl<'a> Archives<'a> {
    pub fn prepare(products: &mut [Product<'a>], isolator: &Isolator<'a>) -> Result<Self> {
        let Machine { env, target, .. } = isolator.machine;
        if let Some(processor) = isolation::processor(target) {
            return isolator.run(products, processor).map(Self::Isolated);
        }
        if products.iter().any(|product| !product.objects.is_empty()) {
            // Cargo is told what to watch while the archives are being written.
            host::archiver(env, target)?;
        }
        Ok(Self::Plain)
    }

    /// The same objects give the same bytes.
    pub fn write(
        &self,
        products: &[Product],
        bindings: &Bindings,
        machine: &Machine,
    ) -> Result<()> {
        if let Self::Isolated(isolated) = self {
            return isolated.write();
        }
        for product in products.iter().filter(|product| !product.objects.is_empty()) {
            product.archive.iter().try_for_each(|path| run_archiver(product, path, machine))?;
        }
        check_distinct(products, bindings)
    }
}

fn run_archiver(product: &Product, archive: &Path, machine: &Machine) -> Result<()> {
    let Machine { env, target, .. } = machine;
    // Each object has a folder of its own, and those lie side by side.
    let scratch = files::normalize(&product.objects[0].join("../.."));
    let names: Vec<_> = product.objects.iter().map(|object| files::name(object)).collect();
    for (object, name) in product.objects.iter().zip(&names) {
        std::fs::rename(object, scratch.join(name)).doing("move", object)?;
    }
    // A file of names, because hundreds would not fit on a Windows command line.
    files::write(&scratch.join(LIST), names.join("\n"))?;
    files::create_parent(archive)?;

    let (archiver, list) = (host::archiver(env, target)?, format!("@{LIST}"));
    let path = archive.display().to_string();
    let invocation = if target.is_msvc() {
        archiver.args(["-nologo", "-Brepro", &format!("-out:{path}"), &list])
    } else if target.triple.contains("apple") {
        archiver.args(["qcs", &path]).args(names)
    } else {
        archiver.args(["qcsD", &path, &list])
    };
    let mut command = invocation.command(env);
    command.current_dir(scratch).env("ZERO_AR_DATE", "1");
    let finished =
        process::run(command).map_err(|error| error.help("install binutils, or set AR"))?;
    let failure = Error::new(format!("cannot create {path} ({})", finished.status));
    if finished.status.success() { Ok(()) } else { Err(failure.after(&finished.output)) }
}

/// Fails if two archives that are not isolated define something that bindings declare.
fn check_distinct(products: &[Product], bindings: &Bindings) -> Result<()> {
    let declared =
        |product: &Product| super::link_names::declared(bindings, &product.operator.name);
    let declared: BTreeSet<_> = products.iter().flat_map(declared).collect();
    let (mut defined, mut clashes) = (Vec::<(String, &str)>::new(), Vec::new());
    for product in products {
        let (Some(archive), operator) = (&product.archive, &product.operator.name) else {
            continue;
        };
        for name in static_library::read_index(archive)?.unwrap_or_default() {
            match defined.iter().find(|(other, _)| *other == name) {
                Some((_, first)) if first != operator => {
                    clashes.push(format!("{name}   in `{first}` and `{operator}`"));
                }
                None if declared.contains(name.as_str()) => defined.push((name, operator)),
                _ => {}
            }
        }
    }
    if clashes.is_empty() {
        return Ok(());
    }
    Err(Error::new(
        "operators define the same names, and opsmith cannot keep them apart on this target",
    )
    .details(clashes)
    .help("give each operator its own names, for example with `defines = [\"launch=launch_16\"]`"))
}

/// Fails for the `declared` functions that none of `archives` defines, which the linker would
/// report much later and only if they were called.
pub fn check_defined(operator: &Operator, declared: &[&str], archives: &[&Path]) -> Result<()> {
    if declared.is_empty() || archives.is_empty() {
        return Ok(());
    }
    let archives =
        archives.iter().map(|path| static_library::read_index(path)).collect::<Result<Vec<_>>>()?;
    let Some(indexes) = archives.into_iter().collect::<Option<Vec<_>>>() else { return Ok(()) };
    let defined: BTreeSet<_> = indexes.iter().flatten().map(String::as_str).collect();
    let missing: Vec<_> = declared.iter().filter(|name| !defined.contains(*name)).collect();
    let Some(header) = operator.bindings.as_ref().filter(|_| !missing.is_empty()) else {
        return Ok(());
    };

    let is_mangled = |name: &str| {
        defined.iter().any(|s| {
            s.starts_with(&format!("_Z{}{name}", name.len())) || s.starts_with(&format!("?{name}@"))
        })
    };
    let describe = |name: &&&str| {
        format!(
            "{name}{}",
            if is_mangled(name) { "   defined, but without `extern \"C\"`" } else { "" }
        )
    };
    let message = format!(
        "{header} declares {} that no source of operator `{}` defines",
        count(missing.len(), "function"),
        operator.name
    );
    Err(Error::new(message)
        .details(missing.iter().map(describe))
        .help("define each in a source that includes the header, or remove its declaration"))
}
