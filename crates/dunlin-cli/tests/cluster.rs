//! Launching over ssh.

mod support;
mod testbed;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use rustix::process::Signal;
use support::running::Running;
use support::{Abi, compile, launch_source, mpiexec, outcome, shell, shell_job, sorted_lines, succeed, tool};

/// The host of each rank.
fn hosts(flags: &str) -> String {
    let output = succeed(&mut shell(&format!("mpiexec -l {flags} hostname")));
    sorted_lines(&output).iter().map(|line| line.split_once(' ').unwrap().1).collect::<Vec<_>>().join(" ")
}

#[test]
fn ranks_land_where_they_are_sent() {
    testbed::on("ssh", || {
        fs::write("/run/mpich", "# big and small\r\nn1:2\r\n\r\nhead\r\nn3:1 # last\r\n").unwrap();
        fs::write("/run/open", "n2 slots=1\nroot@n3   slots = 2 max_slots=2\n").unwrap();
        assert_eq!(hosts("-f /run/mpich"), "n1 n1 head n3");
        assert_eq!(hosts("-machinefile /run/mpich --map-by node"), "n1 head n3 n1");
        assert_eq!(hosts("--hostfile /run/open -n 5"), "n2 n3 n3 n2 n2");
        assert_eq!(hosts("-hosts n1,10.77.0.2 -ppn 2"), "n1 n1 n2 n2");
        assert_eq!(hosts("--host n3 -n 2 hostname : --host n1"), "n3 n3 n1");
    });
}

#[test]
fn a_bad_hostfile_line_is_named_before_any_login() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "localhost:2\nlocalhost slots=many\n").unwrap();
    let result = outcome(mpiexec().arg("-f").arg(file.path()).arg("true"));
    assert_eq!(result.code, Some(1));
    assert!(result.stderr.contains("line 2, \"localhost slots=many\": slots is \"many\""), "{result:?}");
}

#[test]
fn words_variables_and_the_folder_arrive_unchanged() {
    testbed::on("ssh", || {
        let folder = OsStr::from_bytes(b"/run/it's a \xff folder");
        fs::create_dir(folder).unwrap();
        // Login scripts often print something.
        fs::write("/run/bed/.ssh/rc", "printf 'Welcome'").unwrap();
        let words: [&[u8]; 5] = [b"two  words", b"'\"$HOME`id`;*\\", b"", b"line\nbreak", b"\xfe"];
        let mut job =
            shell_job(&["-hosts", "n1", "-x", "GIVEN=a b"], 1, r#"printf '<%s>' "$0" "$@" "$(pwd)" "$KEPT" "$GIVEN""#);
        let output = job.args(words.map(OsStr::from_bytes)).current_dir(folder).env("KEPT", "x\n'y").output().unwrap();
        let expected = words.into_iter().chain([folder.as_bytes(), b"x\n'y", b"a b"]);
        assert_eq!(output.stdout, expected.flat_map(|word| [b"<", word, b">"].concat()).collect::<Vec<_>>());

        succeed(&mut shell("dunlin install --prefix \"/run/it's here\""));
        assert_eq!(succeed(&mut shell("\"/run/it's here/bin/mpiexec\" -hosts n2 hostname")), "n2\n");
    });
}

#[test]
fn streams_cross_hosts_whole() {
    testbed::on("ssh", || {
        succeed(&mut shell(
            "head -c 3000000 /dev/urandom > /run/in; mpiexec -hosts n2,n1 cat < /run/in | cmp - /run/in",
        ));
        let mut job =
            shell_job(&["-hosts", "n1,n2,n3"], 6, "yes $DUNLIN_RANK-$DUNLIN_RANK | head -n 100000; echo e >&2");
        let result = outcome(job.env("DUNLIN_FANOUT", "1"));
        assert_eq!((result.code, result.stderr), (Some(0), "e\n".repeat(6)));
        let expected: String = (0..6).map(|rank| format!("{rank}-{rank}\n").repeat(100_000)).collect();
        assert!(sorted_lines(&result.stdout).into_iter().eq(expected.lines()));

        let result = outcome(&mut shell("mpiexec -hosts n1,n2 yes | head -n 1"));
        assert_eq!((result.code, &*result.stdout, &*result.stderr), (Some(141), "y\n", ""));
    });
}

#[test]
fn the_terminal_and_signals_reach_other_hosts() {
    testbed::on("ssh", || {
        let script = "test -t 1 && printf 'name? ' && read name && echo hello $name && exec sleep 100";
        let mut job = Running::on_terminal(shell_job(&["-hosts", "n1"], 1, script));
        job.expect("name? ", 1);
        job.type_in("Ada\n");
        job.expect("hello Ada", 1);
        job.type_in("\x03");
        assert_eq!(job.finish().code, Some(130));

        let script =
            "trap 'echo noted' USR1; trap 'sleep 0.3; echo saved; exit' TERM; echo up; while :; do sleep 0.1; done";
        let mut job =
            Running::start(shell_job(&["-hosts", "n1,n2", "--grace", "30"], 2, script).env("DUNLIN_FANOUT", "1"));
        job.expect("up", 2);
        job.signal(Signal::USR1);
        job.expect("noted", 2);
        job.signal(Signal::TERM);
        job.expect("saved", 2);
        let result = job.finish();
        assert_eq!((result.code, &*result.stderr), (Some(143), "mpiexec: SIGTERM ended the job\n"));
    });
}

/// Stands in for ssh, and runs the command on this machine after `before`.
fn pretend_login(folder: &std::path::Path, before: &str) -> String {
    let script = folder.join("login");
    fs::write(&script, format!("cd {}\n{before}\nexec sh -c \"$2\"\n", folder.display())).unwrap();
    format!("sh {}", script.display())
}

#[test]
fn no_host_logs_in_to_many_others() {
    let folder = tempfile::tempdir().unwrap();
    let login = pretend_login(folder.path(), "echo $1 >> from-${CALLER:-top}; export CALLER=$1");
    let names: Vec<_> = (0..100).map(|host| format!("host{host}")).collect();
    let mut job = shell_job(&["-hosts", &names.join(",")], 100, "echo $DUNLIN_RANK");
    let output = succeed(job.env("DUNLIN_SSH", login).env("DUNLIN_FANOUT", "10"));
    assert_eq!(output.lines().collect::<std::collections::HashSet<_>>().len(), 100);
    let logs =
        fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("login"));
    let mut logins: Vec<_> = logs.map(|path| fs::read_to_string(path).unwrap().lines().count()).collect();
    logins.sort_unstable();
    assert_eq!(logins, [9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 10]);
}

