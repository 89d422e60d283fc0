//! A private sccache server, on a socket of its own, that stops when it is dropped.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::{files, process};

pub struct Server {
    stop: Command,
}

impl Server {
    /// The server does the compiling, and inherits the cores of the thread that starts it.
    pub fn start(sccache: impl Fn() -> Command, cache: &Path) -> Result<Self> {
        let client = |action| {
            let mut client = sccache();
            client.envs(Self::variables(cache)).arg(action);
            client
        };
        files::create_dir(cache)?;
        let mut server = Self { stop: client("--stop-server") };
        // An interrupted run may have left its server behind.
        server.stop();
        process::run(&mut client("--start-server"))?;
        Ok(server)
    }

    /// The variables that lead a client to the server of this cache.
    pub fn variables(cache: &Path) -> [(&'static str, PathBuf); 2] {
        [("SCCACHE_DIR", cache.join("entries")), ("SCCACHE_SERVER_UDS", cache.join("socket"))]
    }

    fn stop(&mut self) {
        // This fails only when there is no server to stop.
        let _ = self.stop.output();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}
