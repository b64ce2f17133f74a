//! Every option of every command, with a value that differs from its default.
//!
//! Arguments are words without spaces. An upper-case key is a part of the formula, so that special
//! terms are paired with the options too.

use super::validation::{BOOTSTRAP, NO_BOOTSTRAP, VALIDATE};
use super::{effects::*, imputation::IMPUTATION, penalty::PENALTY, unfitted::*};

/// What an option does when it is the only one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Effect {
    /// It changes the result.
    Changes,
    /// It chooses which part of the result is printed, or in what form. Its partner's effect is
    /// therefore checked on the whole result.
    SelectsView,
    /// It leaves the result as it is, which is checked: `--threads`, or the key of the only table.
    Preserves,
    /// It does not apply to this command or file, and gets a warning.
    Warns,
    /// It contradicts this command or file, and is an error.
    IsRejected,
}

/// One option with its value.
#[derive(Debug, Clone, Copy)]
pub(super) struct OptionCase {
    /// The option and any value, such as `--enter 0.99`.
    pub(super) argument: &'static str,
    /// Other arguments that it needs, which are also in the run that it is compared with.
    pub(super) context: &'static str,
    pub(super) effect: Effect,
    /// A second value, for the pairs in which the partner makes the first one the default.
    pub(super) other_value: Option<&'static str>,
}

impl OptionCase {
    pub(super) const fn or_value(self, value: &'static str) -> Self {
        Self { other_value: Some(value), ..self }
    }
}

/// A command with the arguments of every run, and its options.
#[derive(Clone)]
pub(super) struct CommandCase {
    pub(super) name: &'static str,
    pub(super) positionals: &'static str,
    /// Lists of arguments, of which a later one overrides an earlier one.
    pub(super) defaults: Vec<&'static str>,
    pub(super) options: Vec<OptionCase>,
}

pub(super) const fn expect_change(argument: &'static str) -> OptionCase {
    expect_change_with(argument, "")
}

pub(super) const fn expect_change_with(
    argument: &'static str,
    context: &'static str,
) -> OptionCase {
    OptionCase { argument, context, effect: Effect::Changes, other_value: None }
}

pub(super) const fn expect_effect(argument: &'static str, effect: Effect) -> OptionCase {
    OptionCase { argument, context: "", effect, other_value: None }
}

const OUTPUT: &[OptionCase] = &[
    expect_effect("--format markdown", Effect::SelectsView),
    expect_change("--report page.html"),
    expect_effect("--append", Effect::IsRejected),
    expect_effect("--digits 7", Effect::Warns),
    expect_effect("--p-digits 7", Effect::Warns),
    expect_effect("--x-limits 0.5,7", Effect::Warns),
    expect_effect("--y-limits 0.1,0.9", Effect::Warns),
    expect_effect("--x-ticks 0.7,3", Effect::Warns),
    expect_effect("--y-ticks 0.25,0.75", Effect::Warns),
    expect_effect("--figure forest", Effect::Warns),
    expect_effect("--cumulative", Effect::Warns),
    expect_effect("--annotate", Effect::Warns),
    expect_change("--timings"),
    expect_effect("--threads 2", Effect::Preserves),
];

const READING: &[OptionCase] = &[
    expect_effect("--sheet 2", Effect::IsRejected),
    expect_effect("--delimiter .", Effect::IsRejected),
    expect_effect("--header-line 200", Effect::IsRejected),
    expect_effect("--date-order dmy", Effect::Warns),
    expect_effect("--year-cutoff 1930", Effect::Warns),
];

/// The wrong decimal mark is an error in a column that a command uses.
const DECIMAL_MARK: &[OptionCase] = &[expect_effect("--decimal comma", Effect::IsRejected)];

const DATA: &[OptionCase] = &[
    expect_change("--encoding windows-1252"),
    expect_change("--keep-value site=NA"),
    expect_change("--confidence 0.8"),
    expect_change("--levels site=b,cé,a"),
    expect_change("--ref site=cé").or_value("site=a"),
    expect_change("--freq count"),
    expect_change("--where id!=20"),
    expect_change("--missing site=b"),
    expect_change("--plots figures"),
];

const BINARY_RESPONSE: &[OptionCase] = &[
    expect_change("--event 0").or_value("1"),
    expect_change_with("--censor 1,2", "RESPONSE cause --event 0"),
];

const CATEGORICAL_RESPONSE: &[OptionCase] = &[
    expect_effect("--event 1", Effect::IsRejected),
    expect_effect("--censor 1", Effect::IsRejected),
];

