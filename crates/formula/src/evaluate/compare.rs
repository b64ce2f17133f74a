//! Evaluates the comparison operators, on numbers, dates and text.

use clinfit_core::{Error, Result, Values, Warning, WarningKind};

use super::{
    context::{EvaluationMode, Evaluator},
    elementwise::{generate_values, map_values, zip_values},
    operand::{DATE_LITERAL_REMEDY, Operand, create_type_error},
};
use crate::{
    column::Column,
    level_index::{LevelIndex, format_label_list},
    spelling::{VariantMatcher, create_variant_error, has_label_spelling, normalise_label},
    syntax::{Node, NodeKind, Operator},
    text::Text,
    value_format::parse_number,
};

impl Evaluator<'_> {
    /// Applies the comparison `operator`, giving 0, 1 or a non-finite value for each row.
    /// `In` tests equality with one item of a list, which need not occur.
    pub(super) fn compare_operands(
        &self,
        operator: Operator,
        left: Operand,
        right: Operand,
    ) -> Result<Values> {
        if [left.node, right.node].iter().any(|node| matches!(node.kind, NodeKind::Missing)) {
            let problem = "a comparison with NA is never true or false".to_owned();
            return Err(create_type_error(problem, "Use is.na(x) or !is.na(x)"));
        }
        let have_codes = [left, right]
            .iter()
            .all(|operand| operand.column.as_text().and_then(Text::list_stored_numbers).is_some());
        if have_codes && self.mode == EvaluationMode::Fit {
            check_label_agreement(left, right)?;
        }
        if let Operator::Equal | Operator::NotEqual | Operator::In = operator
            && !have_codes
            && let Some(matches) = self.compare_as_text(operator, left, right)?
        {
            return Ok(map_values(&matches, |x| {
                ((x == 1.0) == (operator != Operator::NotEqual)).into()
            }));
        }
        match convert_ranked_operands(left, right)? {
            Some([a, b]) => compare_as_numbers(
                operator,
                Operand::new(&a, left.node),
                Operand::new(&b, right.node),
            ),
            None => compare_as_numbers(operator, left, right),
        }
    }

    /// Tests `left` and `right` for equality as text. Returns `None` if they compare as numbers.
    fn compare_as_text(
        &self,
        operator: Operator,
        left: Operand,
        right: Operand,
    ) -> Result<Option<Values>> {
        let (variable, other) = if left.is_constant() { (right, left) } else { (left, right) };
        // A string literal is compared with the file's spelling: "1.10" is not "1.1".
        let spelling = variable.node.as_column().and_then(|name| self.frame.get_spelling(name));
        Ok(match (variable.column, other.column) {
            (_, Column::Text(literal))
                if other.is_constant()
                    && let Some(text) = spelling
                    && let Some(value) = literal.get(0)
                    && text.labels.iter().any(|label| label == value) =>
            {
                Some(self.match_text(operator, text, variable.node, value)?)
            }
            (Column::Text(text), _) | (Column::Ambiguous(text, _), Column::Text(_))
                if other.is_constant() =>
            {
                Some(self.match_text(
                    operator,
                    text,
                    variable.node,
                    &other.column.show(0).unwrap_or_default(),
                )?)
            }
            (Column::Text(a), Column::Text(b)) => Some(generate_values(a.codes.len(), |row| {
                let pair = a.get_comparable(row).zip(b.get_comparable(row));
                pair.map_or(f64::NAN, |(a, b)| (a == b).into())
            })),
            (_, Column::Numbers(literal)) if other.is_constant() => {
                if let Some((text, &value)) = spelling.zip(literal.first()) {
                    check_single_spelling(text, variable.node, value)?;
                }
                None
            }
            _ => None,
        })
    }

    /// Whether each row equals `value`. A missing row is NaN, except for a SAS blank.
    fn match_text(
        &self,
        operator: Operator,
        text: &Text,
        node: &Node,
        value: &str,
    ) -> Result<Values> {
        let value = text.resolve_label(value);
        let is_blank = value.trim().is_empty();
        if is_blank && !text.has_blanks() {
            let problem = format!("`{node}` is compared with empty text, which is a missing value");
            return Err(create_type_error(problem, "Use is.na(x) or !is.na(x)"));
        }
        let matched_index = LevelIndex::new(&text.labels).find(value);
        if matched_index.is_none() && !is_blank && self.mode == EvaluationMode::Fit {
            self.report_absent_value(operator, text, node, value)?;
        }
        // A variant that the expression also names, as in `%in% c("Y", "Yes")`, is accounted for.
        let matcher = VariantMatcher::new(text.labels.iter().map(String::as_str));
        let key = normalise_label(value);
        let is_unmatched_variant = |&label_index: &usize| {
            let label = &text.labels[label_index];
            Some(label_index) != matched_index
                && matcher.is_match(&key, &normalise_label(label))
                && !self.root.has_text_literal(label)
        };
        if let Some(label_index) = (0..text.labels.len()).find(is_unmatched_variant) {
            let label = &text.labels[label_index];
            return Err(create_variant_error(&node.display_name(), label, value)
                .at_row(text.find_first_row(label_index))
                .remedy(format!(
                    "Spell them alike, or name both: {node} %in% c(\"{value}\", \"{label}\")"
                )));
        }
        Ok(generate_values(text.codes.len(), |row| match text.codes[row] {
            Text::MISSING => text.get_comparable(row).map_or(f64::NAN, |_| is_blank.into()),
            code => (Some(code as usize) == matched_index).into(),
        }))
    }

    /// Rejects a comparison with a `value` that `text` lacks, as a likely misspelling. An item of a list
    /// gets only a warning, because a prespecified list can name a category that nobody is in.
    fn report_absent_value(
        &self,
        operator: Operator,
        text: &Text,
        node: &Node,
        value: &str,
    ) -> Result<()> {
        let name = node.display_name();
        let labels = format_label_list(&text.labels);
        if operator != Operator::In {
            return Err(Error::data(format!("`{value}` never occurs")).in_column(name).remedy(format!(
                "Check the spelling; the values are {labels}. If it may be absent, use {node} %in% c(\"{value}\")"
            )));
        }
        let message = format!("`{value}` never occurs in `{name}`, whose values are {labels}.");
        self.warnings.borrow_mut().push(Warning::new(WarningKind::Data, message));
        Ok(())
    }
}

