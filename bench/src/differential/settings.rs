//! An operator's settings, said twice: as a plan for opsmith, and as flags for the plain compilers.
//!
//! The flags follow the manual, and are never taken from a receipt, so that a setting which
//! opsmith drops or mistranslates shows as a difference.

use std::fmt;

use toml::Value;

use super::choices::Chooser;
use super::headers::Needs;
use crate::toolkit::Toolkit;

#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    Archive,
    /// `ptx`, `cubin` or `fatbin`.
    Module(&'static str),
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Archive => "archive",
            Self::Module(kind) => kind,
        })
    }
}

#[derive(Clone, PartialEq)]
pub struct Settings {
    pub output: Output,
    /// The value of `OPSMITH_ARCH`.
    pub architectures: &'static str,
    /// The lines of the plan's operator.
    keys: String,
    pub nvcc_flags: Vec<String>,
    pub c_flags: Vec<String>,
    pub cpp_flags: Vec<String>,
}

/// Each key of the table `nvcc` that is true or false, how often it is true, and its flags.
const SWITCHES: [(&str, usize, &[&str]); 5] = [
    ("fast_math", 20, &["--use_fast_math"]),
    ("relaxed_constexpr", 30, &["--expt-relaxed-constexpr"]),
    ("extended_lambda", 20, &["--extended-lambda"]),
    ("lineinfo", 20, &["-lineinfo"]),
    ("debug", 12, &["-g", "-G"]),
];

const NVCC_FLAGS: &[&str] = &[
    "",
    "",
    "",
    "--fmad=false",
    "--maxrregcount=32",
    "-Xptxas -O1",
    "--ftz=true",
    "-Xptxas -dlcm=cg",
    "--restrict",
];
const HOST_FLAGS: &[&str] =
    &["", "", "", "-funsigned-char", "-g", "-ffunction-sections", "-fno-inline"];
const MESSAGES: &[&str] = &["plain", "two words", "7 + (8)"];

impl Settings {
    pub fn choose(chooser: &Chooser, toolkit: &Toolkit, needs: &Needs) -> Self {
        use Output::*;
        let output = chooser.pick(
            "output",
            &[Archive, Archive, Archive, Archive, Module("ptx"), Module("cubin"), Module("fatbin")],
        );
        let is_relocatable = output == Archive && chooser.chance("rdc", 30);
        let mut settings = Self {
            output,
            architectures: choose_architectures(chooser, toolkit, output, is_relocatable),
            keys: String::new(),
            nvcc_flags: vec!["-Xcompiler=-fPIC".into()],
            c_flags: vec!["-fPIC".into()],
            cpp_flags: vec!["-fPIC".into()],
        };
        settings.key("output", output.to_string());
        settings.nvcc_flags.extend(gencode(settings.architectures, output));
        settings.choose_code_generation(chooser, toolkit);
        settings.choose_preprocessing(chooser, needs);
        if is_relocatable {
            settings.key("nvcc.rdc", true);
            settings.nvcc_flags.push("-rdc=true".into());
        }
        settings
    }

    /// The text of `Operators.toml`.
    pub fn plan(&self, sources: &[String], needs: &Needs) -> String {
        let tree = if needs.uses_tree { "[tree.library]\npath = \"../library\"\n\n" } else { "" };
        let sources = Value::from(sources.to_vec());
        format!(
            "schema_version = 1\n\n{tree}[operator.generated]\nsources = {sources}\n{}",
            self.keys
        )
    }

    fn key(&mut self, key: &str, value: impl Into<Value>) {
        self.keys += &format!("{key} = {}\n", value.into());
    }

    fn host_flag(&mut self, flag: &str) {
        self.c_flags.push(flag.into());
        self.cpp_flags.push(flag.into());
    }

    fn flag_for_all(&mut self, flag: &str) {
        self.nvcc_flags.push(flag.into());
        self.host_flag(flag);
    }

