#![no_main]

use opsmith::backend::cuda::supported::requests;
use opsmith::plan::ArchList;
use opsmith::sys::text::list;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(parsed) = text.parse::<ArchList>() {
        let named = requests(&parsed);
        assert_eq!(requests(&list(&named).parse().unwrap()), named);
        opsmith::backend::cuda::images::expand(&named);
    }
});
