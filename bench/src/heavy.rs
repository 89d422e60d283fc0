//! Checks published crates that take headers from a dependency, and that take hours to compile.
//!
//! All their nvcc calls are compared with those of their plans, and a sample is compiled.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use argh::FromArgs;
use opsmith::tool::NvccCall;
use toml::{Table, Value};

use crate::receipt::Receipt;
use crate::toolkit::Toolkit;
use crate::{corpus, files, plan, process, repository};

const TFHE_COMMON: (&str, &str) = ("tfhe-cuda-common", "0.1.1");
const TFHE_BACKEND: (&str, &str) = ("tfhe-cuda-backend", "0.16.0");
const RISC0: (&str, &str) = ("risc0-circuit-rv32im-sys", "5.0.0-rc.1");

/// Stands for nvcc on a machine with a GPU of capability 9.0. Trial compiles go to the real nvcc.
const RECORDING_NVCC: &str = r#"#!/bin/sh
for word; do [ "$previous" = -o ] && output=$word; previous=$word; done
case "$*" in
    *check_cuda.cu*) printf '#!/bin/sh\nprintf %%s -arch=sm_90' > "$output"; exec chmod +x "$output" ;;
    *CMakeCUDA* | *cmTC_* | *flag_check* | *detect_compiler*) output= ;;
esac
[ "$output" ] || exec "$REAL_NVCC" "$@"
words=
for word; do
    case $word in --options-file) ;; *.rsp) words="$words $(cat "$word")" ;; *) words="$words $word" ;; esac
    [ "$previous" = -MF ] && : > "$word"; previous=$word
done
echo $words | tr -d '"' >> "$CALLS/$CARGO_PKG_NAME"
: > "$output"
"#;

/// Compare all nvcc calls of the tfhe and risc0 crates with those of their plans, and compile a sample.
#[derive(FromArgs)]
#[argh(subcommand, name = "heavy")]
pub struct Args {
    /// the toolkit's root (default: that of the nvcc on PATH)
    #[argh(option)]
    toolkit: Option<PathBuf>,
    /// tfhe or risc0 (default: both). tfhe needs CMake 3.24 or later on PATH
    #[argh(positional)]
    families: Vec<String>,
}

