//! Labels of columns and levels, in each layout of table and figure.

use clinfit_core::{
    Report, Table,
    report::{Axis, Figure, Format, Layer, Mark, Panel},
    row,
};
use clinfit_report::{LabelProblem, Variable, apply_labels, relabel, svg};

fn create_variables() -> Vec<Variable> {
    let variables: [(&str, &[&str]); 5] = [
        ("arm", &["0", "1"]),
        ("sex", &["0", "1"]),
        ("race", &["Black, non-Hispanic", "N", "White"]),
        ("age", &[]),
        ("score", &[]),
    ];
    let create_variable = |(name, levels): (&str, &[&str])| Variable {
        name: name.to_owned(),
        label: None,
        levels: levels.iter().map(|&level| level.to_owned()).collect(),
    };
    variables.map(create_variable).into()
}

fn create_labels(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(name, label)| (name.to_owned(), label.to_owned())).collect()
}

fn create_table(title: &str, field_key: &str, cells: &[&str]) -> Table {
    let mut table = Table::new("effects", title).field(field_key, "", Format::Label);
    for &cell in cells {
        table.push(row![cell]);
    }
    table
}

/// The headings of `table` and the cells of its first column after labelling, with the problems.
fn label_table(
    table: Table,
    pairs: &[(&str, &str)],
) -> (Vec<String>, Vec<String>, Vec<LabelProblem>) {
    let mut report = Report { tables: vec![table], ..Report::default() };
    let labels = create_labels(pairs);
    let problems = apply_labels(&mut report, &labels, &create_variables());
    let table = &report.tables[0];
    let headings = table.fields.iter().filter_map(|field| field.heading.clone()).collect();
    let cells = table.format_columns(&table.rows).swap_remove(0).1;
    (headings, cells, problems.into_iter().map(|(_, problem)| problem).collect())
}

#[test]
fn scoped_label_renames_only_its_own_column() {
    let table = create_table("", "label", &["arm", "  0", "  1", "sex, n (%)", "  0", "  1"]);
    let (_, cells, problems) = label_table(table, &[("sex=1", "Male"), ("sex", "Sex")]);
    assert_eq!(cells, ["arm", "  0", "  1", "Sex, n (%)", "  0", "  Male"]);
    assert_eq!(problems, []);
}

#[test]
fn level_of_several_columns_is_renamed_in_none() {
    let original = ["arm", "  1", "sex", "  1"];
    let (_, cells, problems) = label_table(create_table("", "label", &original), &[("1", "Male")]);
    assert_eq!(cells, original);
    assert_eq!(problems, [LabelProblem::Ambiguous(vec!["arm".into(), "sex".into()])]);

    let (_, cells, problems) =
        label_table(create_table("", "label", &original[2..]), &[("1", "Male")]);
    assert_eq!((cells, problems), (vec!["sex".to_owned(), "  Male".to_owned()], vec![]));
}

#[test]
fn labels_reach_coefficients_conditions_and_subgroups() {
    let cases = [
        ("sex[1]:age", "Sex[Male]:Age"),
        ("age, per 1, where sex = 1 and arm = 1", "Age, per 1, where Sex = Male and arm = 1"),
        ("sex=1", "Sex=Male"),
        ("race=Black, non-Hispanic", "race=Black"),
        ("log(age)", "log(Age)"),
        ("age_group", "age_group"),
    ];
    let labels =
        [("sex", "Sex"), ("sex=1", "Male"), ("age", "Age"), ("race=Black, non-Hispanic", "Black")];
    let (_, cells, problems) =
        label_table(create_table("", "term", &cases.map(|case| case.0)), &labels);
    assert_eq!(cells, cases.map(|case| case.1));
    assert_eq!(problems, []);
}

#[test]
fn label_is_not_labelled_again() {
    let table = create_table("", "label", &["age", "score"]);
    assert_eq!(label_table(table, &[("age", "score"), ("score", "age")]).1, ["score", "age"]);
}

