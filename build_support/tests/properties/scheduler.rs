//! The scheduler, on random graphs.

use std::sync::Mutex;
use std::time::Duration;

use crate::engine::memory::{Memory, available};
use crate::engine::scheduler::{Attempt, End, Task, schedule};
use crate::engine::slots::Slots;
use crate::engine::unit::Cost;

use super::for_cases;

fn task(after: &[usize], seconds: u64, memory: u64) -> Task {
    Task {
        after: after.to_vec(),
        cost: Cost { time: Duration::from_secs(seconds), memory },
        peers: None,
    }
}

#[derive(Default)]
struct Seen {
    running: Vec<Attempt>,
    done: Vec<usize>,
}

#[test]
fn order_slots_and_memory_hold_through_kills_and_failures() {
    for_cases(150, |rng| {
        let mut tasks = Vec::new();
        for index in 0..rng.usize(1..30) {
            let after: Vec<_> = (0..index).filter(|_| rng.u8(..10) == 0).collect();
            tasks.push(task(&after, rng.u64(..9), rng.u64(..12)));
        }
        let (limit, budget) = (rng.usize(1..6), rng.u64(5..30));
        let (killed, failing) = (rng.usize(..2 * tasks.len()), rng.usize(..4 * tasks.len()));
        let seen = Mutex::new(Seen::default());
        let work = |attempt: Attempt| {
            {
                let Seen { running, done } = &mut *seen.lock().unwrap();
                assert!(
                    tasks[attempt.task].after.iter().all(|earlier| done.contains(earlier))
                        && !done.contains(&attempt.task)
                );
                assert!(running.iter().all(|other| other.slot != attempt.slot
                    && !other.is_alone
                    && !attempt.is_alone));
                running.push(attempt);
                let memory: u64 =
                    running.iter().map(|attempt| tasks[attempt.task].cost.memory).sum();
                let needy =
                    running.iter().filter(|attempt| tasks[attempt.task].cost.memory > 0).count();
                assert!(
                    running.len() <= limit
                        && attempt.slot < limit
                        && (memory <= budget || needy == 1)
                );
            }
            std::thread::sleep(Duration::from_micros(200));
            let seen = &mut *seen.lock().unwrap();
            seen.running.retain(|other| other.task != attempt.task);
            match attempt.task {
                task if task == failing => End::Failed,
                task if task == killed && !attempt.is_alone => End::Killed { peak_memory: 0 },
                task => {
                    seen.done.push(task);
                    End::Done { peak_memory: 0 }
                }
            }
        };
        schedule(&tasks, &Slots::own(limit), &Memory::fixed(budget), &work, &mut |_| {}).unwrap();
        let seen = seen.into_inner().unwrap();
        assert!(
            seen.running.is_empty() && (seen.done.len() == tasks.len()) == (failing >= tasks.len())
        );
    });
}

#[test]
fn the_longest_path_goes_first() {
    let tasks = [task(&[], 5, 0), task(&[], 1, 0), task(&[1], 9, 0), task(&[], 7, 0)];
    let order = Mutex::new(Vec::new());
    let work = |attempt: Attempt| {
        order.lock().unwrap().push(attempt.task);
        End::Done { peak_memory: 0 }
    };
    schedule(&tasks, &Slots::own(1), &Memory::fixed(0), &work, &mut |_| {}).unwrap();
    assert_eq!(order.into_inner().unwrap(), [1, 2, 3, 0]);
}

#[test]
fn only_idle_slots_are_lent() {
    let lent = |tasks: usize, limit| {
        let (slots, counts) = (Slots::own(limit), Mutex::new(Vec::new()));
        let work = |_| {
            let mut counts = counts.lock().unwrap();
            counts.push(std::iter::from_fn(|| slots.borrow()).collect::<Vec<_>>().len());
            End::Done { peak_memory: 0 }
        };
        schedule(&vec![Task::default(); tasks], &slots, &Memory::fixed(0), &work, &mut |_| {})
            .unwrap();
        counts.into_inner().unwrap()
    };
    assert_eq!(lent(1, 4), [3]);
    assert_eq!(lent(3, 1), [0, 0, 0]);
}

#[test]
fn the_tightest_cgroup_bounds_the_memory() {
    let root = tempfile::tempdir().unwrap();
    let write =
        |path: &str, text: &str| crate::sys::files::write(&root.path().join(path), text).unwrap();
    write("proc/meminfo", "MemTotal: 900 kB\nMemAvailable:     100 kB\n");
    write("proc/self/cgroup", "0::/pod/job\n");
    write("sys/fs/cgroup/pod/job/memory.max", "max\n");
    assert_eq!(available(root.path()), Some(102_400));

    write("sys/fs/cgroup/pod/memory.max", "5000\n");
    write("sys/fs/cgroup/pod/memory.current", "3000\n");
    write("sys/fs/cgroup/pod/memory.stat", "anon 2000\ninactive_file 1000\n");
    assert_eq!(available(root.path()), Some(3000));

    write("proc/self/cgroup", "4:cpu,memory:/docker/abc\n");
    write("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
    write("sys/fs/cgroup/memory/memory.usage_in_bytes", "200\n");
    assert_eq!(available(root.path()), Some(500));
}

#[test]
fn tasks_that_wait_for_each_other_are_an_error() {
    let tasks = [task(&[], 1, 0), task(&[2], 1, 0), task(&[1], 1, 0)];
    let work = |_| End::Done { peak_memory: 0 };
    let result = schedule(&tasks, &Slots::own(2), &Memory::fixed(0), &work, &mut |_| {});
    assert!(result.unwrap_err().message().contains("wait for each other"));
}
