//! Writes the table. Its first line names every column, so rows wait on disk until all are known.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
    sync::Arc,
};

use tracebridge_core::{
    Batch, ByClass, Error, Event, Report, Result, Sink, WriteContext, codes, did_you_mean, model::Schema,
    temp_file,
};

use super::{
    Settings,
    cells::{Row, put_text},
    columns::{Cell, Columns, MORE, NAME, OWN, Step},
};

/// What Excel and LibreOffice take, beside the first line.
const SPREADSHEET_ROWS: u64 = (1 << 20) - 1;
/// Whole rows are written when there are so many bytes of them.
const PIECE: usize = 64 << 10;

pub(super) struct CsvSink {
    table: Table,
    columns: Columns,
    plans: ByClass<Vec<Step>>,
    row: Row,
    /// By column: whether some event had it.
    is_used: Vec<bool>,
    /// None if the user has named the columns.
    waiting: Option<BufWriter<File>>,
    rows: u64,
    report: Report,
}

/// The text of the table.
struct Table {
    out: Box<dyn Write + Send>,
    style: csv::WriterBuilder,
    pending: csv::Writer<Vec<u8>>,
    /// The columns that are shown, in their order.
    shown: Vec<usize>,
    /// By column: where the row at hand has its cell.
    places: Vec<std::ops::Range<usize>>,
}

impl Table {
    fn start(&mut self, shown: Vec<usize>, columns: &Columns) -> Result<()> {
        let heading = |&column: &usize| {
            let mut text = Vec::new();
            put_text(&mut text, columns.names[column].as_bytes());
            text
        };
        self.pending.write_record(shown.iter().map(heading)).map_err(io::Error::from)?;
        self.shown = shown;
        Ok(())
    }

    fn add(&mut self, row: &Row) -> Result<()> {
        for (column, place) in &row.cells {
            self.places.resize(self.places.len().max(column + 1), 0..0);
            self.places[*column] = place.clone();
        }
        let cell =
            |&column: &usize| self.places.get(column).map_or(&[][..], |place| &row.text[place.clone()]);
        self.pending.write_record(self.shown.iter().map(cell)).map_err(io::Error::from)?;
        row.cells.iter().for_each(|(column, _)| self.places[*column] = 0..0);
        if self.pending.get_ref().len() >= PIECE { self.write_out() } else { Ok(()) }
    }

    /// A terminal's guard needs whole characters in each write.
    fn write_out(&mut self) -> Result<()> {
        let pending = std::mem::replace(&mut self.pending, self.style.from_writer(Vec::new()));
        Ok(self.out.write_all(&pending.into_inner().map_err(|error| error.into_error())?)?)
    }
}

impl CsvSink {
    pub(super) fn new(
        out: Box<dyn Write + Send>,
        settings: Settings,
        context: &WriteContext,
    ) -> Result<Self> {
        let mut style = csv::WriterBuilder::new();
        style.delimiter(settings.separator);
        let start = if settings.has_bom && !context.on_terminal { "\u{feff}" } else { "" };
        let pending = style.from_writer(start.into());
        let mut table = Table { out, style, pending, shown: Vec::new(), places: Vec::new() };
        let (mut columns, mut waiting) = (Columns::new(), None);
        match settings.columns {
            Some(names) => {
                let number =
                    |name| if let Cell::Column(number) = columns.cell(name) { Some(number) } else { None };
                table.start(names.into_iter().filter_map(number).collect(), &columns)?;
            }
            None => {
                waiting = Some(BufWriter::new(temp_file(&context.temp_dir)?));
            }
        }
        let (mut row, report) = (Row::default(), context.report.clone());
        row.decimal = settings.decimal;
        Ok(Self {
            table,
            columns,
            plans: ByClass::default(),
            row,
            is_used: Vec::new(),
            waiting,
            rows: 0,
            report,
        })
    }

    /// `is_lasting` says whether the event's class has its id for good.
    fn add(&mut self, event: Event<'_>, schema: &Schema, is_lasting: bool) -> Result<()> {
        let mut plan = || self.columns.plan(&schema[event.head.class]);
        let steps = if is_lasting { &*self.plans.get(event.head.class.index(), plan) } else { &plan() };
        self.row.fill(event, schema, steps);
        self.is_used.resize(self.columns.names.len(), false);
        self.row.cells.iter().for_each(|(column, _)| self.is_used[*column] = true);
        self.rows += 1;
        match &mut self.waiting {
            Some(file) => Ok(store(&self.row, file)?),
            None => self.table.add(&self.row),
        }
    }

    fn warn(&self) {
        let names = self.columns.names.iter().map(String::as_str);
        let is_used = |column: usize| column <= NAME || self.is_used.get(column) == Some(&true);
        for &column in self.table.shown.iter().filter(|&&column| !is_used(column) && self.rows > 0) {
            let name = &self.columns.names[column];
            let used = names.clone().enumerate().filter(|&(column, _)| is_used(column)).map(|(_, name)| name);
            let warning = Error::invalid(codes::NO_MATCH, format!("option `columns`: no event has `{name}`"));
            self.report.warn(warning.remedy(did_you_mean(name, used)));
        }
        if self.rows > SPREADSHEET_ROWS {
            let cause =
                format!("a spreadsheet opens only the first {SPREADSHEET_ROWS} of these {} rows", self.rows);
            self.report.warn(
                Error::invalid(codes::TOOL_LIMIT, cause)
                    .remedy("filter the trace, or pass --split-events 1000000"),
            );
        }
    }
}

fn store(row: &Row, file: &mut impl Write) -> io::Result<()> {
    file.write_all(&(row.cells.len() as u32).to_le_bytes())?;
    for (column, place) in &row.cells {
        file.write_all([*column as u32, place.end as u32].map(u32::to_le_bytes).as_flattened())?;
    }
    file.write_all(&row.text)
}

fn load(row: &mut Row, file: &mut impl Read) -> io::Result<()> {
    let mut number = || {
        let mut bytes = [0; 4];
        file.read_exact(&mut bytes).map(|()| u32::from_le_bytes(bytes) as usize)
    };
    row.cells.clear();
    let mut start = 0;
    for _ in 0..number()? {
        let (column, end) = (number()?, number()?);
        row.cells.push((column, std::mem::replace(&mut start, end)..end));
    }
    row.text.resize(start, 0);
    file.read_exact(&mut row.text)
}

impl Sink for CsvSink {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        let (lasting, unfolded) = (batch.schema().classes().len(), batch.unfolded());
        let batch = unfolded.as_ref().unwrap_or(batch);
        batch
            .events()
            .try_for_each(|event| self.add(event, batch.schema(), event.head.class.index() < lasting))
    }

    fn flush(&mut self) -> Result<()> {
        if self.waiting.is_none() {
            self.table.write_out()?;
        }
        Ok(self.table.out.flush()?)
    }

    fn finish(mut self: Box<Self>, _schema: &Arc<Schema>) -> Result<()> {
        if let Some(waiting) = self.waiting.take() {
            let all = (0..MORE).chain(OWN.len()..self.columns.names.len()).chain([MORE]);
            let shown = all.filter(|&column| column <= NAME || self.is_used.get(column) == Some(&true));
            self.table.start(shown.collect(), &self.columns)?;
            let mut file = BufReader::new(waiting.into_inner().map_err(io::IntoInnerError::into_error)?);
            file.rewind()?;
            while !file.fill_buf()?.is_empty() {
                load(&mut self.row, &mut file)?;
                self.table.add(&self.row)?;
            }
        }
        self.warn();
        self.flush()
    }
}
