//! Notices an output that was cut short. ptxas reports success when the disk fills under it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::unit::{Reuse, Step, Unit};
use crate::sys::error::{Error, IoContext, Result};
use crate::sys::files;

const ELF: &[u8] = b"\x7fELF\x02\x01";
const FATBIN: &[u8] = &0xBA55_ED50_u32.to_le_bytes();

/// Fails if the disk is full now, or if a file of `step` is shorter than its own header says.
pub fn check(unit: &Unit, step: &Step) -> Result<()> {
    let dir = unit.sandbox.dir.join(&unit.dir);
    files::write(&dir.join(format!("room after {}", step.label())), [0; 4096])?;

    let mut written: Vec<_> = step.outputs.iter().map(|it| unit.sandbox.dir.join(it)).collect();
    if step.reuse == Reuse::AsUnit {
        // A driver that runs all the stages leaves their files here.
        let is_code = |path: &Path| path.extension().is_some_and(|e| e == "cubin" || e == "fatbin");
        written.extend(files::entries(&dir).into_iter().filter(|path| is_code(path)));
    }
    for path in written {
        if !is_whole(&path).doing("read", &path)? {
            let (label, name) = (step.label(), files::name(&path));
            return Err(Error::new(format!("{label} wrote only part of {name} for {}", unit.name))
                .help("the disk was probably full: free some disk space and try again"));
        }
    }
    Ok(())
}

fn is_whole(path: &Path) -> std::io::Result<bool> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let mut header = Vec::new();
    file.take(64).read_to_end(&mut header)?;
    header.resize(64, 0);
    let field = |at: usize, length: usize| {
        header[at..at + length].iter().rev().fold(0, |sum, byte| sum << 8 | u64::from(*byte))
    };
    let needed = if header.starts_with(ELF) {
        // The tables of segments and of sections, one of which comes last.
        let table_end =
            |start, entry| field(start, 8).saturating_add(field(entry, 2) * field(entry + 2, 2));
        table_end(0x20, 0x36).max(table_end(0x28, 0x3A)).max(64)
    } else if header.starts_with(FATBIN) {
        field(6, 2).saturating_add(field(8, 8))
    } else {
        1
    };
    Ok(size >= needed)
}
