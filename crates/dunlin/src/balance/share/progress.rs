//! A pool's progress bar, on the root's standard error. Where that is no terminal, it is a line for each tenth.

use crate::balance::post::{Note, Post};
use crate::error::Inner;
use indicatif::{ProgressBar, ProgressStyle};
use std::io::Write;
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(100);

pub struct Progress {
    /// Tasks that have run and that have been made: on the root, all that it knows of; elsewhere, since the last report.
    pub done: u64,
    pub made: u64,
    root: usize,
    bar: Option<ProgressBar>,
    last_report: Instant,
    tenths_shown: u64,
}

impl Progress {
    pub fn new(root: usize, rank: usize, tasks: usize) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} tasks, {eta} left");
        let bar = (rank == root).then(|| ProgressBar::new(tasks as u64).with_style(style.expect("a valid template")));
        let made = if rank == root { tasks as u64 } else { 0 };
        Self { done: 0, made, root, bar, last_report: Instant::now(), tenths_shown: 0 }
    }

    pub fn add(&mut self, [done, made]: [u64; 2]) {
        (self.done, self.made) = (self.done + done, self.made + made);
    }

    pub fn report(&mut self, post: &mut Post<u8>) -> Inner<()> {
        if self.last_report.elapsed() < INTERVAL || self.done + self.made == 0 {
            return Ok(());
        }
        self.last_report = Instant::now();
        if self.bar.is_none() {
            return post.note(self.root, Note::Progress, [&mut self.done, &mut self.made].map(std::mem::take));
        }
        // A task can be heard of before its maker's report, and only the end shows them all as done.
        self.show(self.done, self.made.max(self.done + 1));
        Ok(())
    }

    pub fn finish(&mut self, tasks: u64) {
        self.show(tasks, tasks);
        self.bar.iter().for_each(ProgressBar::finish);
    }

    fn show(&mut self, done: u64, tasks: u64) {
        let Some(bar) = &self.bar else { return };
        bar.set_length(tasks);
        bar.set_position(done);
        let tenths = (done * 10).checked_div(tasks).unwrap_or(10);
        if bar.is_hidden() && tenths > self.tenths_shown {
            self.tenths_shown = tenths;
            std::io::stderr().write_all(format!("{done}/{tasks} tasks\n").as_bytes()).ok();
        }
    }
}

impl Drop for Progress {
    /// After a failure the bar stays where it was.
    fn drop(&mut self) {
        self.bar.iter().filter(|bar| !bar.is_finished()).for_each(ProgressBar::abandon);
    }
}
