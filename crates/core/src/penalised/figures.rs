//! The figures of the coefficient path and of the cross-validation curve.

use super::path::{PathPoint, PenalisedPath};
use crate::report::{Axis, Figure, Layer, Mark, Panel};

/// The number of coefficients that have their own colour and a label.
const MAX_LABEL_COUNT: usize = 8;
/// The number of coefficients that are drawn.
const MAX_LINE_COUNT: usize = 60;

impl PenalisedPath {
    /// The figure `path` and, after cross-validation, the figure `cross_validation`. A fit at one
    /// `lambda` has neither.
    pub fn build_figures(&self) -> Vec<Figure> {
        if self.points.len() < 2 {
            return Vec::new();
        }
        let curve = self.cross_validation.is_some().then(|| self.build_deviance_figure());
        [self.build_path_figure()].into_iter().chain(curve).collect()
    }

    /// One value for each point, in ascending order of `lambda`.
    fn collect_series(&self, get_value: impl Fn(&PathPoint) -> f64) -> Vec<f64> {
        self.points.iter().rev().map(get_value).collect()
    }

    fn create_lambda_axis(&self) -> Axis {
        let axis = Axis::log("Lambda");
        match &self.cross_validation {
            Some(chosen) if chosen.lambda_1se > chosen.lambda_min => axis
                .with_reference_line(chosen.lambda_min, "min")
                .with_reference_line(chosen.lambda_1se, "1 SE"),
            Some(chosen) => axis.with_reference_line(chosen.lambda_min, "min"),
            None => axis,
        }
    }

    fn build_path_figure(&self) -> Figure {
        let names = self.list_names();
        let standardise = |index: usize, value: f64| match self.find_column(index) {
            Some(column) if value != 0.0 => value / self.scales[column],
            _ => 0.0,
        };
        let mut areas = vec![0.0; names.len()];
        for &(index, value) in self.points.iter().flat_map(|point| &point.coefficients) {
            areas[index] += standardise(index, value).abs();
        }
        let mut indices = Vec::from_iter((0..names.len()).filter(|&index| areas[index] > 0.0));
        indices.sort_by(|&a, &b| areas[b].total_cmp(&areas[a]));
        let mut title = "Coefficients along the path".to_owned();
        if indices.len() > MAX_LINE_COUNT {
            title += &format!(": the {MAX_LINE_COUNT} largest of {}", indices.len());
        }
        let create_layer = |(rank, &index): (usize, &usize)| {
            let lambdas = self.collect_series(|point| point.lambda);
            let values =
                self.collect_series(|point| standardise(index, point.get_coefficient(index)));
            if rank < MAX_LABEL_COUNT {
                Layer::new(Mark::Line, lambdas, values).group(rank).label(&names[index])
            } else {
                Layer::new(Mark::Reference, lambdas, values)
            }
        };
        let layers = indices.iter().take(MAX_LINE_COUNT).enumerate().map(create_layer).collect();
        let y = Axis::new("Coefficient per standard deviation");
        Figure::from_panels("path", title, vec![Panel::new(self.create_lambda_axis(), y, layers)])
    }

    fn build_deviance_figure(&self) -> Figure {
        let lambdas = self.collect_series(|point| point.lambda);
        let curve = Layer::new(Mark::Line, lambdas, self.collect_series(|point| point.cv_deviance))
            .band(
                self.collect_series(|point| point.cv_deviance - point.cv_std_error),
                self.collect_series(|point| point.cv_deviance + point.cv_std_error),
            );
        let y = Axis::new("Held-out deviance per row");
        Figure::from_panels(
            "cross_validation",
            "Cross-validated deviance, with one standard error",
            vec![Panel::new(self.create_lambda_axis(), y, vec![curve])],
        )
    }
}
