//! Plans, locks and bundles of released formats. The files in `tests/released` never change.

use std::path::Path;

use opsmith::tool::{Bundle, Lock};

use crate::support::{Project, REPOSITORY};

#[test]
fn format_1_verifies_and_opens() {
    let mut project = Project::empty();
    project.root = Path::new(REPOSITORY).join("tests/released/1");
    project.name = "released".into();
    project
        .env("OPSMITH_SKIP", "1")
        .env("CARGO_FEATURE_CUDA", "1")
        .script()
        .ok()
        .says(&["rustc-cfg=portable"]);

    let lock = Lock::load(&project.root).unwrap();
    assert_eq!(lock.to_string(), project.read("Operators.lock"));
    let path = project.root.join(lock.bundles[0].path.as_ref().unwrap().relative());
    let bundle = Bundle::open(&path, &lock.bundles[0]).unwrap();
    assert_eq!(bundle.manifest.plan_digest, lock.operators["host"].digest);
    assert!(bundle.member("archive").is_some());
}