#[test]
fn mpi_programs_span_hosts() {
    testbed::on("ssh", || {
        let hello = compile(&launch_source("hello.c"), Abi::Mpich);
        let expected: Vec<_> = (0..7).map(|rank| format!("{rank} of 7: 21")).collect();
        for (policy, fanout) in [("slot", "32"), ("node", "1")] {
            let mut job = mpiexec();
            job.args(["-hosts", "n1:3,head,n2:2,n3", "--map-by", policy]).arg(&hello).env("DUNLIN_FANOUT", fanout);
            assert_eq!(sorted_lines(&succeed(&mut job)), expected);
        }
        let twice = succeed(shell_job(&["-hosts", "n1,n2"], 2, "\"$0\" && \"$0\"").arg(&hello));
        assert_eq!(sorted_lines(&twice), ["0 of 2: 1", "0 of 2: 1", "1 of 2: 1", "1 of 2: 1"]);
    });
}

#[test]
fn start_up_data_for_each_rank_does_not_grow_with_the_job() {
    testbed::on("ssh", || {
        let hello = compile(&launch_source("hello.c"), Abi::Mpich);
        fs::write("/run/login", "tee /run/bytes-to-$1 | ssh \"$@\" | tee /run/bytes-from-$1").unwrap();
        let bytes = |each: usize| {
            let mut job = mpiexec();
            job.args(["-hosts", "n1,n2,n3,10.77.0.3", "-ppn", &each.to_string()]).arg(&hello);
            let output = succeed(
                job.env_clear()
                    .env("PATH", "/usr/bin:/bin")
                    .env("MPIEXEC_TIMEOUT", "120")
                    .env("DUNLIN_SSH", "sh /run/login"),
            );
            assert_eq!(output.lines().count(), 4 * each);
            succeed(&mut shell("cat /run/bytes-* | wc -c")).trim().parse::<usize>().unwrap() / (4 * each)
        };
        let (small, large) = (bytes(4), bytes(64));
        println!("bytes for each rank: {small} at 16 ranks, {large} at 256");
        assert!(large <= small, "{small} bytes for each of 16 ranks, but {large} for each of 256");
    });
}

#[test]
fn mpichs_launcher_starts_a_job() {
    let Some(hydra) = std::env::var_os("MPICH_MPIEXEC") else { return testbed::skip("MPICH_MPIEXEC is unset") };
    testbed::on("ssh", || {
        let hydra = || {
            let mut command = shell("timeout 120 \"$0\" -hosts n1:2,n2,n3 -n 5 \"$@\"");
            command.arg(&hydra);
            command
        };
        let output = succeed(hydra().arg(compile(&launch_source("hello.c"), Abi::Mpich)));
        assert_eq!(sorted_lines(&output), (0..5).map(|rank| format!("{rank} of 5: 10")).collect::<Vec<_>>());
        let result = outcome(hydra().arg(compile(&launch_source("fault.c"), Abi::Mpich)).args(["abort", "7"]));
        assert_eq!(result.code, Some(7), "{result:?}");
    });
}

#[test]
fn the_doctor_says_what_to_change() {
    testbed::on("ssh", || {
        let report = succeed(tool("dunlin").args(["doctor", "-hosts", "n1,n2,head"]));
        assert!(report.contains("3 ranks reach each other with the current settings"), "{report}");
        let result = outcome(&mut shell("ulimit -n 500; dunlin doctor -hosts n1,nobody@n2,head"));
        assert_eq!(result.code, Some(1));
        for text in ["host n2: nobody@n2: Permission denied", "ssh-copy-id", "only 500", "ulimit -Hn", "2 problems"] {
            assert!(result.stdout.contains(text), "{text}: {result:?}");
        }
    });
}
