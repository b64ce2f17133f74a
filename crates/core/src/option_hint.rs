//! The options that a message can recommend, independent of any front end's syntax.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! define_option_names {
    ($($variant:ident $key:literal $rust_name:literal,)*) => {
        /// An option that a user can set.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum OptionName {
            $(#[doc = concat!("`", $key, "`; in Rust, `", $rust_name, "`.")] $variant,)*
        }

        impl OptionName {
            /// Every option.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name in snake case, from which a front end derives its flag or keyword.
            pub fn key(self) -> &'static str {
                match self {
                    $(Self::$variant => $key,)*
                }
            }

            fn rust_name(self) -> &'static str {
                match self {
                    $(Self::$variant => $rust_name,)*
                }
            }
        }
    };
}

define_option_names! {
    Adjust "adjust" "ContrastRequest::adjustment",
    Alpha "alpha" "ElasticNet::alpha",
    Annotate "annotate" "FigureRequest::annotate",
    Append "append" "WordDocument::add_report",
    At "at" "ContrastRequest::at",
    Auxiliary "auxiliary" "ImputationRequest::auxiliary",
    Band "band" "band",
    Baseline "baseline" "baseline",
    Censor "censor" "Coding::censor",
    Cluster "cluster" "cluster",
    Columns "of" "columns",
    Compare "compare" "compare",
    Confidence "confidence" "confidence",
    Criterion "criterion" "Selection::criterion",
    Crude "crude" "RegressionRequest::crude",
    Cumulative "cumulative" "FigureRequest::cumulative",
    Cutoffs "cutoff" "cutoffs",
    CutPoints "cuts" "cut_points",
    DateOrder "date_order" "ReadOptions::date_order",
    Decimal "decimal" "ReadOptions::decimal",
    Delimiter "delimiter" "ReadOptions::delimiter",
    Digits "digits" "Precision::digits",
    Distribution "dist" "distribution",
    Draws "draws" "Sampling::draws",
    Effect "effect" "ContrastRequest::effect",
    Encoding "encoding" "ReadOptions::encoding",
    EntryLevel "enter" "Selection::enter",
    Event "event" "Coding::event",
    Figure "figure" "FigureRequest::key",
    Filter "where" "Coding::filter",
    Firth "firth" ".firth()",
    FoldColumn "fold_column" "Penalised::folds",
    Folds "folds" "ElasticNet::folds",
    Frequencies "freq" "Coding::freq",
    HeaderLine "header_line" "ReadOptions::header_line",
    Horizon "horizon" "horizon",
    Id "id" "Coding::id",
    ImputationColumn "imputation_column" "ImputationRequest::column",
    ImputationCount "impute" "ImputationRequest::count",
    ImputationIterations "impute_iterations" "ImputationRequest::iteration_count",
    Information "information" "information",
    Keep "keep" "keep",
    KeepUnconverged "keep_unconverged" "Bayes::keep_unconverged",
    KeepValue "keep_value" "ReadOptions::kept_values",
    Knots "knots" "knots",
    Labels "label" "OutputRequest::labels",
    Lambda "lambda" "ElasticNet::lambda",
    Levels "levels" "Coding::levels",
    Limits "ci" "limits",
    Link "link" "link",
    LogMinusLog "loglog" "CoxRequest::log_minus_log",
    Marginal "marginal" "EffectsRequest::marginal",
    MarginalVariance "marginal_variance" "MarginalVariance",
    Method "method" "method",
    Missing "missing" "ReadOptions::missing",
    Model "model" "model",
    Outcome "outcome" "outcome",
    Page "report" "OutputRequest::page",
    Pairwise "pairwise" "ContrastRequest::pairwise",
    Partial "partial" "Slopes::Partial",
    PartialFailing "partial_failing" "Slopes::Failing",
    PDigits "p_digits" "Precision::p_digits",
    Penalty "penalty" ".penalised()",
    Per "per" "per",
    PhScale "ph_scale" "Cox::time_scale",
    Pieces "pieces" "pieces",
    Plots "plots" "OutputRequest::plots",
    PredictPatients "predict" "PredictionRequest::patients",
    PredictRows "predictions" "PredictionRequest::rows",
    Preset "like" "like",
    Priors "prior" "priors",
    Quantiles "quantiles" "quantiles",
    Reference "ref" "Coding::reference",
    Resamples "validate" "resample_count",
    Residuals "residuals" "RegressionRequest::residuals",
    Save "save" ".saved()",
    SaveDraws "save_draws" ".draws()",
    SaveExact "save_exact" ".saved_exact()",
    Scale "scale" "scale",
    Seed "seed" "seed",
    Select "select" ".select()",
    Sheet "sheet" "ReadOptions::sheet",
    Show "show" "OutputRequest::show",
    Shrink "shrink" "ValidationRequest::shrink",
    Smoothing "smoothing" "smoothing",
    StayLevel "stay" "Selection::stay",
    Subgroups "subgroups" "EffectsRequest::subgroups",
    TargetAcceptance "target_acceptance" "Sampling::target_acceptance",
    Ties "ties" "ties",
    Times "times" "times",
    Treatment "treatment" "EffectsRequest::treatment",
    Truncation "truncation" "truncation",
    Variance "variance" "variance",
    Warmup "warmup" "Sampling::warmup",
    Weights "weights" "Coding::weights",
    Within "within" "ContrastRequest::within",
    XLimits "x_limits" "x.limits",
    XTicks "x_ticks" "x.ticks",
    YearCutoff "year_cutoff" "ReadOptions::year_cutoff",
    YLimits "y_limits" "y.limits",
    YTicks "y_ticks" "y.ticks",
}

impl OptionName {
    /// The hint to set this option to `value`.
    pub fn with_value(self, value: impl Into<String>) -> OptionHint {
        OptionHint { name: self, value: Some(value.into()) }
    }
}

/// An option that a message mentions, with any value that it recommends.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OptionHint {
    /// The option.
    pub name: OptionName,
    /// The value, as a user would type it, without quotes.
    pub value: Option<String>,
}

/// The form for Rust programmers.
impl fmt::Display for OptionHint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}`", self.name.rust_name())?;
        self.value.as_ref().map_or(Ok(()), |value| write!(formatter, " ({value})"))
    }
}
