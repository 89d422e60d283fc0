//! `fetch` of bundles, from a server on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::mpsc::{Receiver, channel};

use opsmith::tool::files;

use super::bundles::pack;
use super::{Background, c_project, files_under};
use crate::support::{Project, Run};

/// How the server answers one request.
#[derive(Clone, Copy)]
enum Reply {
    /// All that was asked for.
    Whole,
    /// The connection ends after this many bytes of the body.
    CutAfter(usize),
    /// The file from its start, whatever range was asked for.
    NoRanges,
    WrongBytes,
    Oversized,
    Status(u16),
    /// To another path on the same server.
    Redirect,
}

struct Published {
    project: Project,
    server: SocketAddr,
    /// The byte that each request wanted to start from.
    requests: Receiver<usize>,
}

/// A crate whose one bundle is only on a server, which gives `replies` in turn.
fn publish(replies: &[Reply]) -> Published {
    let mut project = c_project("");
    without_proxies(&mut project);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = listener.local_addr().unwrap();
    let url = format!("http://{server}/v1");
    let bundle = files::read(&pack(&project, &["--out", "../upload", "--url", &url])).unwrap();
    let ((sender, requests), replies) = (channel(), replies.to_vec());
    std::thread::spawn(move || {
        for (reply, stream) in replies.into_iter().zip(listener.incoming()) {
            let mut stream = stream.unwrap();
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map(|line| line.unwrap().to_lowercase())
                .take_while(|line| !line.is_empty())
                .collect();
            let range =
                head.iter().find_map(|line| line.strip_prefix("range: bytes=")?.strip_suffix('-'));
            let start = range.map_or(0, |start| start.parse().unwrap());
            sender.send(start).unwrap();
            let _ = stream.write_all(&reply.response(&bundle, start));
        }
    });
    Published { project, server, requests }
}

fn without_proxies(project: &mut Project) {
    for name in ["all_proxy", "http_proxy", "https_proxy", "no_proxy"] {
        project.unset(name).unset(&name.to_uppercase());
    }
}

impl Reply {
    fn response(self, bundle: &[u8], start: usize) -> Vec<u8> {
        let start = if matches!(self, Self::NoRanges) { 0 } else { start };
        let mut body = bundle[start..].to_vec();
        let (mut status, mut length) = (if start == 0 { 200 } else { 206 }, body.len());
        match self {
            Self::Whole | Self::NoRanges => {}
            Self::CutAfter(sent) => body.truncate(sent),
            Self::WrongBytes => body[0] ^= 1,
            Self::Oversized => length = 5 << 30,
            Self::Status(code) => status = code,
            Self::Redirect => return b"HTTP/1.1 302 -\r\nLocation: /moved\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".into(),
        }
        let range =
            format!("Content-Range: bytes {start}-{}/{}\r\n", bundle.len() - 1, bundle.len());
        let range = if status == 206 { range.as_str() } else { "" };
        [format!("HTTP/1.1 {status} -\r\n{range}Content-Length: {length}\r\nConnection: close\r\n\r\n").into_bytes(), body].concat()
    }
}

impl Published {
    fn fetch(&self) -> Run {
        self.project.cli(&["fetch", "--no-deps"])
    }

    fn starts(&self) -> Vec<usize> {
        self.requests.try_iter().collect()
    }

    fn downloaded(&self) -> Vec<String> {
        files_under(&self.project.outside("cache/downloads/bundles"))
    }
}

#[test]
fn a_download_survives_cut_connections_and_is_then_linked() {
    let published =
        publish(&[Reply::CutAfter(500), Reply::Status(503), Reply::CutAfter(200), Reply::Whole]);
    published.project.script().ok().says(&["`cargo opsmith fetch` downloads it"]);
    published.fetch().ok().says(&["trying again", "Downloaded"]);
    published.fetch().ok().says(&["Fresh"]);
    assert_eq!(published.starts(), [0, 500, 500, 700]);
    published.project.script().ok();
    assert_eq!(published.project.operator("k")["origin"], "prebuilt");
}

