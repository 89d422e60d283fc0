//! Reads what `nvcc --dryrun` prints.

use std::path::PathBuf;

use crate::sys::collections::{CollectVec, Map};
use crate::sys::text::is_identifier;

#[derive(Debug, Default)]
pub struct DryRun {
    pub variables: Map<String, String>,
    /// The words of each command, with variables expanded.
    pub commands: Vec<Vec<String>>,
    /// The lines that only a shell could run.
    pub not_understood: Vec<String>,
    /// nvcc's own warnings.
    pub messages: String,
}

impl DryRun {
    pub fn parse(output: &str) -> Self {
        let mut run = Self::default();
        for line in output.lines() {
            let Some(line) = line.strip_prefix("#$ ") else {
                // Overriding a wrapper's `--threads` is our doing, and no concern of the user's.
                if !line.contains("redefinition for option 'threads'") {
                    run.messages.extend([line, "\n"]);
                }
                continue;
            };
            if let Some((name, value)) =
                line.split_once('=').filter(|(name, _)| is_identifier(name))
            {
                run.variables.insert(name.to_owned(), value.to_owned());
            } else if let Some(words) = run.split(line) {
                run.commands.push(words);
            } else {
                run.not_understood.push(line.to_owned());
            }
        }
        run
    }

    /// nvcc names cicc through a variable. Any other shell syntax is not understood.
    fn split(&self, line: &str) -> Option<Vec<String>> {
        let variable = line.strip_prefix("\"$").and_then(|rest| rest.split_once('/'));
        let (folder, line) = match variable {
            Some((name, rest)) => (self.variables.get(name)?.as_str(), format!("\"/{rest}")),
            None => ("", line.to_owned()),
        };
        let mut words = shlex::split(&line).filter(|_| !needs_shell(&line))?;
        words.first_mut()?.insert_str(0, folder);
        Some(words)
    }

    /// The folders that follow `flags` in any command or variable, as in `-Idir` or `-I dir`.
    pub fn folders(&self, flags: &[&str]) -> Vec<PathBuf> {
        let mut lines =
            self.variables.values().filter_map(|value| shlex::split(value)).collect_vec();
        lines.extend_from_slice(&self.commands);
        let mut folders = Vec::new();
        for words in &lines {
            for (index, word) in words.iter().enumerate() {
                let folder = match flags.iter().find_map(|flag| word.strip_prefix(flag)) {
                    Some("") => words.get(index + 1).map(PathBuf::from),
                    attached => attached.map(PathBuf::from),
                };
                folders.extend(
                    folder.filter(|folder| folder.is_absolute() && !folders.contains(folder)),
                );
            }
        }
        folders
    }
}

fn needs_shell(line: &str) -> bool {
    let mut is_quoted = false;
    let mut bytes = line.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_quoted = !is_quoted,
            b'$' | b'`' => return true,
            b'\'' | b';' | b'&' | b'|' | b'<' | b'>' | b'(' | b')' | b'*' | b'?' | b'~' | b'#'
                if !is_quoted =>
            {
                return true;
            }
            _ => {}
        }
    }
    false
}
