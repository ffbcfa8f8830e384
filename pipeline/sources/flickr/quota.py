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
        self.interval = 3600 / calls_per_hour  # seconds between calls
        self.max_calls = max_calls
        self.spent = 0  # calls made
        self.stopped = Event()
        self._stamp = stamp  # a file that holds the time of the last call
        self._lock = Lock()

    @classmethod
    def shared(cls, store: Store, host: str, per_hour: int, budget: int | None = None) -> "Quota":
        """Make a quota whose rate is shared by the store's runs that call `host`."""
        stamp = store.local_state("flickr-pace") / digest(host.rstrip("/"))[:12]
        return cls(stamp, per_hour, budget)

    def take(self) -> None:
        """Wait until a call is allowed and count it, or raise `StoppedError`."""
        with self._lock:
            if self.spent == self.max_calls:
                raise StoppedError
            while wait := self._try_to_stamp():
                self.sleep(wait)
            if self.stopped.is_set():
                raise StoppedError
            self.spent += 1

    def sleep(self, seconds: float) -> None:
        """Wait, but raise `StoppedError` as soon as the run is stopped."""
        if self.stopped.wait(seconds):
            raise StoppedError

    def _try_to_stamp(self) -> float:
        """Record now as the last call's time and return 0, or return the seconds to wait."""
        with FileLock(self._stamp.with_suffix(".lock"), poll_interval=0.005):
            now = time.time()
            text = self._stamp.read_text() if self._stamp.exists() else ""
            last = float(text) if text else 0.0
            if 0 <= now - last < self.interval:  # a stamp in the future is from a corrected clock
                return last + self.interval - now
            self._stamp.write_text(repr(now))
        return 0
