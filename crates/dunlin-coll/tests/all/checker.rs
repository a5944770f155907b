//! The checker finds each kind of fault that it claims to rule out.

use dunlin_coll::sim::{Case, check_schedules};
use dunlin_coll::{Collective, Schedule, Side, Step, Tuning};

/// The fault found once `spoil` has changed the steps of every rank.
fn fault(case: &Case, algorithm: &str, spoil: impl Fn(usize, &mut Vec<Step>)) -> String {
    let mut tuning = Tuning::default();
    tuning.force(case.collective, algorithm).unwrap();
    let mut schedules: Vec<Schedule> = case.schedules(&tuning).unwrap();
    assert_eq!(check_schedules(case, &schedules), Ok(()));
    for (rank, schedule) in schedules.iter_mut().enumerate() {
        spoil(rank, &mut schedule.phases[0].steps);
    }
    check_schedules(case, &schedules).unwrap_err().to_string()
}

#[test]
fn operands_in_the_wrong_order() {
    let found = fault(&Case::new(Collective::Allreduce, 2, 2, 8), "direct", |_, steps| {
        if let Step::ReceiveReduce { incoming, .. } = &mut steps[1] {
            *incoming = Side::Left;
        }
    });
    assert_eq!(found, "rank 0: byte 0 of the result is wrong");
}

#[test]
fn a_send_that_needs_buffering() {
    let found = fault(&Case::new(Collective::Allreduce, 2, 2, 8), "direct", |_, steps| steps.insert(1, Step::Wait));
    assert!(found.starts_with("deadlock"), "{found}");
}

#[test]
fn a_missing_wait() {
    let case = Case { in_place: true, ..Case::new(Collective::Allreduce, 2, 2, 8) };
    let found = fault(&case, "direct", |_, steps| steps.retain(|step| *step != Step::Wait));
    assert!(found.contains("races"), "{found}");
}

#[test]
fn undefined_bytes() {
    let case = Case::new(Collective::Allgather, 4, 4, 8);
    let found = fault(&case, "recursive_doubling", |_, steps| steps.retain(|step| !matches!(step, Step::Copy { .. })));
    assert!(found.contains("undefined"), "{found}");
}

#[test]
fn lengths_that_differ() {
    let found = fault(&Case::new(Collective::Bcast, 2, 2, 8), "direct", |_, steps| {
        if let Step::Send { bytes, .. } = &mut steps[0] {
            *bytes -= 1;
        }
    });
    assert!(found.contains("another length"), "{found}");
}

#[test]
fn a_barrier_that_is_a_round_short() {
    let found = fault(&Case::new(Collective::Barrier, 4, 4, 0), "dissemination", |_, steps| steps.truncate(2));
    assert!(found.contains("leave the barrier"), "{found}");
}