#[test]
fn a_download_starts_over_where_it_cannot_resume() {
    let published = publish(&[
        Reply::CutAfter(500),
        Reply::NoRanges,
        Reply::CutAfter(300),
        Reply::WrongBytes,
        Reply::Whole,
    ]);
    published.fetch().ok();
    assert_eq!(published.starts(), [0, 500, 0, 300, 0]);
}

#[test]
fn a_download_that_gave_up_goes_on_in_the_next_run() {
    let published =
        publish(&[&[Reply::CutAfter(500)][..], &[Reply::CutAfter(0); 5], &[Reply::Whole]].concat());
    published.fetch().fails(&["cannot download", "run this again"]);
    assert!(published.downloaded()[0].ends_with(".partial"));
    published.fetch().ok();
    assert_eq!(published.starts(), [0, 500, 500, 500, 500, 500, 500]);
}

#[test]
fn a_download_resumes_across_a_redirect() {
    let published = publish(&[Reply::CutAfter(500), Reply::Redirect, Reply::Whole]);
    published.fetch().ok();
    assert_eq!(published.starts(), [0, 500, 500]);
}

#[test]
fn a_download_goes_through_the_proxy_that_the_environment_names() {
    let mut published = publish(&[Reply::Whole]);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (proxy, origin) = (published.server.to_string(), silent.local_addr().unwrap().to_string());
    published.project.env("http_proxy", format!("http://{proxy}"));
    published.project.edit("Operators.lock", &proxy, &origin);
    published.fetch().ok().says(&["Downloaded"]);
    assert_eq!(published.starts(), [0]);
}

#[test]
fn https_needs_a_certificate_that_the_system_trusts() {
    let mut project = c_project("");
    without_proxies(&mut project);
    let make_certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout key.pem -out cert.pem";
    Run::of(project.command("openssl").args(make_certificate.split_whitespace())).ok();
    let serve = "s_server -WWW -accept 127.0.0.1:0 -key key.pem -cert cert.pem".split(' ');
    let server = Background::start(project.command("openssl").args(serve), project.outside("log"));
    server.wait_for("ACCEPT 127.0.0.1:");
    let address = server.output().split_whitespace().last().unwrap().to_owned();
    let served =
        pack(&project, &["--out", "../upload", "--url", &format!("https://{address}/www")]);
    project.file(format!("www/{}", files::name(&served)), files::read(&served).unwrap());

    project.cli(&["fetch", "--no-deps"]).fails(&["certificate"]).never_says("trying again");
    project
        .env("SSL_CERT_FILE", "cert.pem")
        .cli(&["fetch", "--no-deps"])
        .ok()
        .says(&["Downloaded"]);
}

#[test]
fn wrong_oversized_or_absent_bytes_are_refused() {
    let published = publish(&[Reply::WrongBytes, Reply::Oversized, Reply::Status(404)]);
    for cause in ["and the lock records", "larger than the limit of 4.0 GiB", "404"] {
        published.fetch().fails(&["cannot download", cause, "compiles from source"]);
        assert!(published.downloaded().is_empty());
    }
    assert_eq!(published.starts(), [0, 0, 0]);
}

#[test]
fn only_a_bundle_that_a_build_would_take_is_downloaded_unless_all_are_asked_for() {
    let mut published = publish(&[Reply::Whole, Reply::Whole]);
    published.project.env("OPSMITH_SELECT", "source");
    published.fetch().ok().says(&["would take no bundle of `k`", "--all"]);
    assert!(published.starts().is_empty());
    published.project.cli(&["fetch", "--no-deps", "--all"]).ok().says(&["Downloaded"]);

    published
        .project
        .file(format!("../cache/downloads/bundles/{}", published.downloaded()[0]), "damaged");
    published.project.unset("OPSMITH_SELECT");
    published.fetch().ok().says(&["Downloaded"]);
}
