"""Runs the rows of a file, with the libraries taking turns."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from libraries import Setup

# The cores of a virtual machine drift between sharing a cache and not. This time for a cache line tells which.
FAR_NANOSECONDS = 150
# Samples of a library in one state before its median counts.
ENOUGH = 3
EXTRA_ROUNDS = 6
SECONDS = 120

Samples = dict[bool, dict[str, list[float]]]  # by state, then by setup


@dataclass(frozen=True)
class Job:
    """One launch: a line of the rows file. With no cases, the launch itself is timed."""

    group: str
    ranks: int
    cases: tuple[str, ...]


def read_jobs(path: Path, only: list[str]) -> list[Job]:
    jobs = []
    for words in filter(None, (line.split("#")[0].split() for line in path.read_text().splitlines())):
        group, ranks, *cases = words
        whole = not only or group in only
        chosen = tuple(case for case in cases if whole or case in only or case.split(":")[0] in only)
        if whole or chosen:
            jobs.append(Job(group, int(ranks), chosen))
    return jobs


def launch(setup: Setup, job: Job, source: Path, work: Path) -> list[list[str]]:
    """The words of each line that the job printed: a case, microseconds, and perhaps a cache line's nanoseconds."""
    (work / "line").write_bytes(bytes(4096))
    path = f"{setup.prefix}/bin:{os.environ['PATH']}"
    env = {**os.environ, **setup.env, "PATH": path, "LINE_FILE": str(work / "line")}
    program = [str(setup.compile(source, work)), *(["--threads"] if job.group == "threads" else []), *job.cases]
    command = [f"{setup.prefix}/bin/mpiexec", *setup.flags, "-n", str(job.ranks), *program]
    start, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(
        command, env=env, text=True, start_new_session=True, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe
    ) as process:
        try:
            printed, errors = process.communicate(timeout=SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGTERM)
            printed, errors = process.communicate()
    if process.returncode:
        print(f"{setup.name} failed on {job.group} ({process.returncode}): {errors.strip()[-300:]}", file=sys.stderr)
    elif not job.cases:
        return [["launch", str(1e6 * (time.perf_counter() - start))]]
    return [line.split() for line in printed.splitlines()]


def common_state(samples: Samples, least: int) -> dict[str, float]:
    """Medians by setup, in the state of the machine that most setups were seen in."""
    medians = (
        {name: median(times) for name, times in seen.items() if len(times) >= least} for seen in samples.values()
    )
    return max(medians, key=len, default={})


def measure(job: Job, setups: list[Setup], rounds: int, source: Path, work: Path) -> dict[str, dict[str, float]]:
    """Microseconds by case, then by setup. A setup that gave a wrong result is left out."""
    cases: dict[str, Samples] = {case: defaultdict(lambda: defaultdict(list)) for case in job.cases or ["launch"]}
    least, wrong = 1, set()

    def has_drifted(setup: Setup, samples: Samples) -> bool:
        return setup.name not in common_state(samples, least) and any(setup.name in seen for seen in samples.values())

    for attempt in range(rounds + EXTRA_ROUNDS):
        for setup in setups:
            drifted = tuple(case for case, samples in cases.items() if has_drifted(setup, samples))
            if attempt >= rounds and not drifted:
                continue
            todo = job if attempt < rounds else replace(job, cases=drifted)
            for case, *figures in filter(None, launch(setup, todo, source, work)):
                if case in cases and figures == ["wrong"]:
                    print(f"{setup.name} gave a wrong result on {case}", file=sys.stderr)
                    wrong.add((case, setup.name))
                elif case in cases:
                    least = ENOUGH if figures[1:] else least
                    is_far = any(float(line) > FAR_NANOSECONDS for line in figures[1:])
                    cases[case][is_far][setup.name].append(float(figures[0]))
    return {
        case: {name: value for name, value in common_state(samples, least).items() if (case, name) not in wrong}
        for case, samples in cases.items()
    }
