//! Visits each text of a report, and determines the column of the levels that it shows alone.

use clinfit_core::{
    Report, Table,
    report::{Audience, Figure, Forest, ForestRow, Format, Plot, Value},
};

use super::{
    baseline_table::{BASELINE_TABLE_KEY, rewrite_baseline_table},
    rewriter::{Expected, Rewriter},
    vocabulary::{as_text, find_word},
};
use crate::indentation::split_indentation;

/// The tables that show the file's own names and values.
const VERBATIM_TABLE_KEYS: [&str; 2] = ["columns", "data"];
/// The fields whose cells are the program's own words, which could equal a column's name.
const VERBATIM_FIELD_KEYS: [&str; 7] =
    ["test", "action", "note", "distribution", "prior", "knots", "statistic"];
/// The fields in which a level alone is a category or cause of the response.
const RESPONSE_FIELD_KEYS: [&str; 3] = ["term", "category", "cause"];
/// The figure whose legend has the categories of the response.
const CATEGORY_FIGURE_KEY: &str = "probabilities";

pub(super) fn rewrite_report(report: &mut Report, rewriter: &mut Rewriter) {
    rewrite_title(&mut report.title, rewriter);
    for table in &mut report.tables {
        if table.key == BASELINE_TABLE_KEY {
            rewrite_baseline_table(table, rewriter);
        } else if table.audience != Audience::Program && !VERBATIM_TABLE_KEYS.contains(&&*table.key)
        {
            rewrite_table(table, rewriter);
        }
    }
    for figure in &mut report.figures {
        rewrite_figure(figure, rewriter);
    }
}

/// Rewrites a title, which is prose. Only its end can change: `by NAME`, `of NAME`, or
/// `NAME B vs A`.
fn rewrite_title(title: &mut String, rewriter: &mut Rewriter) {
    if rewriter.replace_literal(title) {
        return;
    }
    if let Some((name, offset)) = find_comparison(title, rewriter) {
        let mut comparison = title.split_off(offset + name.len());
        rewriter.rewrite_text(&mut comparison, Some(name), Expected::Level);
        title.replace_range(offset.., &(rewriter.substitute_name(name) + &comparison));
    } else if let Some(name) = rewriter.vocabulary.find_subject(title).map(str::to_owned) {
        title.replace_range(title.len() - name.len().., &rewriter.substitute_name(&name));
    }
}

/// The factor in a `title` that has `NAME B vs A`, and the offset of its name.
fn find_comparison<'a>(title: &str, rewriter: &Rewriter<'a>) -> Option<(&'a str, usize)> {
    rewriter.vocabulary.iter_factors().find_map(|name| {
        let offset = find_word(title, name)?;
        let levels = rewriter.find_levels(title[offset + name.len()..].strip_prefix(' ')?, name);
        (levels.len() == 2).then_some((name, offset))
    })
}

/// Whether `level` is a number or a boolean, which many columns are likely to share.
fn is_code(level: &str) -> bool {
    level.parse::<f64>().is_ok() || ["true", "false", "yes", "no"].contains(&&*level.to_lowercase())
}

/// The factors that satisfy `is_candidate` and whose levels start the most of `texts`, if that is
/// at least `min_count` of them.
fn list_best_factors<'a>(
    texts: &[&str],
    min_count: usize,
    is_candidate: impl Fn(&str) -> bool,
    rewriter: &Rewriter<'a>,
) -> Vec<&'a str> {
    let count_matches =
        |name| texts.iter().filter(|text| !rewriter.find_levels(text, name).is_empty()).count();
    let candidates = rewriter.vocabulary.iter_factors().filter(|name| is_candidate(name));
    let counts = Vec::from_iter(candidates.map(|name| (name, count_matches(name))));
    let max_count = counts.iter().map(|&(_, count)| count).fold(min_count.max(1), usize::max);
    counts.into_iter().filter(|&(_, count)| count == max_count).map(|(name, _)| name).collect()
}

