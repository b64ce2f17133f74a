//! Figures as data, independent of any renderer.

use serde::Serialize;

use super::{precision::Precision, value::Value};
use crate::number_format::Format;

/// A named figure.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Figure {
    /// An identifier that is valid in a file name, such as `survival`.
    pub key: String,
    /// The caption.
    pub title: String,
    /// The content.
    pub plot: Plot,
}

impl Figure {
    /// A figure of one or more panels.
    pub fn from_panels(key: &str, title: impl Into<String>, panels: Vec<Panel>) -> Self {
        Self { key: key.to_owned(), title: title.into(), plot: Plot::Panels(panels) }
    }
}

/// The content of a figure.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Plot {
    /// Panels with two axes each, in a grid.
    Panels(Vec<Panel>),
    /// Ratios with their intervals, one to a line.
    Forest(Forest),
}

/// How values map to positions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    /// Equal differences take equal lengths.
    #[default]
    Linear,
    /// Equal ratios take equal lengths.
    Log,
}

/// One axis of a [`Panel`].
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Axis {
    /// The label.
    pub label: String,
    /// The scale.
    pub scale: Scale,
    /// The axis limits, or `None` to compute them from the data.
    pub range: Option<(f64, f64)>,
    /// Reference lines across the panel at values of this axis.
    pub reference_lines: Vec<ReferenceLine>,
    /// The positions of the ticks, in ascending order. With none, round values are chosen.
    pub ticks: Vec<f64>,
    /// Whether its values are probabilities of survival, whose complement is an incidence.
    pub is_survival: bool,
}

impl Axis {
    /// A linear axis whose limits are computed from the data.
    pub fn new(label: impl Into<String>) -> Self {
        Self { label: label.into(), ..Self::default() }
    }

    /// An axis from 0 to 1.
    pub fn probability(label: impl Into<String>) -> Self {
        Self { range: Some((0.0, 1.0)), ..Self::new(label) }
    }

    /// An axis of survival, from 0 to 1.
    pub fn survival(label: impl Into<String>) -> Self {
        Self { is_survival: true, ..Self::probability(label) }
    }

    /// A logarithmic axis whose limits are computed from the data.
    pub fn log(label: impl Into<String>) -> Self {
        Self { scale: Scale::Log, ..Self::new(label) }
    }

    /// Adds a reference line, whose label may be empty.
    #[must_use]
    pub fn with_reference_line(mut self, position: f64, label: impl Into<String>) -> Self {
        self.reference_lines.push(ReferenceLine { position, label: label.into() });
        self
    }
}

/// A reference line.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ReferenceLine {
    /// Its position on its axis.
    pub position: f64,
    /// Its label, which may be empty.
    pub label: String,
}

/// How the points of a [`Layer`] are shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    /// Joined by straight lines.
    Line,
    /// Each value held until the next point.
    Step,
    /// Dots. A band is shown as a bar through each.
    Points,
    /// Short strokes, for censored times.
    Ticks,
    /// A thin dashed line, for comparison.
    Reference,
}

/// One series of a [`Panel`]. Points that are not finite are skipped.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Layer {
    /// How it is shown.
    pub mark: Mark,
    /// Layers of one group share a colour.
    pub group: usize,
    /// Its entry in the legend, if it has one.
    pub label: Option<String>,
    /// Horizontal values, ascending for lines and steps.
    pub x: Vec<f64>,
    /// Vertical values.
    pub y: Vec<f64>,
    /// Lower and upper limits of `y`.
    pub band: Option<(Vec<f64>, Vec<f64>)>,
}

impl Layer {
    /// A layer of the first group, with no label or band.
    pub fn new(mark: Mark, x: Vec<f64>, y: Vec<f64>) -> Self {
        Self { mark, group: 0, label: None, x, y, band: None }
    }

    /// Sets the group.
    #[must_use]
    pub fn group(mut self, group: usize) -> Self {
        self.group = group;
        self
    }

