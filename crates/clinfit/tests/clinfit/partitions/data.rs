//! Simulated rows, and ways to divide them into partitions.

use std::collections::BTreeMap;

use clinfit::{Column, Frame};
use clinfit_testing::{create_rng, draw_uniforms};

pub(super) const ROW_COUNT: usize = 400;

/// Columns from which any subset of rows becomes a frame with its own dictionaries.
#[derive(Clone, Default)]
pub(super) struct Data {
    pub(super) numbers: BTreeMap<&'static str, Vec<f64>>,
    pub(super) dates: BTreeMap<&'static str, Vec<f64>>,
    pub(super) texts: BTreeMap<&'static str, Vec<Option<&'static str>>>,
}

impl Data {
    pub(super) fn simulate() -> Self {
        let mut rng = create_rng(18);
        let mut data = Self::default();
        for row in 0..ROW_COUNT {
            let u = draw_uniforms(&mut rng, 14);
            let age = 30.0 + 50.0 * u[0];
            let stage_index = (3.0 * u[1]) as usize;
            let is_male = u[2] < 0.5;
            let eta = 0.03 * (age - 55.0) + 0.4 * stage_index as f64 - 0.5 * f64::from(is_male);
            let event_time = 10.0 * (-u[3].ln() * (-eta).exp()).powf(0.8);
            let time = event_time.min(25.0 * u[4] + 0.1);
            let latent = eta + (u[5] / (1.0 - u[5])).ln();
            let visit = (event_time / 3.0).floor() * 3.0;
            let numbers = [
                ("age", age),
                ("age_months", 12.0 * age),
                ("crp", if u[6] < 0.1 { f64::NAN } else { (3.0 * u[7]).exp() }),
                ("dose", if u[8] < 0.3 { 0.0 } else { 50.0 * u[9] }),
                ("visits", (6.0 * u[9]).floor()),
                ("time", time),
                ("day", time.ceil()),
                ("entry", if u[10] < 0.3 { 0.0 } else { 0.9 * time * u[11] }),
                ("entry_day", (time.ceil() * u[11]).floor()),
                ("status", f64::from(time == event_time)),
                ("left", visit.min(24.0)),
                ("right", if visit < 24.0 { visit + 3.0 } else { f64::NAN }),
                ("y", f64::from(latent > 0.5)),
                ("rare", f64::from(latent > 2.5)),
                ("grade", [-0.7, 0.4, 1.5].iter().filter(|&&cut| latent > cut).count() as f64),
                ("weight", if row % 37 == 0 { 0.0 } else { 0.5 + 2.0 * u[12] }),
                ("count", (4.0 * u[13]).floor()),
                ("shift", 0.2 * u[10]),
            ];
            for (name, value) in numbers {
                data.numbers.entry(name).or_default().push(value);
            }
            let enrolled = 19_000.0 + (300.0 * u[10]).floor();
            for (name, value) in [("enrolled", enrolled), ("seen", enrolled + (20.0 * time).ceil())]
            {
                data.dates.entry(name).or_default().push(value);
            }
            let texts = [
                ("stage", Some(["I", "II", "III"][stage_index])),
                ("sex", Some(if is_male { "m" } else { "f" })),
                ("site", (row % 53 != 0).then_some(["north", "south", "east", "west"][row / 101])),
                // One ward has only rows that `crp` drops.
                ("ward", Some(if u[6] < 0.05 { "annex" } else { ["b", "c"][row % 2] })),
                (
                    "vital",
                    Some(if time == event_time { "dead" } else { ["alive", "lost"][row % 2] }),
                ),
            ];
            for (name, value) in texts {
                data.texts.entry(name).or_default().push(value);
            }
        }
        data
    }

    /// A column with no value in `rows` has the type that a reader gives to one: numbers.
    pub(super) fn build_frame(&self, rows: &[usize]) -> Frame {
        let select = |values: &Vec<f64>| Vec::from_iter(rows.iter().map(|&row| values[row]));
        let numbers =
            self.numbers.iter().map(|(name, values)| (*name, Column::numbers(select(values))));
        let dates =
            self.dates.iter().map(|(name, values)| (*name, Column::Dates(select(values).into())));
        let texts = self.texts.iter().map(|(name, values)| {
            match rows.iter().any(|&row| values[row].is_some()) {
                true => (*name, Column::text(rows.iter().map(|&row| values[row]))),
                false => (*name, Column::numbers(vec![f64::NAN; rows.len()])),
            }
        });
        Frame::new(numbers.chain(dates).chain(texts)).unwrap()
    }

    pub(super) fn build_whole_frame(&self) -> Frame {
        self.build_frame(&Vec::from_iter(0..ROW_COUNT))
    }

    /// Partitions of consecutive rows, which start at 0 and at each of `bounds`.
    pub(super) fn split_at(&self, bounds: &[usize]) -> Vec<Frame> {
        let bounds = [&[0], bounds, &[ROW_COUNT]].concat();
        bounds.windows(2).map(|pair| self.build_frame(&Vec::from_iter(pair[0]..pair[1]))).collect()
    }

    /// Partitions that each have one stage and one status, so that each lacks levels and outcomes.
    pub(super) fn split_by_level(&self) -> Vec<Frame> {
        let mut rows_by_key: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for row in (0..ROW_COUNT).rev() {
            let key = (self.numbers["status"][row] == 0.0, self.texts["stage"][row]);
            rows_by_key.entry(key).or_default().push(row);
        }
        rows_by_key.values().rev().map(|rows| self.build_frame(rows)).collect()
    }
}