fn find_response<'a>(texts: &[&str], rewriter: &Rewriter<'a>) -> Option<&'a str> {
    match list_best_factors(texts, 1, |name| rewriter.vocabulary.is_response(name), rewriter)[..] {
        [name] => Some(name),
        _ => None,
    }
}

/// The factor whose levels are shown by at least `min_count` of `texts`, which belong to the table or
/// figure with `key` and `title`. If that is not certain, the candidates are recorded as unattributed.
fn infer_factor<'a>(
    texts: &[&str],
    min_count: usize,
    (key, title): (&str, &str),
    rewriter: &mut Rewriter<'a>,
) -> Option<&'a str> {
    let vocabulary = rewriter.vocabulary;
    let candidates =
        list_best_factors(texts, min_count, |name| !vocabulary.is_response(name), rewriter);
    let criteria: [&dyn Fn(&str) -> bool; 3] = [
        &|name| find_word(title, name).is_some(),
        &|name| Some(name) == vocabulary.grouping.as_deref(),
        &|name| vocabulary.subjects.contains(name),
    ];
    for is_preferred in criteria {
        let mut preferred = candidates.iter().filter(|name| is_preferred(name));
        if let (Some(&name), None) = (preferred.next(), preferred.next()) {
            return Some(name);
        }
    }
    for &name in &candidates {
        let matches = Vec::from_iter(texts.iter().map(|text| rewriter.find_levels(text, name)));
        // Codes alone could as well be the numbers of rows or of clusters.
        let is_distinctive =
            |levels: &Vec<&str>| levels.len() > 1 || !levels.iter().all(|level| is_code(level));
        if candidates.len() == 1 && matches.iter().any(is_distinctive) {
            return Some(name);
        }
        if candidates.len() > 1 {
            for level in matches.into_iter().flatten() {
                rewriter
                    .unattributed_levels
                    .insert((name.to_owned(), level.to_owned()), key.to_owned());
            }
        }
    }
    None
}

/// The column whose levels the field at `index` shows alone, apart from any nested rows.
fn find_field_factor(table: &Table, index: usize, rewriter: &mut Rewriter) -> Option<String> {
    let vocabulary = rewriter.vocabulary;
    let field = &table.fields[index];
    if let Some(heading) = field.heading.as_ref().filter(|heading| vocabulary.has_variable(heading))
    {
        return Some(heading.clone());
    }
    if field.key == "group" && vocabulary.grouping.is_some() {
        return vocabulary.grouping.clone();
    }
    let cells = table.rows.iter().filter_map(|row| as_text(&row[index]));
    let texts = Vec::from_iter(cells.filter(|text| !text.starts_with(' ')));
    if table.key == "journal" || RESPONSE_FIELD_KEYS.contains(&&*field.key) {
        return find_response(&texts, rewriter).map(str::to_owned);
    }
    if let Some(name) = vocabulary.find_subject(&table.title) {
        return Some(name.to_owned());
    }
    let texts =
        Vec::from_iter(texts.into_iter().filter(|text| rewriter.match_variable(text).is_none()));
    infer_factor(&texts, texts.len().div_ceil(2), (&table.key, &table.title), rewriter)
        .map(str::to_owned)
}

