//! The table of predictions for every row of a frame, in batches if it is long.

use clinfit_core::{
    Error, ErrorKind, Report, Result, Table, Warning, WarningKind,
    report::{DeferredRows, Field, Format, Rows, Value, format_count},
};
use clinfit_formula::{Frame, Replay};

use super::{domain::RowNote, model::SavedModel, options::PredictOptions};
use crate::row_layout::{RowLayout, is_line_label};

/// The maximum number of lines, rows times `times`, in a table of predictions that is not deferred.
pub const MAX_PREDICTION_LINES: usize = 20_000_000;
/// The approximate number of lines in a batch of deferred rows.
const BATCH_LINE_COUNT: usize = 1 << 16;

impl SavedModel {
    /// The table `predictions` for `frame`, whose complete rows are `replay`. Notes and warnings
    /// are added to `report`.
    pub(super) fn tabulate_frame(
        &self,
        replay: Replay,
        frame: &Frame,
        options: &PredictOptions,
        report: &mut Report,
    ) -> Result<Table> {
        let notes = self.annotate_rows(&replay, options)?;
        add_note_warnings(&notes, report);
        let predictor = self.predictor.clone();
        let source_frame = frame.clone();
        let tabulate = move |replay: &Replay, options: &PredictOptions, report: &mut Report| {
            let mut table =
                (predictor.tabulate_predictions(replay, options, report)).map_err(|error| {
                    error.map_locations(|index| source_frame.place(replay.rows[index]))
                })?;
            apply_notes(&mut table, &replay.rows, &notes);
            Ok::<Table, Error>(table)
        };
        let time_count = options.times.len();
        let line_count = frame.row_count().saturating_mul(time_count);
        let is_long = time_count > 1 && line_count > BATCH_LINE_COUNT && !replay.rows.is_empty();
        if !(is_long && options.defer_rows) {
            if is_long && line_count > MAX_PREDICTION_LINES {
                let problem = format!(
                    "{} rows at {time_count} times exceed the limit of {MAX_PREDICTION_LINES} lines",
                    frame.row_count()
                );
                return Err(Error::new(ErrorKind::Limit, problem)
                    .remedy("Set `PredictOptions::defer_rows`, or predict fewer rows at once"));
            }
            let table = tabulate(&replay, options, report)?;
            let layout = RowLayout::new(&table, frame, options.id.as_deref());
            return Ok(layout.expand_table(table, &replay.rows));
        }
        // Every row at one time, and one row at every time, raise any error that a batch could.
        let first_time = PredictOptions { times: options.times[..1].to_vec(), ..options.clone() };
        tabulate(&replay, &first_time, report)?;
        let mut table = tabulate(&replay.select_rows(0..1), options, &mut Report::default())?;
        let layout = RowLayout::new(&table, frame, options.id.as_deref());
        layout.insert_fields(&mut table);

        let row_count = frame.row_count();
        let batch_size = BATCH_LINE_COUNT.div_ceil(time_count);
        let options = options.clone();
        let compute_batch = move |index: usize| -> Rows {
            let frame_rows = index * batch_size..row_count.min((index + 1) * batch_size);
            let count_used_before = |end: usize| replay.rows.partition_point(|&row| row < end);
            let batch = replay.select_rows(
                count_used_before(frame_rows.start)..count_used_before(frame_rows.end),
            );
            let lines = tabulate(&batch, &options, &mut Report::default())
                .expect("every row and every time was validated");
            layout.expand_rows(&lines.rows, &batch.rows, frame_rows)
        };
        table.rows = compute_batch(0);
        table.deferred = Some(DeferredRows::new(
            line_count - table.rows.len(),
            row_count.div_ceil(batch_size) - 1,
            move |index| compute_batch(index + 1),
        ));
        Ok(table)
    }

    /// The frame's index of each row of `replay` that has no prediction, ascending. Warnings of
    /// those rows, and of extrapolated ones, are added to `report`.
    pub(crate) fn find_blank_rows(
        &self,
        replay: &Replay,
        options: &PredictOptions,
        report: &mut Report,
    ) -> Result<Vec<usize>> {
        let notes = self.annotate_rows(replay, options)?;
        add_note_warnings(&notes, report);
        Ok(notes.into_iter().filter(|(_, note)| note.is_blank).map(|(row, _)| row).collect())
    }

    /// The frame's index and the note of each complete row that has one, ascending.
    pub(super) fn annotate_rows(
        &self,
        replay: &Replay,
        options: &PredictOptions,
    ) -> Result<Vec<(usize, RowNote)>> {
        let is_ratio = self.predictor.predicts_ratio(options);
        let mut notes =
            self.domain.annotate_rows(&replay.design, replay.strata.as_ref(), is_ratio)?;
        let text = "the cumulative curves cross here, so the probabilities are not a distribution";
        let improper_rows = self.predictor.find_improper_rows(&replay.design)?;
        notes.retain(|(row, _)| improper_rows.binary_search(row).is_err());
        notes.extend(
            improper_rows.iter().map(|&row| (row, RowNote { text: text.into(), is_blank: true })),
        );
        for (row, _) in &mut notes {
            *row = replay.rows[*row];
        }
        notes.sort_by_key(|(row, _)| *row);
        Ok(notes)
    }
}

/// Adds a warning for the rows that are blank, and one for those that are extrapolated.
fn add_note_warnings(notes: &[(usize, RowNote)], report: &mut Report) {
    for (is_blank, outcome) in [(true, "no prediction"), (false, "an extrapolated prediction")] {
        let mut matching = notes.iter().filter(|(_, note)| note.is_blank == is_blank);
        if let Some((row, note)) = matching.next() {
            let count = format_count(1.0 + matching.count() as f64, "row has", "rows have");
            let message = format!("{count} {outcome}. Row {}: {}.", row + 1, note.text);
            report.warnings.push(Warning::new(WarningKind::Data, message));
        }
    }
}

/// If there are any `notes`, adds the column `note` to a table of the frame's rows `frame_rows`,
/// and empties the predictions that are withheld.
pub(super) fn apply_notes(table: &mut Table, frame_rows: &[usize], notes: &[(usize, RowNote)]) {
    if notes.is_empty() {
        return;
    }
    let find_note = |line: &[Value]| {
        let row = frame_rows[line[0].as_f64()? as usize - 1];
        notes.binary_search_by_key(&row, |(row, _)| *row).ok().map(|index| &notes[index].1)
    };
    for line in table.rows.iter_mut() {
        if find_note(line).is_some_and(|note| note.is_blank) {
            let cells = table.fields.iter().zip(line).skip(1);
            for (_, cell) in cells.filter(|(field, _)| !is_line_label(field)) {
                *cell = Value::Empty;
            }
        }
    }
    table.append_field(Field::visible("note", "Note", Format::Label), |line| {
        find_note(line).map(|note| &note.text).into()
    });
}
