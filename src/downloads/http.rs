//! Downloads one file whose SHA-256 is known, and resumes when the connection is cut.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use opsmith::tool::{IoContext, MAX_BUNDLE_SIZE, digest_of_reader, files};
use opsmith::{Digest, Error, Result};
use ureq::Agent;
use ureq::http::StatusCode;
use ureq::tls::{RootCerts, TlsConfig};

use crate::progress::{ProgressDisplay, Task};
use crate::ui;

/// How many retries in a row may bring no new bytes.
const MAX_RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// How long a server may stay silent.
const TIMEOUT: Option<Duration> = Some(Duration::from_secs(30));

/// Why a request did not bring the whole file.
enum Failure {
    /// Another request may go on from where this one stopped.
    Transient(String),
    /// Another request must start from the first byte.
    CannotResume,
    /// Another request would fail too.
    Permanent(String),
    /// The partial file cannot be written.
    Disk(io::Error),
}

struct Transfer<'a> {
    url: &'a str,
    agent: Agent,
    /// The bytes that have arrived so far, in this run or an earlier one.
    partial: File,
    path: PathBuf,
}

pub fn check_url(url: &str) -> Result<()> {
    if url.starts_with("https://") || url.starts_with("http://") {
        return Ok(());
    }
    Err(Error::new(format!("{url:?} is not an HTTP URL")).help("start it with https://"))
}

/// The file appears at `destination` only once it is whole and has the right SHA-256.
pub fn download(url: &str, sha256: Digest, destination: &Path) -> Result<()> {
    check_url(url)?;
    let path = destination.with_file_name(files::name(destination) + files::PARTIAL);
    files::create_parent(&path)?;
    let partial = File::options().read(true).write(true).create(true).truncate(false).open(&path);
    let mut transfer =
        Transfer { url, agent: agent(), partial: partial.doing("write", &path)?, path };
    // Wait for another `fetch` of the same file. Some network file systems have no locks.
    let _ = transfer.partial.lock();
    if File::open(destination).and_then(|file| digest(&file)).is_ok_and(|found| found == sha256) {
        return Ok(());
    }
    let finished = transfer.finish(sha256);
    if finished.is_err() && transfer.length()? == 0 {
        let _ = fs::remove_file(&transfer.path);
    }
    finished?;
    fs::rename(&transfer.path, destination).doing("write", destination)
}

/// A client that trusts the system's certificates, and takes its proxy from the environment.
fn agent() -> Agent {
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    #[cfg(any(windows, target_os = "macos"))]
    let tls = tls.provider(ureq::tls::TlsProvider::NativeTls);
    #[cfg(not(any(windows, target_os = "macos")))]
    #[allow(
        deprecated,
        reason = "ring is not post-quantum, but the lock's SHA-256 protects a bundle"
    )]
    let tls =
        tls.unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    let config = Agent::config_builder().tls_config(tls.build());
    config.timeout_connect(TIMEOUT).timeout_per_read(TIMEOUT).build().new_agent()
}

impl Transfer<'_> {
    /// Sends requests until the partial file is whole, or until they stop bringing new bytes.
    fn finish(&mut self, sha256: Digest) -> Result<()> {
        let (mut retries, mut furthest) = (0, 0);
        loop {
            let start = self.length()?;
            let cause = match self.receive(start) {
                Ok(()) => {
                    let found = digest(&self.partial).doing("read", &self.path)?;
                    if found == sha256 {
                        return Ok(());
                    }
                    self.discard()?;
                    if start == 0 {
                        return Err(self.wrong_bytes(found, sha256));
                    }
                    "the resumed file had the wrong bytes".to_owned()
                }
                Err(Failure::Transient(cause)) => cause,
                Err(Failure::CannotResume) => {
                    self.discard()?;
                    "the server cannot resume".to_owned()
                }
                Err(Failure::Permanent(cause)) => {
                    return self.discard().and(Err(self.failed(&cause)));
                }
                Err(Failure::Disk(cause)) => return Err(cause).doing("download into", &self.path),
            };
            retries = if self.length()? > furthest { 0 } else { retries + 1 };
            furthest = furthest.max(self.length()?);
            if retries > MAX_RETRIES {
                return Err(self.failed(&cause).help("run this again to resume the download"));
            }
            ui::warn(format!("{cause}; trying again"));
            std::thread::sleep(FIRST_PAUSE * (1 << retries.saturating_sub(1)));
        }
    }

    /// Requests the file from byte `start` on, and appends what arrives.
    fn receive(&mut self, start: u64) -> Result<(), Failure> {
        let mut request = self.agent.get(self.url);
        if start > 0 {
            request = request.header("Range", format!("bytes={start}-"));
        }
        let response = request.call()?;
        if start > 0 && response.status() != StatusCode::PARTIAL_CONTENT {
            return Err(Failure::CannotResume);
        }
        let total = response.body().content_length().map(|rest| start.saturating_add(rest));
        let (mut body, mut buffer) = (response.into_body().into_reader(), vec![0; 1 << 16]);
        let (mut done, mut display) = (start, ProgressDisplay::new());
        self.partial.seek(io::SeekFrom::Start(start)).map_err(Failure::Disk)?;
        // A server need not say how much it will send, so the bytes are counted too.
        while done.max(total.unwrap_or(0)) <= MAX_BUNDLE_SIZE {
            let length = body.read(&mut buffer).map_err(ureq::Error::from)?;
            if length == 0 {
                return Ok(());
            }
            self.partial.write_all(&buffer[..length]).map_err(Failure::Disk)?;
            done += length as u64;
            let of_total = total.map(|total| format!(" of {}", ui::size(total)));
            let summary = ui::size(done) + &of_total.unwrap_or_default();
            display.show(&[Task {
                verb: "Downloading",
                done,
                total,
                summary,
                details: Vec::new(),
            }]);
        }
        Err(Failure::Permanent(format!(
            "it is larger than the limit of {}",
            ui::size(MAX_BUNDLE_SIZE)
        )))
    }

    fn length(&self) -> Result<u64> {
        Ok(self.partial.metadata().doing("read", &self.path)?.len())
    }

    fn discard(&self) -> Result<()> {
        self.partial.set_len(0).doing("write", &self.path)
    }

    fn failed(&self, cause: &str) -> Error {
        Error::new(format!("cannot download {}", self.url))
            .details(cause.lines())
            .help("without the bundle, `cargo build` compiles from source")
    }

    fn wrong_bytes(&self, found: Digest, locked: Digest) -> Error {
        let (found, locked) = (found.short(), locked.short());
        self.failed(&format!("the download has SHA-256 {found}, and the lock records {locked}"))
            .help("tell the crate's maintainer that this is not the file that was packed")
    }
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        use ureq::Error::{
            ConnectProxyFailed, ConnectionFailed, HostNotFound, Io, Protocol, StatusCode, Timeout,
        };
        match error {
            StatusCode(416) => Self::CannotResume,
            // This is how rustls refuses a certificate.
            Io(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                Self::Permanent(cause.to_string())
            }
            Io(cause) => Self::Transient(cause.to_string()),
            StatusCode(408 | 429 | 500..) | Timeout(_) | Protocol(_) => {
                Self::Transient(error.to_string())
            }
            HostNotFound | ConnectionFailed | ConnectProxyFailed(_) => {
                Self::Transient(error.to_string())
            }
            _ => Self::Permanent(error.to_string()),
        }
    }
}

fn digest(mut file: &File) -> io::Result<Digest> {
    file.rewind()?;
    digest_of_reader(BufReader::new(file))
}
