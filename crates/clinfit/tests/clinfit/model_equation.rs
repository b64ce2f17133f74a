//! The printed equation reproduces the predictions, when it is evaluated as a reader would.

use clinfit::{
    Coding, Column, FitFormula, Formula, Frame, Like, Saveable, SavedModel,
    core::{
        Predict, PredictionInput,
        distribution::{chi_square_sf, normal_cdf},
        report::{Format, Value},
    },
    example,
    formula::Expr,
    logit::{Link, Logistic, Multinomial, Ordinal, OrdinalModel, Slopes},
    survival::{Cox, FineGray, Parametric, SplineScale, TimeDistribution},
};
use clinfit_testing::assert_close_absolute;

const TIME: f64 = 100.0;

fn append_column(frame: &Frame, name: &str, values: Vec<f64>) -> Frame {
    let columns = frame.columns().filter(|(other, _)| *other != name);
    let columns = columns.map(|(name, column)| (name, column.clone()));
    Frame::new(columns.chain([(name, Column::numbers(values))])).unwrap()
}

/// Evaluates `text`, which may end in a call of R's `pnorm` or `pgamma`.
fn evaluate_text(text: &str, frame: &Frame) -> Vec<f64> {
    let get_arguments = |call: &str| {
        let (prefix, arguments) = text.split_once(call)?;
        let arguments = arguments.strip_suffix(')')?.split(", ");
        Some((prefix, Vec::from_iter(arguments.map(|argument| evaluate_text(argument, frame)))))
    };
    let (prefix, probabilities) = if let Some((prefix, arguments)) = get_arguments("pnorm(") {
        (prefix, arguments[0].iter().map(|&z| normal_cdf(z)).collect())
    } else if let Some((prefix, arguments)) = get_arguments("pgamma(") {
        let pairs = arguments[0].iter().zip(&arguments[1]);
        (prefix, pairs.map(|(x, shape)| 1.0 - chi_square_sf(2.0 * x, 2.0 * shape)).collect())
    } else {
        // `t` makes a constant a column.
        let column = Expr::parse(&format!("0 * t + ({text})")).unwrap().evaluate(frame).unwrap();
        return column.values().unwrap().to_vec();
    };
    evaluate_text(&format!("{prefix}cdf"), &append_column(frame, "cdf", probabilities))
}

/// Asserts that the definitions `outputs` of the equation equal the model's predictions. In a
/// stratified model, only the rows of the stratum with the label `stratum` are compared.
fn assert_reproduces(model: &SavedModel, frame: &Frame, outputs: &[&str], stratum: Option<&str>) {
    let is_survival = model.formula.starts_with("Surv");
    let times = if is_survival { &[TIME][..] } else { &[] };
    let mut definitions: Vec<[String; 2]> = Vec::new();
    for line in &model.build_equation_table(times).unwrap().rows {
        let format_cell = |cell: &Value| Format::Label.format_value(cell);
        let [name, expression, meaning] = [0, 1, 2].map(|index| format_cell(&line[index]));
        let is_other_stratum = stratum.is_some_and(|label| {
            meaning.contains("stratum") && !meaning.ends_with(&format!("= {label}"))
        });
        match definitions.last_mut() {
            Some([_, previous]) if name.is_empty() => *previous += &expression,
            _ if is_other_stratum => {}
            _ => definitions.push([name, expression]),
        }
    }
    let mut values = append_column(frame, "t", vec![TIME; frame.row_count()]);
    for [name, expression] in definitions {
        values = append_column(&values, &name, evaluate_text(&expression, &values));
    }
    let replay = model.recipe.replay(frame).unwrap();
    let input = PredictionInput::new(&replay.design).with_times(times);
    let input = replay.strata.iter().fold(input, PredictionInput::with_strata);
    let expected = model.predict_values(&input, 0.95).unwrap().values;
    assert_eq!(expected.column_count(), outputs.len());
    let is_compared = |index: usize| {
        let get_label =
            |strata: &clinfit::Groups| strata.labels()[strata.codes()[index] as usize].clone();
        replay.strata.as_ref().map(get_label).as_deref() == stratum
    };
    let indices = Vec::from_iter((0..replay.rows.len()).filter(|&index| is_compared(index)));
    assert!(indices.len() > 10);
    for (output_index, name) in outputs.iter().enumerate() {
        let actual = values.column(name).unwrap().values().unwrap();
        for &index in &indices {
            assert_close_absolute(
                actual[replay.rows[index]],
                expected[(index, output_index)],
                1e-7,
            );
        }
    }
}

