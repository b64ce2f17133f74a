//! Simulated figures and an invented report, for the tests and the gallery.

use clinfit_core::{
    Report, Table, Warning, WarningKind,
    distribution::{normal_cdf, normal_pdf, normal_quantile},
    report::{
        Audience, Axis, Figure, Forest, ForestRow, Format, Layer, Mark, Note, Panel, Plot,
        RiskTable,
    },
    row,
};
use clinfit_testing::create_lehmer_generator;

/// A generator of uniform numbers in (0, 1), with the seed that all samples share.
pub(crate) fn create_uniform_generator() -> impl FnMut() -> f64 {
    create_lehmer_generator(20_260_101)
}

fn sample_curve(
    mark: Mark,
    (start, end): (f64, f64),
    point_count: usize,
    compute_y: impl FnMut(f64) -> f64,
) -> Layer {
    let x: Vec<_> = (0..point_count)
        .map(|i| start + (end - start) * i as f64 / (point_count - 1) as f64)
        .collect();
    Layer::new(mark, x.clone(), x.into_iter().map(compute_y).collect())
}

fn add_band(layer: Layer, get_half_width: impl Fn(f64) -> f64) -> Layer {
    let [low, high] =
        [-1.0, 1.0].map(|sign| layer.y.iter().map(|y| y + sign * get_half_width(*y)).collect());
    layer.band(low, high)
}

fn build_survival_panel(labels: &[String], patient_count: usize) -> Panel {
    let mut random = create_uniform_generator();
    let mut panel = Panel::new(Axis::new("Months"), Axis::probability("Overall survival"), vec![]);
    let mut table = RiskTable {
        times: (0..=5).map(|i| 12.0 * f64::from(i)).collect(),
        rows: vec![],
        unweighted_rows: vec![],
    };
    for (group, label) in labels.iter().enumerate() {
        let mut steps = Layer::new(Mark::Step, vec![0.0], vec![1.0]).group(group).label(label);
        let mut ticks = Layer::new(Mark::Ticks, vec![], vec![]).group(group);
        let mut time = 0.0;
        let mut survival_probability = 1.0;
        for at_risk in (1..=patient_count).rev().map(|n| n as f64) {
            time -= random().ln() * 60.0 / (1.0 + 0.5 * group as f64) / at_risk;
            if time > 62.0 {
                break;
            } else if random() < 0.3 {
                ticks.x.push(time);
                ticks.y.push(survival_probability);
            } else {
                survival_probability *= 1.0 - 1.0 / at_risk;
            }
            steps.x.push(time);
            steps.y.push(survival_probability);
        }
        let count_at_risk =
            |time: &f64| (patient_count - steps.x[1..].partition_point(|x| x < time)) as f64;
        table.rows.push((label.clone(), table.times.iter().map(count_at_risk).collect()));
        panel.layers.extend([
            add_band(steps, |s| 2.0 * (s * (1.0 - s) / patient_count as f64).sqrt()),
            ticks,
        ]);
    }
    Panel { at_risk: Some(table), ..panel }
}

fn build_residual_panel(title: &str, point_count: usize) -> Panel {
    let mut random = create_uniform_generator();
    let compute_trend = |t: f64| 0.5 - t / 2000.0;
    let points = sample_curve(Mark::Points, (8.0, 2900.0), point_count, |t| {
        compute_trend(t) + normal_quantile(random())
    });
    let smooth =
        add_band(sample_curve(Mark::Line, (8.0, 2900.0), 50, compute_trend), |y| 0.2 + 0.3 * y * y);
    let y = Axis::new("Log hazard ratio").with_reference_line(0.0, "");
    Panel { title: title.to_owned(), ..Panel::new(Axis::new("Days"), y, vec![points, smooth]) }
}

