//! Prebuilt bundles: an operator's compiled files with a manifest, as one `ar` archive.

mod manifest;

use std::path::{Path, PathBuf};

pub use manifest::Manifest;

use crate::cache::Cache;
use crate::lock::LockedBundle;
use crate::sys::digest::Digest;
use crate::sys::document::{self, Node};
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::{ar, files};

pub const FORMAT: u32 = 1;
pub const EXTENSION: &str = "opsmith";
/// Nothing is compressed, so this bounds what is unpacked too.
pub const MAX_SIZE: u64 = 4 << 30;

const MANIFEST: &str = "manifest.toml";

/// A bundle's bytes. Members are looked up by name and never become paths, so no member can
/// be written outside the folder that the bundle is unpacked to.
pub struct Bundle {
    pub manifest: Manifest,
    pub bytes: Vec<u8>,
    /// The file that the bundle was read from.
    pub path: PathBuf,
}

impl Bundle {
    /// The bytes of a bundle that holds `members`. The same arguments give the same bytes.
    pub fn pack(manifest: &Manifest, members: &[(String, Vec<u8>)]) -> Vec<u8> {
        let (mut hashes, mut contents) = (Vec::new(), Vec::new());
        for (name, bytes) in members {
            hashes.push((name.as_str(), document::quoted(Digest::of(bytes))));
            contents.push((name.as_str(), bytes.as_slice()));
        }
        let text = document::lines(manifest.entries()) + "\n[files]\n" + &document::lines(hashes);
        contents.insert(0, (MANIFEST, text.as_bytes()));
        ar::pack(contents)
    }

    /// Reads the file at `path`, if it is the bundle that the lock records.
    pub fn open(path: &Path, locked: &LockedBundle) -> Result<Self> {
        let bytes = files::read_at_most(path, MAX_SIZE)?;
        let found = Digest::of(&bytes);
        if found != locked.sha256 {
            let (locked, found) = (locked.sha256.short(), found.short());
            return Err(Error::new(format!(
                "{} has SHA-256 {found}, and the lock records {locked}",
                path.display()
            )));
        }
        let text = String::from_utf8_lossy(ar::member(&bytes, MANIFEST).unwrap_or_default());
        let manifest = Manifest::read(&Node::parse(MANIFEST, text.into_owned())?)?;
        if manifest != Manifest::of_locked(locked)? {
            return Err(Error::new(format!(
                "the manifest in {} is not the lock's copy of it",
                path.display()
            )));
        }
        Ok(Self { manifest, bytes, path: path.to_owned() })
    }

    pub fn member(&self, name: &str) -> Option<&[u8]> {
        ar::member(&self.bytes, name)
    }
}

/// The places where a build looks for bundles. A build never downloads a bundle.
pub struct BundleFolders {
    package: PathBuf,
    prebuilt: Option<PathBuf>,
    downloads: Option<PathBuf>,
}

impl BundleFolders {
    pub fn new(package: &Path, env: &Env) -> Result<Self> {
        let prebuilt = env.path("OPSMITH_PREBUILT").map(|dir| package.join(dir));
        if let Some(dir) = &prebuilt
            && !dir.is_dir()
        {
            return Err(Error::new(format!("OPSMITH_PREBUILT={} is not a folder", dir.display()))
                .help("correct it, or unset it"));
        }
        Ok(Self { package: package.to_owned(), prebuilt, downloads: Cache::downloads_dir(env)? })
    }

    pub fn file_name(id: &str) -> String {
        format!("{id}.{EXTENSION}")
    }

    /// Where `cargo opsmith fetch` puts a bundle.
    pub fn download_path(&self, bundle: &LockedBundle) -> Option<PathBuf> {
        Some(
            self.downloads
                .as_ref()?
                .join("bundles")
                .join(Self::file_name(&bundle.sha256.to_string())),
        )
    }

    pub fn find(&self, bundle: &LockedBundle) -> Option<PathBuf> {
        let mut places = Vec::new();
        if let Some(dir) = &self.prebuilt {
            places.push(dir.join(Self::file_name(&bundle.id)));
        }
        if let Some(path) = &bundle.path {
            places.push(self.package.join(path.relative()));
        }
        places.extend(self.download_path(bundle));
        places.into_iter().find(|path| path.is_file())
    }
}
