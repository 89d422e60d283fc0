//! `toolkit`. A stand-in for pip lays out what the wheels do; `scripts/test` installs the real ones.

use super::{files_under, report};
use crate::support::Project;

/// Records its arguments, and fills `--target` unless `pip-fails` exists.
const PIP: &str = r#"
case "$*" in *--help*) exit;; esac
here=$(dirname "$0"); echo "$@" >> "$here/pip.log"
while [ "$1" != --target ]; do shift; done
mkdir -p "$2/nvidia/cu13/bin" "$2/nvcc.dist-info"; touch "$2/nvcc.dist-info/LICENSE"
[ ! -e "$here/pip-fails" ] && install /dev/null "$2/nvidia/cu13/bin/nvcc""#;

#[test]
fn a_toolkit_is_installed_once_and_whole() {
    let project = Project::empty();
    project.stand_in("bin/python3", PIP);
    let toolkits = project.outside("data/opsmith/toolkits");
    project.cli(&["toolkit", "install", "--if-missing"]).ok().says(&["through CUDA_HOME"]);
    project.cli(&["toolkit", "path", "13.0"]).fails(&["not installed", "toolkit install 13.0"]);
    project.cli(&["toolkit", "install", "12.6"]).fails(&["have no nvcc", "conda-forge"]);
    assert!(!project.outside("bin/pip.log").exists());

    project
        .file("../bin/pip-fails", "")
        .cli(&["toolkit", "install"])
        .fails(&["pip could not install CUDA 13.0"]);
    assert!(opsmith::tool::files::names(&toolkits).is_empty());
    project
        .remove("../bin/pip-fails")
        .cli(&["toolkit", "install"])
        .ok()
        .says(&["Installed CUDA 13.0"]);
    project.cli(&["toolkit", "install", "13"]).ok().says(&["Found CUDA 13.0"]);
    assert_eq!(files_under(&toolkits), ["13.0/bin/nvcc", "13.0/wheels/nvcc.dist-info/LICENSE"]);

    project.cli(&["toolkit", "install", "13.4"]).ok();
    let log = project.read("../bin/pip.log");
    let [_, default, later] = log.lines().collect::<Vec<_>>()[..] else { panic!("{log}") };
    assert!(default.contains("cccl]==13.0.* nvidia-cuda-cuobjdump=="));
    // Only `cuda-toolkit` knows that 13.4 goes with a CCCL whose version starts with 13.3.
    assert!(later.ends_with(" cuda-toolkit[nvcc,nvvm,crt,cudart,cccl,cuobjdump,nvdisasm]==13.4.*"));
    assert_eq!(
        project.cli(&["toolkit", "path", "13.0"]).ok().stdout.trim(),
        toolkits.join("13.0").to_str().unwrap()
    );
    let listed = &report(&project, &["toolkit", "list"])["toolkits"];
    assert!(
        listed[0]["found_by"] == "CUDA_HOME"
            && listed[1]["used"] == false
            && listed[2]["root"].is_string()
    );
}