fn build_trace_panel(title: &str, point_count: usize) -> Panel {
    let mut random = create_uniform_generator();
    let chains = (0..4).map(|chain| {
        let mut x = 0.0;
        let advance_chain = |_| {
            x = 0.7 * x + 1e-5 * normal_quantile(random());
            x
        };
        let line = sample_curve(Mark::Line, (1.0, point_count as f64), point_count, advance_chain);
        line.group(chain).label(format!("Chain {}", chain + 1))
    });
    let panel = Panel::new(Axis::new("Iteration"), Axis::new("Value"), chains.collect());
    Panel { title: title.to_owned(), ..panel }
}

fn build_density_panel(thresholds: &[f64]) -> Panel {
    let curves = [("Posterior", -0.09, 0.065), ("Likelihood", -0.105, 0.074), ("Prior", 0.0, 0.42)];
    let layers = curves.into_iter().enumerate().map(|(group, (label, mean, sd))| {
        let compute_density = |x: f64| normal_pdf((x.ln() - mean) / sd) / sd;
        sample_curve(Mark::Line, (0.43, 1.9), 400, compute_density).group(group).label(label)
    });
    let add_guide = |axis: Axis, threshold: &f64| {
        axis.with_reference_line(*threshold, format!("{threshold} (target)"))
    };
    let x = thresholds.iter().fold(Axis::log("Odds ratio"), add_guide);
    Panel::new(
        x,
        Axis::new("Density").with_reference_line(3.0, "Half").with_reference_line(3.1, "More"),
        layers.collect(),
    )
}

fn build_forest_plot(label: &str) -> Plot {
    let create_row = |label: &str, nested, [ratio, low, high]: [f64; 3]| ForestRow::Ratio {
        label: label.to_owned(),
        nested,
        ratio,
        low,
        high,
    };
    let rows = vec![
        ForestRow::Heading("Treatment".to_owned()),
        ForestRow::Reference("Observation".to_owned()),
        create_row("化学療法と放射線療法の併用", true, [0.97, 0.78, 1.2]),
        create_row(label, true, [0.68, 0.54, 0.86]),
        create_row("Age, per 10", false, [1.08, 0.99, 1.16]),
        create_row("Perforation", false, [2.68, 0.4, f64::INFINITY]),
        create_row("Aliased", false, [f64::NAN; 3]),
    ];
    Plot::Forest(Forest::new("Hazard ratio (95% CI)", rows))
}

