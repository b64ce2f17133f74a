//! Competing risks: cumulative incidence, and regression on subdistribution or cause-specific hazards.

mod cause_specific;
mod fine_gray;
mod imputation;
mod incidence;
mod outcome;
mod predictor;
mod product_limit;

pub use cause_specific::{CauseSpecificCox, CauseSpecificFit};
pub use fine_gray::{FineGray, FineGrayFit};
pub use incidence::{CumulativeIncidence, IncidenceCurve, IncidenceFit, IncidencePoint};
pub use outcome::{CompetingRisks, MAX_CAUSES};
pub use predictor::{IncidencePrediction, IncidencePredictor};
