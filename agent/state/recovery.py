"""Starting from stored state: rebuild the engine as it ran, then bring it under today's settings."""

from dataclasses import dataclass, field

from steadywatch.agent.errors import as_user_error
from steadywatch.agent.logs import log
from steadywatch.agent.state.database import is_damage
from steadywatch.agent.state.journal import Journal, tag_options, unit_options
from steadywatch.agent.state.replaying import Follower, Replay
from steadywatch.agent.state.store import Store
from steadywatch.detectors.engine import Engine
from steadywatch.detectors.events import Event, EventFrame, UnitChange, UnitPeriod
from steadywatch.detectors.plan import Plan


@dataclass(slots=True)
class Recovered:
    """`events` are new: they come of the changed settings or of damage. Those of the journal were said before."""

    journal: Journal
    events: list[Event] = field(default_factory=list)
    removed_units: list[str] = field(default_factory=list)


def unit_states(engine: Engine) -> list[UnitChange]:
    return [state for state in engine.states() if isinstance(state, UnitChange)]


def recover(store: Store, plan: Plan, follower: Follower | None = None) -> Recovered:
    """A damaged row costs only what it held. Damage that can't be placed sets the whole database aside."""
    try:
        journal, events = _rebuild(store, plan, follower)
    except Exception as error:  # whatever stored bytes raise, they would raise at every start
        if not is_damage(error):
            raise
        store.start_afresh(error)
        journal, events = _rebuild(store, plan, follower)
    if (lost := store.read_watermark() - journal.seq) > 0:
        what = f"the database's log was damaged or removed, and about {lost:,} acknowledged readings with it"
        store.losses.report("damaged_log", f"{what}. So are their results, if they still waited: check the disk", lost)
        store.set_aside_count += 1
        journal.seq, journal.signed = journal.seq + lost, False
    if follower:
        follower.resume(store, journal)
    recovered = adopt(journal, plan)
    recovered.events[:0] = events
    return recovered


def _rebuild(store: Store, plan: Plan, follower: Follower | None) -> tuple[Journal, list[Event]]:
    """Under the options that were stored."""
    tags = {name: tag_options(text) for name, text in store.db.execute("SELECT name, options FROM tags")}
    units = {name: unit_options(text) for name, text in store.db.execute("SELECT name, options FROM units")}
    journal = Journal(store, Plan(plan.options, units), outdated=tags)
    if follower:
        follower.restore(store)
    events = Replay(store, journal, follower).run()
    # A tag that was retired within the journal must not be replayed under other options than it ran with.
    journal.urgent.update(tag for tag in journal.behind if tag not in journal.engine.detectors)
    return journal, events


def adopt(journal: Journal, plan: Plan) -> Recovered:
    """Bring the engine under new settings. The next commit stores the change whole, so a crash changes no label.

    Raises UserError if the settings clash in a tag, and then changes nothing.
    """
    outdated = {}
    for tag, detector in journal.engine.detectors.items():
        with as_user_error(f"the settings of {tag} clash"):
            if detector.options != plan.options(tag):
                outdated[tag] = detector.options
    recovered, units = Recovered(journal), dict(journal.plan.units)
    journal.follow(plan, outdated)
    if units != dict(plan.units):
        kept = [name for name, unit in plan.units.items() if name in units and unit.has_periods_of(units[name])]
        _change_units(recovered, journal.new_engine(), kept)
        recovered.removed_units = [name for name in units if name not in plan.units]
    for tag in list(outdated):
        recovered.events += journal.retune(tag)
    if journal.outdated:
        examples = ", ".join(list(journal.outdated)[:5])
        log.info("the settings make other signals of %d tags, which will warm up anew: %s", len(outdated), examples)
    return recovered


def _change_units(recovered: Recovered, new: Engine, kept: list[str]) -> None:
    """Move the tags, and the units whose periods can go on, to a new engine. The other units' open periods close."""
    journal = recovered.journal
    old = journal.engine
    saved_units = {unit: old.save_unit(unit) for unit in kept}
    for tag in list(old.detectors):
        new.restore_tag(tag, old.save_tag(tag))
        closed = old.retire(tag)  # which also keeps the two engines from doubling the memory
        recovered.events += [it for it in closed if isinstance(it, UnitPeriod | EventFrame) and it.unit not in kept]
    recovered.events += [event._replace(open=False) for event in old.ongoing() if event.unit not in kept]
    for unit, saved in saved_units.items():
        new.restore_unit(unit, saved)
    journal.engine, journal.units_behind, journal.all_units_urgent = new, {}, True
