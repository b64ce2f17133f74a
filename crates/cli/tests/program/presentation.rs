//! Digits, labels, units and figure options. Expected numbers are from R's survival package.

use std::{fs, path::Path};

use clinfit_testing::assert_close_absolute;

use crate::{RunOutput, parse_json, run_command};

const KM: &str = "km example:colon Surv(time,status)~rx+strata(sex) --ref rx=Obs";
const COX: &str = "cox example:colon Surv(time,status)~rx*age --ref rx=Obs";

fn run_here(line: &str) -> RunOutput {
    run_command(Path::new("."), line)
}

/// The result of `line` with `--plots`, and the texts of the figure `key`, joined by `|`.
fn run_with_figure(line: &str, key: &str) -> (RunOutput, String) {
    let directory = tempfile::tempdir().unwrap();
    let result = run_command(directory.path(), &format!("{line} --plots ."));
    assert_eq!(result.status, 0, "{}", result.stderr);
    let figure = fs::read_to_string(directory.path().join(format!("{key}.svg"))).unwrap();
    let texts = figure.lines().filter_map(|line| line.strip_suffix("</text>")?.rsplit('>').next());
    (result, Vec::from_iter(texts).join("|"))
}

#[track_caller]
fn assert_contains(text: &str, expected_parts: &[&str]) {
    for part in expected_parts {
        assert!(text.contains(part), "expected `{part}` in:\n{text}");
    }
}

#[test]
fn annotation_has_the_stratified_ratios_and_test() {
    let (result, texts) = run_with_figure(
        &format!("{KM} --annotate --p-digits 5 --label rx=Obs=Control"),
        "survival",
    );
    assert_contains(
        &texts,
        &["Lev vs Control: HR 0.97 (95% CI 0.78 to 1.20)", "stratified: p = 0.00278"],
    );
    assert_contains(&result.stdout, &["on 2 df, p = 0.00278."]);

    // `coxph(Surv(time, status) ~ rx + strata(sex))`, and then with `weights = age, robust = TRUE`.
    for (options, estimate, std_error) in [
        ("", -0.375_280_054_251, 0.118_814_950_438),
        (" --weights age --variance robust", -0.406_841_748_255, 0.120_759_487_028),
    ] {
        let (result, _) =
            run_with_figure(&format!("{KM} --annotate --format json{options}"), "survival");
        let row = &parse_json(&result)["hazard_ratios"][1];
        assert_eq!(row["group"], "Lev+5FU vs Obs");
        assert_close_absolute(row["estimate"].as_f64().unwrap(), estimate, 1e-7);
        assert_close_absolute(row["std_error"].as_f64().unwrap(), std_error, 1e-7);
    }
}

#[test]
fn annotation_of_incidence_equals_the_fine_gray_fit() {
    let arguments =
        "example:mgus Surv(months,outcome)~sex --event progression --censor alive --format json";
    let (result, texts) = run_with_figure(&format!("cuminc {arguments} --annotate"), "incidence");
    assert_contains(&texts, &["M vs F: sHR ", "Gray's test: p = "]);
    let expected = parse_json(&run_here(&format!("finegray {arguments}")));
    for key in ["ratio", "ratio_low", "ratio_high"] {
        let actual = parse_json(&result)["hazard_ratios"][0][key].as_f64().unwrap();
        assert_close_absolute(actual, expected["coefficients"][0][key].as_f64().unwrap(), 1e-9);
    }
}

#[test]
fn annotation_keeps_the_test_if_a_group_has_no_events() {
    let line = "km example:colon Surv(time,status)~rx --where status==0|rx!=\"Obs\" --annotate";
    let (result, texts) = run_with_figure(line, "survival");
    assert!(texts.contains("Log-rank test: p ") && !texts.contains("HR"), "{texts}");
    assert_contains(&result.stderr, &["states no hazard ratio"]);
}

#[test]
fn ticks_set_the_numbers_at_risk_and_times_do_not() {
    let line =
        format!("{KM} --times 365,730 --x-ticks 0,1000,2000 --y-ticks 0,0.25,0.5 --cumulative");
    let (_, texts) = run_with_figure(&line, "survival");
    assert_contains(
        &texts,
        &["|0|1000|2000|0.00|0.25|0.50|Cumulative incidence|", "Obs|315|211|141|Lev|310|203|145|"],
    );
    let (_, texts) =
        run_with_figure(&format!("{KM} --times 365,730 --x-limits 0,1000"), "survival");
    assert_contains(&texts, &["|0|200|400|600|800|1000|"]);
}

#[test]
fn cumulative_curve_is_one_minus_survival_with_its_limits_exchanged() {
    use clinfit::core::report::{Axis, Figure, Layer, Mark, Panel, Plot};
    let layer = Layer::new(Mark::Step, vec![1.0], vec![0.75]).band(vec![0.5], vec![0.875]);
    let panels = [Axis::survival(""), Axis::probability("")]
        .map(|y| Panel::new(Axis::new(""), y, vec![layer.clone()]));
    let mut figure = Figure::from_panels("f", "", panels.into());
    assert!(figure.convert_to_incidence());
    let Plot::Panels(panels) = &figure.plot else { panic!("expected panels") };
    assert_eq!(
        panels[0].layers[0],
        Layer::new(Mark::Step, vec![1.0], vec![0.25]).band(vec![0.125], vec![0.5])
    );
    assert_eq!(panels[1].layers[0], layer);
}

