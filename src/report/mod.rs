//! Reports. Each renders the same results, and none does any I/O.

mod across;
mod arms;
mod blocks;
mod csv;
mod diagnosis;
mod escape;
mod github;
mod grounds;
mod headline;
mod html;
mod junit;
mod markdown;
mod plan;
mod provenance;
mod smoke;
mod status;
mod table;
mod text;
mod trial;
mod triggers;
mod warnings;

pub use self::across::across;
pub use self::blocks::Block;
pub use self::csv::csv;
pub use self::github::github;
pub use self::grounds::TRY_A_TARGET;
pub use self::headline::finding;
pub use self::html::{Page, fits};
pub use self::junit::junit;
pub use self::markdown::markdown;
pub use self::plan::{comparisons, estimate, plan_json, plan_text};
pub use self::smoke::smoke;
pub use self::table::Table;
pub use self::text::text;
pub use self::trial::{Parting, Told, Trial};
use crate::analysis::Analysis;
use crate::plan::Plan;
use crate::record::{Integrity, Ledger};
use crate::secret::Veil;

/// All that a report is made from.
pub struct Results {
    pub plan: Plan,
    pub ledger: Ledger,
    pub integrity: Integrity,
    pub analysis: Analysis,
    /// For the formats that are made to be passed on.
    pub veil: Veil,
}

impl Results {
    /// Goes after every heading or line that has a figure.
    fn label(&self) -> &'static str {
        if self.plan.simulated { " (simulated)" } else { "" }
    }
}

fn p_value(p: Option<f64>) -> String {
    match p {
        None => "unknown".to_owned(),
        Some(p) if p < 0.001 => "<0.001".to_owned(),
        Some(p) => format!("{p:.3}"),
    }
}

fn known(value: Option<f64>, show: impl Fn(f64) -> String) -> String {
    value.map_or("unknown".to_owned(), show)
}
