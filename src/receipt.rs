//! Reads the receipts that earlier builds left behind.

use opsmith::tool::receipt::{Origin, Receipt, VERSION, last_key};
use opsmith::tool::{Cache, Package};
use opsmith::{Error, Result};

pub fn parse(json: &str) -> Result<Receipt> {
    let cause = match serde_json::from_str::<Receipt>(json) {
        Err(cause) => cause.to_string(),
        Ok(receipt) if receipt.receipt_version != VERSION => {
            format!("its version is {}, not {VERSION}", receipt.receipt_version)
        }
        Ok(receipt) => {
            let mut modules = receipt.operators.iter();
            match modules.find(|it| it.origin != Origin::LeftOut && it.operator.is_none()) {
                Some(damaged) => format!("its entry for `{}` is incomplete", damaged.module),
                None => return Ok(receipt),
            }
        }
    };
    Err(Error::new(format!("cannot read the receipt: {cause}"))
        .help("use an opsmith-receipt.json from the same version of opsmith as this command"))
}

/// The receipt, as JSON, of the package's last build that compiled something. That build may have
/// been a plain `cargo build`.
pub fn last(package: &Package, cache: &Cache) -> Option<String> {
    cache.note(last_key(package))
}

/// A receipt's JSON as a value, which prints on one line.
pub fn to_value(json: &str) -> serde_json::Value {
    serde_json::from_str(json).unwrap_or_default()
}
