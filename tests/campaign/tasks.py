"""Provider calls side by side on a fake clock. They are greenlets, so that a seed decides how they interleave."""

import heapq

from greenlet import getcurrent, greenlet

_FIRST_STRIDE = 10
_LONGEST_STRIDE = 1200
# The share of sleeps that take just as long as they ask to, so that operations are also seen under way.
_TRUE_SLEEPS = 0.1


class StepsFailed(Exception):
    """Its arguments are the errors of the steps."""


class Tasks:
    """`next_change()` is when the cloud next changes by itself, or None. Sleeps stride up to then."""

    def __init__(self, clock, rng, next_change):
        self._clock, self._rng, self._next_change = clock, rng, next_change
        self._scheduler = None
        self._quiet_since = clock.now()
        self.cancelled = False

    def stirred(self):
        """Something has happened, so strides start short again."""
        self._quiet_since = self._clock.now()

    def sleep(self, seconds):
        now = self._clock.now()
        if seconds and self._rng.random() > _TRUE_SLEEPS:
            change = self._next_change()
            stride = max(_FIRST_STRIDE, now - self._quiet_since) if change is None else change - now
            seconds = max(seconds, min(stride, _LONGEST_STRIDE))
            self._quiet_since = max(self._quiet_since, min(change or 0, now + seconds))
        if self._scheduler is None:
            self._clock.sleep(seconds)
        else:
            self._scheduler.switch(now + seconds)

    def run(self, job, needs):
        """Calls `job(key)` for each key of `needs`, once it has succeeded for the keys that this one needs."""
        waiting, done, errors, asleep = dict(needs), set(), [], []
        self._scheduler = getcurrent()
        try:
            while True:
                for key in [key for key, others in waiting.items() if others <= done]:
                    del waiting[key]
                    heapq.heappush(asleep, (self._clock.now(), self._rng.random(), key, greenlet(job)))
                if not asleep:
                    break
                wake, _, key, task = heapq.heappop(asleep)
                if not task and (errors or self.cancelled):
                    waiting[key] = {None}
                    continue
                self._clock.sleep(0 if self.cancelled else wake - self._clock.now())
                try:
                    wake = task.switch() if task else task.switch(key)
                except Exception as error:
                    errors.append(error)
                    continue
                if task.dead:
                    done.add(key)
                else:
                    heapq.heappush(asleep, (wake, self._rng.random(), key, task))
        finally:
            self._scheduler = None
            for *_, task in asleep:
                task.throw()
        if errors or waiting:
            raise StepsFailed(*errors)
