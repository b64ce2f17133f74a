//! Encodes a binary outcome or a status as 0 and 1, accounting for each of its values.

use clinfit_core::{
    Error, Groups, Message, OptionName, Result, Values,
    kernel::{to_indicator, zeros},
    message,
};

use crate::{
    coding::Coding,
    column::Column,
    expr::Expr,
    frame::Frame,
    level_index::{LevelIndex, format_label_list},
    levels::{LevelResolver, LevelUsage},
    missing_codes::is_numeric_code,
    rows::{EvaluatedExpr, RowSelection, RowStatus},
    spelling::{VariantMatcher, create_variant_error, is_unknown_marker, normalise_label},
    value_format::parse_number,
};

/// A binary outcome or a status on the used rows.
pub(crate) struct EncodedEvent {
    /// 1 for the event and 0 otherwise.
    pub(crate) indicators: Values,
    /// The condition that defines the event, such as `status = 1`.
    pub(crate) description: String,
    /// The value that is the event.
    pub(crate) label: String,
    /// The status of each row, if some values are competing causes.
    pub(crate) causes: Option<Causes>,
}

/// A status that has causes of failure besides the event.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Causes {
    /// The status of each row.
    pub status: Groups,
    /// The labels of `status` that mean censored.
    pub censored: Vec<String>,
    /// The labels of `status` that are competing causes.
    pub competing: Vec<String>,
}

/// Encodes `source` under `Coding::event` and `Coding::censor`. If the model `accepts_causes` and the
/// censored values are declared, every other value is a competing cause.
pub(crate) fn encode_event(
    resolver: &mut LevelResolver,
    source: &EvaluatedExpr,
    frame: &Frame,
    accepts_causes: bool,
) -> Result<EncodedEvent> {
    let name = &source.name;
    let coding = resolver.coding;
    if coding.reference.contains_key(name) {
        return Err(Error::option(message!("{} does not choose the event", OptionName::Reference))
            .in_column(name)
            .remedy(message!("Name the event with {}", OptionName::Event)));
    }
    let is_event_text = coding.event.as_deref().is_some_and(|event| parse_number(event).is_none());
    let is_declared =
        coding.levels.contains_key(name) || !coding.censor.is_empty() || is_event_text;
    // An undeclared non-numeric label would otherwise be encoded as no event.
    if !is_declared && let Column::Ambiguous(_, error) = &source.column {
        let remedy = message!(
            "Correct it, use {} if it means missing, or account for every value with {} and {}",
            OptionName::Missing,
            OptionName::Event,
            OptionName::Censor
        );
        return Err(error.clone().remedy(remedy));
    }
    if source.is_computed() {
        check_unknown_labels(resolver.rows, source, frame)?;
    }
    if coding.event.is_none() && coding.censor.is_empty() {
        return encode_indicator(resolver, source);
    }
    let groups = resolver.resolve_levels(source, LevelUsage::Status)?.groups;
    let labels = groups.labels();
    let level_index = LevelIndex::new(labels);
    let mut is_censored = vec![false; labels.len()];
    for value in &coding.censor {
        match level_index.find(source.column.resolve_label(value)) {
            Some(level) => is_censored[level] = true,
            None => resolver.add_warning(message!(
                "{} lists `{value}`, which no used row has.",
                OptionName::Censor
            )),
        }
    }
    let event_level = find_event_level(coding, source, labels, &is_censored)?;
    let event = &labels[event_level];
    let is_unlisted = |&level: &usize| level != event_level && !is_censored[level];
    let unlisted_levels: Vec<usize> = (0..labels.len()).filter(is_unlisted).collect();
    let list_labels =
        |levels: &[usize]| Vec::from_iter(levels.iter().map(|&level| labels[level].clone()));
    let mut causes = None;
    if accepts_causes && !coding.censor.is_empty() && !unlisted_levels.is_empty() {
        check_causes(resolver, source, &groups, frame, &unlisted_levels)?;
        let censored =
            list_labels(&Vec::from_iter((0..labels.len()).filter(|&level| is_censored[level])));
        causes = Some(Causes {
            status: groups.clone(),
            censored,
            competing: list_labels(&unlisted_levels),
        });
    } else {
        check_unlisted_levels(resolver, source, &groups, event, &unlisted_levels)?;
    }
    let mut indicators = zeros(groups.codes().len());
    for (indicator, &code) in indicators.iter_mut().zip(groups.codes()) {
        *indicator = to_indicator(code as usize == event_level);
    }
    Ok(EncodedEvent {
        indicators: indicators.into(),
        description: format!("{name} = {event}"),
        label: event.clone(),
        causes,
    })
}

