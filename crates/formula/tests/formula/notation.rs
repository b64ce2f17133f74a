//! Formula parsing and term expansion, against R 4.5's `model.matrix`.

use clinfit_core::ErrorKind;
use clinfit_formula::{Coding, Column, Formula, Frame, Intercept};
use clinfit_testing::{assert_error_contains, assert_error_kind};

use crate::{bind_formula, bind_with_coding};

/// The terms, whether R has an intercept, its other columns, and the sum of each value times its
/// row and column number.
#[rustfmt::skip]
const R_MODEL_MATRICES: &[(&str, bool, &str, f64)] = &[
    ("a*b", true, "a[q] a[r] b[v] a[q]:b[v] a[r]:b[v]", 384.0),
    ("a:b", true, "a[p]:b[u] a[q]:b[u] a[r]:b[u] a[p]:b[v] a[q]:b[v] a[r]:b[v]", 308.0),
    ("b:a + a", true, "a[q] a[r] b[v]:a[p] b[v]:a[q] b[v]:a[r]", 282.0),
    ("x:a", true, "x:a[p] x:a[q] x:a[r]", 3365.0),
    ("x + x:a", true, "x x:a[q] x:a[r]", 4534.0),
    ("0 + a + b", false, "a[p] a[q] a[r] b[v]", 356.0),
    ("x + a - 1", false, "x a[p] a[q] a[r]", 1763.0),
    ("0 + x:a + b", false, "b[u] b[v] x:a[p] x:a[q] x:a[r]", 6533.0),
    ("0 + a:b", false, "a[p]:b[u] a[q]:b[u] a[r]:b[u] a[p]:b[v] a[q]:b[v] a[r]:b[v]", 308.0),
    ("(a + b + x)^2", true, "a[q] a[r] b[v] x a[q]:b[v] a[r]:b[v] a[q]:x a[r]:x b[v]:x", 25404.0),
    ("a*b - a", true, "b[v] a[q]:b[u] a[r]:b[u] a[q]:b[v] a[r]:b[v]", 258.0),
    ("a/b", true, "a[q] a[r] a[p]:b[v] a[q]:b[v] a[r]:b[v]", 282.0),
    ("(a + b)/x", true, "a[q] a[r] b[v] a[p]:b[u]:x a[q]:b[u]:x a[r]:b[u]:x a[p]:b[v]:x a[q]:b[v]:x a[r]:b[v]:x", 11506.0),
    ("a + b %in% a", true, "a[q] a[r] a[p]:b[v] a[q]:b[v] a[r]:b[v]", 282.0),
    ("x:z + x:a", true, "x:z x:a[q] x:a[r]", 7464.5),
    ("a:b + a:c", true, "a[p]:b[u] a[q]:b[u] a[r]:b[u] a[p]:b[v] a[q]:b[v] a[r]:b[v] a[p]:c[n] a[q]:c[n] a[r]:c[n]", 768.0),
    ("-1 + x + 1", true, "x", 1521.0),
    (".", true, "a[q] a[r] b[v] c[n] x z", 9455.0),
    (". - z + a:x", true, "a[q] a[r] b[v] c[n] x a[q]:x a[r]:x", 15752.0),
    ("(. - c - z)^2", true, "a[q] a[r] b[v] x a[q]:b[v] a[r]:b[v] a[q]:x a[r]:x b[v]:x", 25404.0),
    ("(a + b):(x + z)", true, "a[p]:x a[q]:x a[r]:x a[p]:z a[q]:z a[r]:z b[v]:x b[v]:z", 13590.0),
    ("a*b*x", true, "a[q] a[r] b[v] x a[q]:b[v] a[r]:b[v] a[q]:x a[r]:x b[v]:x a[q]:b[v]:x a[r]:b[v]:x", 34390.0),
];

