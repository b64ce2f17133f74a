//! Factors with value labels, as in Stata and SPSS, whose levels can also be named by their codes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use clinfit_core::{Error, Result, Values};
use foldhash::{HashMap, HashSet};

use crate::{
    column::Column,
    expr::Expr,
    frame::Frame,
    level_index::LevelIndex,
    missing_codes::is_numeric_code,
    recipe::{Encoding, Recipe, RecipeData},
    syntax::{Function, Node, NodeKind, Operator},
    terms::Terms,
    text::{LabelOrder, Text},
    value_format::parse_number,
};

impl Text {
    /// Text from each row's index into `levels`, which are pairs of a stored value and its label.
    /// Options and expressions can name a level by either. Equal labels are merged.
    pub fn from_value_labels<'a>(
        levels: impl IntoIterator<Item = (&'a str, &'a str)>,
        codes: Vec<u32>,
    ) -> Self {
        let levels = Vec::from_iter(levels);
        let mut text = Self::from_codes(levels.iter().map(|&(_, label)| Some(label)), codes);
        let mut seen_labels = HashSet::default();
        let first_levels = levels.iter().filter(|(_, label)| seen_labels.insert(*label));
        text.stored_values = Some(Arc::new(first_levels.map(|&(value, _)| value.into()).collect()));
        text
    }

    /// The label of the stored value `name`. A `name` that is a label, or neither, is unchanged.
    pub(crate) fn resolve_label<'a>(&'a self, name: &'a str) -> &'a str {
        let is_label = || self.labels.iter().any(|label| label == name.trim());
        let values = self.stored_values.as_ref().filter(|_| !is_label());
        let level = values.and_then(|values| LevelIndex::new(values).find(name));
        level.map_or(name, |level| &self.labels[level])
    }

    /// The stored value and the label of the level that has either as its `name`.
    pub(crate) fn find_value_label(&self, name: &str) -> Option<[&String; 2]> {
        let values = self.stored_values.as_ref()?;
        let label = self.resolve_label(name);
        let level = self.labels.iter().position(|other| other == label)?;
        Some([&values[level], &self.labels[level]])
    }

    /// The pairs of a stored value and its label, without the values that have no label.
    fn iter_labelled_values(&self) -> impl Iterator<Item = (&String, &String)> {
        let values = self.stored_values.iter().flat_map(|values| values.iter());
        values.zip(self.labels.iter()).filter(|(value, label)| value != label)
    }

    /// Describes a code or a label that has different meanings in `self` and `other`.
    pub(crate) fn find_label_conflict(&self, other: &Self) -> Option<String> {
        let label_by_value = HashMap::from_iter(other.iter_labelled_values());
        let value_by_label = HashMap::from_iter(label_by_value.iter().map(|(&v, &l)| (l, v)));
        self.iter_labelled_values().find_map(|(value, label)| {
            match (label_by_value.get(value), value_by_label.get(label)) {
                (Some(&other), _) if other != label => {
                    Some(format!("{value} is `{label}` in one and `{other}` in the other"))
                }
                (_, Some(&other)) if other != value => {
                    Some(format!("`{label}` is {value} in one and {other} in the other"))
                }
                _ => None,
            }
        })
    }

    /// The stored value of each label, if all are numbers.
    pub(crate) fn list_stored_numbers(&self) -> Option<Vec<f64>> {
        self.stored_values.as_ref()?.iter().map(|value| parse_number(value)).collect()
    }

    /// A number for each label that increases with its level, if the levels are ranked.
    pub(crate) fn list_ranks(&self) -> Option<Vec<f64>> {
        match (&self.stored_values, self.order()) {
            (Some(_), _) => self.list_stored_numbers(),
            (None, LabelOrder::Ranked) => Some((0..self.labels.len()).map(|i| i as f64).collect()),
            (None, LabelOrder::Sorted | LabelOrder::Listed) => None,
        }
    }

    /// Pairs of a stored value and its label, if the text has value labels.
    fn list_value_labels(&self) -> Option<Vec<(String, String)>> {
        Some(
            self.stored_values.as_ref()?.iter().cloned().zip(self.labels.iter().cloned()).collect(),
        )
    }
}

impl Column {
    /// As [`Text::resolve_label`].
    pub(crate) fn resolve_label<'a>(&'a self, name: &'a str) -> &'a str {
        self.as_text().map_or(name, |text| text.resolve_label(name))
    }

    /// The code of each row, for a column of numbers with value labels.
    pub(crate) fn to_stored_numbers(&self) -> Option<Values> {
        let text = self.as_text()?;
        Some(text.map_to_values(&text.list_stored_numbers()?))
    }
}

