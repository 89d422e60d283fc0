//! A store of checksummed entries by key, shared by every build of one user.
//!
//! The cache is disposable. An entry that is missing, damaged or cannot be written is a miss, never an error.

pub mod key;
pub mod names;
pub mod status;

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use crate::sys::collections::sort_by;
use crate::sys::digest::{Fingerprint, fingerprint};
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::threads::hold;
use crate::sys::{ar, files};

const DEFAULT_LIMIT: u64 = 10 << 30;
const ENTRIES: &str = "entries-v1";
const LEDGER: &str = "ledger-v1";
const LOCK: &str = ".lock";
/// A build that has not renewed its claim for this long is taken to be suspended.
const STALLED_AFTER: Duration = Duration::from_secs(5);

pub struct Cache {
    /// The folders to read, in order.
    dirs: Vec<PathBuf>,
    /// The first of `dirs` that can be written.
    writable: Option<PathBuf>,
    /// In bytes.
    pub limit: u64,
    has_grown: AtomicBool,
    /// The lock files of the claims that this build holds.
    claims: Mutex<Vec<PathBuf>>,
    met_stalled_build: AtomicBool,
}

/// The value of one key: named parts that are stored and restored together.
pub struct CacheEntry(Vec<u8>);

impl CacheEntry {
    pub fn part(&self, name: &str) -> Option<&[u8]> {
        ar::member(&self.0, name)
    }

    /// All the parts of one name, in order.
    pub fn parts(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        ar::members(&self.0).filter(move |part| part.0 == name).map(|part| part.1)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.part(name)?).ok()
    }
}

/// A file that the cache wrote.
pub struct Stored {
    pub path: PathBuf,
    pub size: u64,
    pub last_used: SystemTime,
}

/// A lock on one key. Until it is dropped, other builds wait instead of computing the same entry.
pub struct Claim<'a> {
    cache: &'a Cache,
    path: PathBuf,
    _lock: File,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        hold(&self.cache.claims).retain(|path| *path != self.path);
        let _ = fs::remove_file(&self.path);
    }
}

impl Cache {
    /// The shared folder, unless `OPSMITH_CACHE` is `off`.
    pub fn shared_dir(env: &Env) -> Result<Option<PathBuf>> {
        match env.unwatched("OPSMITH_CACHE").map(Path::new) {
            None => Ok(env.user_cache_dir()),
            Some(dir) if dir.as_os_str().eq_ignore_ascii_case("off") => Ok(None),
            Some(dir) if dir.is_absolute() => Ok(Some(dir.to_owned())),
            Some(dir) => Err(Error::new(format!("OPSMITH_CACHE={} is relative", dir.display()))
                .help("give an absolute path, since each build script runs in its own package's folder")),
        }
    }

    /// Where `cargo opsmith fetch` puts trees and bundles, even with the cache off.
    pub fn downloads_dir(env: &Env) -> Result<Option<PathBuf>> {
        Ok(Self::shared_dir(env)?.or_else(|| env.user_cache_dir()).map(|dir| dir.join("downloads")))
    }

    /// Opens the shared cache. If the shared cache is off or read-only, results go to the folder
    /// `private`, so that a package still reuses its own unchanged units.
    pub fn open(env: &Env, private: Option<PathBuf>) -> Result<Self> {
        let mut dirs = Vec::new();
        for dir in [Self::shared_dir(env)?, private] {
            dirs.extend(dir);
        }
        let writable = dirs.iter().find(|dir| open_ledger(dir).is_some()).cloned();
        let limit = env.size("OPSMITH_CACHE_SIZE")?.unwrap_or(DEFAULT_LIMIT);
        Ok(Self {
            dirs,
            writable,
            limit,
            has_grown: false.into(),
            claims: Mutex::default(),
            met_stalled_build: false.into(),
        })
    }

    /// The folder that new entries go to.
    pub fn dir(&self) -> Option<&Path> {
        self.writable.as_deref()
    }

    pub fn get(&self, key: Fingerprint) -> Option<CacheEntry> {
        self.dirs.iter().find_map(|dir| {
            let path = entry_path(dir, key);
            let mut bytes = fs::read(&path).ok()?;
            let (body, sum) = bytes.split_last_chunk::<32>()?;
            if checksum(key, body) != *sum {
                return None;
            }
            bytes.truncate(body.len());
            let _ = files::set_modified(&path, SystemTime::now());
            Some(CacheEntry(bytes))
        })
    }

