//! Locks of random packages: what they hold, and that they read back as written.

use std::collections::BTreeSet;
use std::path::Path;

use crate::cache::Cache;
use crate::cargo::Package;
use crate::lock::Lock;
use crate::lock::roots::Roots;
use crate::lock::verify::verify;
use crate::lock::write::{Draft, Regenerate};
use crate::plan::Plan;
use crate::sys::document::{quoted, quoted_list};
use crate::sys::env::Env;
use crate::sys::files;

use super::{for_cases, pick, picks};

const ODD: [&str; 8] = ["plain", "with space", "é ü", "a;b", "-dash", "a#b=c", "{[]}", "日本"];

fn with_plan<T>(root: &Path, then: impl FnOnce(&Plan, &Roots, &Cache) -> T) -> T {
    let plan = Plan::load(&Package { name: "random".into(), root: root.into() }).unwrap();
    let env = Env::default();
    then(&plan, &Roots::find(&plan, &env), &Cache::open(&env, Some(root.join(".cache"))).unwrap())
}

#[test]
fn a_lock_holds_what_is_reached_reads_back_and_notices_any_edit() {
    for_cases(100, |rng| {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path();
        let count = rng.usize(1..12);
        // The first is the source. Includes go anywhere, so there are cycles.
        let names: Vec<_> = (0..count)
            .map(|i| format!("{}{i}.{}", pick(rng, &ODD), if i == 0 { "cu" } else { "h" }))
            .collect();
        let includes: Vec<_> =
            (0..count).map(|_| picks(rng, &Vec::from_iter(0..count), 0, 2)).collect();
        for (name, includes) in names.iter().zip(&includes) {
            let text: String =
                includes.iter().map(|&other| format!("#include \"{}\"\n", names[other])).collect();
            files::write(&root.join("k").join(name), text).unwrap();
        }
        let defines = picks(rng, &["A", "B=\"q\\\"\"", "C='''", "D=é\u{a0}#"], 0, 3);
        let upstream = format!(
            "{{ repository = {}, revision = \"1\", license = \"MIT\" }}",
            quoted(pick(rng, &["\n", "\"\"\"", "\\", "\u{7f}"]))
        );
        let plan = format!(
            "schema_version = 1\n[operator.k]\nsources = \"k/*.cu\"\ndefines = {}\nupstream = [{upstream}]",
            quoted_list(defines)
        );
        files::write(&root.join("Operators.toml"), plan).unwrap();

        let draft = with_plan(root, |plan, roots, cache| {
            Draft::new(plan, roots, cache, &Env::from_process(), Regenerate::Outdated).unwrap()
        });
        draft.save(root).unwrap();
        let read_back = Lock::load(root).unwrap();
        assert!(read_back == draft.lock && read_back.to_string() == draft.lock.to_string());

        let mut reached = BTreeSet::from([0]);
        (0..count).for_each(|_| {
            reached.extend(reached.clone().into_iter().flat_map(|file| &includes[file]))
        });
        let locked: BTreeSet<_> =
            read_back.operators["k"].files().map(|(path, _)| path.to_string()).collect();
        assert_eq!(locked, reached.iter().map(|&file| format!("k/{}", names[file])).collect());

        let check = || {
            with_plan(root, |plan, roots, cache| verify(plan, roots, cache, &|_| true).map(drop))
        };
        check().unwrap();
        let edited = rng.usize(..count);
        files::write(&root.join("k").join(&names[edited]), "edited").unwrap();
        match check() {
            Ok(()) => assert!(!reached.contains(&edited)),
            Err(error) => assert!(
                error.to_string().contains(&format!("changed   k/{}", names[edited])),
                "{error}"
            ),
        }
    });
}