const SURVIVAL_RESPONSE: &[OptionCase] = &[
    expect_change("--event 0").or_value("1"),
    expect_change_with("--censor 1,2", "RESPONSE Surv(start,stop,cause) --event 0"),
];

const MODEL: &[OptionCase] = &[
    expect_change("--like sas"),
    expect_change("--per x=2"),
    expect_change("--predict x=1,site=a,noise=1,shift=late,block=1"),
    expect_change("--predictions predictions.csv"),
    expect_change("--save model.json"),
    expect_change("--save-exact exact.json"),
    expect_effect("--table coefficients", Effect::SelectsView),
    expect_change("--show predictions"),
    expect_change_with("--label x=Dose", "--plots figures"),
];

const REGRESSION: &[OptionCase] = &[
    expect_change("SPECIAL +cluster(family)"),
    expect_change("--weights weight"),
    expect_change("--ci profile"),
    expect_change("--variance robust").or_value("corrected"),
    expect_change("--id id"),
    expect_change("--crude"),
    expect_change("--select backward"),
    expect_change_with("--enter 0.999", "--select forward"),
    expect_change_with("--keep noise", "--select forward"),
    expect_change_with("--criterion wald", "--select forward").or_value("score"),
    expect_change_with("--stay 0.999", "--select backward"),
    expect_change("--residuals residuals.csv"),
];

const LOGISTIC: &[OptionCase] = &[
    expect_change("SPECIAL +strata(block)"),
    expect_change("--firth"),
    expect_change("--link probit"),
    expect_change_with("--information expected", "--link probit").or_value("observed"),
    expect_change("--cutoff 0.3"),
];

const ORDINAL: &[OptionCase] = &[
    expect_change("--firth"),
    expect_change("--model adjacent"),
    expect_change("--link probit"),
    expect_change("--information expected").or_value("observed"),
    expect_change_with("--method wls", "TERMS site --model adjacent --where x<5"),
    expect_change("--partial x"),
    expect_change_with("--partial-failing", "--model continuation"),
];

const KM: &[OptionCase] = &[
    expect_change("SPECIAL +cluster(family)"),
    expect_change("SPECIAL +strata(block)"),
    expect_change_with("--like r", "--weights count"),
    expect_change("--id id"),
    expect_change("--weights weight"),
    expect_change("--times 3,6"),
    expect_change("--band plain"),
    expect_change("--horizon 5"),
    expect_change("--fleming 1,1"),
    expect_change("--pairwise site"),
    expect_change_with("--adjust holm", "--pairwise site"),
    expect_change("--variance robust").or_value("corrected"),
    expect_effect("--table groups", Effect::SelectsView),
    expect_change("--show log_minus_log"),
    expect_change_with("--label stop=Days", "--plots figures"),
];

const COX: &[OptionCase] = &[
    expect_change("SPECIAL +strata(block)"),
    expect_change("SPECIAL +tt(x,t)"),
    expect_change("--firth"),
    expect_change("--ties discrete"),
    expect_change_with("--times 3,6", "--show predictions"),
    expect_change("--ph-scale rank"),
    expect_change("--loglog block"),
    expect_change_with("--band plain", "--times 3,6 --show predictions"),
];

const COMPETING_RESPONSE: &[OptionCase] = &[
    expect_change("--event 2"),
    expect_change("--censor 0,2"),
    expect_effect("--id id", Effect::IsRejected),
    expect_change("SPECIAL +cluster(family)"),
    expect_change("SPECIAL +strata(shift)"),
    expect_change("--weights weight"),
];

const CUMINC: &[OptionCase] = &[
    expect_change_with("--like r", "--weights count"),
    expect_change("--times 3,6"),
    expect_change("--band plain"),
    expect_change("--horizon 5"),
    expect_change("--variance robust").or_value("corrected"),
    expect_effect("--table groups", Effect::SelectsView),
    expect_effect("--show curves", Effect::Preserves),
    expect_change_with("--label stop=Days", "--plots figures"),
];

const FINE_GRAY: &[OptionCase] = &[
    expect_effect("--ci profile", Effect::IsRejected),
    expect_effect("--firth", Effect::IsRejected),
    expect_effect("SPECIAL +tt(x,t)", Effect::IsRejected),
    expect_change("--variance corrected").or_value("robust"),
    expect_change("--crude"),
    expect_change("--select backward"),
    expect_change_with("--enter 0.999", "--select forward"),
    expect_change_with("--keep noise", "--select forward"),
    OptionCase {
        effect: Effect::Warns,
        ..expect_change_with("--criterion score", "--select forward")
    },
    expect_change_with("--stay 0.999", "--select backward"),
    expect_change("--residuals residuals.csv"),
    expect_change_with("--times 3,6", "--show predictions"),
    expect_change("--ph-scale rank"),
    expect_change_with("--band plain", "--times 3,6 --show predictions"),
];