    fn choose_code_generation(&mut self, chooser: &Chooser, toolkit: &Toolkit) {
        // The older standard's headers take half as long to compile.
        let standard = chooser.pick("std", &["c++14", "c++14", "c++14", "c++17"]);
        self.key("nvcc.std", standard);
        self.nvcc_flags.push(format!("-std={standard}"));
        self.cpp_flags.push(format!("-std={standard}"));

        let level = chooser.pick("optimization", &[3, 3, 2, 0]);
        self.key("nvcc.optimization", level);
        self.flag_for_all(&format!("-O{level}"));

        for (key, percent, flags) in SWITCHES {
            if chooser.chance(key, percent) {
                self.key(&format!("nvcc.{key}"), true);
                self.nvcc_flags.extend(flags.iter().map(|flag| flag.to_string()));
            }
        }
        if toolkit.release() >= (12, 6) && chooser.chance("split_compile", 5) {
            self.key("nvcc.split_compile", true);
            self.nvcc_flags.push("--split-compile=16".into());
        }
        if chooser.chance("per_thread_stream", 20) {
            self.key("nvcc.default_stream", "per-thread");
            self.nvcc_flags.push("--default-stream=per-thread".into());
            self.host_flag("-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1");
        }

        let flags: Vec<_> = chooser.pick("flags", NVCC_FLAGS).split_whitespace().collect();
        self.key("nvcc.flags", flags.clone());
        self.nvcc_flags.extend(flags.into_iter().map(String::from));

        for flag in chooser.pick("host_flags", HOST_FLAGS).split_whitespace() {
            self.key("nvcc.host_flags", flag);
            self.nvcc_flags.push(format!("-Xcompiler={flag}"));
            self.host_flag(flag);
        }
    }

    fn choose_preprocessing(&mut self, chooser: &Chooser, needs: &Needs) {
        let mut folders = vec!["near", "far"];
        folders.extend(needs.uses_tree.then_some("@library/include"));
        self.key("include_dirs", folders.clone());
        for folder in folders {
            self.flag_for_all(&format!("-I{}", folder.replace('@', "../")));
        }
        self.key("headers", needs.headers.clone());

        let mut defines = needs.defines.clone();
        defines.push(format!("BY_PLAN={}", chooser.number("define")));
        defines.push(format!("MESSAGE={}", chooser.pick("message", MESSAGES)));
        defines.extend(chooser.chance("ndebug", 20).then(|| "NDEBUG".into()));
        self.key("defines", defines.clone());
        for define in defines {
            self.flag_for_all(&format!("-D{define}"));
        }
    }

    pub fn is_relocatable(&self) -> bool {
        self.nvcc_flags.iter().any(|flag| flag == "-rdc=true")
    }
}

fn choose_architectures(
    chooser: &Chooser,
    toolkit: &Toolkit,
    output: Output,
    is_relocatable: bool,
) -> &'static str {
    let mut lists = vec!["75-real", "80", "86-real", "89", "90", "90-real"];
    lists.extend((toolkit.release() >= (12, 0)).then_some("90a"));
    lists.extend((toolkit.release() >= (12, 8)).then_some("120"));
    lists.extend((toolkit.release() >= (12, 9)).then_some("100f"));
    if output != Output::Module("cubin") {
        lists.push("80,90");
        lists.extend((!is_relocatable).then_some("80-virtual"));
    }
    chooser.pick("architectures", &lists)
}

/// Each entry of the rising `list` gets machine code, and the last also PTX unless it has a suffix.
fn gencode(list: &str, output: Output) -> Vec<String> {
    let pair = |entry: &str, kind| {
        let arch = entry.trim_end_matches("-real").trim_end_matches("-virtual");
        format!("-gencode=arch=compute_{arch},code={kind}_{arch}")
    };
    let entries: Vec<_> = list.split(',').collect();
    let (lowest, highest) = (entries[0], entries[entries.len() - 1]);
    match output {
        Output::Module("ptx") => vec![pair(lowest, "compute")],
        Output::Module("cubin") => vec![pair(lowest, "sm")],
        _ => {
            let real = entries.iter().filter(|entry| !entry.ends_with("-virtual"));
            let has_ptx = highest.ends_with("-virtual") || highest.parse::<u32>().is_ok();
            real.map(|entry| pair(entry, "sm"))
                .chain(has_ptx.then(|| pair(highest, "compute")))
                .collect()
        }
    }
}
