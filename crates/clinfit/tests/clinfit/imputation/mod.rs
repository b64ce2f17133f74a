//! Multiple imputation, through the entry point of the analysis layer. All data is simulated.

mod chained;
mod pooling;
mod rejections;

use clinfit::{
    AnalysisOutput, AnalysisRequest, Column, Frame, Report, Result, analysis::ignore_progress,
    core::distribution::normal_quantile, run_analysis,
};
use clinfit_testing::{create_rng, draw_uniforms};
use serde_json::{Value, json};

/// Named columns of numbers, in which NaN is missing.
#[derive(Clone)]
struct Cohort(Vec<(&'static str, Vec<f64>)>);

impl Cohort {
    /// Complete rows. The log odds of `y` and the log hazard of `status` are `0.8 x - 0.5 z` plus a
    /// constant. `proxy` is `x` with a little noise, and `arm` and `site` have no effect.
    fn simulate(row_count: usize, seed: u64) -> Self {
        let mut rng = create_rng(seed);
        let [z_draws, x_draws, noise, y_draws, time_draws] =
            [(); 5].map(|()| draw_uniforms(&mut rng, row_count));
        let build = |compute: &dyn Fn(usize) -> f64| Vec::from_iter((0..row_count).map(compute));
        let z = build(&|row| normal_quantile(z_draws[row]));
        let x = build(&|row| 0.6 * z[row] + 0.8 * normal_quantile(x_draws[row]));
        let eta = build(&|row| 0.8 * x[row] - 0.5 * z[row]);
        let latent = build(&|row| eta[row] + (y_draws[row] / (1.0 - y_draws[row])).ln());
        let event_times = build(&|row| -time_draws[row].ln() / eta[row].exp());
        Self(vec![
            ("id", build(&|row| row as f64)),
            ("arm", build(&|row| (row % 2) as f64)),
            ("site", build(&|row| (row % 3) as f64)),
            ("set", build(&|row| (row / 6) as f64)),
            ("proxy", build(&|row| x[row] + 0.1 * normal_quantile(noise[row]))),
            ("y", build(&|row| f64::from(latent[row] > 0.0))),
            ("grade", build(&|row| f64::from(latent[row] > -1.0) + f64::from(latent[row] > 1.0))),
            ("start", build(&|_| 0.0)),
            ("time", build(&|row| event_times[row].min(1.5))),
            ("status", build(&|row| f64::from(event_times[row] < 1.5))),
            ("cause", build(&|row| f64::from(event_times[row] < 1.5) * (1 + row % 5 / 3) as f64)),
            ("x", x),
            ("z", z),
        ])
    }

    fn get_column(&self, name: &str) -> &[f64] {
        &self.0.iter().find(|(key, _)| *key == name).unwrap().1
    }

    /// The cohort in which each value of the column `name` is `compute(row, value)`.
    fn map_column(mut self, name: &str, compute: impl Fn(usize, f64) -> f64) -> Self {
        let (_, values) = self.0.iter_mut().find(|(key, _)| *key == name).unwrap();
        for (row, value) in values.iter_mut().enumerate() {
            *value = compute(row, *value);
        }
        self
    }

    fn delete_values(self, name: &str, is_missing: impl Fn(usize) -> bool) -> Self {
        self.map_column(name, |row, value| if is_missing(row) { f64::NAN } else { value })
    }

    /// The rows of each of `cohorts` in turn, numbered from `first_number` in `imputation`.
    fn stack(cohorts: &[Self], first_number: usize) -> Self {
        let concatenate = |&(name, _): &(&'static str, _)| {
            (name, cohorts.iter().flat_map(|cohort| cohort.get_column(name)).copied().collect())
        };
        let numbers = (first_number..)
            .zip(cohorts)
            .flat_map(|(number, cohort)| vec![number as f64; cohort.get_column("id").len()]);
        Self(
            cohorts[0]
                .0
                .iter()
                .map(concatenate)
                .chain([("imputation", numbers.collect())])
                .collect(),
        )
    }

    fn to_frame(&self) -> Frame {
        Frame::new(self.0.iter().map(|(name, values)| (*name, Column::numbers(values.clone()))))
            .unwrap()
    }

    /// Runs `procedure` on `formula`. `options` has the other fields of its request, as JSON.
    fn analyse(
        &self,
        procedure: &str,
        formula: &str,
        mut options: Value,
    ) -> Result<AnalysisOutput> {
        options["data"]["formula"] = formula.into();
        let output = options.as_object_mut().unwrap().remove("output").unwrap_or(json!({}));
        let request = json!({"procedure": {procedure: options}, "output": output});
        let request: AnalysisRequest = serde_json::from_value(request).unwrap();
        run_analysis(&request, &self.to_frame(), &ignore_progress)
    }
}

/// `options` with `count` imputations by chained equations.
fn request_chained(count: usize, mut options: Value) -> Value {
    options["regression"]["imputation"]["count"] = count.into();
    options
}

/// `options` with pooling by the column `imputation`.
fn request_stacked(mut options: Value) -> Value {
    options["regression"]["imputation"]["column"] = "imputation".into();
    options
}

#[track_caller]
fn read_number(report: &Report, table: &str, row: &str, field: &str) -> f64 {
    let number = report.table(table).and_then(|table| table.number(row, field));
    number.unwrap_or_else(|| panic!("no {table}/{row}/{field} in:\n{report}"))
}

/// The table `coefficients` as JSON, in which NaN equals itself.
fn serialise_coefficients(report: &Report) -> Value {
    serde_json::to_value(report.table("coefficients").unwrap()).unwrap()
}
