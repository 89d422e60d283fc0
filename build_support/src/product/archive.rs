//! Static archives: making them, and checking what they define against the bindings.

use std::path::{Path, PathBuf};

use super::Product;
use super::isolation::{self, Isolated, Isolator};
use crate::bindings::Bindings;
use crate::plan::Operator;
use crate::product::static_library;
use crate::resolve::host;
use crate::resolve::machine::Machine;
use crate::sys::collections::{Map, Set};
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
            return Ok(Self::Isolated(isolator.run(products, processor)?));
        }
        if products.iter().any(|product| !product.objects.is_empty()) {
            // Looking for the archiver now records its variables, before Cargo is told what to watch.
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
        for product in products {
            if let Some(archive) = &product.archive
                && !product.objects.is_empty()
            {
                run_archiver(&product.objects, archive, machine)?;
            }
        }
        check_distinct(products, bindings)
    }
}

fn run_archiver(objects: &[PathBuf], archive: &Path, machine: &Machine) -> Result<()> {
    let Machine { env, target, .. } = machine;
    // Each object has a folder of its own, and those folders have one parent.
    let (scratch, mut names) = (files::normalize(&objects[0].join("../..")), Vec::new());
    for object in objects {
        let name = files::name(object);
        std::fs::rename(object, scratch.join(&name)).doing("move", object)?;
        names.push(name);
    }
    // The names go in a file, because hundreds would not fit on a Windows command line.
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
    match process::run(command) {
        Ok(finished) if finished.status.success() => Ok(()),
        Ok(finished) => Err(Error::new(format!("cannot create {path} ({})", finished.status))
            .after(&finished.output)),
        Err(error) => Err(error.help("install binutils, or set AR")),
    }
}

/// Fails if two archives that are not isolated define a symbol that bindings declare.
fn check_distinct(products: &[Product], bindings: &Bindings) -> Result<()> {
    // The operator that first defines each declared symbol. It is empty until one does.
    let (mut definers, mut clashes) = (Map::<String, String>::new(), Vec::new());
    for product in products {
        for symbol in bindings.symbols(&product.operator.name) {
            definers.or_default(symbol.to_owned());
        }
    }
    for product in products {
        let (Some(archive), operator) = (&product.archive, &product.operator.name) else {
            continue;
        };
        for name in static_library::read_index(archive)?.unwrap_or_default() {
            match definers.get_mut(&name) {
                Some(first) if first.is_empty() => first.push_str(operator),
                Some(first) if first != operator => {
                    clashes.push(format!("{name}   in `{first}` and `{operator}`"));
                }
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

/// Fails if none of `archives` defines one of the `declared` functions. The linker would report
/// that much later, and only if the function were called.
pub fn check_defined(operator: &Operator, declared: &[&str], archives: &[&Path]) -> Result<()> {
    let Some(header) = &operator.bindings else { return Ok(()) };
    if declared.is_empty() || archives.is_empty() {
        return Ok(());
    }
    let (mut defined, mut missing) = (Set::new(), Vec::new());
    for archive in archives {
        // An archive whose index cannot be read may define anything.
        let Some(index) = static_library::read_index(archive)? else { return Ok(()) };
        defined.extend(index);
    }
    for &name in declared {
        if !defined.contains(name) {
            let remark = "   defined, but without `extern \"C\"`";
            missing.push(name.to_owned() + if has_mangled(&defined, name) { remark } else { "" });
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    let (functions, operator) = (count(missing.len(), "function"), &operator.name);
    Err(Error::new(format!(
        "{header} declares {functions} that no source of operator `{operator}` defines"
    ))
    .details(missing)
    .help("define each in a source that includes the header, or remove its declaration"))
}

/// Whether one of `symbols` is the C++ name of a function `name`, in GCC's or Microsoft's mangling.
fn has_mangled(symbols: &Set<String>, name: &str) -> bool {
    let (gcc, microsoft) = (format!("_Z{}{name}", name.len()), format!("?{name}@"));
    symbols.iter().any(|symbol| symbol.starts_with(&gcc) || symbol.starts_with(&microsoft))
}
