//! Shares independent functions between threads. The results do not depend on how many there are.

use std::sync::Mutex;

/// Below this many instructions beside the largest job, starting a thread costs more than it saves.
const LEAST_SHARED_SIZE: usize = 2000;

/// The results of some jobs, in the jobs' order. `size` estimates a job's work in instructions.
///
/// The threads last only as long as the jobs, so a host that compiles one small kernel never starts any.
pub(super) fn map<Job: Send, T: Send>(
    jobs: Vec<Job>,
    size: impl Fn(&Job) -> usize,
    work: impl Fn(Job) -> T + Sync,
) -> Vec<T> {
    let total: usize = jobs.iter().map(&size).sum();
    let largest = jobs.iter().map(&size).max().unwrap_or(0);
    if total - largest < LEAST_SHARED_SIZE {
        return jobs.into_iter().map(work).collect();
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = cores.min(jobs.len()).min(total.div_ceil(largest));

    // Jobs are taken from the end, the largest first, so that no thread is left alone with a long one.
    let mut queue: Vec<(usize, Job)> = jobs.into_iter().enumerate().collect();
    queue.sort_by_key(|(_, job)| size(job));
    let queue = Mutex::new(queue);
    let take = || queue.lock().expect("no thread panics while it holds the queue").pop();
    let work_until_done = || std::iter::from_fn(take).map(|(position, job)| (position, work(job))).collect::<Vec<_>>();
    let mut results = std::thread::scope(|scope| {
        // If no thread can be started, this one does all the work.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work_until_done).ok();
        let others: Vec<_> = (1..threads).filter_map(spawn).collect();
        let mut results = work_until_done();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|&(position, _)| position);
    results.into_iter().map(|(_, result)| result).collect()
}
