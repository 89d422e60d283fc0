//! Remembers a file's hash for as long as the file's status (size, change time and inode) stays the same.

use std::fs::{File, Metadata};
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::Cache;
use crate::sys::digest::{Fingerprint, fingerprint};
use crate::sys::error::{IoContext, Result};
use crate::sys::files::changed_at;

/// Appends a file's status, which any change to the file alters.
pub fn describe(metadata: &Metadata, bytes: &mut Vec<u8>) {
    let changed = changed_at(metadata).duration_since(UNIX_EPOCH).unwrap_or_default();
    bytes.extend_from_slice(&changed.as_nanos().to_le_bytes());
    bytes.extend_from_slice(&metadata.len().to_le_bytes());
    #[cfg(unix)]
    bytes.extend_from_slice(&std::os::unix::fs::MetadataExt::ino(metadata).to_le_bytes());
}

/// Whether any change after `moment` would give the file another status. File times are coarse,
/// so two changes in quick succession can leave the same status.
pub fn had_settled_at(moment: SystemTime, metadata: &Metadata) -> bool {
    changed_at(metadata) + Duration::from_secs(2) < moment
}

/// The hash of a large file. A toolkit's programs come to 200 MB, so the hash is cached.
pub fn file_fingerprint(path: &Path, cache: &Cache) -> Result<Fingerprint> {
    let began = SystemTime::now();
    let mut file = File::open(path).doing("read", path)?;
    let metadata = file.metadata().doing("read", path)?;
    let mut status = path.as_os_str().as_encoded_bytes().to_vec();
    describe(&metadata, &mut status);
    let key = fingerprint(status);
    if let Some(known) = cache.note(key).and_then(|hex| hex.parse().ok()) {
        return Ok(known);
    }

    let (mut hasher, mut buffer) = (blake3::Hasher::new(), vec![0; 1 << 20]);
    while let length @ 1.. = file.read(&mut buffer).doing("read", path)? {
        hasher.update(&buffer[..length]);
    }
    if had_settled_at(began, &metadata) {
        cache.put_note(key, &hasher.finalize().to_hex());
    }
    Ok(hasher.finalize())
}