fn save_model(model: impl FitFormula<Fit: Saveable>, formula: &str, frame: &Frame) -> SavedModel {
    let formula = Formula::parse(formula).unwrap();
    model.analyse(&formula, frame, &Coding::default()).unwrap().saved().unwrap()
}

#[test]
fn reproduces_binary_predictions() {
    let frame = example("birthwt").unwrap();
    let formula = "low ~ rcs(age - 25, 4) * smoke + race * I(weight > 120) + factor(irritability) \
                   + I(age + hypertension * 9):I(weight / 100) + offset(log(weight) / 10)";
    for link in [Link::Logit, Link::Probit, Link::Cloglog] {
        let model = save_model(Logistic::new().link(link), formula, &frame);
        assert_reproduces(&model, &frame, &["probability"], None);
    }
    for link in [Link::Log, Link::Identity] {
        let model = save_model(Logistic::new().link(link), "low ~ smoke + irritability", &frame);
        assert_reproduces(&model, &frame, &["probability"], None);
    }
    let model = save_model(Logistic::new(), "low ~ 0 + factor(age > 25) + weight", &frame);
    assert_reproduces(&model, &frame, &["probability"], None);
}

#[test]
fn reproduces_the_probabilities_of_categories() {
    let frame = example("colon").unwrap();
    let outputs = ["probability_1", "probability_2", "probability_3"];
    let formula = "differ ~ age + rx + offset(sex / 2)";
    let ordinal_models = [
        Ordinal::new(),
        Ordinal::like(Like::R).link(Link::Probit),
        Ordinal::new().model(OrdinalModel::Adjacent),
        Ordinal::new().model(OrdinalModel::Continuation).slopes(Slopes::Unequal(vec!["rx".into()])),
    ];
    for model in ordinal_models {
        assert_reproduces(&save_model(model, formula, &frame), &frame, &outputs, None);
    }
    for model in [Multinomial::new(), Multinomial::like(Like::Sas)] {
        assert_reproduces(&save_model(model, "differ ~ age + rx", &frame), &frame, &outputs, None);
    }
}

#[test]
fn reproduces_survival_and_incidence() {
    let frame = example("kidney").unwrap();
    let formula = "Surv(time, status) ~ rcs(age, 3) + disease + offset(sex / 2)";
    assert_reproduces(&save_model(Cox::new(), formula, &frame), &frame, &["survival_100"], None);
    let stratified = save_model(Cox::new(), "Surv(time, status) ~ age + strata(sex)", &frame);
    for label in ["0", "1"] {
        assert_reproduces(&stratified, &frame, &["survival_100"], Some(label));
    }
    use TimeDistribution::*;
    let distributions =
        [Exponential, Weibull, LogNormal, LogLogistic, Gompertz, Gamma, GeneralisedGamma];
    let scales = [SplineScale::Hazard, SplineScale::Odds, SplineScale::Normal];
    let splines = scales.map(|scale| Parametric::new().distribution(Spline).scale(scale));
    let others = distributions.map(|distribution| Parametric::new().distribution(distribution));
    for model in others.into_iter().chain(splines) {
        assert_reproduces(&save_model(model, formula, &frame), &frame, &["survival"], None);
    }
    let frame = example("mgus").unwrap();
    let coding =
        Coding { event: Some("death".into()), censor: vec!["alive".into()], ..Coding::default() };
    let formula = Formula::parse("Surv(months, outcome) ~ age + sex").unwrap();
    let model = FineGray::new().analyse(&formula, &frame, &coding).unwrap().saved().unwrap();
    assert_reproduces(&model, &frame, &["incidence_100"], None);
}
