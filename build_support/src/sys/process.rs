//! Starting one program and collecting what it says.

use std::fmt;
use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::env::Env;
use super::error::{Error, IoContext, Result};
use super::threads::Mailbox;

/// How long a compiler may take to describe itself, on a loaded machine or a network disk.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A program with its arguments. No shell is involved.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub program: PathBuf,
    pub args: Vec<String>,
    /// Variables to set on top of the inherited ones.
    pub env: Vec<(String, String)>,
}

impl Invocation {
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), ..Self::default() }
    }

    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl ToString>) -> Self {
        for arg in args {
            self.args.push(arg.to_string());
        }
        self
    }

    pub fn words(&self) -> Vec<String> {
        let mut words = vec![self.program.display().to_string()];
        words.extend_from_slice(&self.args);
        words
    }

    /// The command, with messages in English because opsmith reads some of them.
    ///
    /// If the program is a link to ccache or sccache, that cache is told to compile anyway. Its keys
    /// miss changes that ours cover, such as a new header that hides another header.
    pub fn command(&self, env: &Env) -> Command {
        let mut command = env.command(&self.program);
        command.args(&self.args).env("LC_ALL", "C");
        for (name, value) in &self.env {
            command.env(name, value);
        }
        if env.unwatched("OPSMITH_LAUNCHER").is_none() {
            command.env("CCACHE_DISABLE", "1").env("SCCACHE_RECACHE", "1");
        }
        command
    }
}

/// The command line, quoted for a shell.
impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words = self.words();
        for word in &mut words {
            *word = quote(word);
        }
        f.write_str(&words.join(" "))
    }
}

/// The first character of `word` that a shell might take for syntax.
pub fn shell_syntax(word: &str) -> Option<char> {
    word.chars().find(|c| !c.is_alphanumeric() && !"-_=+,./:@%".contains(*c))
}

/// Quotes `word` if a shell would otherwise split or expand it.
pub fn quote(word: &str) -> String {
    if !word.is_empty() && shell_syntax(word).is_none() {
        return word.to_owned();
    }
    shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), String::from)
}

pub struct Finished {
    pub status: ExitStatus,
    /// Standard output and standard error, interleaved.
    pub output: String,
    /// The peak bytes of the program or of its largest child. Zero where unknown.
    pub peak_memory: u64,
}

impl Finished {
    /// Whether the program or one of its children got signal 9, as from the out-of-memory killer.
    pub fn was_killed(&self) -> bool {
        #[cfg(unix)]
        if std::os::unix::process::ExitStatusExt::signal(&self.status) == Some(libc::SIGKILL) {
            return true;
        }
        let reported = |line: &str| {
            line == "Killed"
                || line.contains("due to signal 9")
                || line.contains("Killed signal terminated")
        };
        !self.status.success()
            && (self.status.code() == Some(137) || self.output.lines().any(reported))
    }
}

/// Runs a command to its end. The output is captured, because Cargo would read directives in it.
pub fn run(command: Command) -> Result<Finished> {
    Started::new(command)?.finish()
}

/// A program that is running.
#[must_use]
pub struct Started {
    program: PathBuf,
    child: Child,
    /// Receives the whole output when the program ends.
    output: Arc<Mailbox<io::Result<String>>>,
}

impl Started {
    pub fn new(command: Command) -> Result<Self> {
        let program = PathBuf::from(command.get_program());
        let (child, pipe) = spawn(command).doing("run", &program)?;
        let output = Arc::new(Mailbox::new());
        let sender = output.clone();
        thread::spawn(move || sender.send(read_all(pipe)));
        Ok(Self { program, child, output })
    }

    /// Lets the program use only the processor time that other programs leave.
    pub fn lower_priority(&self) {
        #[cfg(unix)]
        // SAFETY: these take no pointers. Threads that the child starts later inherit the value.
        unsafe {
            let own = libc::getpriority(libc::PRIO_PROCESS, 0);
            libc::setpriority(libc::PRIO_PROCESS, self.child.id() as _, own + 12);
        }
    }

    pub fn finish(self) -> Result<Finished> {
        self.finish_within(Duration::MAX)
    }

    /// Kills the program if it has not ended after `patience`.
    fn finish_within(mut self, patience: Duration) -> Result<Finished> {
        let Some(output) = self.output.receive(patience) else {
            // A process stuck in a driver may outlive the signal, so nothing waits for it.
            let _ = self.child.kill();
            let (name, seconds) = (self.program.display(), patience.as_secs());
            return Err(Error::new(format!("{name} gave no answer in {seconds} s")));
        };
        let output = output.doing("run", &self.program)?;
        let (status, peak_memory) = wait(self.child).doing("run", &self.program)?;
        Ok(Finished { status, output, peak_memory })
    }
}

/// Asks a tool a question that it should answer at once. Failure or silence is an error.
pub fn ask(command: Command, patience: Duration) -> Result<String> {
    let tool = Started::new(command)?;
    let name = tool.program.display().to_string();
    match tool.finish_within(patience)? {
        Finished { status, output, .. } if status.success() => Ok(output),
        Finished { status, output, .. } => {
            Err(Error::new(format!("{name} failed ({status})")).after(&output))
        }
    }
}

fn spawn(mut command: Command) -> io::Result<(Child, io::PipeReader)> {
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    #[cfg(unix)]
    if let Some(group) = mortal_group() {
        std::os::unix::process::CommandExt::process_group(&mut command, group);
    }
    Ok((command.spawn()?, reader))
}

/// A process group that ends when this process does, however that happens, so that no compiler
/// outlives a killed build. Its leader waits for a pipe that only we hold open.
#[cfg(unix)]
fn mortal_group() -> Option<i32> {
    static LEADER: std::sync::LazyLock<Option<Child>> = std::sync::LazyLock::new(|| {
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", "read -r line; kill -s KILL 0"]).env_clear().current_dir("/");
        std::os::unix::process::CommandExt::process_group(&mut leader, 0);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
    });
    LEADER.as_ref().map(|leader| leader.id() as i32)
}

fn read_all(mut pipe: io::PipeReader) -> io::Result<String> {
    let mut bytes = Vec::new();
    pipe.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(unix)]
fn wait(child: Child) -> io::Result<(ExitStatus, u64)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, for which zero is valid.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    while unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        let cause = io::Error::last_os_error();
        if cause.kind() != io::ErrorKind::Interrupted {
            return Err(cause);
        }
    }
    let unit = if cfg!(target_vendor = "apple") { 1 } else { 1024 };
    Ok((std::os::unix::process::ExitStatusExt::from_raw(status), usage.ru_maxrss as u64 * unit))
}

#[cfg(not(unix))]
fn wait(mut child: Child) -> io::Result<(ExitStatus, u64)> {
    Ok((child.wait()?, 0))
}
