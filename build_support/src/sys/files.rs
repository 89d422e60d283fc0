//! File operations whose errors name the file, with size limits on reads and atomic replacement.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use super::collections::sort;
use super::error::{Error, IoContext, Result};

/// The largest source, header, plan or lock.
pub const MAX_TEXT_SIZE: u64 = 64 << 20;

/// The suffix of a file that is still being written.
pub const PARTIAL: &str = ".partial";

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).doing("read", path)
}

/// Reads a file, unless it is larger than `limit`.
pub fn read_at_most(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let file = File::open(path).doing("read", path)?;
    let size = file.metadata().doing("read", path)?.len();
    if size > limit {
        let message = format!("{} is larger than the limit of {} MiB", path.display(), limit >> 20);
        return Err(Error::new(message).help("split it, or leave it out of the plan"));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(limit).read_to_end(&mut bytes).doing("read", path)?;
    Ok(bytes)
}

/// Reads a source as it is hashed and compiled: in any encoding, with CRLF as LF.
pub fn read_source(path: &Path) -> Result<Vec<u8>> {
    Ok(without_crlf(read_at_most(path, MAX_TEXT_SIZE)?))
}

/// `bytes` with each CRLF as LF.
pub fn without_crlf(mut bytes: Vec<u8>) -> Vec<u8> {
    if bytes.contains(&b'\r') {
        let mut kept = 0;
        for index in 0..bytes.len() {
            if bytes[index] != b'\r' || bytes.get(index + 1) != Some(&b'\n') {
                bytes[kept] = bytes[index];
                kept += 1;
            }
        }
        bytes.truncate(kept);
    }
    bytes
}

/// Like [`read_source`], but refuses UTF-16, which Windows PowerShell writes by default.
pub fn read_narrow_text(path: &Path) -> Result<Vec<u8>> {
    let bytes = read_source(path)?;
    if bytes.contains(&0) {
        let message = format!("{} is not UTF-8: it has NUL bytes, as UTF-16 does", path.display());
        return Err(Error::new(message).help("save it as UTF-8, or restore it if it is damaged"));
    }
    Ok(bytes)
}

/// Reads UTF-8 text, with CRLF as LF and without a byte order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let text = String::from_utf8(read_narrow_text(path)?).map_err(|cause| {
        Error::new(format!("{} is not UTF-8: {cause}", path.display())).help("save it as UTF-8")
    })?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

/// Writes a file that only this process uses, creating its folder.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    create_parent(path)?;
    fs::write(path, bytes).doing("write", path)
}

/// Replaces one of opsmith's own files in one step, so that no reader sees half of it.
pub fn replace(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    swap_in(path, bytes.as_ref(), None)
}

/// Like `replace`, for a file that the user keeps. A link stays a link, the file keeps its
/// permissions, and a file that already has these bytes is left alone. Returns whether it wrote.
pub fn update(path: &Path, bytes: impl AsRef<[u8]>) -> Result<bool> {
    let bytes = bytes.as_ref();
    if !exists(path)? {
        swap_in(path, bytes, None)?;
    } else if read_regular(path)? == bytes {
        return Ok(false);
    } else {
        swap_in(&real_path(path)?, bytes, metadata(path)?.as_ref())?;
    }
    Ok(true)
}

/// Reads a file that is about to be replaced, which must not be a device, a pipe or a folder.
pub fn read_regular(path: &Path) -> Result<Vec<u8>> {
    if path.exists() && !path.is_file() { Err(foreign(path)) } else { read(path) }
}

/// Writes a new file beside `path`, with the owner and mode of `old`, and renames it to `path`.
fn swap_in(path: &Path, bytes: &[u8], old: Option<&Metadata>) -> Result<()> {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    // Containers that share a volume can share a process id as well.
    let clock = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |now| now.subsec_nanos());
    let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
    let mut partial = path.as_os_str().to_owned();
    partial.push(format!(".{}-{clock}-{serial}{PARTIAL}", std::process::id()));

    create_parent(path)?;
    let write = || {
        let mut file = File::create(&partial)?;
        if let Some(old) = old {
            copy_access(old, &file)?;
        }
        file.write_all(bytes)?;
        drop(file);
        fs::rename(&partial, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&partial))).doing("write", path)
}

