"""What a source, a sink and an observer are, and the connector that makes them from its table of the settings.

All of it is called on the agent's one working thread, and never waits for a peer. `threads.py` is for code that must.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Protocol

from steadywatch.agent.decoded import Decoded
from steadywatch.agent.fields import Table
from steadywatch.agent.limits import Limits
from steadywatch.agent.present import Staleness
from steadywatch.agent.sightings import Sightings
from steadywatch.detectors.alerts.standing import Alert
from steadywatch.detectors.durations import MINUTE
from steadywatch.detectors.events import Event, Sample, StateChange, UnitChange
from steadywatch.detectors.options import TagOptions

if TYPE_CHECKING:
    from steadywatch.agent.state.outbox import Outbox
    from steadywatch.agent.state.store import Store


class Result(NamedTuple):
    """What an observer found. Every sink publishes it under its `kind` and its `names`.

    fields: numbers, text or truth values.
    lasting: it holds until the next of its kind and names. One with no fields withdraws it.
    """

    kind: str
    names: Mapping[str, str]
    time: int
    fields: Mapping[str, float | str | bool]
    lasting: bool = False


class Gone(NamedTuple):
    """A tag was retired, or a unit has left the settings."""

    kind: Literal["tag", "unit"]
    name: str


class HeldSample(Sample):
    """The verdict on a value that is no news. It is for what shows the present: a sink passes it over."""

    __slots__ = ()


News = Event | Result | Gone | Alert
LATE = 15 * MINUTE  # a reading or an alert that is older is part of a backlog


class Readable(Protocol):
    def fileno(self) -> int: ...


class Status(NamedTuple):
    """How a source or a drain stands."""

    connected: bool | None  # None until its first try has ended
    busy: bool = False  # it has more to do at once
    wake_on: Sequence[Readable] = ()  # it will have, when one of these can be read
    problem: str = ""  # a source with one is stuck, which fails /healthz; a peer that is down is no such problem
    owed: int = 0  # messages that wait for `acknowledge`
    stalled: bool = False  # the peer sends no more until then
    queued: bool = False  # what the peer kept for it is still coming
    finished: bool = False  # it has given its last reading


class Source(Protocol):
    def read(self) -> Iterable[Decoded]:
        """What has arrived, a tenth of a second's work at most. No commit splits one call's readings."""

    def status(self) -> Status: ...

    def acknowledge(self) -> None:
        """All that was read is on the disk."""

    def pause(self) -> None:
        """Called in place of `read` while the disk fails: leave the readings with the peer."""

    def follow(self, settings: Any) -> None:
        """Its connector's `LIVE_KEYS` have changed."""
        return

    def close(self) -> None: ...


class Accepted(NamedTuple):
    """The peer has every record."""


class Refused(NamedTuple):
    """The peer will never take these records: set them aside. It has all the others."""

    records: Sequence[bytes]
    problem: str


class Retry(NamedTuple):
    """Keep the whole batch and write it again, no sooner than `after` seconds from now. `problem` holds no secret."""

    problem: str
    after: float = 0.0


Outcome = Accepted | Refused | Retry


class Sink(Protocol):
    """The agent owns buffering and retrying; a sink only writes a batch. `ThreadedDrain` makes a drain of it."""

    def encode(self, news: Sequence[News]) -> list[bytes]:
        """The records that wait in the outbox. No I/O: it runs on the agent's thread."""

    def write(self, records: Sequence[bytes]) -> Outcome:
        """Deliver records, in order, and block until the peer has answered. Writing one twice does no harm."""

    def probe(self) -> None:
        """Raises UserError if the peer can't be used. It stands in for a write while there is nothing to write."""

    def close(self) -> None: ...


class Drain(Protocol):
    """Empties one outbox.

    One that `keeps_history` gets every change of state at its own time. Any other gets only what is current.
    """

    outbox: "Outbox"
    keeps_history: bool = False

    def add(self, news: Sequence[News]) -> None: ...

    def pump(self, *, until_confirmed: bool = False) -> None:
        """Take the peer's answers, and give it more. A commit follows `until_confirmed`, and stores the rest."""

    def nudge(self) -> None:
        """Between readings: keep a peer at work, without waiting for it, and without asking the host."""
        return

    def settle(self, seconds: float) -> None:
        """At a stop, wait so long for the answer to a write that must not be repeated. Begin no other."""
        return

    def status(self) -> Status: ...

    def close(self) -> None: ...


class Observer(Protocol):
    def observe(self, news: Sequence[News]) -> Iterable[Result]:
        """It is soon given the current states. An observer that is a Prometheus `Collector` is scraped too."""


class Host(Protocol):
    """What the running agent offers a connector."""

    limits: Limits
    zone: str | None  # of the plant's clock
    store: "Store"  # for its `folder`, `client_id` and `losses`
    notes: dict[str, bytes | None]  # stored by the next commit, along with the readings; None removes one

    def restore(self, prefix: str, take: Callable[[str, bytes], None]) -> None:
        """Give each stored note, by the rest of its key. One for which `take` raises ValueError is set aside."""

    def latest(self, tag: str) -> int | None: ...

    def options(self, tag: str) -> TagOptions: ...

    def origin(self, tag: str) -> str | None:
        """The `Decoded.origin` of its last reading."""

    def states(self) -> Sequence[StateChange | UnitChange]:
        """What is current: a tag with no recent reading is stale."""

    def overdue(self, state: StateChange | UnitChange) -> Sequence[str]:
        """The overdue tags that a state rests on. When they change, the state is news again."""

    def staleness(self, tag: str) -> Staleness:
        """Empty while the tag is current. For any thread."""


class Trial(Protocol):
    """What `steadywatch check` offers a connector. It shows `messages` of them, and waits `seconds` for them."""

    limits: Limits
    state_dir: Path
    messages: int
    seconds: float
    may_publish: bool  # test messages of its own, which the user has asked for
    sightings: Sightings  # a source adds every tag that it finds
    may_notify: bool  # likewise, to people

    def describe(self, decoded: Decoded) -> list[str]:
        """Lines that say what the agent would make of it."""


class Parts(NamedTuple):
    source: Source | None = None
    drain: Drain | None = None
    observer: Observer | None = None


class Connector(Table):
    """A table of the settings. Its methods import their code when they are called, as `replay` needs none of it."""

    # A reload closes it and opens it anew. One that must stay open lists the keys that its source can `follow`,
    # and any other change needs a restart.
    LIVE_KEYS: ClassVar[frozenset[str] | None] = None

    @property
    def reads(self) -> bool:
        """Whether it has a source."""
        return False

    def declared(self) -> Mapping[str, Mapping[str, Any]]:
        """As `Decoded.declared`, for tags that it knows beforehand."""
        return {}

    def carries(self, tag: str, origin: str) -> bool:
        """Whether these settings still read a tag that came from this `Decoded.origin`."""
        return self.reads

    def verify(self) -> None:
        """Raises UserError for a secret or a certificate that is missing: that is a mistake, not an outage."""

    def open(self, host: Host) -> Parts:
        raise NotImplementedError

    def check(self, trial: Trial) -> Iterator[str]:
        """Try the peer, change nothing there, and say what was found. Raises UserError."""
        raise NotImplementedError
