//! Bounded concurrency for work that needs no dispatcher.

use std::collections::BTreeMap;

use crate::error::{Error, Result};

/// Runs `work` on every item, `jobs` at a time. The results are in the items' order.
pub async fn each<I, T, F>(
    items: impl IntoIterator<Item = I>,
    jobs: usize,
    work: impl Fn(I) -> F,
) -> Result<Vec<T>>
where
    F: Future<Output = Result<T>> + Send + 'static,
    T: Send + 'static,
{
    let mut items = items.into_iter().enumerate();
    let mut running = tokio::task::JoinSet::new();
    let (mut done, mut failure) = (BTreeMap::new(), None);
    loop {
        // After a failure, let what is running finish and tidy up.
        while failure.is_none()
            && running.len() < jobs
            && let Some((index, item)) = items.next()
        {
            let future = work(item);
            running.spawn(async move { future.await.map(|value| (index, value)) });
        }
        match running.join_next().await.map(joined) {
            Some(Ok((index, value))) => drop(done.insert(index, value)),
            Some(Err(error)) => failure = failure.or(Some(error)),
            None => return failure.map_or_else(|| Ok(done.into_values().collect()), Err),
        }
    }
}

/// The same for work that blocks, with a thread for each item.
pub fn in_parallel<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        let failed = |_| Error::Internal("a worker failed".to_owned());
        threads.into_iter().map(|thread| thread.join().map_err(failed)?).collect()
    })
}

/// The result of a spawned task, with a panic in it as an error.
pub fn joined<T>(result: Result<Result<T>, tokio::task::JoinError>) -> Result<T> {
    result.map_err(|error| Error::Internal(format!("a worker failed: {error}")))?
}

/// How many processor-bound jobs to run at once.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(2, usize::from)
}
