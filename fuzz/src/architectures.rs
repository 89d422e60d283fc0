#![no_main]

use opsmith::tool::list;
use opsmith::tool::testing::{ArchList, requests};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(parsed) = text.parse::<ArchList>() {
        let named = requests(&parsed);
        assert_eq!(requests(&list(&named).parse().unwrap()), named);
        opsmith::tool::testing::expand(&named);
    }
});