impl Frame {
    /// The frame with the codes of the column `name` as numbers, if it has value labels.
    pub(crate) fn decode_column(&self, name: &str) -> Option<Self> {
        let codes = self.column(name).ok()?.to_stored_numbers()?;
        Some(self.clone().replace_column(name, Column::Numbers(codes)))
    }

    /// As [`check_missing_codes`](Self::check_missing_codes), for the codes of a column with value
    /// labels. `is_declared` takes a code and its label, if it has one.
    pub(crate) fn check_stored_codes(
        &self,
        name: &str,
        is_used: impl Fn(usize) -> bool,
        is_declared: impl Fn(f64, Option<&str>) -> bool,
    ) -> Result<()> {
        let Ok(Column::Text(text)) = self.column(name) else { return Ok(()) };
        let codes = text.list_stored_numbers().unwrap_or_default();
        let mut suspect_codes = Vec::new();
        for (code, label) in codes.into_iter().zip(text.labels()) {
            let label = Some(&**label).filter(|label| parse_number(label) != Some(code));
            if is_numeric_code(code) && !is_declared(code, label) {
                suspect_codes.push(code);
            }
        }
        if suspect_codes.is_empty() {
            return Ok(());
        }
        self.decode_column(name).map_or(Ok(()), |decoded| {
            decoded.check_missing_codes(name, is_used, |code| !suspect_codes.contains(&code))
        })
    }
}

/// Whether `node` uses the column `name` other than as a factor or in a test of equality with labels.
pub(crate) fn uses_stored_codes(node: &Node, name: &str) -> bool {
    let is_text = |item: &Node| matches!(item.strip_parentheses().kind, NodeKind::Text(_));
    let compares_labels = |parent: &Node| match &parent.kind {
        NodeKind::Chain(first, rest) => matches!(
            &rest[..],
            [(Operator::Equal | Operator::NotEqual | Operator::In, second)]
                if is_text(first) || second.list_items().iter().all(is_text)
        ),
        _ => false,
    };
    node.any_node(&|parent| {
        parent.as_column().is_none()
            && parent.children().iter().any(|child| child.as_column() == Some(name))
            && !compares_labels(parent)
    })
}

/// The value labels of each column of `terms` that has them.
pub(crate) fn collect_value_labels(
    terms: &Terms,
    frame: &Frame,
) -> BTreeMap<String, Vec<(String, String)>> {
    let names = terms.variables.iter().flat_map(|variable| variable.expression.variables());
    let list_labels = |name: String| {
        let labels = frame.column(&name).ok()?.as_text()?.list_value_labels()?;
        Some((name, labels))
    };
    names.filter_map(list_labels).collect()
}

impl RecipeData {
    fn iter_expressions(&self) -> impl Iterator<Item = &Expr> {
        let covariates = self.covariates.iter().map(|covariate| &covariate.expression);
        covariates.chain(&self.offsets).chain(self.stratifiers().iter().map(|s| &s.expression))
    }

    /// The labels of the column `name` that the recipe lists as levels or as compared values.
    fn collect_listed_labels(&self, name: &str) -> HashSet<&str> {
        let factors = self.covariates.iter().filter_map(|covariate| match &covariate.encoding {
            Encoding::Factor { levels, .. } => Some((&covariate.expression, levels)),
            Encoding::Number | Encoding::Date | Encoding::Spline { .. } => None,
        });
        let strata = self.stratifiers().iter().map(|s| (&s.expression, &s.levels));
        let lists = factors.chain(strata).filter(|(e, _)| e.node().as_column() == Some(name));
        let lists = lists.map(|(_, levels)| levels).chain(self.text_values.get(name));
        lists.flatten().map(String::as_str).collect()
    }

    /// `frame` with labels in the columns that had them in the fit, and with codes in those that had
    /// codes, so that a model of a Stata file applies to a CSV file, and conversely.
    pub(crate) fn align_value_labels(&self, frame: &Frame) -> Result<Frame> {
        let mut aligned = frame.clone();
        let names = BTreeSet::from_iter(self.iter_expressions().flat_map(Expr::variables));
        for name in &names {
            let Ok(column) = frame.column(name) else { continue };
            let replacement = match self.value_labels.get(name) {
                Some(levels) => {
                    if self.converts_column(name) {
                        check_new_labels(name, column, levels)?;
                    }
                    Some(Column::Text(apply_value_labels(column, levels)))
                }
                None => self.remove_value_labels(name, column),
            };
            if let Some(column) = replacement {
                aligned = aligned.replace_column(name, column);
            }
        }
        Ok(aligned)
    }