/// Rejects any of `cause_levels` that means unknown, or is a variant spelling of another status.
fn check_causes(
    resolver: &LevelResolver,
    source: &EvaluatedExpr,
    groups: &Groups,
    frame: &Frame,
    cause_levels: &[usize],
) -> Result<()> {
    /// Past this many labels, the model rejects the status for its number of causes.
    const MAX_CHECKED_COUNT: usize = 1000;
    let name = &source.name;
    let labels = groups.labels();
    if labels.len() > MAX_CHECKED_COUNT {
        return Err(Error::data(format!("the status has {} distinct values", labels.len()))
            .in_column(name)
            .remedy("Check that the last argument of Surv() is the status"));
    }
    let matcher = VariantMatcher::new(labels.iter().map(String::as_str));
    // A misspelt censoring value would make the censored rows a cause.
    let censor = &resolver.coding.censor;
    let level_index = LevelIndex::new(labels);
    let is_absent =
        |value: &&String| level_index.find(source.column.resolve_label(value)).is_none();
    let is_misspelt = |value: &&String| {
        (censor.iter().all(|value| is_absent(&value)) && *value != "0")
            || cause_levels.iter().any(|&level| {
                matcher.is_match(&normalise_label(value), &normalise_label(&labels[level]))
            })
    };
    if let Some(value) = censor.iter().filter(is_absent).find(is_misspelt) {
        return Err(Error::data(message!(
            "{} lists `{value}`, which no used row has",
            OptionName::Censor
        ))
        .in_column(name)
        .remedy(message!(
            "Choose among {}. If nobody is censored, give {}",
            format_label_list(labels),
            OptionName::Censor.with_value("0")
        )));
    }
    for &level in cause_levels {
        let cause = &labels[level];
        let is_variant = |label: &&String| {
            *label != cause && matcher.is_match(&normalise_label(label), &normalise_label(cause))
        };
        let is_declared = resolver.coding.levels.contains_key(name)
            || frame.kept_values().contains(&(name.clone(), cause.clone()));
        if let Some(variant) = labels.iter().find(is_variant).filter(|_| !is_declared) {
            return Err(create_variant_error(name, cause, variant).remedy(message!(
                "Spell them alike, or if they differ, list every status with {}",
                OptionName::Levels
            )));
        }
        if is_unknown_code(cause, "") && !is_declared {
            let first_index = groups.codes().iter().position(|&code| code as usize == level);
            return Err(Error::data(format!("`{cause}` would count as a competing cause"))
                .in_column(name)
                .at_row(resolver.rows.to_frame_row(first_index.unwrap_or_default()))
                .remedy(message!(
                    "If it means unknown, use {}. If it is a cause, use {}",
                    OptionName::Missing.with_value(format!("{name}={cause}")),
                    OptionName::KeepValue.with_value(format!("{name}={cause}"))
                )));
        }
    }
    Ok(())
}