fn copy_access(old: &Metadata, new: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root may give a file away, and only a group's members may choose that group.
        let _ = fchown(new, None, Some(old.gid()));
        let _ = fchown(new, Some(old.uid()), None);
    }
    // File systems with one fixed mode refuse every change, so ask only if the mode differs.
    if new.metadata()?.permissions() != old.permissions() {
        new.set_permissions(old.permissions())?;
    }
    Ok(())
}

/// The error for a file that opsmith did not write and so will not overwrite.
pub fn foreign(path: &Path) -> Error {
    Error::new(format!("{} exists, and opsmith did not write it", path.display()))
        .help("rename or remove it")
}

pub fn create_dir(path: &Path) -> Result<()> {
    fs::create_dir_all(path).doing("create", path)
}

pub fn create_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), create_dir)
}

/// Removes a folder and its contents. A missing folder is not an error.
pub fn remove_dir(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.doing("remove", path),
    }
}

pub fn set_modified(path: &Path, time: SystemTime) -> Result<()> {
    let file = File::options().append(true).open(path);
    file.and_then(|file| file.set_modified(time)).doing("write", path)
}

/// When a file's contents or status last changed. Unlike the modification time, no tool can set this time back.
pub fn changed_at(metadata: &Metadata) -> SystemTime {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        UNIX_EPOCH
            + std::time::Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
    }
    #[cfg(not(unix))]
    metadata.modified().unwrap_or_else(|_| SystemTime::now())
}

/// What is at `path`, following links. `None` means that nothing is there: unlike
/// [`Path::is_file`], this fails when a folder on the way may not be read.
pub fn metadata(path: &Path) -> Result<Option<Metadata>> {
    match fs::metadata(path) {
        Ok(metadata) => Ok(Some(metadata)),
        Err(cause) if is_absence(&cause) => Ok(None),
        // A link that leads round in a circle has no `ErrorKind` of its own.
        Err(cause) if cause.kind() != ErrorKind::PermissionDenied && path.is_symlink() => Ok(None),
        Err(cause) => Err(cause).doing("read", path),
    }
}

pub fn is_file(path: &Path) -> Result<bool> {
    Ok(metadata(path)?.is_some_and(|found| found.is_file()))
}

/// Whether something is at `path`. A broken link is an error.
pub fn exists(path: &Path) -> Result<bool> {
    match metadata(path)? {
        None if path.is_symlink() => Err(broken_link(path)),
        found => Ok(found.is_some()),
    }
}

fn is_absence(cause: &io::Error) -> bool {
    use ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
    matches!(cause.kind(), NotFound | NotADirectory | InvalidFilename | InvalidInput)
}

pub fn broken_link(path: &Path) -> Error {
    let target = fs::read_link(path).unwrap_or_default();
    Error::new(format!("{} is a link to {}, which is missing", path.display(), target.display()))
        .help("restore the link's target, or remove the link")
}

/// The absolute path with every link resolved.
pub fn real_path(path: &Path) -> Result<PathBuf> {
    dunce::canonicalize(path).doing("read", path)
}

/// The names in a folder, sorted. A missing folder has no names. An unreadable folder is an error.
pub fn list(dir: &Path) -> Result<Vec<OsString>> {
    let mut names = Vec::new();
    match fs::read_dir(dir) {
        Err(cause) if is_absence(&cause) => {}
        entries => {
            for entry in entries.doing("read", dir)? {
                names.push(entry.doing("read", dir)?.file_name());
            }
        }
    }
    sort(&mut names);
    Ok(names)
}

/// Like [`list`], for searches that may pass over a folder that cannot be read.
pub fn names(dir: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for name in list(dir).unwrap_or_default() {
        names.push(name.to_string_lossy().into_owned());
    }
    names
}

/// Like [`names`], as paths.
pub fn entries(dir: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for name in names(dir) {
        paths.push(dir.join(name));
    }
    paths
}

/// The last part of a path, as text.
pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Removes `.` and `..` without asking the file system.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            _ => normal.push(part),
        }
    }
    normal
}