    /// Sets the entry in the legend.
    #[must_use]
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into());
        self
    }

    /// Sets the limits.
    #[must_use]
    pub fn band(mut self, low: Vec<f64>, high: Vec<f64>) -> Self {
        self.band = Some((low, high));
        self
    }
}

/// Numbers at risk, shown under a panel. Its times become the ticks of a horizontal axis that has
/// none of its own.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RiskTable {
    /// If [`rows`](Self::rows) are weighted, each one's counts without the weights.
    pub unweighted_rows: Vec<Vec<f64>>,
    /// The times.
    pub times: Vec<f64>,
    /// For each group in order, its label and its number at each time.
    pub rows: Vec<(String, Vec<f64>)>,
}

/// A pair of axes and what is drawn on them.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Panel {
    /// The heading, which may be empty.
    pub title: String,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// The series, drawn in order.
    pub layers: Vec<Layer>,
    /// Numbers at risk.
    pub at_risk: Option<RiskTable>,
    /// Lines of text, such as a ratio and a p-value, which are drawn clear of the data.
    pub annotation: Vec<String>,
}

impl Panel {
    /// A panel with no heading.
    pub fn new(x: Axis, y: Axis, layers: Vec<Layer>) -> Self {
        Self { x, y, layers, ..Self::default() }
    }
}

/// A forest plot, on a logarithmic axis with a line at 1.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Forest {
    /// The label of the axis, such as `Hazard ratio (95% CI)`.
    pub label: String,
    /// The lines, from the top.
    pub rows: Vec<ForestRow>,
    /// The axis and the rounding.
    pub style: ForestStyle,
    /// Any further columns, and the other departures from a plain plot.
    pub layout: ForestLayout,
}

impl Forest {
    /// A forest plot whose axis and rounding are computed from `rows`.
    pub fn new(label: impl Into<String>, rows: Vec<ForestRow>) -> Self {
        Self {
            label: label.into(),
            rows,
            style: ForestStyle::default(),
            layout: ForestLayout::default(),
        }
    }

    /// The format that gives every ratio and limit one number of decimals.
    pub fn resolve_ratio_format(&self) -> Format {
        let ratios = self.rows.iter().filter_map(|row| match row {
            ForestRow::Ratio { ratio, .. } => Some(*ratio),
            ForestRow::Heading(_) | ForestRow::Reference(_) => None,
        });
        let format = if self.layout.is_linear { Format::Decimals(3) } else { Format::Ratio };
        self.style.precision.resolve_format(format, ratios)
    }
}

/// A caller's choices for a [`Forest`].
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct ForestStyle {
    /// The limits of the axis, or `None` to compute them from the data.
    pub limits: Option<(f64, f64)>,
    /// The positions of the ticks, in ascending order. With none, round values are chosen.
    pub ticks: Vec<f64>,
    /// The decimals of the numbers beside the plot.
    pub precision: Precision,
}

/// The optional parts of a [`Forest`].
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct ForestLayout {
    /// Whether the values are differences, on a linear axis with a line at 0.
    pub is_linear: bool,
    /// The index of the row that summarises the others. It is drawn as a diamond.
    pub summary_row: Option<usize>,
    /// The columns between the labels and the plot.
    pub leading_columns: Vec<ForestColumn>,
    /// The columns after the values.
    pub trailing_columns: Vec<ForestColumn>,
}

/// A column of text or numbers beside a [`Forest`].
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ForestColumn {
    /// The parts of the heading, each of which starts a line.
    pub heading: Vec<String>,
    /// The display format of `cells`.
    #[serde(skip)]
    pub format: Format,
    /// One value for each row.
    pub cells: Vec<Value>,
}

/// One line of a [`Forest`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ForestRow {
    /// The name of a factor, above its levels.
    Heading(String),
    /// A reference level.
    Reference(String),
    /// A ratio with its interval.
    Ratio {
        /// The term or level.
        label: String,
        /// Whether it is a level under a heading.
        nested: bool,
        /// The ratio.
        ratio: f64,
        /// Its lower limit.
        low: f64,
        /// Its upper limit.
        high: f64,
    },
}
