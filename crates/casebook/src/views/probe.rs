//! A probe's hits, as a table.

use core_store::mask::is_masked;
use core_store::shorten;
use debug_ops::{Hit, Probed, Variable};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::code::FrameView;
use super::counted;
use super::process::Origin;
use super::repeats::RepeatsView;
use super::stop::StopView;
use crate::reply::{More, Room, Text};

/// How many hits a first answer shows from the start, and from the end.
const FIRST_HITS: usize = 12;
const LAST_HITS: usize = 6;

/// Wider than this, a column is not padded.
const ALIGNED_WIDTH: usize = 40;

#[derive(Serialize)]
pub(super) struct ProbeView {
    hits: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    expect: Option<String>,
    places: Vec<PlaceView>,
    rows: Vec<RowView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more_rows: Option<More>,
    #[serde(skip_serializing_if = "Option::is_none")]
    counter_example: Option<CounterExample>,
    #[serde(flatten)]
    repeats: Option<RepeatsView>,
}

#[derive(Serialize)]
struct PlaceView {
    at: String,
    hits: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    remark: Option<String>,
}

#[derive(Serialize)]
struct RowView {
    hit: u64,
    /// Given when there are several places.
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<String>,
    #[serde(flatten)]
    origin: Origin,
    values: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holds: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize)]
struct CounterExample {
    hit: u64,
    values: Map<String, Value>,
    #[serde(flatten)]
    stop: StopView,
}

impl ProbeView {
    /// With `page`, the stored hits from that one on; without, the first and the last.
    pub(super) fn new(room: &Room, id: &str, probed: &Probed, page: Option<usize>) -> Self {
        let mut view = match page {
            None => Self::ends(room, id, probed, 40),
            Some(offset) => {
                let rows =
                    probed.hits.iter().skip(offset).map(|hit| RowView::new(room, probed, hit, 5));
                Self::of(
                    room,
                    probed,
                    room.take(if offset == 0 { 45 } else { 90 }, rows, RowView::size),
                )
            }
        };
        view.counter_example =
            probed.counter_example.as_ref().filter(|_| page.unwrap_or(0) == 0).map(
                |(hit, stop)| CounterExample {
                    hit: hit.number,
                    values: if probed.probe.expressions.is_empty() {
                        Map::new()
                    } else {
                        cells(&hit.values, room.percent(4))
                    },
                    stop: StopView::stored(room, stop, 25, 0).without_watches(),
                },
            );
        view
    }

    /// A few rows, to compare with a later probe.
    pub(super) fn brief(room: &Room, id: &str, probed: &Probed) -> Self {
        Self::ends(room, id, probed, 12)
    }

    fn ends(room: &Room, id: &str, probed: &Probed, percent: usize) -> Self {
        let row = |hit| RowView::new(room, probed, hit, 2);
        let mut rows =
            room.take(percent * 2 / 3, probed.hits.iter().take(FIRST_HITS).map(row), RowView::size);
        let first = rows.len();
        let last = room.take(
            percent / 3,
            probed.hits[first..].iter().rev().take(LAST_HITS).map(row),
            RowView::size,
        );
        rows.extend(last.into_iter().rev());
        let unlisted = probed.total.saturating_sub(rows.len() as u64);
        let more_rows =
            room.more(unlisted, "more hits", "recall", &json!({"id": id, "offset": first}));
        Self { more_rows, ..Self::of(room, probed, rows) }
    }

    fn of(room: &Room, probed: &Probed, rows: Vec<RowView>) -> Self {
        let places = probed.places.iter().map(|place| PlaceView {
            at: match (&place.file, place.line) {
                (Some(file), Some(line)) => format!("{}:{line}", room.path(file)),
                _ => shorten(&place.spec.at.to_string(), 100).into_owned(),
            },
            hits: place.hits,
            remark: match place.moved_from {
                _ if place.hits == 0 => Some(place.why_never_hit()),
                moved => moved.map(|line| format!("moved from line {line}, where no code runs")),
            },
        });
        Self {
            hits: probed.total,
            expect: probed.probe.expect.as_deref().map(|expect| shorten(expect, 200).into_owned()),
            places: room.take(10, places, |place| place.at.len() + 40),
            rows,
            more_rows: None,
            counter_example: None,
            repeats: probed.repeats.as_ref().map(|repeats| RepeatsView::new(room, repeats)),
        }
    }

    pub(super) fn shown(&self) -> usize {
        self.rows.len()
    }

    pub(super) fn processes(&self) -> impl Iterator<Item = u32> {
        self.rows.iter().filter_map(|row| row.origin.process)
    }

    pub(super) fn has_counter_example(&self) -> bool {
        self.counter_example.is_some()
    }

    pub(super) fn write(&self, text: &mut Text) {
        self.repeats.iter().for_each(|repeats| repeats.write(text));
        for PlaceView { at, hits, remark } in &self.places {
            let remark = remark.iter().map(|remark| format!(" ({remark})")).collect::<String>();
            text.line(0, format!("at {at}: {}{remark}", counted(*hits, "hit")));
        }
        self.write_table(text);
        if let Some(CounterExample { hit, values, stop }) = &self.counter_example {
            stop.write_titled(text, &format!("counter-example: hit {hit} at"));
            // It may lie among the hits that the table leaves out.
            if !values.is_empty() && self.rows.iter().all(|row| row.hit != *hit) {
                text.line(0, "values:");
                values
                    .iter()
                    .for_each(|(name, value)| text.line(2, format!("{name} = {}", plain(value))));
            }
        }
    }