/// Rejects `unlisted_levels`, which are neither `event` nor censored, unless there is only one
/// level besides `event` and it is neither a variant spelling nor an unknown marker.
fn check_unlisted_levels(
    resolver: &LevelResolver,
    source: &EvaluatedExpr,
    groups: &Groups,
    event: &str,
    unlisted_levels: &[usize],
) -> Result<()> {
    let Some(&last_level) = unlisted_levels.last() else { return Ok(()) };
    let name = &source.name;
    let labels = groups.labels();
    let matcher = VariantMatcher::new(labels.iter().map(String::as_str));
    let is_variant =
        |label: &&String| matcher.is_match(&normalise_label(event), &normalise_label(label));
    let unlisted_labels = unlisted_levels.iter().map(|&level| &labels[level]);
    if let Some(variant) = unlisted_labels.clone().find(is_variant) {
        return Err(create_variant_error(name, variant, event).remedy(format!(
            "Spell them alike, or write the outcome as {} %in% c(\"{event}\", \"{variant}\")",
            source.expression
        )));
    }
    let is_sole_alternative = labels.len() == 2 && resolver.coding.censor.is_empty();
    if is_sole_alternative && !is_unknown_code(&labels[last_level], event) {
        return Ok(());
    }
    let problem = format!(
        "the event is `{event}`, but the meaning of {} is not known",
        format_label_list(&Vec::from_iter(unlisted_labels.cloned()))
    );
    let remedy = message!(
        "List the values that mean censored or no event with {}, and declare each that means \
         unknown with {}",
        OptionName::Censor,
        OptionName::Missing.with_value(format!("{name}=VALUE"))
    );
    let first_index = groups.codes().iter().position(|&code| code as usize == last_level);
    let row = resolver.rows.to_frame_row(first_index.unwrap_or_default());
    Err(Error::data(problem).in_column(name).at_row(row).remedy(remedy))
}

/// The level that `coding.event` names, or else the only one that is not censored.
fn find_event_level(
    coding: &Coding,
    source: &EvaluatedExpr,
    labels: &[String],
    is_censored: &[bool],
) -> Result<usize> {
    let name = &source.name;
    let remedy = message!("Give {} one of {}", OptionName::Event, format_label_list(labels));
    let create_error = |problem: Message| Error::data(problem).in_column(name).remedy(&remedy);
    let Some(event) = &coding.event else {
        return match Vec::from_iter((0..labels.len()).filter(|&level| !is_censored[level]))[..] {
            [level] => Ok(level),
            _ => Err(create_error(message!(
                "{} does not leave exactly one value as the event",
                OptionName::Censor
            ))),
        };
    };
    match LevelIndex::new(labels).find(source.column.resolve_label(event)) {
        None => Err(create_error(message!("the event `{event}` never occurs in the rows used"))),
        Some(level) if is_censored[level] => Err(Error::option(message!(
            "{} and {} both list `{event}`",
            OptionName::Event,
            OptionName::Censor
        ))
        .in_column(name)
        .remedy("Remove it from one of them")),
        Some(level) => Ok(level),
    }
}

/// Whether `label`, the only value other than `event`, means unknown. If `event` ends in `+`, then
/// `-` is a negative test result.
fn is_unknown_code(label: &str, event: &str) -> bool {
    let is_code = parse_number(label)
        .is_some_and(|value| ![-1.0, 7.0, 8.0].contains(&value) && is_numeric_code(value));
    is_code || (is_unknown_marker(label) && !(label == "-" && event.ends_with('+')))
}

