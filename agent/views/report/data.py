"""What the report's script is given. Times are milliseconds."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from steadywatch.agent.replay import wording
from steadywatch.agent.replay.progress import Progress, no_progress
from steadywatch.agent.replay.results import Results, TagResult, UnitResult
from steadywatch.agent.views.packing import PackedTrend, deflated, embedded
from steadywatch.agent.views.report import happened, sections
from steadywatch.agent.views.report.parts import Document
from steadywatch.agent.views.report.trend import pack_trend
from steadywatch.detectors.events import CHECKS, LABELS, EventFrame

LEAST_FOR_TRENDS = 1_500_000
LEAST_FOR_A_TREND = 3_000
TRENDS_AT_ONCE = 3  # on any machine, as it bears on how the bytes are shared
SMALL_BUDGET = 2_000_000  # with more, each trend takes too much memory for several at once


def describe_record(results: Results) -> Document:
    return {
        "first": results.first / 1000,
        "last": results.last / 1000,
        "zone": results.clock.name,
        "offsets": [(since / 1000, offset / 1000) for since, offset in results.clock.offsets],
        "fractional": results.fractional,
        "unit_settings": sections.unit_settings(results).document(),
    }


def describe_tags(results: Results) -> Document:
    return {"tags": [_tag(tag) for tag in results.tags.values()]}


def describe_tables(results: Results) -> Document:
    return {"periods": sections.periods(results).document(), "tag_settings": sections.tag_settings(results).document()}


def describe_units(results: Results, *, sensors: bool = False) -> Document:
    """With `sensors`, also their faults, which can be told only from all tags at once."""
    made = (section(results) for section in [*sections.SECTIONS, *[happened.spells] * sensors])
    return {
        "opening": happened.opening(results, sensors=sensors).document(),
        "units": [_unit(unit) for unit in results.units.values()],
        "sections": [section.document() for section in made if section],
    }


def pack(document: Document, results: Results | None, size: int = 0, progress: Progress = no_progress) -> str:
    """The document, and the trends that fit `size` bytes with it."""
    packed = deflated(document)
    return embedded(packed, _trends(results, max(LEAST_FOR_TRENDS, size - len(packed)), progress) if results else [])


def _trends(results: Results, budget: int, progress: Progress) -> list[PackedTrend]:
    """Short tags go first, and leave to the long ones what they don't need."""
    trends: dict[str, PackedTrend] = {}
    tags = sorted(results.tags.values(), key=lambda tag: tag.info.count)
    at_once = TRENDS_AT_ONCE if budget <= SMALL_BUDGET else 1
    with ThreadPoolExecutor(at_once) as pool:
        while some := tags[len(trends) : len(trends) + at_once]:
            allowed = max(LEAST_FOR_A_TREND, budget // (len(tags) - len(trends)))
            jobs = {it.name: pool.submit(pack_trend, it, partial(results.rows, it.name), allowed) for it in some}
            trends |= {name: job.result() for name, job in jobs.items()}
            budget -= sum(len(trends[name].packed) for name in jobs)
            progress("Writing the report", len(trends), len(tags))
    return [trends[name] for name in results.tags]


def _tag(tag: TagResult) -> Document:
    options, typical = tag.options, tag.tally.typical
    titles = {"forest": "Half-Space Trees"} if options.outlier_detector == "half_space_trees" else {}
    settings = (wording.judged(tag), f"window {wording.window(tag)}", f"tolerance {wording.tolerance(tag)}")
    document = {
        "name": tag.name,
        "unit": options.unit,
        "judged_unit": options.judged_unit,
        "totaliser": options.totaliser,
        "cycle": (options.cycle or 0) / 1000,
        "hint": tag.tally.hint,
        "first": tag.info.first / 1000,
        "step": (options.longest_silence or tag.info.sample_period) / 1000,
        "settings": " · ".join(filter(None, settings)),
        "strips": ["Final label", "Live label", *(titles.get(check.name, check.title) for check in CHECKS)],
        "typical": {"window": typical.window / 1000, "tolerance": typical.tolerance if typical.tolerance > 0 else None},
        "shares": tag.tally.shares,
        "counts": tag.counts,
    }
    if not options.longest_silence:
        return document
    # A held value's state moves on between its readings.
    finals = [(start / 1000, end / 1000, LABELS[label]) for start, end, label in tag.tally.stretches]
    return document | {"finals": finals, "changes": [(it.since / 1000, it.state, it.why) for it in tag.changes]}


def _unit(unit: UnitResult) -> Document:
    return {
        "name": unit.name,
        "tags": unit.tags,
        "last": unit.last / 1000,
        "changes": [(it.time / 1000, it.state, it.blocking) for it in unit.changes],
        "events": [_event(event) for event in unit.events],
        "periods": [{"start": it.start / 1000, "end": it.end / 1000} for it in unit.periods],
    }


def _event(event: EventFrame) -> Document:
    times = {
        "start": event.start / 1000,
        "end": event.end / 1000,
        "moving": [(tag, time / 1000) for tag, time in event.moving],
    }
    return {name: getattr(event, name) for name in ("kind", "first_tag", "planned", "open")} | times
