//! Analyses a job's profile, and writes its page, its summary and a trace for Perfetto.

mod advice;
mod analysis;
mod page;
mod perfetto;
mod summary;
mod words;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use dunlin_trace::account::Profile;

use analysis::Report;

/// The trace goes beside the page, unless that goes to a device or a pipe.
fn trace_path(page: &Path) -> Option<PathBuf> {
    fs::metadata(page).map_or(true, |status| status.is_file()).then(|| page.with_extension("trace.json"))
}

fn cannot_write(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot write the profile to {}: {error}", path.display()))
}

/// Fails if [`write`] could not put a page at `path`, or should not. It changes no file.
pub fn check_path(path: &Path) -> io::Result<()> {
    // Either mistake is likely when the flag's value has been left out.
    let is_html = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("html") || it.eq_ignore_ascii_case("htm"));
    let is_precious = !is_html && fs::metadata(path).is_ok_and(|status| status.is_file() && status.len() > 0);
    if is_precious || path.as_os_str().as_encoded_bytes().first().is_none_or(|&first| first == b'-') {
        return Err(io::Error::other(format!(
            "--profile is {path:?}, but must name a page to write, such as report.html"
        )));
    }
    [path.into()]
        .into_iter()
        .chain(trace_path(path))
        .try_for_each(|path| try_writing(&path).map_err(cannot_write(&path)))
}

fn try_writing(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        // Opening a pipe would end its reader's input.
        Ok(status) if !status.is_file() && !status.is_dir() => Ok(()),
        Ok(_) => File::options().write(true).open(path).map(drop),
        Err(_) => File::create(path).and_then(|_| fs::remove_file(path.canonicalize()?)),
    }
}

/// Writes the page and the trace, and returns the summary.
pub fn write(profile: Profile, path: &Path) -> io::Result<String> {
    let (report, trace) = (Report::new(profile), trace_path(path));
    let advice = advice::give(&report);
    save(path, |out| page::write(&report, &advice, out))?;
    if let Some(trace) = &trace {
        save(trace, |out| perfetto::write(&report, out))?;
    }
    Ok(summary::text(&report, &advice, path, trace.as_deref()))
}

fn save(path: &Path, fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> io::Result<()> {
    let out = File::create(path).map(|file| BufWriter::with_capacity(1 << 18, file));
    out.and_then(|mut out| fill(&mut out).and_then(|()| out.flush())).map_err(cannot_write(path))
}

#[cfg(test)]
mod tests;
