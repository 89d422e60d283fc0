//! Spelling architectures, and what runs where.

use crate::backend::cuda::arch::{Capability, Fit, Form, Image, Request, Variant};
use crate::backend::cuda::images::expand;
use crate::plan::ArchList;

use super::{ARCHS, GPUS, for_cases, pick, picks};

fn fit(image: &str, gpu: &str) -> Option<Fit> {
    image.parse::<Image>().unwrap().fit(gpu.parse().unwrap())
}

#[test]
fn images_run_where_nvidia_says() {
    let runs_on = |image| {
        GPUS.into_iter().filter(|gpu| fit(image, gpu).is_some()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(runs_on("sm_80"), "80 86 89");
    assert_eq!(runs_on("sm_87"), "87");
    assert_eq!(runs_on("sm_70"), "70 75");
    assert_eq!(runs_on("sm_90a"), "90");
    assert_eq!(runs_on("compute_90a"), "90");
    assert_eq!(runs_on("sm_100f"), "100 103");
    assert_eq!(runs_on("compute_120f"), "120 121");
    assert_eq!(runs_on("compute_89"), "89 90 100 103 110 120 121");
    assert_eq!(
        [fit("sm_80", "80"), fit("sm_80", "86"), fit("compute_80", "80")],
        [Fit::Native, Fit::Compatible, Fit::Ptx].map(Some)
    );
}

#[test]
fn a_list_means_the_same_in_any_spelling_and_order() {
    for_cases(2000, |rng| {
        let forms = ["", "-real", "-virtual", "+PTX"];
        let mut entries: Vec<_> =
            picks(rng, &ARCHS, 1, 5).into_iter().map(|arch| (arch, pick(rng, &forms))).collect();
        let plain: Vec<_> = entries.iter().map(|(arch, form)| format!("{arch}{form}")).collect();
        rng.shuffle(&mut entries);
        let mut spelled = String::new();
        for (arch, form) in entries {
            let minor = arch.trim_end_matches(['a', 'f']).len() - 1;
            let text = match rng.u8(..3) {
                0 => format!("{}.{}{form}", &arch[..minor], &arch[minor..]),
                1 if form == "-virtual" => format!("compute_{arch}"),
                _ => format!("sm_{arch}{form}"),
            };
            spelled += &(if rng.bool() { text.to_uppercase() } else { text }
                + pick(rng, &[",", ";", " ", ", "]));
        }
        assert_eq!(
            spelled.parse::<ArchList>().unwrap(),
            plain.join(",").parse().unwrap(),
            "{spelled}"
        );
    });
}

#[test]
fn what_is_built_serves_what_was_asked_for_and_no_more() {
    for_cases(2000, |rng| {
        let forms = ["", "", "-real", "-virtual", "+ptx"];
        let archs = picks(rng, &ARCHS, 1, 5).into_iter();
        let requests: Vec<Request> =
            archs.map(|arch| format!("{arch}{}", pick(rng, &forms)).parse().unwrap()).collect();
        let images = expand(&requests);
        let best = |gpu: Capability| images.iter().filter_map(|image| image.fit(gpu)).min();
        for request in &requests {
            let worst = if request.form == Form::Virtual { Fit::Ptx } else { Fit::Native };
            assert!(
                best(request.arch.capability).is_some_and(|fit| fit <= worst),
                "{request} in {images:?}"
            );
        }
        for image in &images {
            assert!(
                requests.iter().any(|request| request.arch == image.arch()),
                "no suffix is implied"
            );
            assert_eq!(image.to_string().parse::<Image>().unwrap(), *image);
        }
        let is_open = |request: &Request| {
            request.arch.variant == Variant::Plain && request.form != Form::Real
        };
        assert_eq!(
            best("990".parse().unwrap()).is_some(),
            requests.iter().any(is_open),
            "later GPUs get PTX"
        );
    });
}

#[test]
fn nonsense_is_refused() {
    for text in [
        "9",
        "8.10",
        "80a",
        "90f",
        "sm_",
        "90-",
        "90+",
        "1000",
        "090",
        "+90",
        "9.0.0",
        "compute_90-real",
        "gfx9",
        "é0",
    ] {
        assert!(text.parse::<ArchList>().is_err(), "{text}");
    }
}