const PARAMETRIC: &[OptionCase] = &[
    expect_effect("--firth", Effect::IsRejected),
    expect_change("--dist lognormal"),
    expect_change_with("--knots 1", "--dist spline"),
    expect_change_with("--scale odds", "--dist spline"),
    expect_change_with("--quantiles 0.25", "--predict x=1,site=a,noise=1,shift=late,block=1"),
    expect_change_with("--horizon 30", "--plots figures"),
    expect_change_with("--times 3,6", "--show predictions"),
];

const GROUPED: &[OptionCase] = &[
    expect_effect("--weights weight", Effect::IsRejected),
    expect_change("--ties breslow").or_value("efron"),
    expect_change_with(
        "--truncation none",
        "RESPONSE Surv(entry,stop,status) SPECIAL +frailty(ward)",
    ),
    expect_change_with("--times 3,6", "--show predictions"),
];

const FRAILTY: &[OptionCase] = &[
    expect_change("--dist lognormal").or_value("gamma"),
    expect_change_with("--method reml", "--dist lognormal").or_value("ml"),
    expect_change("--information diagonal"),
    expect_change("--baseline weibull"),
    expect_change_with("--knots 1", "--baseline spline --smoothing 10"),
    expect_change_with("--smoothing 100", "--baseline spline --knots 0"),
    expect_change("--compare"),
    expect_change("--variance model").or_value("corrected"),
    expect_change("--id id"),
];

const BAYES: &[OptionCase] = &[
    expect_change_with("--dist gamma", "SPECIAL +frailty(ward)"),
    expect_change("--baseline weibull"),
    expect_change_with("--pieces 2", "--baseline piecewise"),
    expect_change_with("--cuts 3,6", "--baseline piecewise"),
    expect_change("--prior x=normal(0,0.5)"),
    expect_change("--below 2"),
    expect_effect("--id id", Effect::IsRejected),
    expect_change("--sampler metropolis"),
    expect_change("--chains 3"),
    expect_change("--warmup 100"),
    expect_change("--draws 200"),
    expect_change("--seed 2"),
    expect_change("--target-acceptance 0.9"),
    expect_change("--keep-unconverged"),
    expect_change("--save-draws draws.csv"),
];

const TRIAL: &[OptionCase] = &[
    expect_change_with("--estimate 0.88", "--interval 0.7,1.1"),
    expect_change_with("--interval 0.72,1.15", "--estimate 0.9"),
    expect_change_with("--interval-level 0.9", "--estimate 0.9 --interval 0.7,1.1"),
    expect_change_with("--se-from width", "--estimate 0.9 --interval 0.7,1.1"),
    expect_change_with("--treated 40/124", "--control 57/125"),
    expect_change_with("--control 50/125", "--treated 44/124"),
    expect_change_with("--measure risk", "--treated 44/124 --control 57/125"),
    expect_change("--prior-mean 0.8"),
    expect_change("--prior-sd 0.2"),
    expect_change("--below 0.85"),
    expect_change("--target 0.6"),
    expect_change("--mcid 0.95"),
    expect_change("--confidence 0.8"),
    expect_change("--plots figures"),
    expect_effect("--table priors", Effect::SelectsView),
    expect_effect("--show priors", Effect::Preserves),
    expect_effect("--label x=Dose", Effect::Warns),
];

/// Further defaults of `bayes`, tried in turn while a run needs converged chains and lacks them.
pub(super) const LONGER_CHAINS: [&str; 3] =
    ["--warmup 60 --draws 80", "--warmup 200 --draws 500", "--warmup 400 --draws 1000 --chains 8"];

/// The command that writes the model which `predict` reads.
pub(super) const SAVE_MODEL: &str =
    "cox data.csv Surv(start,stop,status)~x+site+noise+shift --save-exact saved.json";

/// The commands whose only options are `--help` and the global `--threads`.
pub(super) const COMMANDS_WITHOUT_OPTIONS: [&str; 3] = ["example", "completions", "help"];