    pub fn put<'a>(&self, key: Fingerprint, parts: impl IntoIterator<Item = (&'a str, &'a [u8])>) {
        self.write(key, ar::pack(parts));
    }

    fn write(&self, key: Fingerprint, mut bytes: Vec<u8>) {
        let Some(dir) = &self.writable else { return };
        bytes.extend_from_slice(checksum(key, &bytes).as_bytes());
        self.has_grown.fetch_or(bytes.len() > 4096, Ordering::Relaxed);
        let _ = files::replace(&entry_path(dir, key), bytes);
    }

    /// Reads a note, which is an entry with a single text.
    pub fn note(&self, key: Fingerprint) -> Option<String> {
        Some(self.get(key)?.text("note")?.to_owned())
    }

    pub fn put_note(&self, key: Fingerprint, text: &str) {
        self.put(key, [("note", text.as_bytes())]);
    }

    /// Waits until no other build computes `key`, or until that build stalls. The operating
    /// system releases the claims of a dead process. If two builds do compute the same entry, they only waste time.
    pub fn claim(&self, key: Fingerprint) -> Option<Claim<'_>> {
        let mut path = entry_path(self.writable.as_ref()?, key).into_os_string();
        path.push(LOCK);
        let path = PathBuf::from(path);
        files::create_parent(&path).ok()?;
        let lock = File::options().create(true).append(true).open(&path).ok()?;
        // The holder's clock may differ from ours. So we look for changes in the lock file's time,
        // and never compare that time with our clock.
        let (mut renewal, mut seen_at) = (None, Instant::now());
        while let Err(refusal) = lock.try_lock() {
            let TryLockError::WouldBlock = refusal else { return None };
            let latest = lock.metadata().and_then(|file| file.modified()).ok();
            if latest != renewal {
                (renewal, seen_at) = (latest, Instant::now());
            } else if seen_at.elapsed() > STALLED_AFTER {
                self.met_stalled_build.store(true, Ordering::Relaxed);
                return None;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        hold(&self.claims).push(path.clone());
        Some(Claim { cache: self, path, _lock: lock })
    }

    /// Shows waiting builds that this one is still at work. Call it a few times a second.
    pub fn renew_claims(&self) {
        for path in hold(&self.claims).iter() {
            let _ = files::set_modified(path, SystemTime::now());
        }
    }

    /// Whether this build gave up waiting for another.
    pub fn met_stalled_build(&self) -> bool {
        self.met_stalled_build.load(Ordering::Relaxed)
    }

    /// Every file that the cache wrote for an entry, least recently used first.
    pub fn stored(&self) -> Vec<Stored> {
        let mut stored = Vec::new();
        let Some(dir) = &self.writable else { return stored };
        for shard in files::entries(&dir.join(ENTRIES)) {
            if shard.is_symlink() {
                continue;
            }
            for path in files::entries(&shard) {
                if is_entry_name(&files::name(&path))
                    && let Ok(metadata) = path.symlink_metadata()
                    && let Ok(last_used) = metadata.modified()
                    && metadata.is_file()
                {
                    stored.push(Stored { path, size: metadata.len(), last_used });
                }
            }
        }
        sort_by(&mut stored, &|a, b| a.last_used.cmp(&b.last_used));
        stored
    }

    /// Removes the least recently used entries until at most `limit` bytes stay. Returns the bytes freed.
    pub fn shrink_to(&self, limit: u64) -> u64 {
        let stored = self.stored();
        let excess = stored.iter().fold(0, |sum, file| sum + file.size).saturating_sub(limit);
        let mut freed = 0;
        for file in stored {
            if freed >= excess && limit > 0 {
                break;
            }
            freed += fs::remove_file(&file.path).map_or(0, |()| file.size);
        }
        freed
    }

    /// Ends a build: records the compiler time that it saved and spent, and enforces the size limit.
    pub fn close(&self, saved: Duration, spent: Duration) {
        if !(saved + spent).is_zero()
            && let Some(mut ledger) = self.dir().and_then(open_ledger)
        {
            let row = format!("{} {}\n", saved.as_millis(), spent.as_millis());
            let _ = ledger.write_all(row.as_bytes());
        }
        if self.has_grown.swap(false, Ordering::Relaxed) {
            self.shrink_to(self.limit);
        }
    }

    /// The compiler time that each recorded build saved and spent.
    #[cfg(feature = "tool")]
    pub fn ledger(&self) -> Vec<(Duration, Duration)> {
        let text = self.dir().and_then(|dir| fs::read_to_string(dir.join(LEDGER)).ok());
        let millis = |field: &str| field.parse().ok().map(Duration::from_millis);
        let row = |line: &str| line.split_once(' ').and_then(|(a, b)| millis(a).zip(millis(b)));
        text.unwrap_or_default().lines().filter_map(row).collect()
    }

    /// Removes every entry and the ledger. Returns the bytes freed.
    #[cfg(feature = "tool")]
    pub fn clear(&self) -> u64 {
        let _ = self.dir().map(|dir| fs::remove_file(dir.join(LEDGER)));
        self.shrink_to(0)
    }
}

fn open_ledger(dir: &Path) -> Option<File> {
    fs::create_dir_all(dir).ok()?;
    File::options().create(true).append(true).open(dir.join(LEDGER)).ok()
}

/// Whether a file with this name is an entry, an entry's lock, or an entry that is being written.
fn is_entry_name(name: &str) -> bool {
    let (key, suffix) = name.split_at(name.find('.').unwrap_or(name.len()));
    let is_known = suffix.is_empty() || suffix == LOCK || suffix.ends_with(files::PARTIAL);
    is_known && key.parse::<Fingerprint>().is_ok()
}

fn entry_path(dir: &Path, key: Fingerprint) -> PathBuf {
    let name = key.to_hex();
    dir.join(ENTRIES).join(&name[..2]).join(name.as_str())
}

/// The checksum covers the key too, so an intact entry under the wrong name is a miss.
fn checksum(key: Fingerprint, body: &[u8]) -> Fingerprint {
    fingerprint([*key.as_bytes(), *fingerprint(body).as_bytes()].concat())
}
