//! Writes the page: fixed markup, style and scripts, and the report as data.
//!
//! Nothing from the program is ever part of the markup. The scripts put names in the page as text.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::advice::Advice;
use crate::analysis::Report;

const BEFORE_DATA: &str = concat!(
    include_str!("head.html"),
    "<style>\n",
    include_str!("style.css"),
    "</style>\n",
    include_str!("body.html"),
    "<script id=\"data\" type=\"application/json\">",
);

const AFTER_DATA: &str = concat!(
    "</script>\n<script type=\"module\">\n",
    include_str!("common.js"),
    include_str!("tracks.js"),
    include_str!("timeline.js"),
    include_str!("charts.js"),
    include_str!("tables.js"),
    "</script>\n",
);

#[derive(Serialize)]
struct Data<'a> {
    #[serde(flatten)]
    report: &'a Report,
    advice: &'a [Advice],
}

/// JSON with no `<`, so that no name can end the element that holds it.
struct InScript;

impl Formatter for InScript {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        out.write_all(fragment.replace('<', "\\u003c").as_bytes())
    }
}

pub fn write(report: &Report, advice: &[Advice], out: &mut impl Write) -> io::Result<()> {
    out.write_all(BEFORE_DATA.as_bytes())?;
    Data { report, advice }.serialize(&mut Serializer::with_formatter(&mut *out, InScript))?;
    out.write_all(AFTER_DATA.as_bytes())
}