/// Rejects a comparison of two columns whose value labels give a code or a label two meanings.
fn check_label_agreement(left: Operand, right: Operand) -> Result<()> {
    let texts = left.column.as_text().zip(right.column.as_text());
    let Some(conflict) = texts.and_then(|(a, b)| a.find_label_conflict(b)) else { return Ok(()) };
    let [a, b] = [left.node, right.node];
    Err(create_type_error(
        format!("`{a}` and `{b}` have different value labels: {conflict}"),
        &format!("Compare each with a label, or compare as.numeric({a}) with as.numeric({b})"),
    ))
}

/// The operands as numbers, if one is a factor whose levels have codes or ranks. A string literal
/// stands for the code or the rank of its level, as in `stage >= "II"`.
fn convert_ranked_operands(left: Operand, right: Operand) -> Result<Option<[Column; 2]>> {
    let convert_pair = |factor: Operand, other: Operand| {
        let Column::Text(text) = factor.column else { return Ok(None) };
        let NodeKind::Text(label) = &other.node.strip_parentheses().kind else {
            let other_column = other
                .column
                .to_stored_numbers()
                .map_or_else(|| other.column.clone(), Column::Numbers);
            return Ok(factor
                .column
                .to_stored_numbers()
                .map(|codes| [Column::Numbers(codes), other_column]));
        };
        let Some(ranks) = text.list_ranks() else { return Ok(None) };
        let level =
            LevelIndex::new(&text.labels).find(text.resolve_label(label)).ok_or_else(|| {
                Error::data(format!("`{label}` never occurs"))
                    .in_column(factor.node.display_name())
                    .remedy(format!("Use one of {}", format_label_list(&text.labels)))
            })?;
        Ok(Some([Column::Numbers(text.map_to_values(&ranks)), Column::numbers([ranks[level]])]))
    };
    match convert_pair(left, right)? {
        None => Ok(convert_pair(right, left)?.map(|[b, a]| [a, b])),
        pair => Ok(pair),
    }
}

fn compare_as_numbers(operator: Operator, left: Operand, right: Operand) -> Result<Values> {
    let left_column = left.coerce_literal(right)?;
    let right_column = right.coerce_literal(left)?;
    let left = Operand::new(&left_column, left.node);
    let right = Operand::new(&right_column, right.node);
    let a = left.require_values()?;
    let b = right.require_values()?;
    if left.is_date() != right.is_date()
        && ![a, b].iter().any(|values| values.iter().all(|value| value.is_nan()))
    {
        let problem =
            format!("cannot compare a date with a number: `{}` and `{}`", left.node, right.node);
        return Err(create_type_error(problem, DATE_LITERAL_REMEDY));
    }
    let is_satisfied = |a: f64, b: f64| match operator {
        Operator::Equal | Operator::In => a == b,
        Operator::NotEqual => a != b,
        Operator::Less => a < b,
        Operator::LessOrEqual => a <= b,
        Operator::Greater => a > b,
        _ => a >= b,
    };
    Ok(zip_values(a, b, |a, b| is_satisfied(a, b).into()))
}

/// Rejects a comparison with the number `value` if the file spells it as two labels, such as `1.1`
/// and `1.10`.
fn check_single_spelling(text: &Text, node: &Node, value: f64) -> Result<()> {
    let labels = text.labels.iter().filter(|label| parse_number(label) == Some(value));
    match Vec::from_iter(labels)[..] {
        [a, b, ..] if has_label_spelling(a) || has_label_spelling(b) => Err(create_type_error(
            format!("`{node}` has both `{a}` and `{b}`, which are equal as numbers"),
            &format!("Quote the one that is meant, or write {node} %in% c(\"{a}\", \"{b}\")"),
        )),
        _ => Ok(()),
    }
}
