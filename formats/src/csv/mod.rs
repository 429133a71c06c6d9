//! One table for spreadsheets. Specified in `spec/csv.md`.

mod cells;
mod columns;
mod sink;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use tracebridge_core::{
    Error, Fit, Format, FormatInfo, OptionInfo, Options, Output, Result, Sink, WriteContext, model::Schema,
};

use crate::shared::terminal::{self, Syntax};

const OPTIONS: &[OptionInfo] = &[
    OptionInfo::new("separator", "CHARACTER|tab", "What stands between cells (default: a comma)"),
    OptionInfo::new("decimal", ".|,", "What stands before a fraction (default: a point)"),
    OptionInfo::new("bom", "true|false", "Start with the mark by which Excel knows UTF-8 (default: true)"),
    OptionInfo::new(
        "columns",
        "NAME,...",
        "Write only these, and each row as it comes (default: all, at the end)",
    ),
];

/// Comma-separated values.
pub struct Csv;

struct Settings {
    separator: u8,
    decimal: u8,
    has_bom: bool,
    columns: Option<Vec<String>>,
}

impl Settings {
    fn new(options: &Options) -> Result<Self> {
        let wrong =
            |key, value, takes| Error::usage(format!("option `{key}` is `{value}`, but takes {takes}"));
        let separator = match options.text("separator").unwrap_or(",") {
            "tab" | "\\t" | "\t" => b'\t',
            text => match *text.as_bytes() {
                [byte] if byte.is_ascii_punctuation() && byte != b'"' || byte == b' ' => byte,
                _ => return Err(wrong("separator", text, "one punctuation mark, such as `;`, or `tab`")),
            },
        };
        let decimal = match options.text("decimal").unwrap_or(".") {
            "." => b'.',
            "," => b',',
            other => return Err(wrong("decimal", other, "`.` or `,`")),
        };
        let columns =
            options.text("columns").map(|list| list.split(',').map(|it| it.trim().to_owned()).collect());
        Ok(Self { separator, decimal, has_bom: options.flag("bom")?.unwrap_or(true), columns })
    }
}

impl Format for Csv {
    fn info(&self) -> FormatInfo {
        let mut info = FormatInfo::new("csv", "One table for spreadsheets");
        info.holds = "one-way: a row for each event, and a column for each field";
        info.extensions = &["csv"];
        info.writes = true;
        info.write_options = OPTIONS;
        info
    }

    fn fit(&self, _schema: &Schema, context: &WriteContext) -> Result<Fit> {
        Settings::new(&context.options).map(|_| Fit::View)
    }

    fn create(
        &self,
        output: Output,
        _: &Arc<Schema>,
        _: &Fit,
        context: &WriteContext,
    ) -> Result<Box<dyn Sink>> {
        let out = terminal::guarded(output, Syntax::Lines, context)?;
        Ok(Box::new(sink::CsvSink::new(out, Settings::new(&context.options)?, context)?))
    }
}
