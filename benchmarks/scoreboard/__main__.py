"""Times Dunlin beside MPICH, Open MPI, Intel MPI and MVAPICH, which it installs with micromamba and pip.

It prints microseconds, and the ratio of the fastest peer's time, in its best configuration, to Dunlin's.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from libraries import DUNLIN, Setup, dunlin_setup, install_peers, peer_setups, title
from report import HEADER, Row, plot, summary
from timing import measure, read_jobs

BENCHMARKS = Path(__file__).resolve().parent.parent


def isolate() -> None:
    """Starts again in a private network, so that no library probes the real one."""
    if not os.environ.get("SCOREBOARD_ISOLATED"):
        namespaces = ["--net"] if os.geteuid() == 0 else ["--net", "--map-root-user"]
        inside = ["unshare", *namespaces, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *sys.argv]
        os.execvpe("unshare", inside, {**os.environ, "SCOREBOARD_ISOLATED": "1"})


def main() -> int:
    parser = argparse.ArgumentParser(prog="scoreboard", description=__doc__)
    parser.add_argument("prefix", type=Path, help="where Dunlin is installed")
    parser.add_argument("--only", default="", help="groups, case names or CASE:N, separated by commas")
    parser.add_argument("--program", type=Path, default=BENCHMARKS / "bench.c")
    parser.add_argument("--rows", type=Path, default=BENCHMARKS / "rows.txt")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer", type=Path, action="append", help="compare with this installed MPI instead")
    parser.add_argument("--plot", type=Path, help="write an SVG here")
    options = parser.parse_args()
    jobs = read_jobs(options.rows, list(filter(None, options.only.split(","))))
    if not jobs:
        parser.error(f"no row matches {options.only!r}")
    if not options.peer:
        install_peers()
    isolate()

    rows, missing = [], 0
    print(HEADER)
    with tempfile.TemporaryDirectory() as work:
        for job in jobs:
            peers = [Setup(path.name, path.resolve()) for path in options.peer or []]
            setups = [dunlin_setup(options.prefix, job.group), *(peers or peer_setups(job.group, job.ranks))]
            for case, times in measure(job, setups, options.rounds, options.program, Path(work)).items():
                ours = times.pop(DUNLIN, None)
                if ours and times:
                    best = min(times, key=times.__getitem__)
                    rows.append(Row(job.group, job.ranks, case, ours, times[best], title(best)))
                    print(rows[-1], flush=True)
                else:
                    missing += 1
                    print(f"{job.group} {case} on {job.ranks} ranks has no result", file=sys.stderr)
    if rows:
        print(f"\n{summary(rows)}")
        if options.plot:
            options.plot.write_text(plot(rows))
    return int(missing > 0)


sys.exit(main())