/// Rejects a label such as `Unknown` that would count as no event in a comparison, or as a rank.
pub(crate) fn check_unknown_labels(
    rows: &RowSelection,
    source: &EvaluatedExpr,
    frame: &Frame,
) -> Result<()> {
    for name in source.expression.variables() {
        let Some(text) = frame.column(&name)?.as_text() else { continue };
        let has_plus = text.labels().iter().any(|label| label.ends_with('+'));
        // In a column with many labels, such as diagnosis codes, `9` is an ordinary label.
        let has_few_labels = text.labels().len() <= 5;
        let is_undeclared_unknown = |label: &String| {
            is_unknown_code(label, if has_plus { "+" } else { "" })
                && (parse_number(label).is_none() || has_few_labels)
                && !source.expression.node().has_text_literal(label)
                && !frame.kept_values().contains(&(name.clone(), label.clone()))
        };
        let is_unknown: Vec<bool> = text.labels().iter().map(is_undeclared_unknown).collect();
        let mut used_rows = (0..rows.used_count()).map(|index| rows.to_frame_row(index));
        let has_unknown = |&row: &usize| is_unknown.get(text.codes()[row] as usize) == Some(&true);
        if let Some(row) = used_rows.find(has_unknown) {
            let label = text.get(row).unwrap_or_default();
            return Err(Error::data(format!("`{label}` would count as a known outcome"))
                .in_column(&name)
                .at_row(row)
                .remedy(message!(
                    "If it means unknown, use {}. Otherwise use {}",
                    OptionName::Missing.with_value(format!("{name}={label}")),
                    OptionName::KeepValue.with_value(format!("{name}={label}"))
                )));
        }
    }
    Ok(())
}

/// Uses `source` as the indicator, if its values are 0/1 or true/false.
fn encode_indicator(resolver: &mut LevelResolver, source: &EvaluatedExpr) -> Result<EncodedEvent> {
    let name = &source.name;
    let is_binary = |x: f64| (x == 0.0) | (x == 1.0);
    let values = source.column.values().map(|values| resolver.rows.select_values(values));
    if let Some(values) = values.as_ref().filter(|values| {
        values.iter().fold(true, |are_all_binary, &x| are_all_binary & is_binary(x))
    }) {
        let event = source.column.format_value(1.0);
        let description = match source.column {
            Column::Flags(_) if source.is_computed() => name.clone(),
            _ => format!("{name} = {event}"),
        };
        return Ok(EncodedEvent {
            indicators: values.clone(),
            description,
            label: event,
            causes: None,
        });
    }
    let invalid_index = values.and_then(|values| values.iter().position(|&x| !is_binary(x)));
    let row = resolver.rows.to_frame_row(invalid_index.unwrap_or_default());
    let value = source.column.show(row).unwrap_or_default();
    let labels =
        format_label_list(resolver.resolve_levels(source, LevelUsage::Status)?.groups.labels());
    let is_binary_label = matches!(source.column, Column::Text(_))
        && (parse_number(&value).is_some_and(is_binary) || crate::parse_flag(&value).is_some());
    let reason =
        if is_binary_label { "is stored as text or as a category" } else { "is not 0 or 1" };
    Err(Error::data(format!("`{value}` {reason}, so the event is not known"))
        .in_column(name)
        .at_row(row)
        .remedy(message!("Specify with {} which of {labels} is the event", OptionName::Event)))
}

/// Rejects a `status` whose name indicates censoring or survival, unless `coding` declares the
/// event. Such a column is coded both ways in practice.
pub(crate) fn check_status_name(coding: &Coding, status: &EvaluatedExpr) -> Result<()> {
    let is_declared = coding.event.is_some() || !coding.censor.is_empty();
    match status.expression.node().as_numeric_column() {
        Some(name) if !is_declared && is_non_event_name(name) => {
            let [zero, one] = [0.0, 1.0].map(|value| status.column.format_value(value));
            Err(Error::data("the column name indicates censoring or survival, not the event")
                .in_column(name)
                .remedy(message!(
                    "Name the event: {} if {one} means censored or alive, as in CDISC data, or \
                     else {}",
                    OptionName::Event.with_value(zero),
                    OptionName::Event.with_value(&one)
                )))
        }
        _ => Ok(()),
    }
}