    pub(super) fn write_table(&self, text: &mut Text) {
        let (constant, varying): (Vec<_>, Vec<_>) =
            self.columns().into_iter().partition(|column| column.constant().is_some());
        for column in constant {
            let value = column.constant().unwrap_or_default();
            text.line(2, format!("in every row: {} = {value}", column.name));
        }
        let has_origins = self.rows.windows(2).any(|pair| pair[0].origin != pair[1].origin);
        if !has_origins && let Some(origin) = self.rows.first().and_then(|row| row.origin.words()) {
            text.line(2, format!("from {origin}"));
        }
        let has_places = self.rows.iter().any(|row| row.at.is_some());
        let header = ["hit"]
            .into_iter()
            .chain(has_places.then_some("at"))
            .chain(varying.iter().map(|column| column.name))
            .chain(has_origins.then_some("from"));
        let mut table = vec![header.map(str::to_owned).collect::<Vec<_>>()];
        for (index, row) in self.rows.iter().enumerate() {
            let values = varying.iter().map(|column| column.cells[index].unwrap_or("-").to_owned());
            let remark = row
                .error
                .clone()
                .or((row.holds == Some(false)).then(|| "expect is false".to_owned()));
            let cells = [row.hit.to_string()].into_iter().chain(row.at.clone()).chain(values);
            let cells = cells.chain(has_origins.then(|| row.origin.words().unwrap_or("-".into())));
            table.push(cells.chain(remark.map(|remark| format!("← {remark}"))).collect());
        }
        let width = |column: usize| {
            let widths =
                table.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count());
            widths.filter(|width| *width <= ALIGNED_WIDTH).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..=table[0].len()).map(width).collect();
        let (mut more, mut line) = (self.more_rows.as_ref(), String::new());
        for (index, row) in table.iter().enumerate().filter(|_| !self.rows.is_empty()) {
            if let Some([before, after]) =
                index.checked_sub(2).and_then(|index| self.rows.get(index..index + 2))
                && after.hit > before.hit + 1
            {
                match more.take() {
                    None => text
                        .line(2, format!("… {} hits were not stored", after.hit - before.hit - 1)),
                    more => text.more(2, more),
                }
            }
            line.clear();
            for (cell, width) in row.iter().zip(&widths) {
                line.push_str(cell);
                let padding = width.saturating_sub(cell.chars().count());
                line.extend(std::iter::repeat_n(' ', padding + 2));
            }
            text.line(2, line.trim_end());
        }
        text.more(2, more);
    }

    /// In the order in which their names first come up.
    fn columns(&self) -> Vec<Column<'_>> {
        let mut columns: Vec<Column> = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            for (name, value) in &row.values {
                let known = columns.iter().position(|column| column.name == name);
                let place = known.unwrap_or_else(|| {
                    columns.push(Column { name, cells: vec![None; self.rows.len()] });
                    columns.len() - 1
                });
                columns[place].cells[index] = Some(plain(value));
            }
        }
        columns
    }
}

/// One variable's value in each row that has it.
struct Column<'a> {
    name: &'a str,
    cells: Vec<Option<&'a str>>,
}

impl Column<'_> {
    /// The value that several rows all have. Masks are alike where their values are not.
    fn constant(&self) -> Option<&str> {
        let [Some(first), rest @ ..] = &self.cells[..] else { return None };
        let is_repeated = !rest.is_empty() && rest.iter().all(|cell| *cell == Some(*first));
        (is_repeated && !is_masked(first)).then_some(first)
    }
}

impl RowView {
    /// Each value gets `percent` of the room.
    fn new(room: &Room, probed: &Probed, hit: &Hit, percent: usize) -> Self {
        Self {
            hit: hit.number,
            at: (probed.places.len() > 1).then(|| FrameView::new(room, &hit.frame).place()),
            origin: Origin::new(&probed.course, hit.process, hit.test.as_deref()),
            values: cells(&hit.values, room.percent(percent).max(20)),
            holds: hit.holds,
            error: hit
                .error
                .as_deref()
                .map(|error| shorten(error, room.percent(2).max(40)).into_owned()),
        }
    }

    fn size(&self) -> usize {
        10 + self.origin.size()
            + self.values.values().map(|value| plain(value).len() + 4).sum::<usize>()
    }
}

/// Values by name, each on one line. One that could not be evaluated is its error in angle brackets.
pub(super) fn cells(values: &[Variable], limit: usize) -> Map<String, Value> {
    let cell = |value: &Variable| {
        let text = shorten(&value.value, limit).replace('\n', " ");
        (
            shorten(&value.name, limit.max(40)).into_owned(),
            if value.failed { format!("<error: {text}>") } else { text }.into(),
        )
    };
    values.iter().map(cell).collect()
}

pub(super) fn plain(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
