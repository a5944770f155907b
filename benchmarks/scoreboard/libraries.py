"""The libraries that are timed: where they come from, and how each is configured for a job."""

import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

PEERS = Path(os.environ.get("MPI_PEERS", Path.home() / ".cache/mpi-peers"))
CONDA = {"mpich": "mpich=5.0.2", "openmpi": "openmpi=5.0.11", "mvapich": "mvapich=4.1"}
TITLES = {"mpich": "MPICH", "openmpi": "Open MPI", "mvapich": "MVAPICH", "intel": "Intel MPI"}
DUNLIN = "dunlin"


@dataclass
class Setup:
    """A library in one configuration."""

    name: str
    prefix: Path
    flags: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)

    def compile(self, source: Path, work: Path) -> Path:
        program = work / "-".join(self.prefix.parts[1:])
        if not program.exists():
            # conda's wrappers ask for conda's compiler.
            paths = [f"-I{self.prefix}/include", f"-L{self.prefix}/lib", f"-Wl,-rpath,{self.prefix}/lib"]
            subprocess.run(["cc", "-O2", "-pthread", source, "-o", program, *paths, "-lmpi", "-lm"], check=True)
        return program


def title(name: str) -> str:
    return TITLES.get(name.split("-")[0], name)


def install_peers() -> None:
    for name, package in CONDA.items():
        if not (PEERS / name / "bin/mpiexec").exists():
            channel = ["--override-channels", "-c", "conda-forge"]
            subprocess.run(["micromamba", "create", "-qy", "-p", PEERS / name, *channel, package], check=True)
    if not (PEERS / "intel/bin/mpiexec").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS / "intel"], check=True)
        subprocess.run([PEERS / "intel/bin/pip", "-q", "install", "impi-rt", "impi-devel"], check=True)


def dunlin_setup(prefix: Path, group: str) -> Setup:
    return Setup(DUNLIN, prefix.resolve(), env={"DUNLIN_TRANSPORT": "tcp"} if group == "tcp" else {})


def peer_setups(group: str, ranks: int) -> list[Setup]:
    """Every configuration in which a peer is known to win some row of this kind."""
    crowded = ranks > len(os.sched_getaffinity(0))
    bound = [] if crowded else ["-bind-to", "core"]

    def open_mpi(name: str, choices: str, env: dict[str, str] | None = None) -> Setup:
        flags = [word for choice in choices.split() for word in ("--mca", *choice.split("="))]
        return Setup(name, PEERS / "openmpi", ["--allow-run-as-root", "--oversubscribe", *flags], env or {})

    if group == "tcp":
        ofi = {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"}
        setups = [open_mpi("openmpi", "pml=ob1 btl=self,tcp btl_tcp_if_include=lo")]
        return setups if crowded else [*setups, Setup("mpich", PEERS / "mpich", bound, ofi)]
    intel = {"I_MPI_ROOT": str(PEERS / "intel"), "I_MPI_FABRICS": "shm", "I_MPI_HYDRA_IFACE": "lo"}
    setups = [
        Setup("intel", PEERS / "intel", env=intel),
        open_mpi("openmpi", "pml=ob1 btl=self,sm"),
        open_mpi("openmpi-2copy", "pml=ob1 btl=self,sm smsc=^cma"),
    ]
    # With more ranks than cores, the rest are a hundred times slower.
    if not crowded or group == "startup":
        ucx = {"UCX_TLS": "self,sm"}
        setups.append(open_mpi("openmpi-ucx", "pml=ucx pml_ucx_tls=any pml_ucx_devices=any", ucx))
        setups.append(Setup("mpich", PEERS / "mpich", bound, ucx))
    return setups if crowded else [*setups, Setup("mvapich", PEERS / "mvapich")]