/// One figure of each kind, and edge cases. The large figures have `large_point_count` points.
pub(crate) fn build_figures(large_point_count: usize) -> Vec<Figure> {
    let long_label = "Neoadjuvant chemoradiotherapy followed by total mesorectal excision and adjuvant \
        oxaliplatin, in patients over 75";
    let arms = ["Observation", "Levamisole", "併用療法"].map(String::from);
    let long_labels =
        [long_label, "手術単独群（術後補助化学療法なし）", "수술 단독"].map(String::from);
    let centres: Vec<_> = (1..=16).map(|i| format!("Centre {i}")).collect();
    let diagonal = Layer::new(Mark::Reference, vec![0.0, 1.0], vec![0.0, 1.0]);
    let build_unit_panel = |x, y, layer| {
        Panel::new(Axis::probability(x), Axis::probability(y), vec![diagonal.clone(), layer])
    };
    let roc = sample_curve(Mark::Line, (0.0, 1.0), 300, |p| normal_cdf(1.2 + normal_quantile(p)));
    let bins =
        add_band(sample_curve(Mark::Points, (0.05, 0.9), 10, |p| p.powf(1.2)), |p| 0.03 + 0.1 * p);
    let mut log_log = build_survival_panel(&arms, 80);
    log_log.layers.retain(|layer| layer.mark == Mark::Step);
    for layer in &mut log_log.layers {
        layer.band = None;
        for value in &mut layer.y {
            *value = (-value.ln()).ln();
        }
    }
    let log_log = Panel::new(Axis::log("Months"), Axis::new("log(−log S)"), log_log.layers);
    let build_single_layer_panel = |mark, x: &[f64], y: &[f64]| {
        Panel::new(
            Axis::new(long_label),
            Axis::new(long_label),
            vec![Layer::new(mark, x.into(), y.into())],
        )
    };
    let degenerate_panels = vec![
        build_single_layer_panel(Mark::Line, &[], &[]),
        build_single_layer_panel(Mark::Line, &[3.0], &[0.0]),
        build_single_layer_panel(Mark::Step, &[1e9, 2e9, 3e9], &[7.0, 7.0, f64::NAN]),
        build_single_layer_panel(
            Mark::Points,
            &[1e-9, 2e-9, f64::INFINITY],
            &[1000.001, 1000.002, 1.0],
        ),
    ];
    let dense_thresholds: Vec<_> = (12..=24).map(|i| f64::from(i) / 20.0).collect();
    let panels = [
        ("survival", vec![build_survival_panel(&arms, 80)]),
        ("survival_wordy", vec![build_survival_panel(&long_labels, 40)]),
        ("survival_many", vec![build_survival_panel(&centres, 60)]),
        ("survival_large", vec![build_survival_panel(&arms[..1], large_point_count)]),
        ("log_log", vec![log_log]),
        (
            "residuals",
            vec![
                build_residual_panel("age", 30),
                build_residual_panel(long_label, 300),
                build_residual_panel("性別", 1500),
            ],
        ),
        (
            "residuals_many",
            centres[..9].iter().map(|name| build_residual_panel(name, 100)).collect(),
        ),
        ("residuals_large", vec![build_residual_panel("age", large_point_count)]),
        ("roc", vec![build_unit_panel("1 − specificity", "Sensitivity", roc.label("AUC 0.80"))]),
        ("calibration", vec![build_unit_panel("Predicted", "Observed", bins)]),
        ("trial", vec![build_density_panel(&[1.0, 0.8, 0.78, 0.7])]),
        ("trial_crowded", vec![build_density_panel(&dense_thresholds)]),
        (
            "trace",
            vec![
                build_trace_panel("sex", 1000),
                build_trace_panel("frailty_sd", large_point_count / 4),
            ],
        ),
        ("odd", degenerate_panels),
    ];
    let mut figures = Vec::from(panels.map(|(key, panels)| Figure::from_panels(key, key, panels)));
    figures.push(Figure {
        key: "forest".to_owned(),
        title: "forest".to_owned(),
        plot: build_forest_plot(long_label),
    });
    figures
}

/// A report with `text` in every field that can contain user text.
pub(crate) fn build_report(text: &str) -> Report {
    let mut journal_table = Table::new("journal", text)
        .with_audience(Audience::Reader)
        .field("term", "", Format::Label)
        .field("ratio", text, Format::Ratio)
        .field("p", "p", Format::P)
        .with_hidden_fields(&["hidden"]);
    journal_table.push(row![text]);
    journal_table.push(row![format!("  {text}"), 0.6812, 0.0002, "for programs"]);
    journal_table.push(row!["age", f64::NAN, 0.075]);
    let mut tests = Table::new("tests", text).field("test", "Test", Format::Label);
    tests.push(row![text]);
    let mut coefficient_table = Table::new("coefficients", "")
        .with_audience(Audience::Program)
        .with_hidden_fields(&["term"]);
    coefficient_table.push(row!["for programs"]);
    let mut panel =
        Panel { title: text.to_owned(), ..build_survival_panel(&[text.to_owned()], 10) };
    panel.x = Axis::new(text).with_reference_line(9.0, text);
    panel.y = Axis::new(text).with_reference_line(0.5, text);
    let mut report = Report {
        lead: vec![text.to_owned()],
        tables: vec![journal_table, tests, coefficient_table],
        notes: vec![format!("Note {text}").into(), Note::alert(format!("Mind {text}"))],
        overall: Vec::new(),
        methods: vec![text.to_owned()],
        figures: vec![
            Figure::from_panels(text, text, vec![panel]),
            Figure { key: text.to_owned(), title: text.to_owned(), plot: build_forest_plot(text) },
        ],
        warnings: vec![Warning::new(WarningKind::Data, text)],
        ..Report::new(text)
    };
    report.settings.set("event", text);
    report
}
