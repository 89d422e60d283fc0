//! Large packages, and input past the stated limits. Run with `--nocapture` to see the times.

use std::time::Instant;

use crate::support::{Project, Run};

/// Each unit has four headers of its own, in a cycle, and reaches one that all share.
fn package(units: usize) -> Project {
    let mut project = Project::new("[operator.k]\nsources = \"k/**/*.cu\"\ninclude_dirs = \"k\"");
    let body =
        "inline int filler(int x) { return x; } // so that files have a usual size\n".repeat(12);
    project.file("k/common.h", &body);
    for unit in 0..units {
        let dir = format!("k/{}", unit / 50);
        project.file(format!("{dir}/{unit}.cu"), format!("#include \"{unit}_0.h\"\n{body}"));
        for header in 0..4 {
            let text =
                format!("#include \"{unit}_{}.h\"\n#include <common.h>\n{body}", (header + 1) % 4);
            project.file(format!("{dir}/{unit}_{header}.h"), text);
        }
    }
    let name = project.name.clone();
    project.env("OPSMITH_SKIP", "1").env("OPSMITH_RELOCK", name);
    project
}

/// The unoptimised build script's peak memory, in MiB.
fn measure(project: &Project, what: &str) -> u64 {
    let (command, start) = (project.script_command(), Instant::now());
    let finished = opsmith::tool::testing::run(command).unwrap();
    assert!(finished.status.success(), "{}", finished.output);
    println!("{what}: {:.2?}, {} MiB", start.elapsed(), finished.peak_memory >> 20);
    finished.peak_memory >> 20
}

#[test]
fn five_thousand_units_lock_and_verify_in_bounded_memory() {
    let peaks = [500, 5000].map(|units| {
        let mut project = package(units);
        let locking = measure(&project, &format!("{units} units, lock and verify"));
        assert_eq!(project.read("Operators.lock").matches("{ path = ").count(), 5 * units + 1);
        locking.max(measure(project.unset("OPSMITH_RELOCK"), &format!("{units} units, verify")))
    });
    assert!(peaks[1] < 300 && peaks[1] <= 10 * peaks[0], "{peaks:?}");
}

#[test]
fn input_past_a_limit_is_refused_under_a_memory_cap() {
    let mut project = Project::new("[operator.k]\nsources = \"k/**/*.cu\"");
    let name = project.name.clone();
    project
        .env("OPSMITH_SKIP", "1")
        .env("OPSMITH_RELOCK", name)
        .file("k/a.cu", "#include \"huge.h\"");
    let capped = |project: &Project| {
        Run::of(&mut project.script_under(&["sh", "-c", "ulimit -d 200000 && exec \"$0\""]))
    };

    std::fs::File::create(project.root.join("k/huge.h")).unwrap().set_len(8 << 30).unwrap();
    capped(&project).fails(&["huge.h is larger than the limit of 64 MiB"]);
    project.remove("k/huge.h");

    // A link to a folder above makes a tree with no end.
    std::os::unix::fs::symlink(".", project.root.join("k/again")).unwrap();
    capped(&project).ok();
    project.remove("k/again").file(format!("k/{}a.cu", "d/".repeat(70)), "");
    capped(&project).fails(&["more than 64 folders deep"]);

    project.plan(&format!("[operator.k]\nsources = {}", "[".repeat(100_000)));
    capped(&project).fails(&["Operators.toml is not valid TOML"]);

    project.plan("[operator.k]\nsources = \"many/*.cu\"").file("many/0.cu", "");
    for index in 1..=100_000 {
        // A file system bounds the links to one file.
        let (first, path) =
            (format!("many/{}.cu", index / 1000 * 1000), format!("many/{index}.cu"));
        match first == path {
            true => _ = project.file(path, ""),
            false => std::fs::hard_link(project.root.join(first), project.root.join(path)).unwrap(),
        }
    }
    capped(&project).fails(&["reaches more than 100000 files"]);
}