#[test]
fn units_apply_to_interactions_in_tables_and_forest_plot() {
    let (result, texts) =
        run_with_figure(&format!("{COX} --per age=10 --digits 4 --format json"), "forest");
    // The coefficient of `rxLev+5FU:I(age/10)`.
    let expected = f64::exp(-0.131_628_936_816);
    assert_close_absolute(
        parse_json(&result)["coefficients"][4]["ratio"].as_f64().unwrap(),
        expected,
        1e-7,
    );
    assert_contains(&texts, &[&format!("rx[Lev+5FU]:age, per 10|{expected:.4} (")]);
}

#[test]
fn digits_round_every_estimate_and_interval() {
    let result = run_here(&format!("{COX} --crude --digits 6 --p-digits 6 --table journal"));
    let words = result.stdout.split([' ', '(', ')', '\n']);
    let fractions = Vec::from_iter(words.filter_map(|word| Some(word.split_once('.')?.1)));
    assert!(
        fractions.len() > 30 && fractions.iter().all(|fraction| fraction.len() == 6),
        "{}",
        result.stdout
    );
}

#[test]
fn json_and_csv_keep_names_and_precision_with_a_warning() {
    for format in ["json", "csv"] {
        let line = format!("{KM} --format {format}");
        let result = run_here(&format!("{line} --digits 1 --p-digits 1 --label rx=Obs=Control"));
        assert_eq!(result.stderr.matches("has no effect").count(), 3, "{}", result.stderr);
        let remove_warnings = |text: &str| {
            Vec::from_iter(text.split_once("\"notes\"").map_or(text, |(_, tables)| tables).bytes())
        };
        assert!(remove_warnings(&result.stdout) == remove_warnings(&run_here(&line).stdout));
    }
}

#[test]
fn ambiguous_label_is_not_applied() {
    let line = "cox example:colon Surv(time,status)~factor(extent)+factor(differ)";
    let result = run_here(&format!("{line} --label 1=Well"));
    assert!(!result.stdout.contains("Well"));
    assert_contains(&result.stderr, &["`differ`", "`extent`", "differ=1=TEXT"]);
    let result = run_here(&format!("{line} --label differ=1=Well(N=93) --label extent=2=Depth>=2"));
    assert_contains(
        &result.stdout,
        &["\n  Well(N=93) ", "\n  1 ", "extent[Depth>=2]", "differ[2]"],
    );
    assert_eq!(result.stderr, "");
}

#[test]
fn axis_options_default_to_the_requested_figure() {
    let cox = "cox example:colon Surv(time,status)~sex";
    let line = format!("{cox} --treatment sex --subgroups node4 --x-ticks 0.25,1,4");
    assert_contains(&run_with_figure(&line, "subgroups").1, &["|0.25|1|4|"]);
    let line = format!("{cox} --marginal sex --times 365 --x-ticks 0,365,730");
    assert_contains(&run_with_figure(&line, "marginal").1, &["|0|365|730|"]);
}

/// The result of `describe` with `options`, with each run of spaces in its output reduced to one.
fn run_describe(options: &str) -> RunOutput {
    let directory = tempfile::tempdir().unwrap();
    let data = "arm,N,grade,age\nA,1,1,50.5\nA,2,2,\nB,1,1,61\nB,0,,70\n";
    fs::write(directory.path().join("data.csv"), data).unwrap();
    let mut result = run_command(directory.path(), &format!("describe data.csv {options}"));
    assert_eq!(result.status, 0, "{}", result.stderr);
    let words = result.stdout.split(' ').filter(|word| !word.is_empty());
    result.stdout = Vec::from_iter(words).join(" ");
    result
}

#[test]
fn baseline_label_of_a_column_named_n_does_not_rename_the_group_sizes() {
    let result = run_describe("--by arm --columns N --label N=Nodes");
    assert_contains(&result.stdout, &["\nN 2 2 4", "\nNodes n (%)"]);
}

#[test]
fn baseline_labels_apply_to_a_single_group_and_to_a_level_without_rows() {
    let result = run_describe(
        "--by arm --columns grade --where arm==\"B\" --levels grade=1,2,3 --label grade=3=Severe \
         --label arm=B=Active --label missing=Unknown --label Overall=Total",
    );
    assert_contains(&result.stdout, &["Active Total", "Severe 0 (0.0%)", "Unknown n 1 1"]);
    assert_eq!(result.stderr, "");
}

#[test]
fn baseline_csv_has_the_statistics() {
    let result = run_describe("--by arm --columns age --format csv");
    assert_contains(&result.stdout, &[",mean,sd,", "age in B,age,mean,,B,2,0,,,65.5,"]);
}

#[test]
fn digits_warn_on_a_baseline_table_of_counts_alone() {
    assert_contains(
        &run_describe("--columns grade --digits 2").stderr,
        &["--digits has no effect"],
    );
    assert_eq!(run_describe("--columns age --digits 2").stderr, "");
}

#[test]
fn rejects_invalid_digits_and_axes() {
    let directory = tempfile::tempdir().unwrap();
    for options in [
        "--digits 13",
        "--p-digits 0",
        "--x-limits 2,1",
        "--y-limits 0,inf",
        "--x-ticks 1,1",
        "--x-limits 1,2 --x-ticks 3",
        "--x-limits 0,2",
        "--x-limits 1,2 --figure unknown",
    ] {
        let result = run_command(directory.path(), &format!("{COX} --plots figures {options}"));
        assert_eq!(result.status, 2, "{options}: {}", result.stderr);
    }
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
}
