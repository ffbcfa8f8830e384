"""When the next call may be made, and whether it may be made at all."""

import time
from pathlib import Path
from threading import Event, Lock

from filelock import FileLock

from pipeline.sources.flickr.errors import StoppedError
from pipeline.store.local import Store
from pipeline.store.manifest import digest


class Quota:
    """Spaces calls evenly. Runs that share `stamp`, at once or in turn, share the rate."""

    def __init__(self, stamp: Path, calls_per_hour: int, max_calls: int | None) -> None:
        self.interval = 3600 / calls_per_hour
        self.max_calls = max_calls
        self.spent = 0
        self.stopped = Event()
        self._stamp = stamp
        self._turn = Lock()

    @classmethod
    def shared(cls, store: Store, host: str, per_hour: int, budget: int | None = None) -> "Quota":
        stamp = store.local_state("flickr-pace") / digest(host.rstrip("/"))[:12]
        return cls(stamp, per_hour, budget)

    def take(self) -> None:
        with self._turn:
            if self.spent == self.max_calls:
                raise StoppedError
            while wait := self._claim():
                self.sleep(wait)
            self.sleep(0)
            self.spent += 1

    def sleep(self, seconds: float) -> None:
        if self.stopped.wait(seconds):
            raise StoppedError

    def _claim(self) -> float:
        """Stamp this moment as the last call's, or say how long to wait for that."""
        with FileLock(self._stamp.with_suffix(".lock"), poll_interval=0.005):
            now = time.time()
            last = float((self._stamp.exists() and self._stamp.read_text()) or 0)
            if 0 <= now - last < self.interval:  # a stamp in the future is from a corrected clock
                return last + self.interval - now
            self._stamp.write_text(repr(now))
        return 0
