//! Forms of compiled code that can be compared between two builds.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use object::{Object, ObjectSection};
use sha2::{Digest, Sha256};

use crate::toolkit::Toolkit;
use crate::{files, process};

/// The text of a PTX module, or the disassembly of each cubin in another file, without module ids.
pub fn listings(toolkit: &Toolkit, file: &Path, scratch: &Path) -> Result<Vec<String>> {
    if file.extension().is_some_and(|extension| extension == "ptx") {
        return Ok(vec![without_module_ids(&files::read_text(file)?)]);
    }
    let cubins = extract_cubins(toolkit, file, scratch)?;
    ensure!(!cubins.is_empty(), "{} holds no machine code", file.display());
    process::in_parallel(&cubins, process::cores(), |_, cubin| {
        Ok(without_module_ids(&process::run(toolkit.command("cuobjdump").arg("-sass").arg(cubin))?))
    })
}

/// A digest of the instructions of every kernel in an archive, whatever their names and order.
///
/// This takes a fraction of a second, where disassembling would take as long as a build.
pub fn digest(toolkit: &Toolkit, archive: &Path, scratch: &Path) -> Result<String> {
    let mut kernels = Vec::new();
    for cubin in extract_cubins(toolkit, archive, scratch)? {
        let bytes = files::read(&cubin)?;
        for section in object::File::parse(&*bytes)?.sections() {
            if section.name()?.starts_with(".text.") {
                kernels.push(Sha256::digest(section.data()?));
            }
        }
    }
    ensure!(!kernels.is_empty(), "{} holds no machine code", archive.display());
    kernels.sort();
    Ok(format!("{:x}", Sha256::digest(kernels.concat())))
}

/// The device code in a program or a module: each cubin's sections, what each function uses, and
/// the PTX. It does not depend on module ids, folders or the order of the units.
pub fn description(toolkit: &Toolkit, file: &Path, scratch: &Path) -> Result<String> {
    let cuobjdump = |option| process::run(toolkit.command("cuobjdump").arg(option).arg(file));
    let (cubins, listing) = match file.extension().and_then(|it| it.to_str()) {
        Some("ptx") => return Ok(comparable_ptx(&files::read_text(file)?)),
        Some("cubin") => (vec![file.to_owned()], String::new()),
        _ => (extract_cubins(toolkit, file, scratch)?, cuobjdump("-ptx")?),
    };
    let mut parts = Vec::new();
    for cubin in &cubins {
        parts.push(resources(toolkit, cubin)? + &sections(&files::read(cubin)?)?);
    }
    let images = listing.split("\nFatbin ").filter(|image| image.starts_with("ptx code"));
    parts.extend(images.map(comparable_ptx));
    ensure!(!parts.is_empty(), "{} holds no device code", file.display());
    parts.sort();
    Ok(parts.concat())
}

fn extract_cubins(toolkit: &Toolkit, file: &Path, into: &Path) -> Result<Vec<PathBuf>> {
    files::reset_dir(into)?;
    process::run(toolkit.command("cuobjdump").current_dir(into).args(["-xelf", "all"]).arg(file))?;
    Ok(files::matching(into, "*.cubin")?.iter().map(|name| into.join(name)).collect())
}

/// The registers, stack and memory of each function in a cubin, a line for each.
fn resources(toolkit: &Toolkit, cubin: &Path) -> Result<String> {
    let report = process::run(toolkit.command("cuobjdump").arg("-res-usage").arg(cubin))?;
    let report = without_module_ids(&report).replace(":\n  ", ": ");
    let mut lines: Vec<_> = report.split_inclusive('\n').collect();
    lines.sort_unstable();
    Ok(lines.concat())
}

/// The names of a cubin's sections, with a digest of those that hold code or data.
fn sections(cubin: &[u8]) -> Result<String> {
    const LOADED: [&str; 4] = [".text", ".nv.constant", ".nv.global", ".nv.shared"];
    let cubin = object::File::parse(cubin)?;
    let mut lines = Vec::new();
    for section in cubin.sections() {
        let name = without_module_ids(section.name()?);
        if LOADED.iter().any(|prefix| name.starts_with(prefix)) {
            // A section of variables with no initial value has a size, but no bytes in the file.
            let is_blank = name.starts_with(".nv.shared") || name == ".nv.global";
            let digest = Sha256::digest(if is_blank { &[] } else { section.data()? });
            lines.push(format!("{name}: {} bytes, {digest:.16x}\n", section.size()));
        } else if name.starts_with(".debug") {
            lines.push(format!("{name}\n"));
        }
    }
    lines.sort();
    Ok(format!("{:x?}\n{}", cubin.flags(), lines.concat()))
}