#[test]
fn orders_and_encodes_terms_as_r_does() {
    let frame = Frame::new([
        ("a", Column::text((0..12).map(|i| ["p", "q", "r"][i % 3]))),
        ("b", Column::text((0..12).map(|i| ["u", "v"][i / 3 % 2]))),
        ("c", Column::text((0..12).map(|i| ["m", "n"][i / 6]))),
        ("x", Column::Numbers((1..=12).map(|i| f64::from(i * i) / 4.0).collect())),
        ("z", Column::Numbers((1..=12).rev().map(|i| f64::from(i % 5 + 1)).collect())),
        ("y", Column::flags((0..12).map(|i| i % 2 == 1))),
    ])
    .unwrap();
    for &(terms, intercept, names, checksum) in R_MODEL_MATRICES {
        let formula = Formula::parse(&format!("y ~ {terms}")).unwrap();
        let design = formula.bind(&frame, &Coding::default()).unwrap().design;
        let weighted = design.columns().iter().zip(1..).flat_map(|(column, j)| {
            column.iter().zip(1..).map(move |(value, i)| value * f64::from(i * j))
        });
        let actual = (design.has_intercept(), design.names().join(" "), weighted.sum());
        assert_eq!(actual, (intercept, names.to_owned(), checksum), "{terms}");
    }
}

#[test]
fn canonicalises_column_names() {
    let data = bind_formula(
        "survival::Surv(event=status,time=time)～I(2*age-1)+as.factor(dose)+smoker+log (age)+\
         I(sex==“m”)+tt(stage,log(t)-5.40)+tt(dose,t>365)",
    )
    .unwrap();
    let names = ["I(2 * age - 1)", "dose[2]", "dose[10]", "smoker", "log(age)", "I(sex == \"m\")"];
    assert_eq!(data.design.names(), names);
    assert_eq!(data.design.terms()[1].0.name, "dose");
    let [stage, dose] = &data.time_terms[..] else { panic!("two tt() terms are expected") };
    assert_eq!(stage.term.name, "tt(stage, log(t) - 5.4)");
    assert_eq!(stage.columns[1].0, "tt(stage[III], log(t) - 5.4)");
    assert_eq!(*stage.columns[1].1, [0.0, 0.0, 1.0, 0.0, 0.0, 1.0]);
    assert_eq!(stage.function.evaluate_at(1.0), -5.4);
    assert!(stage.function.evaluate_at(0.0).is_nan());
    assert_eq!(dose.covariates, ["dose[2]", "dose[10]"]);
    assert_eq!(dose.function.evaluate_at_times(&[365.0, 366.0]), [0.0, 1.0]);
    assert!(dose.term.contains(&data.design.terms()[1].0));
    assert_eq!(*data.survival().unwrap().stop, [5.0, 8.0, 2.0, 9.0, 4.0, 7.0]);
}

#[test]
fn accepts_non_ascii_names() {
    let formula = Formula::parse("死亡 ~ 年龄 + उम्र + `blood pressure (mmHg)` + tt(x, t)").unwrap();
    let names = formula.variables().unwrap();
    assert!(names.iter().eq(["blood pressure (mmHg)", "x", "उम्र", "年龄", "死亡"]));
    assert_eq!(Formula::parse("y ~ .").unwrap().variables(), None);
}

#[test]
fn keeps_contrasts_with_implicit_intercept() {
    let data = bind_with_coding("Surv(time, status) ~ 0 + stage", |coding| {
        coding.intercept = Intercept::Implicit
    });
    assert_eq!(data.unwrap().design.names(), ["stage[II]", "stage[III]"]);
}

#[test]
fn excludes_columns_with_other_roles_from_dot() {
    let formula = "Surv(time, status) ~ . - arm - nodes - site - entry - exit - bmi + strata(sex) \
                   + cluster(stage) + factor(dose)";
    let data = bind_with_coding(formula, |coding| {
        coding.weights = Some("w".into());
        coding.id = Some("cause".into());
    });
    assert_eq!(data.unwrap().design.names(), ["age", "smoker", "dose[2]", "dose[10]"]);
    assert_error_contains(bind_formula("status ~ . - agee"), &["Did you mean `age`"]);
}

