//! Other platforms' tools. Nothing of Microsoft's runs here, so stand-ins write what its tools would.

use crate::support::{Project, Run, contains, nvcc, toolkit};

/// Preprocesses with gcc, and reports what that read as the Windows tool would: with absolute paths
/// and backslashes, nvcc in the ANSI code page and cl.exe as JSON. Both echo the source's name.
/// The object is the preprocessed text, with the time unless it was told to be reproducible.
const WINDOWS_TOOL: &str = r#"
import json, os, re, subprocess, sys, time
args = sys.argv[1:]
if args[0] in ("--version", "--list-gpu-code"):
    os.execv(NVCC, [NVCC, args[0]])
if "-c" not in args or "--dryrun" in args:
    sys.exit()
after = lambda flag: args[args.index(flag) + 1]
is_nvcc = "-MF" in args
if is_nvcc and any(re.search("%.*%", arg) for arg in args):
    sys.exit("cl : Command line error D8038 : invalid argument")
source = next(arg for arg in args if arg.endswith((".cu", ".cpp")))
flags = [arg for arg in args if arg.startswith(("-I", "-D"))]
flags += ["-include", after("-include")] if "-include" in args else []
text = subprocess.check_output(["gcc", "-E", "-P", "-nostdinc", "-xc++", source, *flags], text=True)
read = subprocess.check_output(["gcc", "-M", "-nostdinc", "-xc++", source, *flags], text=True)
read = [os.path.join(os.getcwd(), path).replace("/", "\\") for path in read.split()[1:] if path != "\\"]
stamp = "" if {"/Brepro", "-Brepro"} & set(args) else str(time.time())
open(after("-o") if is_nvcc else next(a[3:] for a in args if a.startswith("-Fo")), "w").write(f"{text}{stamp}\n")
if is_nvcc:
    open(after("-MF"), "w", encoding="cp1252", newline="\r\n").write("a.obj : " + " \\\n    ".join(read) + "\n")
else:
    json.dump({"Data": {"Source": read[0], "Includes": read[1:]}}, open(after("-sourceDependencies"), "w"))
print(os.path.basename(source))
"#;

fn windows_project(settings: &str, source: &str) -> Project {
    let mut project = Project::new(&format!(
        "[tree.t]\npath = \"../tree\"\n[operator.k]\nsources = [\"a.cu\", \"b.cpp\"]\n\
         cudart = \"none\"\ninclude_dirs = \"@t\"\n{settings}"
    ));
    project.file("a.cu", source).file("b.cpp", source).file("../tree/sub/t.h", "from_the_tree");
    let tool = project.outside("tool.py");
    project.file(&tool, WINDOWS_TOOL.replace("NVCC", &format!("{:?}", nvcc())));
    let script = format!("exec python3 {tool:?} \"$@\"");
    let [nvcc, cl] = ["msvc/nvcc", "bin/cl.exe"].map(|path| project.stand_in(path, &script));
    let lib = project.stand_in("bin/lib.exe", "cat $(cat \"${4#@}\") > \"${3#-out:}\"");
    project.env("NVCC", nvcc).env("CXX", cl).env("AR", lib);
    project.env("TARGET", "x86_64-pc-windows-msvc").env("CARGO_CFG_TARGET_OS", "windows");
    project.env("CARGO_CFG_TARGET_ENV", "msvc").lock();
    project
}

#[test]
fn windows_builds_with_a_tree_in_a_folder_with_accents_and_stays_quiet() {
    let mut project = windows_project("", "#include <sub/t.h>");
    let out_dir = project.outside("déjà-vu");
    project.env("OUT_DIR", out_dir).script().ok().never_says("warning");
    assert!(contains(&project.archive("k"), "from_the_tree"));
}

#[test]
fn windows_dependency_lists_are_audited() {
    for source in ["a.cu", "b.cpp"] {
        let project = windows_project("", "");
        let stray = project.outside("stray.h");
        project.file(&stray, "").file(source, format!("#include {stray:?}")).lock();
        project.script().fails(&["read 1 file outside the lock", stray.to_str().unwrap()]);
    }
}

#[test]
fn windows_builds_repeat_and_keep_percent_signs() {
    let mut project = windows_project("defines = 'TEXT=\"%OS%\"'", "TEXT");
    let mut build = |cache: &str| {
        let cache = project.outside(cache);
        project.env("OPSMITH_CACHE", cache).script().ok();
        String::from_utf8(project.archive("k")).unwrap()
    };
    let first = build("first");
    assert_eq!((first.matches("\"%OS%\"").count(), &first), (2, &build("second")));
}

#[test]
fn a_windows_gnu_target_is_refused_unless_there_is_no_host_code() {
    let mut project = Project::with_kernel("", "");
    project.env("TARGET", "x86_64-pc-windows-gnu").env("CARGO_CFG_TARGET_OS", "windows");
    project.script().fails(&["nvcc cannot make host code for x86_64-pc-windows-gnu", "-msvc"]);
    project.edit("Operators.toml", "sources", "output = \"ptx\"\nsources").lock().script().ok();
}

#[test]
fn debians_programs_are_found_apart_from_the_real_nvcc() {
    let mut project = Project::with_kernel("output = \"cubin\"", "__global__ void k() {}");
    let (root, bin) = (project.outside("lib/toolkit"), project.outside("bin"));
    project.stand_in("bin/nvcc", &format!("exec {root:?}/bin/nvcc \"$@\""));
    project.stand_in("bin/__nvcc_device_query", "echo 86");
    let arrange = format!(
        "mkdir -p {root:?}; cp -as {:?}/. {root:?}; cd {root:?}/bin
        mv ptxas {bin:?}; rm -f nvcc __nvcc_device_query; install {:?} .",
        toolkit().canonicalize().unwrap(),
        nvcc()
    );
    Run::of(project.command("sh").args(["-ec", &arrange])).ok();
    project.unset("CUDA_HOME").unset("OPSMITH_ARCH").script().ok();
    assert_eq!(project.operator("k")["architectures"][0], "sm_86");
    let has_threads =
        project.steps().iter().any(|step| step["command"].to_string().contains("-split-compile"));
    assert_eq!(has_threads, crate::support::cuda_version() >= "13");
}
