//! Finding the toolkit and the host compiler.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::support::{Project, Run, cuda_version, nvcc, tool, toolkit};

const KERNEL: &str = "#include <cuda_runtime.h>\n__global__ void k(float *x) { *x = 1; }\n";

/// The real toolkit's files, arranged as another distribution has them.
pub fn arrange(project: &Project, name: &str, include: &str, lib: &str, profile: &str) -> PathBuf {
    let (real, root) = (toolkit(), project.outside(name));
    let first = |dirs: [&str; 2]| {
        dirs.map(|dir| real.join(dir)).into_iter().find(|dir| dir.is_dir()).unwrap()
    };
    let link = |from: &Path, to: &str| {
        std::fs::create_dir_all(root.join(to).parent().unwrap()).unwrap();
        symlink(from, root.join(to)).unwrap();
    };
    link(&first(["targets/x86_64-linux/include", "include"]), include);
    link(
        &first(["targets/x86_64-linux/lib", "lib"]).join("libcudart_static.a"),
        &format!("{lib}/libcudart_static.a"),
    );
    link(&real.join("nvvm"), "nvvm");
    for program in ["cudafe++", "ptxas", "fatbinary"] {
        link(&real.join("bin").join(program), &format!("bin/{program}"));
    }
    Run::of(project.command("install").arg(nvcc()).arg(root.join("bin"))).ok();
    let common = "TOP = $(_HERE_)/..\nCICC_PATH = $(TOP)/nvvm/bin\nNVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice\nPATH += $(CICC_PATH):$(_HERE_):\n";
    project.file(root.join("bin/nvcc.profile"), format!("{common}{profile}\n"));
    root
}

#[test]
fn headers_and_libraries_follow_from_nvcc_in_every_layout() {
    let mut project = Project::with_kernel("", KERNEL);
    let targets = "targets/x86_64-linux";
    let layouts = [
        ("installer", format!("{targets}/include"), format!("{targets}/lib"), true),
        ("wheel", "include".into(), "lib".into(), false),
        ("nix", "../cudart-dev/include".into(), "../cudart-static/lib".into(), true),
        ("debian", "../usr/include".into(), "../usr/lib/x86_64-linux-gnu".into(), false),
    ];
    for (name, include, lib, names_lib) in layouts {
        // The wheels' profile names a lib64 that does not exist.
        let named = if names_lib { lib.as_str() } else { "lib64" };
        let profile = format!(
            "INCLUDES += \"-I$(TOP)/{include}\" $(_SPACE_)\nLIBRARIES =+ $(_SPACE_) \"-L$(TOP)/{named}\""
        );
        std::fs::create_dir(project.outside(name)).unwrap();
        let root = arrange(&project, name, &include, &lib, &profile);
        let lib = root.join(lib).canonicalize().unwrap();
        if name == "debian" {
            // Its libraries are where the system compiler looks, which the profile does not say.
            project.env("LIBRARY_PATH", &lib);
        }
        let run = project.env("CUDA_HOME", &root).script().ok();
        let searched = run.directives("rustc-link-search");
        let is_searched =
            |dir: &&str| Path::new(&dir["native=".len()..]).canonicalize().unwrap() == lib;
        assert!(searched.iter().any(is_searched), "{name}: {searched:?}");
        assert_eq!(project.built(), ["kernels/a.cu"], "a new toolkit must rebuild");
    }
}

#[test]
fn one_toolkit_serves_throughout() {
    let project = Project::with_kernel("", KERNEL);
    for program in ["nvcc", "cudafe++", "cicc", "ptxas", "fatbinary"] {
        project.stand_in(&format!("bin/{program}"), "echo 'the toolkit on PATH was used'; exit 1");
    }
    project.script().ok();
    assert_eq!(project.receipt()["toolchain"]["found_by"], "CUDA_HOME");
}

