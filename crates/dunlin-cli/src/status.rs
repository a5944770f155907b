//! `dunlin status`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use dunlin_launch::status::{RunningJob, running_jobs};

use crate::say;

#[derive(clap::Args)]
pub struct Status {
    /// The process id of the job's mpiexec (default: all your jobs that were started on this host)
    job: Option<u32>,
}

impl Status {
    pub fn run(self) -> Result<ExitCode> {
        let mut jobs = running_jobs()?;
        if let Some(number) = self.job {
            jobs.retain(|job| job.number == number);
            ensure!(!jobs.is_empty(), "process {number} is not the mpiexec of a running job of yours on this host");
        }
        ensure!(!jobs.is_empty(), "you have no running job whose mpiexec is on this host");
        // Each job takes up to half a second, so all are asked at once.
        let answers: Vec<_> = std::thread::scope(|threads| {
            let asking: Vec<_> = jobs.iter().map(|job| threads.spawn(|| job.status())).collect();
            asking.into_iter().map(|thread| thread.join().expect("asking does not panic")).collect()
        });
        let all_answered = answers.iter().all(Result::is_ok);
        let text = |(job, answer): (&RunningJob, Result<String>)| {
            answer.unwrap_or_else(|error| format!("job {}: {error:#}", job.number)) + "\n"
        };
        say(jobs.iter().zip(answers).map(text).collect::<String>())?;
        Ok(if all_answered { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
