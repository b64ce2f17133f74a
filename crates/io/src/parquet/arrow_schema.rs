//! Reads what Parquet's own types lack from the Arrow schema that pandas, polars and pyarrow embed:
//! which columns are categories or durations. The schema is a FlatBuffers message, of which only a
//! few fields are needed; the crate that parses all of it would add Arrow to the program's build.

use base64::{Engine, engine::general_purpose::STANDARD};
use foldhash::HashMap;

use crate::stored::TimeUnit;

/// The tag of `Duration` in the union of Arrow's types.
const DURATION_TAG: u8 = 18;

// The indices of fields in the tables of Arrow's `Message.fbs` and `Schema.fbs`.
const MESSAGE_HEADER: usize = 2;
const SCHEMA_FIELDS: usize = 1;
const FIELD_NAME: usize = 0;
const FIELD_TYPE_TAG: usize = 2;
const FIELD_TYPE: usize = 3;
const FIELD_DICTIONARY: usize = 4;
const FIELD_METADATA: usize = 6;
const DICTIONARY_IS_ORDERED: usize = 2;
const DURATION_UNIT: usize = 0;
const ENTRY_KEY: usize = 0;
const ENTRY_VALUE: usize = 1;

#[derive(Debug, Default)]
pub(super) struct ArrowField {
    /// For a dictionary, whether it is ordered.
    pub(super) is_ordered: Option<bool>,
    pub(super) duration_unit: Option<TimeUnit>,
    pub(super) metadata: Vec<(String, String)>,
}

/// The top-level fields of the base64 `text` by name, or `None` if it is invalid.
pub(super) fn parse_arrow_fields(text: &str) -> Option<HashMap<String, ArrowField>> {
    let bytes = STANDARD.decode(text).ok()?;
    // The message follows an optional continuation marker and its length.
    let bytes = bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes).get(4..)?;
    let message = Object { bytes, position: 0 }.follow_offset()?;
    let schema = message.get_child(MESSAGE_HEADER)?;
    schema.iter_children(SCHEMA_FIELDS).map(|field| parse_field(field?)).collect()
}

fn parse_field(field: Object) -> Option<(String, ArrowField)> {
    let is_ordered = (field.get_child(FIELD_DICTIONARY))
        .map(|dictionary| dictionary.get_byte(DICTIONARY_IS_ORDERED) == Some(1));
    let duration_unit = match field.get_byte(FIELD_TYPE_TAG) {
        Some(DURATION_TAG) => Some(match field.get_child(FIELD_TYPE)?.get_byte(DURATION_UNIT) {
            Some(0) => TimeUnit::SECOND,
            Some(1) | None => TimeUnit::MILLISECOND,
            Some(2) => TimeUnit::MICROSECOND,
            Some(3) => TimeUnit::NANOSECOND,
            Some(_) => return None,
        }),
        _ => None,
    };
    let metadata = field.iter_children(FIELD_METADATA).map(|entry| {
        Some((entry?.get_string(ENTRY_KEY)?, entry?.get_string(ENTRY_VALUE).unwrap_or_default()))
    });
    let metadata = metadata.collect::<Option<_>>()?;
    let name = field.get_string(FIELD_NAME).unwrap_or_default();
    Some((name, ArrowField { is_ordered, duration_unit, metadata }))
}

/// A table, a vector, a string or a scalar at `position` in a FlatBuffers message.
#[derive(Clone, Copy)]
struct Object<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl Object<'_> {
    fn read_bytes<const N: usize>(self) -> Option<[u8; N]> {
        self.bytes.get(self.position..)?.first_chunk().copied()
    }

    fn read_length(self) -> Option<usize> {
        Some(u32::from_le_bytes(self.read_bytes()?) as usize)
    }

    fn advance(self, distance: usize) -> Self {
        Self { position: self.position.saturating_add(distance), ..self }
    }

    fn follow_offset(self) -> Option<Self> {
        Some(self.advance(self.read_length()?))
    }

    /// The field of this table at `index`, or `None` if it has its default value.
    fn get_field(self, index: usize) -> Option<Self> {
        let distance = i32::from_le_bytes(self.read_bytes()?) as isize;
        let vtable = Self { position: self.position.checked_sub_signed(distance)?, ..self };
        let read_entry =
            |offset| Some(usize::from(u16::from_le_bytes(vtable.advance(offset).read_bytes()?)));
        let entry_offset = 4 + 2 * index;
        let offset = (entry_offset < read_entry(0)?).then(|| read_entry(entry_offset))??;
        (offset > 0).then(|| self.advance(offset))
    }

    fn get_byte(self, index: usize) -> Option<u8> {
        self.get_field(index)?.read_bytes().map(|[byte]| byte)
    }

    fn get_child(self, index: usize) -> Option<Self> {
        self.get_field(index)?.follow_offset()
    }

    fn get_string(self, index: usize) -> Option<String> {
        let string = self.get_child(index)?;
        let bytes = self.bytes.get(string.advance(4).position..)?.get(..string.read_length()?)?;
        Some(String::from_utf8_lossy(bytes).into_owned())
    }

    /// The tables of the vector at `index`. An invalid one is `None`.
    fn iter_children(self, index: usize) -> impl Iterator<Item = Option<Self>> {
        let vector = self.get_child(index);
        let length = vector.and_then(Self::read_length).unwrap_or(0);
        (1..=length).map(move |item| vector?.advance(4 * item).follow_offset())
    }
}
