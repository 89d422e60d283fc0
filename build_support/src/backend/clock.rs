//! Gives `__DATE__` and `__TIME__` the time that the sandbox's clock shows.

use crate::engine::sandbox::FIXED_TIME;
use crate::sys::env::Env;

const SECONDS_PER_DAY: u64 = 86_400;
/// The last second of the year 9999. GCC refuses a later `SOURCE_DATE_EPOCH`.
const LATEST: u64 = 253_402_300_799;
const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// Flags for a GCC-like compiler that already has `flags`.
///
/// The sandbox sets `SOURCE_DATE_EPOCH` too, but Clang before 16 ignores the variable, and sccache
/// does not pass it on. The compiler would then read the real clock, which is in no cache key.
pub fn flags(env: &Env, flags: &[String]) -> Vec<String> {
    let seconds = match env.text("SOURCE_DATE_EPOCH").map(|text| text.parse()) {
        None => FIXED_TIME,
        Some(Ok(seconds @ ..=LATEST)) => seconds,
        // The compiler reports the bad value.
        Some(_) => return Vec::new(),
    };
    let time = format!("{:02}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    let mut added = vec!["-Wno-builtin-macro-redefined".to_owned()];
    for (name, value) in [("__DATE__", date(seconds / SECONDS_PER_DAY)), ("__TIME__", time)] {
        if !flags.iter().any(|flag| flag.contains(name)) {
            added.push(format!("-D{name}=\"{value}\""));
        }
    }
    added
}

/// The date `days` after the start of 1970, as in `Jan  1 1980`.
fn date(mut days: u64) -> String {
    let (mut year, mut month) = (1970, 0);
    loop {
        let is_leap_year = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let length = match month {
            1 => 28 + u64::from(is_leap_year),
            3 | 5 | 8 | 10 => 30,
            _ => 31,
        };
        if days < length {
            return format!("{} {:2} {year}", MONTHS[month], days + 1);
        }
        days -= length;
        (year, month) = if month == 11 { (year + 1, 0) } else { (year, month + 1) };
    }
}