fn is_non_event_name(name: &str) -> bool {
    const NON_EVENT_STEMS: [&str; 11] = [
        "cnsr",
        "censor",
        "censur",
        "zensi",
        "zensur",
        "alive",
        "living",
        "survived",
        "survivor",
        "surviving",
        "free",
    ];
    const EVENT_STEMS: [&str; 5] = ["event", "death", "dead", "died", "fail"];
    let name = name.to_lowercase();
    let iter_words = || name.split(|c: char| !c.is_alphabetic());
    let contains_any = |stems: &[&str]| stems.iter().any(|stem| name.contains(stem));
    // `uncensored` marks the event, and `relapse_free_survival_event` names the endpoint.
    let is_negated = contains_any(&["uncens", "notcens", "not_cens"]);
    let names_event = iter_words().next_back().is_some_and(|word| {
        EVENT_STEMS.iter().any(|stem| word.ends_with(stem)) && !contains_any(&NON_EVENT_STEMS[..6])
    });
    let has_short_form = iter_words().any(|word| {
        word.ends_with("cens")
            || (word.starts_with("cens") && !word.starts_with("census"))
            || matches!(
                word,
                "cen" | "csr" | "surv" | "survive" | "survives" | "survival" | "lived"
            )
    });
    !is_negated && !names_event && (contains_any(&NON_EVENT_STEMS) || has_short_form)
}

/// Rejects an outcome in which every used row is an event, if rows were dropped for a blank status
/// or a blank `time`. That is the pattern of a flag or a date that is filled in only for events.
pub(crate) fn check_non_events_remain(
    rows: &RowSelection,
    indicators: &Values,
    status: &EvaluatedExpr,
    time: Option<&EvaluatedExpr>,
) -> Result<()> {
    if rows.missing_counts.is_empty() || indicators.contains(&0.0) {
        return Ok(());
    }
    reject_blank_non_events(rows, status.column.show(rows.to_frame_row(0)), status, time)
}

/// As [`check_non_events_remain`], where every used row is known to have the status `event`.
pub(crate) fn reject_blank_non_events(
    rows: &RowSelection,
    event: Option<String>,
    status: &EvaluatedExpr,
    time: Option<&EvaluatedExpr>,
) -> Result<()> {
    let find_blank_row = |source: &EvaluatedExpr| {
        let mut first_row = None;
        source.column.for_each_missing(|row| {
            if first_row.is_none()
                && rows.get_status(row) == RowStatus::Incomplete
                && status.column.show(row) != event
            {
                first_row = Some(row);
            }
        });
        first_row
    };
    let create_error = |source: &EvaluatedExpr, row: usize| {
        let problem = "the value is blank, and dropping the blank rows would leave only events";
        Error::data(problem).in_column(&source.name).at_row(row)
    };
    if let Some(row) = find_blank_row(status) {
        let variables = status.expression.variables();
        let column = variables.first().map_or_else(|| status.expression.clone(), Expr::column);
        return Err(create_error(status, row).remedy(message!(
            "If blank means no event, write the outcome as !is.na({column}). If it means unknown, \
             use {}",
            OptionName::Filter.with_value(format!("!is.na({column})"))
        )));
    }
    match time.and_then(|time| Some((time, find_blank_row(time)?))) {
        Some((time, row)) => Err(create_error(time, row).remedy(
            "Give each censored row its time of last contact, as in ifelse(is.na(death_date), \
             last_seen, death_date)",
        )),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::is_non_event_name;

    #[test]
    fn classifies_status_names() {
        let non_event_names = "CNSR OSCNSR isCensored alive os_cens CENSOR1 pfs.cens survived \
                               surviving event_free still_alive Survival event_censored censflag";
        for name in non_event_names.split_whitespace() {
            assert!(is_non_event_name(name), "{name}");
        }
        let event_names = "status died event census_death licensed uncensored fstat \
                           relapse_free_survival_event survival_event";
        for name in event_names.split_whitespace() {
            assert!(!is_non_event_name(name), "{name}");
        }
    }
}
