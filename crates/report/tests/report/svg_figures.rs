//! The geometry and well-formedness of SVG figures.
use clinfit_core::report::{
    Axis, Figure, Forest, ForestRow, Layer, Mark, Panel, Plot, RiskTable, Scale,
};
use clinfit_report::svg;
use clinfit_testing::{assert_all_close_by, assert_close_absolute};
use roxmltree::Document;

use crate::{MARKUP_SAMPLES, samples};

const FIRST_COLOUR: &str = "#0072b2";

fn render_layer(x: Axis, y: Axis, layer: Layer) -> String {
    svg(&Figure::from_panels("f", "f", vec![Panel::new(x, y, vec![layer])]))
}

/// The vertices of the first path whose `attribute` equals `value`.
fn parse_path_vertices(source: &str, attribute: &str, value: &str) -> Vec<(f64, f64)> {
    let document = Document::parse(source).unwrap();
    let path = document.descendants().find(|node| node.attribute(attribute) == Some(value));
    let data = path.unwrap().attribute("d").unwrap();
    let mut position = (0.0, 0.0);
    let commands = data.matches(char::is_alphabetic).zip(data.split(char::is_alphabetic).skip(1));
    let parse_vertex = |(command, numbers): (&str, &str)| {
        let numbers: Vec<f64> = numbers.split(' ').map(|number| number.parse().unwrap()).collect();
        position = match command {
            "H" => (numbers[0], position.1),
            "V" => (position.0, numbers[0]),
            _ => (numbers[0], numbers[1]),
        };
        position
    };
    commands.map(parse_vertex).collect()
}

/// The centre of the last text element with `content`. For a tick label, it is the tick's position.
fn find_text_position(source: &str, content: &str) -> (f64, f64) {
    let document = Document::parse(source).unwrap();
    let label = document
        .descendants()
        .rfind(|node| node.has_tag_name("text") && node.text() == Some(content));
    let [x, y] = ["x", "y"].map(|name| label.unwrap().attribute(name).unwrap().parse::<f64>());
    (x.unwrap(), y.unwrap() - 4.55)
}

#[track_caller]
fn assert_points_close(actual: &[(f64, f64)], expected: &[(f64, f64)]) {
    assert_all_close_by(actual, expected, |a, b| (a.0 - b.0).hypot(a.1 - b.1) < 0.2);
}

#[test]
fn steps_and_bands_pass_through_their_ticks() {
    let layer = Layer::new(Mark::Step, vec![10.0, 100.0, 1000.0], vec![0.8, 0.4, f64::NAN])
        .band(vec![0.6, 0.2, f64::NAN], vec![1.0, 0.6, f64::NAN]);
    let source = render_layer(Axis::log(""), Axis::probability(""), layer);
    let find_tick_positions = |pairs: &str| -> Vec<_> {
        let pairs = pairs.split(' ').map(|pair| pair.split_once(',').unwrap());
        pairs
            .map(|(x, y)| (find_text_position(&source, x).0, find_text_position(&source, y).1))
            .collect()
    };
    let line = find_tick_positions("10,0.8 100,0.8 100,0.4 1000,0.4");
    assert_points_close(&parse_path_vertices(&source, "stroke", FIRST_COLOUR), &line);
    assert_close_absolute(line[1].0 - line[0].0, line[3].0 - line[2].0, 0.2);
    let band =
        find_tick_positions("10,1.0 100,1.0 100,0.6 1000,0.6 1000,0.2 100,0.2 100,0.6 10,0.6");
    assert_points_close(&parse_path_vertices(&source, "fill", FIRST_COLOUR), &band);
}

#[test]
fn forest_interval_matches_printed_limits() {
    let row =
        ForestRow::Ratio { label: "a".into(), nested: false, ratio: 2.0, low: 0.5, high: 5.0 };
    let plot = Plot::Forest(Forest::new("HR", vec![row]));
    let source = svg(&Figure { key: "f".into(), title: "f".into(), plot });
    let y = find_text_position(&source, "2.00 (0.50 to 5.00)").1;
    let endpoints = ["0.5", "5"].map(|tick| (find_text_position(&source, tick).0, y));
    assert_points_close(&parse_path_vertices(&source, "stroke-width", "1.2"), &endpoints);
}

#[test]
fn probability_axes_have_equal_length() {
    let diagonal = Layer::new(Mark::Line, vec![0.0, 1.0], vec![0.0, 1.0]);
    let source = render_layer(Axis::probability(""), Axis::probability(""), diagonal);
    let endpoints = parse_path_vertices(&source, "stroke", FIRST_COLOUR);
    assert_eq!(endpoints[1].0 - endpoints[0].0, endpoints[0].1 - endpoints[1].1);
}

#[test]
fn decimation_preserves_extremes() {
    let mut random = samples::create_uniform_generator();
    let x: Vec<_> = (0..200_000).map(f64::from).collect();
    let mut y: Vec<_> = x.iter().map(|_| random()).collect();
    y[1234] = 10.0;
    y[99_999] = -4.0;
    for mark in [Mark::Line, Mark::Step, Mark::Points, Mark::Ticks] {
        let source =
            render_layer(Axis::new(""), Axis::new(""), Layer::new(mark, x.clone(), y.clone()));
        assert!(source.len() < 80_000, "{mark:?} takes {} bytes", source.len());
        let heights =
            parse_path_vertices(&source, "stroke", FIRST_COLOUR).into_iter().map(|(_, y)| y);
        let (top, bottom) = heights.fold((1e9, 0.0), |(a, b), y| (y.min(a), y.max(b)));
        let half_height = if mark == Mark::Ticks { 4.0 } else { 0.0 };
        assert!((top + half_height - find_text_position(&source, "10").1).abs() < 0.8, "{mark:?}");
        assert!(
            (bottom - half_height - find_text_position(&source, "−4").1).abs() < 0.8,
            "{mark:?}"
        );
    }
}