fn rewrite_table(table: &mut Table, rewriter: &mut Rewriter) {
    let vocabulary = rewriter.vocabulary;
    // Factors are determined from the original text, which rewriting replaces.
    let original = table.clone();
    for (index, field) in original.fields.iter().enumerate() {
        if field.heading.is_none()
            || field.format != Format::Label
            || VERBATIM_FIELD_KEYS.contains(&&*field.key)
        {
            continue;
        }
        let field_factor = find_field_factor(&original, index, rewriter);
        // The variable of the latest row at each depth of nesting.
        let mut parents: Vec<Option<&str>> = Vec::new();
        for (original_row, row) in original.rows.iter().zip(table.rows.iter_mut()) {
            let (Some(original_text), Value::Text(text)) =
                (as_text(&original_row[index]), &mut row[index])
            else {
                continue;
            };
            let (label, depth) = split_indentation(original_text);
            parents.resize(depth, None);
            let sibling = original_row
                .iter()
                .filter_map(as_text)
                .find(|name| vocabulary.has_level(name, label));
            let factor = match parents.last() {
                Some(&parent) => parent.or(sibling),
                None => sibling.or(field_factor.as_deref()),
            };
            rewriter.rewrite_text(text, factor, Expected::Level);
            parents.push(rewriter.match_variable(label));
        }
    }

    // A heading such as `N` can equal a level by chance, so two must be levels of one factor.
    let headings =
        Vec::from_iter(original.fields.iter().filter_map(|field| field.heading.as_deref()));
    let heading_factor = infer_factor(&headings, 2, (&original.key, &original.title), rewriter);
    for field in &mut table.fields {
        let Some(heading) = &mut field.heading else { continue };
        let factor = heading_factor.filter(|name| !rewriter.find_levels(heading, name).is_empty());
        let expected = match factor {
            Some(_) => Expected::Level,
            None if field.format == Format::Label && vocabulary.has_variable(heading) => {
                Expected::Name
            }
            None => Expected::Assignment,
        };
        if !rewriter.replace_literal(heading) {
            rewriter.rewrite_text(heading, factor, expected);
        }
    }
    rewrite_title(&mut table.title, rewriter);
}

fn rewrite_figure(figure: &mut Figure, rewriter: &mut Rewriter) {
    let vocabulary = rewriter.vocabulary;
    let grouping = vocabulary.find_grouping(&figure.title).or(vocabulary.grouping.as_deref());
    match &mut figure.plot {
        Plot::Panels(panels) => {
            for panel in panels {
                for text in [&mut panel.title, &mut panel.x.label, &mut panel.y.label] {
                    rewriter.rewrite_text(text, None, Expected::Name);
                }
                let entries =
                    Vec::from_iter(panel.layers.iter().filter_map(|layer| layer.label.as_deref()));
                let factor = grouping.or_else(|| {
                    let source = (&*figure.key, &*figure.title);
                    match &*figure.key {
                        CATEGORY_FIGURE_KEY => find_response(&entries, rewriter),
                        _ => infer_factor(&entries, entries.len().max(2), source, rewriter),
                    }
                });
                let entries = panel.layers.iter_mut().filter_map(|layer| layer.label.as_mut());
                let rows = panel.at_risk.iter_mut().flat_map(|table| &mut table.rows);
                for text in entries.chain(rows.map(|(label, _)| label)) {
                    rewriter.rewrite_legend_entry(text, factor);
                }
                for line in &mut panel.annotation {
                    rewriter.rewrite_text(line, factor, Expected::Level);
                }
            }
        }
        Plot::Forest(forest) => {
            let arm = find_comparison(&figure.title, rewriter).map(|(name, _)| name);
            let columns = forest.layout.leading_columns.iter_mut();
            for heading in columns.filter_map(|column| column.heading.first_mut()) {
                rewriter.rewrite_text(heading, arm, Expected::Level);
            }
            rewrite_forest(forest, rewriter);
        }
    }
    rewrite_title(&mut figure.title, rewriter);
}

fn rewrite_forest(forest: &mut Forest, rewriter: &mut Rewriter) {
    rewriter.replace_literal(&mut forest.label);
    let mut parent = None;
    for row in &mut forest.rows {
        match row {
            ForestRow::Heading(label) => {
                parent = rewriter.match_variable(label).map(str::to_owned);
                let response = find_response(&[label], rewriter).filter(|_| parent.is_none());
                rewriter.rewrite_text(label, response, Expected::Level);
            }
            ForestRow::Reference(label) | ForestRow::Ratio { label, nested: true, .. } => {
                rewriter.rewrite_text(label, parent.as_deref(), Expected::Level);
            }
            ForestRow::Ratio { label, nested: false, .. } => {
                rewriter.rewrite_text(label, None, Expected::Name);
            }
        }
    }
}
