//! Jobs under Slurm, on three nodes.

mod support;
mod testbed;

use support::running::eventually;
use support::{Abi, Outcome, compile, launch_source, outcome, shell, sorted_lines};

/// Runs a command line, in which `$HELLO` and `$FAULT` are MPI programs.
fn run(line: &str) -> Outcome {
    let mut command = shell(&format!("timeout 120 {line}"));
    command.env("HELLO", compile(&launch_source("hello.c"), Abi::Mpich));
    outcome(command.env("FAULT", compile(&launch_source("fault.c"), Abi::Mpich)))
}

fn prints(line: &str, expected: &[impl AsRef<str>]) {
    let result = run(line);
    let expected: Vec<_> = expected.iter().map(AsRef::as_ref).collect();
    assert_eq!((result.code, sorted_lines(&result.stdout)), (Some(0), expected), "{line}: {result:?}");
}

fn greetings() -> Vec<String> {
    (0..7).map(|rank| format!("{rank} of 7: 21")).collect()
}

#[test]
fn srun_starts_a_job_through_either_plugin() {
    testbed::on("slurm", || {
        for plugin in ["pmi2", "pmix"] {
            for shape in ["-N1", "-N3", "-N3 -m cyclic"] {
                prints(&format!("srun --mpi={plugin} {shape} -n7 \"$HELLO\""), &greetings());
            }
            let result = run(&format!("srun --mpi={plugin} -N3 \"$FAULT\" abort 7"));
            assert!(![Some(0), Some(124)].contains(&result.code) && result.stderr.contains("rank 1: "), "{result:?}");
        }
        let result = run("env DUNLIN_HOST_TIMEOUT=3 srun --mpi=pmi2 -N3 \"$FAULT\" crash 9");
        assert!(![Some(0), Some(124)].contains(&result.code) && result.stderr.contains("n2"), "{result:?}");
        let result = run("srun --mpi=none -N2 \"$HELLO\"");
        assert!(result.code != Some(0) && result.stdout.is_empty(), "{result:?}");
        assert!(result.stderr.contains("cannot talk to it") && result.stderr.contains("--mpi=pmi2"), "{result:?}");
    });
}

#[test]
fn mpiexec_fills_an_allocation() {
    testbed::on("slurm", || {
        let show = "sh -c 'echo $(hostname) ${SLURM_STEP_ID:+step} $SLURM_CPUS_PER_TASK $SLURM_NTASKS'";
        let expected = ["[0] n1 step 3 4", "[1] n1 step 3 4", "[2] n2 step 3 4", "[3] n2 step 3 4"];
        prints(&format!("salloc -Q -N2 -n4 --ntasks-per-node=2 -c3 mpiexec -l {show}"), &expected);
        prints("salloc -Q -N3 mpiexec -hosts n3 hostname", &["n3"]);
        prints("salloc -Q -N3 -n7 mpiexec \"$HELLO\"", &greetings());
        // As in a batch script, the launcher is itself on the first node.
        prints("salloc -Q -N3 -n7 srun -N1 -n1 mpiexec -n 7 --map-by node \"$HELLO\"", &greetings());

        let result = run("salloc -Q -N3 mpiexec \"$FAULT\" crash 9");
        assert!(result.code == Some(137) && result.stderr.contains("rank 1 on n2: was killed"), "{result:?}");
        let no_steps = "until [ -z \"$(squeue -hs)\" ]; do sleep 0.1; done; echo clean";
        prints(&format!("salloc -Q -N3 sh -c 'mpiexec -hosts n1,n2,n3,n9 true || {{ {no_steps}; }}'"), &["clean"]);
        eventually("Slurm has no job left", || run("squeue -h").stdout.is_empty());
    });
}
