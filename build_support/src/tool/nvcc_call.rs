//! One nvcc command line, in a spelling that lets two of them be compared.

use std::path::Path;

use crate::backend::cuda::settings::NVCC_KEYS;
use crate::plan::is_among;
use crate::plan::key::Kind;

const SOURCES: [&str; 6] = ["cu", "c", "cc", "cpp", "cxx", "S"];
const COMPILED_INPUTS: [&str; 5] = ["o", "obj", "a", "lib", "so"];

/// The flags whose value is joined to them with no `=`.
const JOINED: [&str; 6] = ["-I", "-D", "-U", "-O", "-L", "-l"];

/// Other spellings of flags, each with the spelling that [`NvccCall::flags`] uses.
const SPELLINGS: [(&str, &str); 21] = [
    ("--compile", "-c"),
    ("--compiler-bindir", "-ccbin"),
    ("--compiler-options", "-Xcompiler"),
    ("--cubin", "-cubin"),
    ("--define-macro", "-D"),
    ("--fatbin", "-fatbin"),
    ("--generate-code", "-gencode"),
    ("--gpu-architecture", "-arch"),
    ("--gpu-code", "-code"),
    ("--include-path", "-I"),
    ("--lib", "-lib"),
    ("--optimize", "-O"),
    ("--output-directory", "-odir"),
    ("--output-file", "-o"),
    ("--pre-include", "-include"),
    ("--ptx", "-ptx"),
    ("--ptxas-options", "-Xptxas"),
    ("--std", "-std"),
    ("--system-include", "-isystem"),
    ("--undefine-macro", "-U"),
    ("-default-stream", "--default-stream"),
];

/// What one run of nvcc does to one source.
#[derive(Clone)]
pub struct NvccCall {
    pub source: String,
    /// In their order, one word each, and without the output's name.
    pub flags: Vec<String>,
    /// The value of `-o`.
    pub output: Option<String>,
}

impl NvccCall {
    /// Parses the words after `nvcc`. The result has one call for each source, so it is empty for
    /// a run that only links.
    pub fn parse<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<Self> {
        let mut words = words.into_iter().filter(|word| !word.is_empty()).peekable();
        let (mut sources, mut flags, mut output) = (Vec::new(), Vec::new(), None);
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                sources.extend(has_extension(word, &SOURCES).then_some(word));
                continue;
            }
            let (name, value) = word.split_once('=').map_or((word, None), |(n, v)| (n, Some(v)));
            let name = SPELLINGS.iter().find(|(long, _)| *long == name).map_or(name, |it| it.1);
            match (name, value.or_else(|| words.next_if(|next| is_value_of(name, next)))) {
                ("-o", value) => output = value.map(str::to_owned),
                ("-odir", _) => {}
                (_, None) => flags.push(name.to_owned()),
                (_, Some(value)) if JOINED.contains(&name) => flags.push(format!("{name}{value}")),
                (_, Some(value)) => flags.push(format!("{name}={value}")),
            }
        }
        let call = |source: &str| Self {
            source: source.to_owned(),
            flags: flags.clone(),
            output: output.clone(),
        };
        sources.into_iter().map(call).collect()
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|it| it == flag)
    }

    /// The flags once each, sorted, except that include folders keep their search order.
    pub fn sorted_flags(&self) -> Vec<String> {
        let (includes, mut flags): (Vec<_>, Vec<_>) =
            self.flags.iter().cloned().partition(|flag| flag.starts_with("-I"));
        flags.sort();
        flags.dedup();
        flags.extend(includes);
        flags
    }
}

/// The switch under `nvcc` in a plan that stands for `flag`, such as `fast_math`.
pub fn nvcc_switch(flag: &str) -> Option<&'static str> {
    let owner = NVCC_KEYS.iter().find(|key| is_among(key.owns, flag))?;
    matches!(owner.kind, Kind::Switch).then_some(owner.name)
}

/// Whether `word` is the value of the flag before it. A word that is neither a flag nor an input
/// can be nothing else, so only the flags whose values look like those need to be known.
fn is_value_of(flag: &str, word: &str) -> bool {
    let looks_like_more = word.starts_with('-')
        || has_extension(word, &SOURCES)
        || has_extension(word, &COMPILED_INPUTS);
    !looks_like_more
        || flag.starts_with("-X")
        || flag.ends_with("-options")
        || ["-o", "-D", "-I", "-include", "-MT"].contains(&flag)
}

fn has_extension(word: &str, extensions: &[&str]) -> bool {
    Path::new(word).extension().is_some_and(|found| extensions.iter().any(|it| found == *it))
}

#[cfg(test)]
mod tests {
    use super::NvccCall;

    fn flags(line: &str) -> Vec<String> {
        NvccCall::parse(line.split(' '))[0].sorted_flags()
    }

    #[test]
    fn spelling_order_and_output_do_not_matter() {
        assert_eq!(
            flags(
                "-c -o a.o --compiler-options -fPIC -O3 -Xcompiler -fPIC -D A=1 --std c++20 a.cu"
            ),
            flags("-O3 -DA=1 -std=c++20 -Xcompiler=-fPIC --compile a.cu -o b.o"),
        );
    }

    #[test]
    fn the_order_of_include_folders_matters() {
        assert_ne!(flags("-Ia -Ib a.cu"), flags("-Ib -Ia a.cu"));
    }
}
