//! Keyword arguments make the same requests as flags, and messages can name them.

use clinfit::core::{OptionHint, OptionName};
use clinfit_cli::{
    keywords::{Invocation, OptionValue, format_keyword, list_commands},
    parse_request,
};

#[test]
fn keywords_give_the_request_of_the_command_line() {
    let text = |text: &str| OptionValue::Text(text.to_owned());
    let create_mapping = |key, value| OptionValue::Mapping(vec![(text(key), value)]);
    let arguments = [
        ("formula", text("Surv(time, status) ~ rx")),
        ("data", text("example:colon")),
        ("levels", create_mapping("rx", OptionValue::List(vec![text("a,b"), text("-c")]))),
        ("times", OptionValue::List(vec![OptionValue::Number(0.1 + 0.2), OptionValue::Integer(7)])),
        ("missing", create_mapping("age", OptionValue::Integer(-99))),
        ("crude", OptionValue::Flag(true)),
        ("firth", OptionValue::Flag(false)),
    ];
    let arguments = arguments.map(|(keyword, value)| (keyword.to_owned(), value));
    let expected = parse_request(
        [
            "clinfit",
            "cox",
            "example:colon",
            "Surv(time, status) ~ rx",
            r#"--levels=rx="a,b",-c"#,
            "--times=0.30000000000000004,7",
            "--missing=age=-99",
            "--crude",
        ]
        .map(Into::into),
    );
    assert_eq!(Invocation::new("cox", arguments.into()).unwrap().request, expected.unwrap());
}

#[test]
fn every_hint_names_a_keyword() {
    let parameters = Vec::from_iter(list_commands().iter().flat_map(|command| &command.parameters));
    for &name in OptionName::ALL {
        let text = format_keyword(&OptionHint { name, value: None });
        let (keyword, _) = text.trim_matches('`').split_once('=').unwrap();
        assert!(parameters.iter().any(|parameter| parameter.keyword == keyword), "{text}");
    }
}

#[test]
fn hint_values_are_python_literals() {
    let cases = [
        (OptionName::Ties, "efron", r#"ties="efron""#),
        (OptionName::Lambda, "0.5", "lambda_=0.5"),
        (OptionName::Event, "2", "event=2"),
        (OptionName::Event, "007", r#"event="007""#),
        (OptionName::Quantiles, "0.25,0.5", "quantiles=[0.25, 0.5]"),
        (OptionName::Missing, "age=-99", r#"missing={"age": -99}"#),
        (OptionName::Missing, "<=5", r#"missing="<=5""#),
        (OptionName::Levels, "grade=...", r#"levels={"grade": [...]}"#),
        (OptionName::Keep, "rcs(age, 4)", r#"keep="rcs(age, 4)""#),
    ];
    for (name, value, expected) in cases {
        assert_eq!(format_keyword(&name.with_value(value)), expected);
    }
}