#[test]
fn nvcc_may_be_a_link_or_a_wrapper() {
    let mut project = Project::with_kernel("output = \"ptx\"", KERNEL);
    std::fs::create_dir(project.outside("bin")).unwrap();
    symlink(nvcc(), project.outside("bin/nvcc")).unwrap();
    project.unset("CUDA_HOME").script().ok();
    assert_eq!(project.receipt()["toolchain"]["found_by"], "PATH");

    project.stand_in("bin/nvcc", &format!("exec '{}' -DWRAPPED \"$@\"", nvcc().display()));
    project.script().ok();
    assert!(
        project.steps()[0]["command"].to_string().contains("WRAPPED"),
        "the wrapper's flags reach the stages"
    );
    let root = toolkit().canonicalize().unwrap();
    project.cli(&["toolkit", "path"]).ok().says(&[root.to_str().unwrap()]);

    project.env("NVCC_APPEND_FLAGS", "-DAPPENDED");
    for (before, after) in [("--threads 2 -DFIRST", ""), ("", "--threads 2")] {
        let script = format!("exec '{}' {before} \"$@\" {after}", nvcc().display());
        project.stand_in("bin/nvcc", &script);
        assert!(!project.script().ok().stdout.contains("cargo:warning"));
        assert!(project.stages_run().contains(&"preprocess".into()), "it is still run in stages");
        assert!(project.steps()[0]["command"].to_string().contains("APPENDED"));
        project.script().ok();
        assert!(project.built().is_empty(), "nothing in a key names nvcc's process");
    }

    // Here nothing can override the threads, and 12.6 then has no dry run.
    if cuda_version() != "12.6" {
        let script = format!("NVCC_APPEND_FLAGS=-t2 exec '{}' \"$@\"", nvcc().display());
        project.stand_in("bin/nvcc", &script);
        project.script().ok();
        project.script().ok();
        assert!(project.built().is_empty(), "nor the order in which its threads print");
    }
}

#[test]
fn a_wrong_variable_is_an_error_even_with_a_good_toolkit_on_path() {
    for variable in ["NVCC", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"] {
        let mut project = Project::with_kernel("", KERNEL);
        project.stand_in("bin/nvcc", &format!("exec '{}' \"$@\"", nvcc().display()));
        project
            .unset("CUDA_HOME")
            .env(variable, "/nowhere")
            .script()
            .fails(&[&format!("{variable}=/nowhere does not lead to nvcc")]);
    }
}

#[test]
fn a_host_compiler_that_is_too_new_is_explained() {
    let mut project = Project::with_kernel("", KERNEL);
    let gcc = tool("gcc");
    let future = project
        .stand_in("bin/gcc", &format!("exec '{}' -U__GNUC__ -D__GNUC__=99 \"$@\"", gcc.display()));
    let run = project.script().fails(&[
        "unsupported GNU version",
        "is too new or too old for CUDA",
        "set NVCC_CCBIN",
    ]);
    let by_hand = run.stderr.lines().find(|line| line.contains("by hand")).unwrap();
    assert!(!by_hand.contains("-ccbin") && !by_hand.contains("allow-unsupported"), "{by_hand}");
    run.says(&[future.to_str().unwrap()]);

    project.env("NVCC_CCBIN", &gcc).script().ok();
    assert_eq!(project.receipt()["environment"]["NVCC_CCBIN"], gcc.to_str().unwrap());
}

#[test]
fn a_glibc_that_is_too_new_is_explained() {
    // The same clash as when glibc 2.41 declares `cospi` with `noexcept`, and the toolkit without.
    let source =
        "extern \"C\" double newpi(double) noexcept(false);\n#include <bits/mathcalls-new.h>\n";
    let mut project = Project::with_kernel("", source);
    project.file(
        project.outside("glibc/bits/mathcalls-new.h"),
        "extern \"C\" double newpi(double) noexcept(true);\n",
    );
    let wrapper = format!(
        "exec '{}' -idirafter '{}' \"$@\"",
        tool("gcc").display(),
        project.outside("glibc").display()
    );
    let gcc = project.stand_in("new-glibc/gcc", &wrapper);
    project.env("NVCC_CCBIN", gcc).script().fails(&[
        "exception specification is incompatible",
        "glibc is too new",
        "newer toolkit",
    ]);
}

