//! Tests of frames, formulas and recipes, on small synthetic data.

mod binding;
mod characteristics;
mod collapse;
mod describe;
mod expressions;
mod intervals;
mod notation;
mod option_hints;
mod recipes;
mod reference_grid;
mod round_trip;
mod splines;

use clinfit_core::{Error, OptionHint, OptionName, Result};
use clinfit_formula::{Coding, Column, Formula, Frame, LineMap, ModelData, Text};

const NA: f64 = f64::NAN;

/// Six patients, on lines 3 to 5 and 8 to 10 of a file.
fn create_patient_frame() -> Frame {
    let create_ambiguous_column = |name: &str, cells: [&'static str; 6], row: usize| {
        let error = Error::data(format!("`{}` is not a number", cells[row]));
        Column::Ambiguous(Text::from_iter(cells.map(Some)), error.in_column(name).at_row(row))
    };
    let mut lines = LineMap::default();
    lines.record_line(0, 3);
    lines.record_line(3, 8);
    Frame::new([
        ("time", Column::numbers([5.0, 8.0, 2.0, 9.0, 4.0, 7.0])),
        ("status", Column::numbers([1.0, 0.0, 1.0, 1.0, 0.0, 1.0])),
        ("cause", Column::numbers([2.0, 0.0, 1.0, 2.0, 0.0, 1.0])),
        ("age", Column::numbers([61.0, 48.0, 70.0, 55.0, 66.0, 59.0])),
        ("bmi", Column::numbers([NA, 22.0, 31.0, 27.0, NA, 24.0])),
        ("dose", Column::numbers([10.0, 2.0, 0.0, 10.0, 2.0, 0.0])),
        ("w", Column::numbers([1.0, 2.0, 0.0, 1.0, 3.0, 1.0])),
        ("smoker", Column::flags([true, false, false, true, true, false])),
        ("stage", Column::text(["I", "II", "III", "II", "I", "III"])),
        ("sex", Column::text(["f", "m", "f", "m", "m", "f"])),
        ("arm", Column::text(["drug", "placebo", "drug", "Drug", "placebo", "drug"])),
        ("nodes", create_ambiguous_column("nodes", ["0", "1", "3+", "0", "1", "3+"], 2)),
        ("site", create_ambiguous_column("site", ["1", "1", "2", "n/a", "2", "2"], 3)),
        (
            "entry",
            Column::Dates([18_262.0, 18_263.0, 18_292.0, 18_293.0, 18_300.0, 18_400.0].into()),
        ),
        (
            "exit",
            Column::Dates([18_272.0, 18_283.0, 18_322.0, 18_333.0, 18_350.0, 18_460.0].into()),
        ),
    ])
    .unwrap()
    .with_lines(lines)
}

fn bind_with_coding(formula: &str, configure: impl FnOnce(&mut Coding)) -> Result<ModelData> {
    let mut coding = Coding::default();
    configure(&mut coding);
    Formula::parse(formula)?.bind(&create_patient_frame(), &coding)
}

fn bind_formula(formula: &str) -> Result<ModelData> {
    bind_with_coding(formula, |_| {})
}

fn declare_levels(coding: &mut Coding, column: &str, labels: &str) {
    coding.levels.insert(column.into(), labels.split(',').map(String::from).collect());
}

/// The hint for the option `name`, with no value.
fn create_hint(name: OptionName) -> OptionHint {
    OptionHint { name, value: None }
}