    /// Whether the column `name` is in an expression with `as.numeric()` or `as.Date()`, for which
    /// `text_values` has no entry.
    pub(crate) fn converts_column(&self, name: &str) -> bool {
        self.iter_expressions().any(|expression| {
            expression.node().any_node(&is_conversion) && expression.variables().contains(name)
        })
    }

    /// The stored values of `column`, if it has value labels and the fit used none of them.
    fn remove_value_labels(&self, name: &str, column: &Column) -> Option<Column> {
        let text = column.as_text()?;
        let values = text.stored_values.as_ref()?;
        let fitted_labels = self.collect_listed_labels(name);
        let is_fitted = |(value, label): (&String, &String)| {
            value != label && (fitted_labels.contains(&**label) || self.names_label(label))
        };
        if values.iter().zip(text.labels()).any(is_fitted) {
            return None;
        }
        let labels = values.iter().map(|value| Some(&**value));
        let to_text = || Column::Text(Text::from_codes(labels, text.codes().to_vec()));
        Some(column.to_stored_numbers().map_or_else(to_text, Column::Numbers))
    }

    pub(crate) fn names_label(&self, label: &str) -> bool {
        self.iter_expressions().any(|expression| expression.node().has_text_literal(label))
    }
}

/// Whether `node` is a call of `as.numeric()` or `as.Date()`.
pub(crate) fn is_conversion(node: &Node) -> bool {
    matches!(node.kind, NodeKind::Call(Function::AsNumber | Function::AsDate, _))
}

/// Rejects a label of `column` that the fitted `levels` lack, if the two assign codes differently.
/// Its code in the fit is then unknown.
fn check_new_labels(name: &str, column: &Column, levels: &[(String, String)]) -> Result<()> {
    let Some(text) = column.as_text() else { return Ok(()) };
    let fitted = Text::from_value_labels(levels.iter().map(|(v, l)| (&**v, &**l)), Vec::new());
    let Some(conflict) = text.find_label_conflict(&fitted) else { return Ok(()) };
    let fitted_labels = HashSet::from_iter(fitted.iter_labelled_values().map(|(_, label)| label));
    let Some(label) = text.labels().iter().find(|label| !fitted_labels.contains(label)) else {
        return Ok(());
    };
    let problem = format!(
        "the model has no code for `{label}`, and its value labels differ from the file's: {conflict}"
    );
    Err(Error::data(problem).in_column(name).remedy("Recode the column as in the fitted data"))
}

/// `column` with the fitted `levels`. Its values are matched by label or, if it has no value labels
/// of its own, by code. Any other value becomes a further level.
fn apply_value_labels(column: &Column, levels: &[(String, String)]) -> Text {
    let text = column.to_text();
    let (values, labels): (Vec<String>, Vec<String>) = levels.iter().cloned().unzip();
    let value_index = LevelIndex::new(&values);
    let level_by_label: HashMap<&String, usize> = labels.iter().zip(0..).collect();
    let mut levels = Vec::from_iter(levels.iter().map(|(value, label)| (&**value, &**label)));
    let mut new_codes = Vec::new();
    for (code, label) in text.labels().iter().enumerate() {
        let value = text.stored_values.as_ref().map_or(label, |values| &values[code]);
        let find_by_value = || value_index.find(value).filter(|_| value == label);
        let level =
            level_by_label.get(label).copied().or_else(find_by_value).unwrap_or_else(|| {
                levels.push((value, label));
                levels.len() - 1
            });
        new_codes.push(level as u32);
    }
    let recode = |&code: &u32| new_codes.get(code as usize).copied().unwrap_or(Text::MISSING);
    Text::from_value_labels(levels, text.codes().iter().map(recode).collect())
}

/// The form that is serialised. It keeps only the value labels that the recipe lists elsewhere, so
/// that the label of an omitted stratum or of a rare value is not disclosed. Those of a converted
/// column are listed nowhere else, and `remove_rare_text_values` removes the rare ones.
impl From<Recipe> for RecipeData {
    fn from(Recipe(mut data): Recipe) -> Self {
        for (name, mut levels) in std::mem::take(&mut data.value_labels) {
            let listed_labels = data.collect_listed_labels(&name);
            if !data.converts_column(&name) {
                levels.retain(|(_, label)| {
                    listed_labels.contains(&**label) || data.names_label(label)
                });
            }
            if !levels.is_empty() {
                data.value_labels.insert(name, levels);
            }
        }
        data
    }
}
