//! Job slots, memory and the size of the cache.

use crate::support::{Project, Run, tool};

/// Four C units, whose compiler logs when each starts and ends, after running `before`.
fn watched(before: &str) -> Project {
    let mut project = Project::new("[operator.k]\nbackend = \"cpu\"\nsources = \"*.c\"");
    ["a", "b", "c", "d"]
        .iter()
        .for_each(|name| _ = project.file(format!("{name}.c"), format!("int {name};")));
    let (log, gcc) = (project.outside("log"), tool("gcc"));
    let script = format!(
        "case \"$*\" in *-c\\ ?.c*) ;; *) exec {gcc:?} \"$@\";; esac\nlog={log:?}\n{before}\n\
         echo start >> $log; sleep 0.3; {gcc:?} \"$@\"; status=$?; echo end >> $log; exit $status"
    );
    let cc = project.stand_in("cc", &script);
    project.env("CC", cc).lock();
    project
}

fn most_at_once(project: &Project) -> i32 {
    let log = project.read(project.outside("log"));
    let running = log.lines().scan(0, |count, line| {
        *count += if line == "start" { 1 } else { -1 };
        Some(*count)
    });
    running.max().unwrap()
}

#[test]
fn cargos_job_limit_holds_and_is_used() {
    for jobs in [1, 3] {
        let project = watched("");
        project.cargo(&["build", "-j", &jobs.to_string()]).ok();
        assert_eq!(most_at_once(&project), jobs);
    }
    let mut project = watched("");
    project.env("OPSMITH_JOBS", "2").cargo(&["build", "-j4"]).ok();
    assert_eq!(most_at_once(&project), 2);
    project.env("OPSMITH_JOBS", "many").script().fails(&["OPSMITH_JOBS=many is not a number"]);
}

#[test]
fn no_more_compilers_run_than_memory_holds() {
    let mut project = watched("");
    project.env("NUM_JOBS", "4").env("OPSMITH_MEMORY", "450M").script().ok();
    assert_eq!(most_at_once(&project), 2, "each is guessed to need 200 MiB");
}

#[test]
fn a_killed_step_runs_again_alone() {
    let mut project = watched(
        "case \"$*\" in *b.c*) [ -e $log.killed ] || { touch $log.killed; kill -9 $$; };; esac",
    );
    project.env("NUM_JOBS", "4").script().ok();
    let mut steps = project.steps();
    steps.retain(|step| step["stage"] == "compile");
    let span = |step: &serde_json::Value| {
        (step["start"].as_f64().unwrap(), step["seconds"].as_f64().unwrap())
    };
    assert_eq!(steps[1]["reason"], "it was killed beside other steps, and ran again alone");
    let (start, length) = span(&steps[1]);
    assert!(
        [0, 2, 3]
            .map(|other| span(&steps[other]))
            .iter()
            .all(|(s, l)| s + l <= start + 0.002 || s + 0.002 >= start + length)
    );
}

#[test]
fn a_step_that_is_killed_alone_is_explained_and_finished_work_is_kept() {
    let mut project = watched("case \"$*\" in *d.c*) [ -e $log.mended ] || kill -9 $$;; esac");
    project.env("NUM_JOBS", "4").script().fails(&[
        "killed by signal 9",
        "although it ran alone",
        "out-of-memory",
    ]);
    project.file(project.outside("log.mended"), "").script().ok();
    assert_eq!(project.built(), ["d.c"]);
}

#[test]
fn the_cache_stays_within_its_size() {
    let mut project = Project::new("[operator.k]\nbackend = \"cpu\"\nsources = \"a.c\"");
    project.env("OPSMITH_CACHE_SIZE", "1M");
    for round in 1..=6 {
        project.file("a.c", format!("char data[300000] = {{ {round} }};")).lock().script().ok();
    }
    let sizes = Run::of(
        project
            .command("find")
            .arg(project.outside("cache"))
            .args(["-type", "f", "-printf", "%s\n"]),
    )
    .ok()
    .stdout;
    assert!(sizes.lines().map(|size| size.parse::<u64>().unwrap()).sum::<u64>() < (1 << 20) + 1000);
    project.script().ok();
    assert!(project.built().is_empty(), "the newest entry stays");
}
