//! Scores saved models against new outcomes, without refitting them.

#[cfg(feature = "logit")]
pub(crate) mod categories;
mod figures;
pub(crate) mod results;
pub(crate) mod sample;
#[cfg(feature = "survival")]
pub(crate) mod survival;