/// PTX from its first directive on, without what spells out folders and module ids.
fn comparable_ptx(ptx: &str) -> String {
    const DEBUG_DATA: [&str; 5] = [".file", ".b8 ", ".b16 ", ".b32 ", ".b64 "];
    let lines = ptx.split_inclusive('\n').skip_while(|line| !line.starts_with(".version"));
    let code = lines.filter(|line| {
        let line = line.trim_start();
        !line.is_empty() && !DEBUG_DATA.iter().any(|prefix| line.starts_with(prefix))
    });
    let code = without_module_ids(&code.collect::<String>());
    // With `-G`, the order in which nvcc declares variables varies with the length of `TMPDIR`.
    let (mut variables, rest): (Vec<_>, Vec<_>) =
        code.split_inclusive('\n').partition(|line| line.starts_with('.') && line.ends_with(";\n"));
    variables.sort_unstable();
    variables.concat() + &rest.concat()
}

/// Blanks the module id in mangled names. It is a hash of where the file was compiled, and
/// follows one of two markers in an identifier that is prefixed by its length.
fn without_module_ids(text: &str) -> String {
    ["_INTERNAL_", "_GLOBAL__N__"].into_iter().fold(without_static_ids(text), |text, marker| {
        let mut kept = String::with_capacity(text.len());
        let mut rest = text.as_str();
        while let Some(at) = rest.find(marker) {
            let (start, end) = identifier_at(rest, at).unwrap_or((at, at + marker.len()));
            kept.extend([&rest[..start], marker]);
            rest = &rest[end..];
        }
        kept + rest
    })
}

/// With relocatable code, a name with internal linkage starts `__nv_static_LENGTH_ID`.
fn without_static_ids(text: &str) -> String {
    const MARKER: &str = "__nv_static_";
    let mut pieces = text.split(MARKER);
    let mut kept = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let after_id =
            piece.split_once('_').and_then(|(length, id)| id.get(length.parse().ok()?..));
        kept.extend([MARKER, after_id.unwrap_or(piece)]);
    }
    kept
}

/// The extent, with its length prefix, of the identifier that starts at `at` and holds a module id.
///
/// The name before it may end in a digit too, so the prefix is the shortest one that makes sense.
fn identifier_at(text: &str, at: usize) -> Option<(usize, usize)> {
    (2..=3).find_map(|digits| {
        let start = at.checked_sub(digits)?;
        let end = at + text.get(start..at)?.parse::<usize>().ok()?;
        let identifier = text.get(at..end)?;
        let is_one_word =
            identifier.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        (is_one_word && identifier.contains("_cu_")).then_some((start, end))
    })
}

#[cfg(test)]
mod tests {
    use super::without_module_ids;

    #[test]
    fn ids_of_different_lengths_compare_equal() {
        assert_eq!(
            without_module_ids("_ZN37_GLOBAL__N__80132db5_4_a_cu_6db1471f_5scaleEPii"),
            without_module_ids("_ZN31_GLOBAL__N__0123abcd_4_a_cu_run5scaleEPii"),
        );
    }

    #[test]
    fn the_names_around_an_id_are_kept() {
        assert_eq!(
            without_module_ids(
                "_ZN34_INTERNAL_80132db5_4_a_cu_6db1471f3__436_GLOBAL__N__80132db5_4_a_cu_6db1471f3endE"
            ),
            "_ZN_INTERNAL_3__4_GLOBAL__N__3endE",
        );
    }

    #[test]
    fn the_id_of_a_relocatable_static_is_blanked() {
        assert_eq!(
            without_module_ids("__nv_static_25__80132db5_4_a_cu_6db1471f__Z5scalePi"),
            "__nv_static___Z5scalePi",
        );
    }

    #[test]
    fn a_marker_without_an_id_is_kept() {
        let text = "mov.u32 %r12_INTERNAL_LIMIT, 7;";
        assert_eq!(without_module_ids(text), text);
    }
}