#[test]
fn contrast_takes_the_column_that_its_title_names() {
    let labels = [("arm=1", "Drug"), ("arm=0", "Placebo"), ("sex=1", "Male")];
    let table = create_table("Contrasts of arm", "label", &["1 vs 0, where sex = 1"]);
    assert_eq!(label_table(table, &labels).1, ["Drug vs Placebo, where sex = Male"]);

    let (_, cells, problems) =
        label_table(create_table("Contrasts", "label", &["1 vs 0"]), &labels[2..]);
    assert_eq!(cells, ["1 vs 0"]);
    assert_eq!(problems, [LabelProblem::UnknownColumn("effects".into())]);
}

#[test]
fn qualifier_is_not_read_as_a_level_of_the_contrast() {
    let cells = ["risk_ratio: 1 vs 0 at 1", "1 vs 0: 1 vs 0 at sex=1", "1 for 0"];
    let table = create_table("Marginal effects of arm", "label", &cells);
    let expected = ["risk_ratio: B vs A at 1", "1 vs 0: B vs A at sex=1", "B for 0"];
    assert_eq!(label_table(table, &[("arm=0", "A"), ("arm=1", "B")]).1, expected);
}

#[test]
fn title_changes_only_where_it_names_a_column() {
    let labels = create_labels(&[("arm", "Arm"), ("arm=1", "Drug"), ("age", "Age")]);
    for (title, expected) in [
        ("Subgroups: arm 1 vs 0", "Subgroups: Arm Drug vs 0"),
        ("Contrasts of age", "Contrasts of Age"),
        ("Mean age of each arm, with limits", "Mean age of each arm, with limits"),
    ] {
        let mut report = Report::new(title);
        apply_labels(&mut report, &labels, &create_variables());
        assert_eq!(report.title, expected);
    }
}

#[test]
fn headings_are_labelled_only_if_several_are_levels() {
    let build_table = |headings: &[&str]| {
        headings
            .iter()
            .fold(Table::new("t", "").field("label", "", Format::Label), |table, heading| {
                table.field(heading, heading, Format::Plain)
            })
    };
    let labels = [("race=White", "W"), ("race=N", "Native"), ("score", "Risk")];
    assert_eq!(label_table(build_table(&["N", "score"]), &labels).0, ["", "N", "score"]);
    assert_eq!(
        label_table(build_table(&["N (N=3)", "White (N=5)"]), &labels).0,
        ["", "Native (N=3)", "W (N=5)"]
    );
}

#[test]
fn name_of_a_test_is_not_a_column() {
    let (_, cells, problems) =
        label_table(create_table("", "test", &["score"]), &[("score", "Risk")]);
    assert_eq!((cells, problems), (vec!["score".to_owned()], vec![LabelProblem::NotFound]));
}

#[test]
fn relabel_keeps_names_for_programs() {
    let mut groups = Table::new("groups", "Groups").field("group", "sex", Format::Label);
    groups.push(row!["1"]);
    let layer = Layer::new(Mark::Step, vec![0.0], vec![1.0]).label("sex = 1");
    let panel = Panel::new(Axis::new("time"), Axis::survival("Survival"), vec![layer]);
    let figures = vec![Figure::from_panels("survival", "", vec![panel])];
    let mut report = Report { tables: vec![groups], figures, ..Report::new("Curves, by sex") };
    let expected_json = serde_json::to_value(&report).unwrap();
    let labels =
        create_labels(&[("1", "Male"), ("time", "Days"), ("Survival", "Alive"), ("x", "y")]);
    assert_eq!(relabel(&mut report, &labels), ["x"]);
    assert_eq!(serde_json::to_value(&report).unwrap(), expected_json);
    assert!(report.to_string().contains("\nMale\n"));
    for text in [">Male<", ">Days<", ">Alive<"] {
        assert!(svg(&report.figures[0]).contains(text), "{text}");
    }
}