#[test]
fn guide_labels_are_ordered_and_disjoint() {
    let create_axis = |name: &str| {
        Axis::probability("")
            .with_reference_line(0.51, format!("{name}2"))
            .with_reference_line(0.5, format!("{name}1"))
    };
    let source = render_layer(
        create_axis("across"),
        create_axis("up"),
        Layer::new(Mark::Line, vec![], vec![]),
    );
    assert!(
        find_text_position(&source, "across2").0 - find_text_position(&source, "across1").0 > 50.0
    );
    assert!(find_text_position(&source, "up1").1 - find_text_position(&source, "up2").1 > 13.0);
}

#[test]
fn escapes_user_text() {
    for text in MARKUP_SAMPLES.into_iter().chain(["\0\u{1b}\u{ffff}"]) {
        for figure in samples::build_report(text).figures {
            let source = svg(&figure);
            let document = Document::parse(&source).unwrap();
            let allowed_tags = ["", "svg", "title", "rect", "path", "text", "clipPath", "g"];
            assert!(
                document.descendants().all(|node| allowed_tags.contains(&node.tag_name().name()))
            );
            let has_text = document
                .descendants()
                .any(|node| node.has_tag_name("text") && node.text() == Some(text));
            assert!(has_text || text.starts_with('\0'), "{text}");
        }
    }
}

#[track_caller]
fn assert_valid_svg(figure: &Figure) {
    let source = svg(figure);
    let document = Document::parse(&source).unwrap();
    let mut values = document.descendants().flat_map(|node| node.attributes()).map(|a| a.value());
    assert!(values.all(|value| !value.contains("NaN") && !value.contains("inf")), "{figure:?}");
    assert!(source.len() < 300_000);
}

#[test]
fn extreme_values_produce_valid_svg() {
    for figure in samples::build_figures(5000) {
        assert_valid_svg(&figure);
    }
    assert_valid_svg(&Figure::from_panels("none", "", Vec::new()));
    let mut random = samples::create_uniform_generator();
    let mut sample_index = |count: usize| (random() * count as f64) as usize;
    let edge_values =
        [0.0, 1.0, 1.0 + 1e-15, 1.0 + 1e-11, -1.0, 0.5, 1e18, 1e-300, 5e-324, f64::MAX];
    let edge_values =
        [&edge_values[..], &[f64::MIN, f64::NAN, f64::INFINITY, f64::NEG_INFINITY]].concat();
    for _ in 0..3000 {
        let mark =
            [Mark::Line, Mark::Step, Mark::Points, Mark::Ticks, Mark::Reference][sample_index(5)];
        let [x_axis, y_axis] = [(); 2].map(|()| {
            let [a, b, at] = [(); 3].map(|()| edge_values[sample_index(edge_values.len())]);
            let scale = [Scale::Linear, Scale::Log][sample_index(2)];
            let range = [None, Some((a, b))][sample_index(2)];
            Axis { scale, range, ..Axis::new("") }.with_reference_line(at, "guide")
        });
        let [x, y, low, high, times] = [(); 5].map(|()| {
            (0..sample_index(5))
                .map(|_| edge_values[sample_index(edge_values.len())])
                .collect::<Vec<_>>()
        });
        let at_risk = [
            None,
            Some(RiskTable {
                times,
                unweighted_rows: vec![low.clone()],
                rows: vec![(String::new(), y.clone())],
            }),
        ];
        let layer = Layer::new(mark, x, y).band(low, high).group(sample_index(99));
        let at_risk = at_risk[sample_index(2)].clone();
        let panel = Panel { at_risk, ..Panel::new(x_axis, y_axis, vec![layer]) };
        assert_valid_svg(&Figure::from_panels("f", "", vec![panel]));
        let [ratio, low, high] = [(); 3].map(|()| edge_values[sample_index(edge_values.len())]);
        let row = ForestRow::Ratio { label: String::new(), nested: true, ratio, low, high };
        let plot = Plot::Forest(Forest::new("", vec![row; sample_index(2)]));
        assert_valid_svg(&Figure { key: "f".into(), title: String::new(), plot });
    }
}

#[test]
fn discrete_axis_has_ticks_and_markers_only_at_codes() {
    let layer = Layer::new(Mark::Line, vec![0.0, 1.0], vec![20.0, 60.0]);
    let source = render_layer(Axis::new("treated"), Axis::new("y"), layer);
    let line = parse_path_vertices(&source, "stroke", FIRST_COLOUR);
    assert_points_close(
        &[(line[0].0, line[1].0)],
        &[(find_text_position(&source, "0").0, find_text_position(&source, "1").0)],
    );
    assert!(!source.contains(">0.4<") && source.matches("<circle").count() == 2, "{source}");
}
