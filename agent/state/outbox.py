"""One sink's results, from their making until the sink has confirmed them.

Records are numbered in order. They wait in memory, and a commit stores those that are not confirmed yet: a sink that
keeps up costs the disk next to nothing.
"""

import struct
import time
from collections.abc import Sequence
from itertools import accumulate, pairwise

from steadywatch.agent.health import SinkHealth
from steadywatch.agent.state.database import DamagedStore, pack, unpack
from steadywatch.agent.state.store import Store

RECORDS_A_ROW = 1_000
ROW_OVERHEAD = 80  # bytes of a row's other columns, and of its place in the index


def _join(records: Sequence[bytes]) -> bytes:
    return pack(struct.pack(f"<{len(records)}I", *map(len, records)) + b"".join(records))


def _split(packed: bytes, count: int) -> list[bytes]:
    raw = unpack(packed)
    try:
        edges = list(accumulate(struct.unpack_from(f"<{count}I", raw), initial=4 * count))
    except struct.error:
        edges = [-1]
    if edges[-1] != len(raw):
        raise DamagedStore("a row doesn't hold the records that it should")
    return [raw[start:stop] for start, stop in pairwise(edges)]


class Outbox:
    """`done` is the number of the first record that is not confirmed, and `end` that of the next one to be made."""

    def __init__(self, store: Store, sink: str) -> None:
        self.sink, self._store = sink, store
        summary = "SELECT min(start), max(stop), min(written), total(length(records) + ?) FROM outbox WHERE sink = ?"
        start, stop, written, size = store.db.execute(summary, (ROW_OVERHEAD, sink)).fetchone()
        self.end: int = stop or 0
        self.done: int = min(max(start or 0, int(store.notes("done/").get(sink, 0))), self.end)
        self.urgent = False  # a repeat would be a nuisance, so what is confirmed should be committed soon
        self.size = int(size)  # bytes on disk
        self.delivered = self.refused = 0
        self.lost = self._lost_as_stored = int(store.notes("lost/").get(sink, 0))
        self._fresh: list[bytes] = []  # the newest records, which are not on disk
        self._oldest: float = written or 0.0
        self._cleared = self.done
        self._size_as_written = self.size

    @property
    def unsaved(self) -> bool:
        """Whether a commit has anything to do."""
        return bool(self._fresh) or (self.size > 0 and self._cleared < self.done) or self._lost_as_stored < self.lost

    def add(self, records: Sequence[bytes]) -> None:
        if self.done == self.end:
            self._oldest = time.time()
        self._fresh += records
        self.end += len(records)

    def read(self, start: int, most: int) -> list[bytes]:
        """About `most` records, from number `start` (at least `done`) on."""
        first_fresh = self.end - len(self._fresh)
        if start >= first_fresh:
            return self._fresh[start - first_fresh : start - first_fresh + most]
        records: list[bytes] = []
        query = "SELECT start, stop, written, records FROM outbox WHERE sink = ? AND stop > ? ORDER BY stop LIMIT 1"
        while len(records) < most and (wanted := start + len(records)) < first_fresh:
            first, stop, written, packed = self._store.db.execute(query, (self.sink, wanted)).fetchone()
            if first > wanted:  # a damaged row was set aside
                if wanted == self.done:
                    self._lose(min(first, stop))
                break
            try:
                records += _split(packed, stop - first)[wanted - first :]
            except DamagedStore as error:
                if wanted == self.done:
                    self._store.set_aside(f"outbox row for {self.sink}", packed, error)
                    self._lose(stop)
                break
            if wanted == self.done:
                self._oldest = written
        return records

    def confirm(self, stop: int, refused: Sequence[bytes] = (), problem: str = "") -> None:
        """The sink has dealt with every record before number `stop`, and will never take `refused`."""
        if stop > self.done:
            self.delivered += max(stop - self.done - len(refused), 0)
            self.done = stop
        if refused:
            self.refused += len(refused)
            path = self._store.keep_refused(self.sink, list(refused))
            what = f"{self.sink} refused {len(refused)} results ({problem}). They are kept in {path}"
            self._store.losses.report("sink_refused", what, len(refused))

    def _lose(self, stop: int) -> int:
        lost = max(stop - self.done, 0)
        self.lost += lost
        self.done += lost
        return lost

    def shed(self, excess: int) -> None:
        """Give up the oldest records, about `excess` bytes of them. The next commit frees their space."""
        query = "SELECT stop, length(records), written FROM outbox WHERE sink = ? ORDER BY stop"
        rows = self._store.db.execute(query, (self.sink,))
        lost = 0
        for stop, size, self._oldest in rows:
            lost += self._lose(stop)
            excess -= size + ROW_OVERHEAD
            if excess <= 0:
                break
        rows.close()
        if lost:
            cure = "bring it back, and see to the disk's free space and limits.outbox_size"
            self._store.losses.report("outbox_full", f"{lost:,} old results for {self.sink} had no room: {cure}", lost)

    def write(self) -> None:
        """Within a transaction. Nothing in memory changes until `committed`."""
        db, size = self._store.db, self.size
        if size and self._cleared < self.done:
            confirmed = "FROM outbox WHERE sink = ? AND stop <= ?"
            sizes = db.execute(f"SELECT length(records) {confirmed}", (self.sink, self.done))
            size -= sum(length + ROW_OVERHEAD for (length,) in sizes)
            db.execute(f"DELETE {confirmed}", (self.sink, self.done))
        first_fresh = self.end - len(self._fresh)
        for start in range(max(first_fresh, self.done), self.end, RECORDS_A_ROW):
            records = self._fresh[start - first_fresh : start - first_fresh + RECORDS_A_ROW]
            packed = _join(records)
            self._store.put("outbox", self.sink, start, start + len(records), time.time(), packed=packed)
            size += len(packed) + ROW_OVERHEAD
        if self._lost_as_stored < self.lost:
            self._store.write_notes({f"lost/{self.sink}": str(self.lost).encode()})
        if size:  # a row may be partly confirmed
            self._store.write_notes({f"done/{self.sink}": b"%d" % self.done})
        self._size_as_written = size

    def committed(self) -> None:
        if self.done >= self.end - len(self._fresh):
            self._oldest = time.time()
        self.size, self._cleared, self._lost_as_stored, self._fresh = self._size_as_written, self.done, self.lost, []
        self.urgent = False

    def health(self, connected: bool, problem: str) -> SinkHealth:
        waiting = max(self.end - self.done, 0)
        age = min(max(time.time() - self._oldest, 0.0), time.time()) if waiting else 0.0
        return SinkHealth(connected, waiting, age, self.delivered, self.refused, self.lost, problem)


def fit(outboxes: Sequence[Outbox], store: Store, limit: int) -> None:
    """Before a commit: keep the outboxes within `limit` bytes, and within their disk. The largest gives way."""
    waiting = sum(outbox.size for outbox in outboxes)
    if (excess := waiting - min(limit, store.room.for_outboxes(waiting))) > 0:
        max(outboxes, key=lambda outbox: outbox.size).shed(excess)
