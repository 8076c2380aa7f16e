//! Spreads work over as many threads as the build that started us can spare.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use jobserver::{Acquired, Client};

use crate::{Error, guard};

/// How many threads may compile at once. The default is one.
#[derive(Clone, Debug, Default)]
pub struct Jobs {
    /// The limit.
    pub most: usize,
    /// If there is one, each thread after the first waits for a token of it.
    pub server: Option<Client>,
}

enum Event {
    /// Another thread may start.
    Granted(Option<Acquired>),
    /// A thread has ended, so no other is wanted.
    Ended,
}

/// Tells of the end of a thread, even by a panic.
struct Running(mpsc::Sender<Event>);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.send(Event::Ended);
    }
}

impl Jobs {
    /// Maps `work` over `items`, keeping their order.
    pub(crate) fn map<I: Sync, T: Send>(
        &self,
        items: &[I],
        work: impl Fn(&I) -> Result<T, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let next = AtomicUsize::new(0);
        let claim =
            || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < items.len());
        let (sender, events) = mpsc::channel();
        // The process has one token by having been started.
        _ = sender.send(Event::Granted(None));
        let _asking = self.ask(self.most.min(items.len()).saturating_sub(1), &sender);
        let done = thread::scope(|scope| {
            let mut workers = Vec::new();
            while let Ok(Event::Granted(token)) = events.recv() {
                let (held, work) = ((Running(sender.clone()), token), &work);
                workers.push(guard::spawn(scope, move || {
                    let _held = held;
                    std::iter::from_fn(claim)
                        .map(|index| Ok((index, work(&items[index])?)))
                        .collect::<Result<Vec<_>, Error>>()
                }));
            }
            workers.into_iter().map(guard::join).collect::<Result<Vec<_>, Error>>()
        })?;
        let mut done: Vec<_> = done.into_iter().flatten().collect();
        done.sort_by_key(|&(index, _)| index);
        Ok(done.into_iter().map(|(_, result)| result).collect())
    }

    /// Asks for more threads. Dropping the result withdraws what has not been granted.
    fn ask(&self, count: usize, sender: &mpsc::Sender<Event>) -> Option<jobserver::HelperThread> {
        let Some(server) = self.server.as_ref().filter(|_| count > 0) else {
            (0..count).for_each(|_| _ = sender.send(Event::Granted(None)));
            return None;
        };
        let sender = sender.clone();
        let grant = move |token: std::io::Result<Acquired>| {
            _ = token.map(|token| sender.send(Event::Granted(Some(token))));
        };
        let helper = server.clone().into_helper_thread(grant).ok()?;
        (0..count).for_each(|_| helper.request_token());
        Some(helper)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn a_thread_runs_for_each_token_and_gives_it_back() {
        for tokens in [0, 2] {
            let server = Client::new(tokens).unwrap();
            let jobs = Jobs { most: 8, server: Some(server.clone()) };
            // Nobody passes until every thread that may run does.
            let together = Barrier::new(tokens + 1);
            let items: Vec<_> = (0..12).collect();
            let work = |&item: &i32| Ok((together.wait(), item, thread::current().id()));
            let done = jobs.map(&items, work).unwrap();
            assert!(done.iter().map(|it| it.1).eq(items));
            assert_eq!(done.iter().map(|it| it.2).collect::<HashSet<_>>().len(), tokens + 1);
            assert_eq!(server.available().unwrap(), tokens);
        }
    }
}
