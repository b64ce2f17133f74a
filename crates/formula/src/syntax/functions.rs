//! The functions that a formula may call, and their arguments.

use std::ops::RangeInclusive;

use clinfit_core::{Message, OptionName, message};

use super::error::SyntaxError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Function {
    Identity,
    Log,
    Log2,
    Log10,
    Log1p,
    Exp,
    Sqrt,
    Abs,
    Floor,
    Ceiling,
    Min,
    Max,
    IfElse,
    IsMissing,
    AsNumber,
    AsDate,
    List,
    Factor,
    Spline,
    Offset,
    Strata,
    Cluster,
    Frailty,
    Time,
    Surv,
    /// `Surv()` with `type = "interval2"`.
    IntervalSurv,
    Counts,
}

const UNBOUNDED: usize = usize::MAX;

/// The names and arity of a function.
struct Signature {
    function: Function,
    /// The accepted names, the canonical one first.
    names: &'static [&'static str],
    arity: RangeInclusive<usize>,
    example: &'static str,
}

impl Signature {
    const fn new(
        function: Function,
        names: &'static [&'static str],
        arity: RangeInclusive<usize>,
        example: &'static str,
    ) -> Self {
        Self { function, names, arity, example }
    }
}

/// The signature of each function, indexed by its discriminant.
const SIGNATURES: &[Signature] = &[
    Signature::new(Function::Identity, &["I"], 1..=1, "I(age^2)"),
    Signature::new(Function::Log, &["log", "ln"], 1..=2, "log(x)"),
    Signature::new(Function::Log2, &["log2"], 1..=1, "log2(x)"),
    Signature::new(Function::Log10, &["log10"], 1..=1, "log10(x)"),
    Signature::new(Function::Log1p, &["log1p"], 1..=1, "log1p(x)"),
    Signature::new(Function::Exp, &["exp"], 1..=1, "exp(x)"),
    Signature::new(Function::Sqrt, &["sqrt"], 1..=1, "sqrt(x)"),
    Signature::new(Function::Abs, &["abs"], 1..=1, "abs(x)"),
    Signature::new(Function::Floor, &["floor"], 1..=1, "floor(x)"),
    Signature::new(Function::Ceiling, &["ceiling"], 1..=1, "ceiling(x)"),
    Signature::new(Function::Min, &["pmin"], 2..=UNBOUNDED, "pmin(x, 10)"),
    Signature::new(Function::Max, &["pmax"], 2..=UNBOUNDED, "pmax(x, 0)"),
    Signature::new(Function::IfElse, &["ifelse"], 3..=3, "ifelse(x > 0, x, 0)"),
    Signature::new(Function::IsMissing, &["is.na"], 1..=1, "is.na(x)"),
    Signature::new(Function::AsNumber, &["as.numeric"], 1..=1, "as.numeric(x)"),
    Signature::new(Function::AsDate, &["as.Date"], 1..=1, "as.Date(\"2020-01-31\")"),
    Signature::new(Function::List, &["c"], 1..=UNBOUNDED, "c(1, 2, 3)"),
    Signature::new(Function::Factor, &["factor", "as.factor", "C"], 1..=1, "factor(stage)"),
    Signature::new(Function::Spline, &["rcs"], 1..=2, "rcs(age, 4) or rcs(age, c(40, 55, 70))"),
    Signature::new(Function::Offset, &["offset"], 1..=1, "offset(log(years))"),
    Signature::new(Function::Strata, &["strata", "strat"], 1..=UNBOUNDED, "strata(site)"),
    Signature::new(Function::Cluster, &["cluster"], 1..=1, "cluster(id)"),
    Signature::new(Function::Frailty, &["frailty"], 1..=1, "frailty(id)"),
    Signature::new(Function::Time, &["tt"], 2..=2, "tt(x, log(t))"),
    Signature::new(
        Function::Surv,
        &["Surv"],
        2..=3,
        "Surv(time, status) or Surv(start, stop, status)",
    ),
    Signature::new(
        Function::IntervalSurv,
        &["Surv"],
        2..=2,
        "Surv(left, right, type = \"interval2\")",
    ),
    Signature::new(Function::Counts, &["cbind"], 2..=2, "cbind(events, failures)"),
];