#[test]
fn reports_syntax_error_position_and_remedy() {
    let expected_excerpt = "at position 12:\n  死亡 ~ age + * sex\n               ^\n";
    assert_error_contains(Formula::parse("死亡 ~ age + * sex"), &[expected_excerpt]);
    for (formula, expected_fragment) in [
        ("time*status(0) = age sex", "Surv(time, status != 0)"),
        ("y = age", "no ~"),
        ("y ~ blood pressure", "backticks"),
        ("y ~ (age + sex", "closing parenthesis"),
        ("y ~ age + age^2", "I(age^2)"),
        ("y ~ sbp - dbp", "I(a - b)"),
        ("y ~ age/10", "I(age/10)"),
        ("y ~ sex + age > 65", "I(age > 65)"),
        ("y ~ I(18 < age < 65)", "chained"),
        ("y ~ x + (1 | id)", "frailty(id)"),
        ("y ~ ns(age, 3)", "rcs("),
        ("y ~ rcs(age, 2)", "knots"),
        ("y ~ \"age\"", "backticks"),
        ("y ~ x + factor(x)", "twice"),
        ("y ~ x*strata(s)", "x:factor(s)"),
        ("y ~ cluster(a) + cluster(b)", "at most one"),
        ("Surv(time, status = 2) ~ x", "use =="),
        ("Surv(time, status) ~ tt(x, t * age)", "the time `t`"),
        ("Surv(time, status) ~ x + x:log(time)", "tt("),
        ("Surv(exit - entry, status) ~ exit", "follow-up"),
        ("Surv(time, status == 2) ~ factor(status)", "the outcome"),
        ("y ~ x + y", "the outcome"),
    ] {
        assert_error_contains(Formula::parse(formula), &[expected_fragment]);
    }
}

#[test]
fn accepts_covariates_known_at_entry() {
    for formula in [
        "Surv(start, stop, status) ~ start",
        "Surv(age, age + years, status) ~ age",
        "Surv((exit - entry)/365.25, status) ~ entry",
        "cbind(sick, n - sick) ~ log(n)",
        "I(after > before) ~ before",
    ] {
        assert_eq!(Formula::parse(formula).unwrap().to_string(), formula);
    }
}

#[test]
fn enforces_size_limits() {
    let format_sum = |count| Vec::from_iter((0..count).map(|j| format!("x{j}"))).join(" + ");
    assert_eq!(
        Formula::parse(&format!("y ~ {}", format_sum(5_000))).unwrap().variables().unwrap().len(),
        5_001
    );
    for terms in [
        format!("({})^2", format_sum(316)),
        format!("({})^30", format_sum(30)),
        format_sum(40).replace('+', "*"),
        format!("{}x{}", "(".repeat(200), ")".repeat(200)),
        format!("I({}x)", "-".repeat(50_000)),
        "x".repeat(100_001),
    ] {
        assert_error_kind(Formula::parse(&format!("y ~ {terms}")), ErrorKind::Limit);
    }
    let create_column =
        |modulus| Column::Numbers((0..2_000).map(|i| f64::from(i % modulus)).collect());
    let frame = Frame::new([
        ("y", create_column(2)),
        ("a", create_column(900)),
        ("b", create_column(901)),
        ("id", create_column(2_000)),
    ]);
    let bind_formula =
        |text| Formula::parse(text)?.bind(frame.as_ref().unwrap(), &Coding::default());
    assert_error_contains(bind_formula("y ~ factor(id)"), &["2000 levels"]);
    assert_error_contains(bind_formula("y ~ factor(a):factor(b)"), &["810900 columns"]);
    let wide_formula = "y ~ factor(a) * rcs(b, 7)";
    assert_error_contains(bind_formula(wide_formula), &["6299 columns", "limit of 5000"]);
    let coding = Coding { is_penalised: true, ..Coding::default() };
    let data = Formula::parse(wide_formula).unwrap().bind(frame.as_ref().unwrap(), &coding);
    assert_eq!(data.unwrap().design.names().len(), 6_299);
    assert_eq!(bind_formula("y ~ strata(id)").unwrap().strata.unwrap().group_count(), 2_000);
}