#[test]
fn an_aarch64_target_takes_its_own_compiler_and_libraries() {
    let mut project = Project::with_kernel("", KERNEL);
    tool("aarch64-linux-gnu-g++");
    project.env("TARGET", "aarch64-unknown-linux-gnu").env("CARGO_CFG_TARGET_ARCH", "aarch64");
    let profile = "INCLUDES += \"-I$(TOP)/$(_TARGET_DIR_)/include\" $(_SPACE_)";
    let root =
        arrange(&project, "cross", "targets/sbsa-linux/include", "targets/sbsa-linux/lib", profile);

    project.env("CUDA_HOME", &root).script().ok().says(&["targets/sbsa-linux/lib"]);
    Run::of(project.command("readelf").arg("-h").arg(project.archive_path("k")))
        .ok()
        .says(&["AArch64"]);

    std::fs::remove_file(root.join("targets/sbsa-linux/lib/libcudart_static.a")).unwrap();
    project
        .script()
        .fails(&["libcudart_static.a for aarch64-unknown-linux-gnu", "cross-compiling package"]);
}

/// Nothing of Microsoft's runs here, so stand-ins record the commands that would.
#[test]
fn an_msvc_target_gets_microsofts_commands() {
    let mut project = Project::new("[operator.k]\nsources = [\"kernels/*\"]\ncudart = \"none\"");
    (0..600).for_each(|index| {
        _ = project.file(format!("kernels/a_kernel_with_a_long_name_{index}.cu"), "")
    });
    project.file("kernels/host.cpp", "").lock();
    let log = project.outside("log");
    let record = format!("echo \"$(basename \"$0\") $*\" >> '{}'", log.display());
    let nvcc = format!(
        "case $1 in --version|--list-gpu-code) exec '{}' $1;; esac\n{record}\n\
         while [ $# -gt 0 ]; do case $1 in -o) echo > \"$2\";; -MF) echo 'o: ' > \"$2\";; esac; shift; done",
        nvcc().display()
    );
    let cl = format!(
        "{record}\nwhile [ $# -gt 0 ]; do case $1 in -Fo*) echo > \"${{1#-Fo}}\";; -sourceDependencies) echo '{{}}' > \"$2\";; esac; shift; done"
    );
    let lib =
        format!("{record}\n: > \"${{3#-out:}}\"; wc -l < \"${{4#@}}\" >> '{}'", log.display());
    let [nvcc, cl, lib] = [("msvc/nvcc", nvcc), ("bin/cl.exe", cl), ("bin/lib.exe", lib)]
        .map(|(path, script)| project.stand_in(path, &script));
    project
        .env("NVCC", nvcc)
        .env("TARGET", "x86_64-pc-windows-msvc")
        .env("CARGO_CFG_TARGET_OS", "windows")
        .env("CARGO_CFG_TARGET_ENV", "msvc");

    project.script().fails(&["nvcc needs cl.exe"]);
    let run = project.env("CXX", &cl).env("AR", lib).script().ok().never_says("stdc++");
    assert_eq!(run.directives("rustc-link-lib"), [format!("static={}-k", project.name)]);
    let commands = project.read(&log);
    let line = |needle: &str| {
        commands.lines().find(|line| line.contains(needle)).unwrap_or_else(|| panic!("no {needle}"))
    };
    for flag in [
        &format!("-ccbin {}", cl.display()),
        "-Xcompiler /MD",
        "-Xcompiler /Zc:preprocessor",
        ".obj",
    ] {
        assert!(line("name_0.cu").contains(flag), "{flag} is not in {}", line("name_0.cu"));
    }
    assert!(line("host.cpp").contains("-MD") && line("host.cpp").contains("-std:c++17"));
    assert!(line("lib.exe").ends_with("-k.lib @objects.txt") && commands.ends_with("\n600\n"));
    assert!(
        !commands.contains("-fPIC")
            && !commands.contains(r"\\?\")
            && commands.lines().all(|line| line.len() < 8191)
    );

    project.plan("[operator.k]\nsources = [\"kernels/*_0.cu\"]\ncudart = \"none\"").lock();
    project.env("CARGO_CFG_TARGET_FEATURE", "crt-static,sse2").script().ok();
    assert!(project.units()[0]["command"].to_string().contains("/MT"));
}