struct Trial {
    toolkit: Toolkit,
    work: PathBuf,
    cli: PathBuf,
    /// The `DEP_*` variables of dependencies that are not built.
    variables: Vec<(&'static str, PathBuf)>,
    /// Each tree's name in a plan, and the folder that the published script uses for it.
    trees: Vec<(&'static str, PathBuf)>,
}

pub fn run(args: &Args) -> Result<()> {
    type Check = fn(Trial) -> Result<()>;
    let families: [(&str, Check); 2] = [("tfhe", tfhe), ("risc0", risc0)];
    for (name, check) in crate::choose(&families, &args.families, |family| family.0)? {
        let work = repository::work_dir("heavy").join(name);
        files::reset_dir(&work)?;
        files::write(&work.join("bin/nvcc"), RECORDING_NVCC)?;
        fs::set_permissions(work.join("bin/nvcc"), Permissions::from_mode(0o755))?;
        let (toolkit, cli) = (Toolkit::find(args.toolkit.as_deref())?, repository::build_cli()?);
        check(Trial { toolkit, work, cli, variables: Vec::new(), trees: Vec::new() })?;
    }
    Ok(())
}

fn tfhe(mut trial: Trial) -> Result<()> {
    let [common, backend] = [TFHE_COMMON, TFHE_BACKEND].map(|it| trial.copy(it));
    let (common, backend) = (common?, backend?);
    for package in [&backend.published, &backend.migrated] {
        files::edit_toml(&package.join("Cargo.toml"), |manifest| {
            let patch = toml::toml! { crates-io.tfhe-cuda-common.path = "../tfhe-cuda-common" };
            manifest.insert("patch".into(), patch.into());
            manifest["package"]["autobins"] = true.into();
        })?;
    }
    // The published scripts run bindgen if a header is newer than its bindings.
    let bindings = [(&common, "cuda_bind"), (&backend, "bindings")];
    let mut imports = String::new();
    for (copies, module) in bindings {
        let path = copies.published.join(format!("src/{module}.rs"));
        let code = files::read_text(&path)?;
        files::write(&path, &code)?;
        let names = public_names(&code);
        println!("{module}.rs has {} public names", names.len());
        imports += &format!("pub use tfhe_cuda_backend::{module}::{{{}}};\n", names.join(", "));
        trial.opsmith(&copies.migrated, &["lock"])?;
    }

    trial.trees.push(("common", common.published.join("cuda/include")));
    for features in ["", "profile", "debug"] {
        trial.record(&backend, features)?;
        trial.compare(&common, features)?;
        trial.compare(&backend, features)?;
    }

    let program = format!("#![allow(unused_imports)]\n{imports}{CALLS_INTO_BOTH}");
    files::write(&backend.migrated.join("src/main.rs"), program)?;
    trial.build_sample(&backend, "run", |plan| {
        // Only where a `when` block leaves sources out may a bound function lack its definition.
        let operator = &mut plan["operator"]["backend"];
        let all =
            std::mem::replace(&mut operator["sources"], "cuda/src/crypto/ciphertext.cu".into());
        if let Some(blocks) = operator["when"].as_array_mut() {
            blocks.push(toml::toml! { target_os = "none" sources = all }.into());
        }
    })?;
    println!("a program that imports every public name links and starts");
    Ok(())
}

const CALLS_INTO_BOTH: &str = "fn main() {
    std::hint::black_box(cuda_glwe_sample_extract_64_async as *const ());
    std::hint::black_box(cuda_malloc as *const ());
}";

fn risc0(mut trial: Trial) -> Result<()> {
    let circuit = trial.copy(RISC0)?;
    // Only the dependencies' headers matter here, and their own kernels are heavy too.
    let (sys, sppark) =
        (corpus::fetch("risc0-sys", RISC0.1)?, corpus::fetch("risc0-sppark", "5.0.0")?);
    for (tree, variable, dir) in [
        ("risc0_cxx", "DEP_RISC0_SYS_CXX_ROOT", sys.join("cxx")),
        ("risc0_kernels", "DEP_RISC0_SYS_KERNELS_ROOT", sys.join("kernels")),
        ("sppark", "DEP_RISC0_SPPARK_ROOT", sppark),
    ] {
        trial.variables.push((variable, dir.clone()));
        trial.trees.push((tree, dir));
    }
    for package in [&circuit.published, &circuit.migrated] {
        files::write(&package.join("src/lib.rs"), "")?;
        files::edit_toml(&package.join("Cargo.toml"), |manifest| {
            manifest.remove("dependencies");
            manifest["features"]["cuda"] = Value::Array(Vec::new());
            remove_build_dependency(manifest, "risc0-build-kernel");
        })?;
    }

    // The script keeps its two code generators, and gets the corpus's `main`.
    let (script, main) = (circuit.migrated.join("build.rs"), circuit.migrated.join("main.rs"));
    let mut text = files::read_text(&script)?;
    for (start, end, new) in [
        ("fn main()", "fn generate_rust", files::read_text(&main)? + "\n"),
        ("fn rerun_if_env_changed", "const TEMPLATE", String::new()),
    ] {
        let place = |words| text.find(words).with_context(|| format!("no `{words}` in build.rs"));
        text.replace_range(place(start)?..place(end)?, &new);
    }
    files::write(&script, text)?;
    fs::remove_file(main)?;
    trial.opsmith(&circuit.migrated, &["lock"])?;

    trial.record(&circuit, "cuda")?;
    trial.compare(&circuit, "cuda")?;
    trial.build_sample(&circuit, "build --features cuda", |plan| {
        plan["defaults"]["sources"] = vec!["cxx/core/util.cpp"].into();
        plan["operator"]["on_cuda"]["sources"] = vec!["cxx/hal/cuda/kernels/query.cu"].into();
    })
}

/// The names that bindgen's `code` declares at its top level and in its `extern` blocks.
fn public_names(code: &str) -> Vec<&str> {
    let declarations = code.lines().filter_map(|line| line.trim_start().strip_prefix("pub "));
    let named = declarations.filter_map(|rest| {
        let (kind, rest) = rest.split_once(' ')?;
        let name = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next()?;
        ["const", "fn", "struct", "type"].contains(&kind).then_some(name)
    });
    named.collect()
}

fn remove_build_dependency(manifest: &mut Table, name: &str) {
    manifest["build-dependencies"].as_table_mut().and_then(|all| all.remove(name));
}

struct Copies {
    name: &'static str,
    published: PathBuf,
    migrated: PathBuf,
}

impl Trial {
    fn copy(&self, (name, version): (&'static str, &str)) -> Result<Copies> {
        let [published, migrated] =
            ["published", "migrated"].map(|it| self.work.join(it).join(name));
        for package in [&published, &migrated] {
            files::copy_tree(&corpus::fetch(name, version)?, package)?;
            files::edit_toml(&package.join("Cargo.toml"), |manifest| {
                manifest.insert("workspace".into(), Table::new().into());
            })?;
        }
        files::copy_tree(&repository::corpus_dir().join(name), &migrated)?;
        files::copy(&repository::root().join("Cargo.lock"), &migrated.join("Cargo.lock"))?;
        let library = repository::root().join("build_support").display().to_string();
        files::edit_toml(&migrated.join("Cargo.toml"), |manifest| {
            for replaced in ["bindgen", "cmake", "glob", "pkg-config"] {
                remove_build_dependency(manifest, replaced);
            }
            if let Some(dependencies) = manifest["build-dependencies"].as_table_mut() {
                dependencies.insert("opsmith".into(), toml::toml! { path = library }.into());
            }
        })?;
        Ok(Copies { name, published, migrated })
    }

    /// A command in `package`. opsmith takes the real nvcc, and the published scripts the recording one.
    fn command(&self, program: impl AsRef<Path>, package: &Path) -> Command {
        let nvcc = self.toolkit.nvcc();
        let mut command = self.toolkit.behind(&self.work.join("bin")).command(program);
        command.current_dir(package).env("CARGO_TARGET_DIR", self.work.with_file_name("target"));
        command.env("CUDA_HOME", nvcc.with_file_name("..")).env("OPSMITH_ARCH", "90-real");
        command.env("REAL_NVCC", &nvcc).env("CALLS", self.work.join("calls"));
        let libraries = std::env::join_paths(self.toolkit.library_dirs()).unwrap_or_default();
        command.env("LIBRARY_PATH", libraries).envs(self.variables.clone());
        command
    }

    fn opsmith(&self, package: &Path, args: &[&str]) -> Result<String> {
        process::run(self.command(&self.cli, package).arg("opsmith").args(args))
    }

    /// Runs the published scripts of a crate and of its dependencies, from the start.
    fn record(&self, copies: &Copies, features: &str) -> Result<()> {
        files::reset_dir(&self.work.join("calls"))?;
        let builds = self.work.with_file_name("target/release/build");
        let family = self.work.file_name().unwrap_or_default().display();
        for output in files::matching(&builds, &format!("{family}-*/root-output"))? {
            fs::remove_dir_all(builds.join(output.with_file_name("")))?;
        }
        let check = ["check", "--release", "--features", features];
        process::run(self.command("cargo", &copies.published).args(check)).map(drop)
    }

    fn compare(&self, copies: &Copies, features: &str) -> Result<()> {
        let log = files::read_text(&self.work.join("calls").join(copies.name))?;
        let calls = log.lines().flat_map(|line| NvccCall::parse(line.split(' ')));
        let mut original: BTreeSet<_> = calls.map(|call| self.essence(&call, copies)).collect();
        // tfhe-cuda-backend compiles its dependency's sources again, and never links the result.
        original.retain(|call| !call.starts_with('/'));

        let explain = ["explain", "--json", "--release", "--features", features];
        let receipt = Receipt::parse(&self.opsmith(&copies.migrated, &explain)?)?;
        let units = receipt.operators.iter().flat_map(|operator| &operator.units);
        // The device link has no source.
        let calls = units.flat_map(|unit| unit.plain_call());
        let planned: BTreeSet<_> = calls.map(|call| self.essence(&call, copies)).collect();

        let only = |one: &BTreeSet<_>, other| Vec::from_iter(one.difference(other).cloned());
        ensure!(
            original == planned && !original.is_empty(),
            "only in the script: {:#?}\nonly in the plan: {:#?}",
            only(&original, &planned),
            only(&planned, &original)
        );
        println!(
            "{} with features [{features}]: the same {} nvcc calls",
            copies.name,
            planned.len()
        );
        Ok(())
    }

    /// A call in one spelling, without the flags that cannot change what is compiled.
    fn essence(&self, call: &NvccCall, copies: &Copies) -> String {
        const DEFAULTS_AND_BOOKKEEPING: [&str; 8] = [
            "-ccbin=",
            "-forward-unknown-to-host-compiler",
            "-m64",
            "-Xcompiler=-march=x86-64",
            "-x=cu",
            "-MD",
            "-MF=",
            "-MT=",
        ];
        let mut flags = call.flags.clone();
        flags.retain(|flag| !DEFAULTS_AND_BOOKKEEPING.iter().any(|start| flag.starts_with(start)));
        for flag in &mut flags {
            *flag = match flag.as_str() {
                "-arch=native" => "-gencode=arch=compute_90,code=sm_90".into(),
                "--device-c" => "-rdc=true".into(),
                "-Xcompiler=-O3" => "-O3".into(),
                _ => match flag.strip_prefix("-I") {
                    Some(dir) => format!("-I{}", self.place(dir, copies)),
                    None => continue,
                },
            };
        }
        let flags = NvccCall { flags, ..call.clone() }.sorted_flags();
        format!("{} {}", self.place(&call.source, copies), flags.join(" "))
    }

    /// A path as the plan spells it.
    fn place(&self, path: &str, copies: &Copies) -> String {
        let path = path.replace("/migrated/", "/published/");
        if let Some((_, generated)) = path.split_once("/out/cxx/") {
            return format!("@made/{generated}");
        }
        let path = PathBuf::from_iter(Path::new(&path).components());
        match self.trees.iter().find(|(_, dir)| *dir == path && !dir.starts_with(&copies.published))
        {
            Some((name, _)) => format!("@{name}"),
            None => path.strip_prefix(&copies.published).unwrap_or(&path).display().to_string(),
        }
    }

    /// Narrows the plan of the migrated crate, and runs a Cargo command on what is left.
    fn build_sample(&self, copies: &Copies, verb: &str, narrow: fn(&mut Table)) -> Result<()> {
        files::edit_toml(&copies.migrated.join(plan::FILE), narrow)?;
        self.opsmith(&copies.migrated, &["lock"])?;
        process::run(
            self.command("cargo", &copies.migrated).args(verb.split(' ')).arg("--release"),
        )?;
        println!("{}: a sample of the sources builds", copies.name);
        Ok(())
    }
}