pub(super) fn list_commands() -> Vec<CommandCase> {
    let build_case = |name, defaults, groups: &[&[OptionCase]]| CommandCase {
        name,
        positionals: "../data.csv",
        defaults: vec![defaults],
        options: [&[OUTPUT, READING, DECIMAL_MARK], groups].concat().concat(),
    };
    let binary = "RESPONSE y TERMS x+site+noise+shift";
    let categorical = "RESPONSE grade TERMS x+site+noise+shift";
    let survival = "RESPONSE Surv(start,stop,status) TERMS x+site+noise+shift";
    let competing = "RESPONSE Surv(stop,cause) TERMS x+site+noise+shift --event 1 --censor 0";
    let curves = "RESPONSE Surv(start,stop,status) TERMS site";
    let frailty =
        "RESPONSE Surv(start,stop,status) TERMS x+site+noise+shift SPECIAL +frailty(ward)";
    let bayes = "RESPONSE Surv(start,stop,status) TERMS x+site+noise+shift --chains 2 --warmup 10 --draws 10 --keep-unconverged";
    let firth = &[expect_change("--firth")];
    vec![
        build_case(
            "logistic",
            binary,
            &[
                DATA,
                BINARY_RESPONSE,
                MODEL,
                IMPUTATION,
                REGRESSION,
                PENALTY,
                LOGISTIC,
                BOOTSTRAP,
                CONTRASTS,
                SUBGROUPS,
                MARGINAL_PROBABILITIES,
            ],
        ),
        build_case(
            "multinomial",
            categorical,
            &[
                DATA,
                CATEGORICAL_RESPONSE,
                MODEL,
                IMPUTATION,
                REGRESSION,
                PENALTY,
                firth,
                NO_BOOTSTRAP,
                CONTRASTS,
                NO_SUBGROUPS,
                MARGINAL_PROBABILITIES,
            ],
        ),
        build_case(
            "ordinal",
            categorical,
            &[
                DATA,
                CATEGORICAL_RESPONSE,
                MODEL,
                IMPUTATION,
                REGRESSION,
                ORDINAL,
                BOOTSTRAP,
                CONTRASTS,
                SUBGROUPS,
                MARGINAL_PROBABILITIES,
            ],
        ),
        build_case("km", curves, &[DATA, SURVIVAL_RESPONSE, KM]),
        build_case(
            "cox",
            survival,
            &[
                DATA,
                SURVIVAL_RESPONSE,
                MODEL,
                IMPUTATION,
                REGRESSION,
                PENALTY,
                COX,
                BOOTSTRAP,
                CONTRASTS,
                SUBGROUPS,
                MARGINAL_SURVIVAL,
            ],
        ),
        build_case(
            "parametric",
            survival,
            &[
                DATA,
                SURVIVAL_RESPONSE,
                MODEL,
                IMPUTATION,
                REGRESSION,
                PARAMETRIC,
                BOOTSTRAP,
                CONTRASTS,
                SUBGROUPS,
                MARGINAL_SURVIVAL,
            ],
        ),
        build_case(
            "cuminc",
            "RESPONSE Surv(stop,cause) TERMS site --event 1 --censor 0",
            &[DATA, COMPETING_RESPONSE, CUMINC],
        ),
        build_case(
            "finegray",
            competing,
            &[
                DATA,
                COMPETING_RESPONSE,
                MODEL,
                IMPUTATION,
                FINE_GRAY,
                NO_BOOTSTRAP,
                CONTRASTS,
                SUBGROUPS,
                MARGINAL_INCIDENCE,
            ],
        ),
        build_case(
            "frailty",
            frailty,
            &[DATA, SURVIVAL_RESPONSE, MODEL, GROUPED, FRAILTY, CONTRASTS, SUBGROUPS, NO_MARGINAL],
        ),
        build_case("bayes", bayes, &[DATA, SURVIVAL_RESPONSE, MODEL, GROUPED, BAYES]),
        CommandCase {
            name: "trial",
            positionals: "",
            defaults: Vec::new(),
            options: [OUTPUT, TRIAL].concat(),
        },
        CommandCase {
            positionals: "../saved.json ../data.csv",
            ..build_case("predict", "", &[UNFITTED, PREDICT])
        },
        CommandCase {
            positionals: "../saved.json ../data.csv",
            ..build_case("validate", "", &[VALIDATE])
        },
        CommandCase {
            options: [OUTPUT, READING, UNFITTED, DESCRIBE].concat(),
            ..build_case("describe", "", &[])
        },
        CommandCase {
            options: CHARACTERISTICS.to_vec(),
            ..build_case("describe", "--by shift --columns x,noise,stop,site,grade", &[])
        },
        build_case("collapse", "--by id --of x,noise", &[UNFITTED, COLLAPSE]),
    ]
}
