"""Runs of the 3-D model on all cores. Each is kept as it ends, so that a study can be stopped and taken up again."""

import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from steadywatch.hazard.compiled import Floats
from steadywatch.hazard.errors import HazardError
from steadywatch.hazard.papers.clouds.inputs import Columns, StudySettings
from steadywatch.hazard.papers.clouds.space import Space
from steadywatch.hazard.papers.clouds.teacher import cloud, leak_of
from steadywatch.hazard.papers.progress import Progress

MODEL = 1  # raise it with any change to what the model gives, so that runs that are kept are made anew


def _kept(path: Path) -> dict[str, tuple[list[float], float]]:
    runs = {}
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError, TypeError):  # a line that was cut short is run again
            key, curve, seconds = json.loads(line)
            runs[key] = curve, seconds
    return runs


def run(study: StudySettings, design: Columns, cell: float, folder: Path, progress: Progress) -> tuple[Floats, float]:
    """Q9 over time for each row of the design, and the processor's seconds for all of them."""
    rows = [dict(zip(design, row, strict=True)) for row in np.column_stack(list(design.values())).tolist()]
    common = f"{MODEL} {cell} {study.model_dump_json(exclude={'budget', 'inputs', 'cell'})}"
    keys = [hashlib.sha256(f"{common} {sorted(row.items())}".encode()).hexdigest()[:24] for row in rows]
    path = folder / "runs.jsonl"
    try:
        runs = _kept(path)
        leaks = {key: leak_of(study, row) for key, row in zip(keys, rows, strict=True) if key not in runs}
        folder.mkdir(exist_ok=True)
        space = Space(study.box, study.site, cell)
        flows = {name: space.flow(name or "D") for name in {leak.weather.stability for leak in leaks.values()}}

        def work(key: str) -> tuple[str, list[float], float]:
            start = time.thread_time()
            return key, cloud(study, space, flows[leaks[key].weather.stability], leaks[key]), time.thread_time() - start

        with path.open("a", encoding="ascii") as file:
            threads = Parallel(n_jobs=-1, prefer="threads", return_as="generator_unordered")
            for done, (key, curve, seconds) in enumerate(threads(map(delayed(work), leaks)), len(keys) - len(leaks)):
                runs[key] = curve, seconds
                print("\n" + json.dumps([key, curve, seconds]), end="", file=file, flush=True)
                progress(f"Runs with cells of {cell:.3g} m", done + 1, len(keys))
    except OSError as error:
        raise HazardError(f"can't keep the runs in {folder}: {error.strerror}. Name another folder") from None
    return np.array([runs[key][0] for key in keys]), sum(runs[key][1] for key in keys)