impl Function {
    /// Looks up `name`: case-sensitively first, then ignoring letter case.
    pub(super) fn from_name(name: &str) -> Option<Self> {
        let find_signature = |is_match: fn(&str, &str) -> bool| {
            SIGNATURES.iter().find(|entry| entry.names.iter().any(|known| is_match(known, name)))
        };
        let signature =
            find_signature(str::eq).or_else(|| find_signature(str::eq_ignore_ascii_case));
        signature.map(|signature| signature.function)
    }

    pub(crate) fn name(self) -> &'static str {
        SIGNATURES[self as usize].names[0]
    }

    pub(super) fn arity(self) -> RangeInclusive<usize> {
        SIGNATURES[self as usize].arity.clone()
    }

    /// A remedy with an example call and any related options.
    pub(crate) fn format_usage(self) -> Message {
        let related_options = match self {
            Self::Factor => message!(
                ". Order the levels with {} and choose the reference with {}",
                OptionName::Levels,
                OptionName::Reference
            ),
            Self::Frailty => {
                message!(". Choose the distribution with {}", OptionName::Distribution)
            }
            Self::IntervalSurv => message!(". With dates, subtract the origin from both ends"),
            _ => Message::default(),
        };
        message!("Write it as {}{}", SIGNATURES[self as usize].example, related_options)
    }

    /// Whether the function assigns a role to a term or response, and so has no value.
    pub(crate) fn is_special(self) -> bool {
        self as usize >= Self::Factor as usize
    }

    /// The index of the parameter `name` in a call with `argument_count` arguments.
    pub(super) fn find_parameter_index(self, name: &str, argument_count: usize) -> Option<usize> {
        match (self, name) {
            (Self::Surv, "time" | "start") | (Self::IfElse, "test") | (_, "x") => Some(0),
            (Self::Surv, "time2" | "stop") if argument_count == 3 => Some(1),
            (Self::IntervalSurv, "time") => Some(0),
            (Self::IntervalSurv, "time2") => Some(1),
            (Self::Surv, "event") => Some(argument_count - 1),
            (Self::Spline, "knots" | "parms" | "nk") | (Self::Log, "base") => Some(1),
            (Self::IfElse, "yes") => Some(1),
            (Self::IfElse, "no") => Some(2),
            _ => None,
        }
    }
}

/// The error for a call at `offset` to the unknown function `name`, with any supported alternative.
pub(super) fn create_unknown_function_error(name: &str, offset: usize) -> SyntaxError {
    let remedy = match name {
        "poly" | "ns" | "bs" | "pspline" | "s" => "For a curve use rcs(x, 4) or I(x^2)".into(),
        "relevel" => message!(
            "Choose the reference level with {}",
            OptionName::Reference.with_value("COLUMN=LEVEL")
        ),
        "cut" => r#"For bands write ifelse(x < 50, "a", ifelse(x < 65, "b", "c"))"#.into(),
        "scale" => message!(
            "For a ratio per SD, give the SD with {}",
            OptionName::Per.with_value("COLUMN=UNITS")
        ),
        "ordered" => {
            message!("Give the order with {}", OptionName::Levels.with_value("COLUMN=a,b,c"))
        }
        "min" | "max" => message!("Use p{name}() to compare values row by row"),
        _ => {
            let mut names: Vec<_> = SIGNATURES.iter().map(|signature| signature.names[0]).collect();
            names.dedup();
            message!(
                "Put a column's name in `backticks` if it has parentheses. The functions are {}",
                names.join(", ")
            )
        }
    };
    SyntaxError::new(offset, format!("there is no function `{name}`"), remedy)
}

#[cfg(test)]
mod tests {
    use super::SIGNATURES;

    #[test]
    fn signatures_are_indexed_by_discriminant() {
        for (index, signature) in SIGNATURES.iter().enumerate() {
            assert_eq!(signature.function as usize, index);
        }
    }
}
