"""The paper's tables 3 to 6 and its figure 2, with our physics in ALOHA's place."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from joblib import parallel_config
from scipy.stats import sobol_indices, uniform

from steadywatch.hazard.compiled import Floats, Mask
from steadywatch.hazard.papers.distances.cases import FEATURES, SUBSTANCES, LeakCase, between, grid, held_out, teach
from steadywatch.hazard.papers.distances.learners import FOLDS, LEARNERS, Setting, Task
from steadywatch.hazard.papers.progress import Progress, timed
from steadywatch.hazard.plume import FARTHEST
from steadywatch.hazard.report import Figure, Part, Report, TextTable, diagonal, dots

ALOHA = {
    "ammonia": (1164, 1042, "9,600"),
    "chlorine": (4482, 2524, "10,000"),
    "ethylene oxide": (711, 715, "7,500"),
    "all": (1996, 2265, "10,000"),
}
PAPERS_INDICES = (0.034, 0.012, 0.003, 0.005, 0.41, 0.28, 0.28, 0.15, 0.18)
PAPERS_SCORES = "0.95 159 63 0.99", "0.97 103 42 0.99", "0.96 102 43 0.99", "0.84 443 240 0.96"  # as LEARNERS
SCORES = dict.fromkeys(("Accuracy", "Precision", "Recall", "F1"), ".3f") | {"RMSE m": ".0f", "CS m": ".0f", "R²": ".4f"}
SHORTEST = 10.0  # m, as in ALOHA
OUTLIER = 3  # root mean square errors
MOST_DOTS = 2000


class Rows(NamedTuple):
    features: Floats
    distances: Floats
    gases: Floats

    @classmethod
    def of(cls, cases: Sequence[LeakCase], distances: Floats) -> "Rows":
        features, gases = np.array([it.features for it in cases]), np.array([it.gas for it in cases])
        return cls(features, distances.clip(SHORTEST), gases)

    def where(self, chosen: Mask) -> "Rows":
        return Rows(*(column[chosen] for column in self))

    @property
    def near(self) -> "Rows":
        return self.where(self.distances < FARTHEST)

    def task(self, *, classifies: bool) -> Task:
        if classifies:
            return Task(True, self.features, (self.distances >= FARTHEST).astype(float))
        return Task(False, self.near.features, self.near.distances)


class Outcome(NamedTuple):
    setting: Setting
    predicted: Floats  # for the test rows
    seconds: float  # that those took
    on_grid: list[float]
    off_grid: list[float]


def _statistics(rows: Rows, alerts: Floats) -> TextTable:
    lines = []
    groups = {it.name: rows.gases == gas for gas, it in SUBSTANCES.items()} | {"all": rows.distances > 0}
    for name, chosen in groups.items():
        near, (mean, deviation, most) = rows.where(chosen).near.distances, ALOHA[name]
        ours = f"{near.mean():,.0f} / {near.std():,.0f} / {near.max():,.0f}"
        alert = np.median(alerts[chosen])
        lines.append([
            name, ours, f"{mean:,} / {deviation:,} / {most}", f"{near.mean() / mean:.2f}",
            f"{1 - len(near) / chosen.sum():.1%}", f"{alert:,.0f}" if alert > 0 else "",
        ])  # fmt: skip
    header = ("", "Ours: mean / sd / max", "ALOHA's", "Ratio of means", "Beyond 10 km", "Median alert zone")
    note = "Zones beyond 10 km are left out of the statistics. Ethylene oxide has no AEGL-1, and so no alert zone."
    return TextTable(f"Table 5. The intervention zone in m, over {len(alerts):,} cases", header, lines, note)


def _indices(rows: Rows, points: int, seed: int, progress: Progress) -> TextTable:
    def distances(shares: Floats) -> Floats:
        return teach([between(column) for column in shares.T], progress)[:, 0]

    ours = sobol_indices(func=distances, n=points, dists=[uniform()] * len(FEATURES), rng=seed)
    centred, lines = rows.distances - rows.distances.mean(), []
    for place, name in enumerate(FEATURES):
        groups = np.unique(rows.features[:, place], return_inverse=True)[1]
        explained = (np.bincount(groups, centred) ** 2 / np.bincount(groups)).sum() / (centred**2).sum()
        figures = ours.first_order[place], ours.total_order[place], explained, PAPERS_INDICES[place]
        lines.append([name, *(f"{figure:.3f}" for figure in figures)])
    note = (
        "The first two columns are for independent inputs: the place of the wind within its class, of the tank within "
        "its substance's sizes, and cold storage or not. On the grid, volume and process temperature also give away "
        "the substance, so that shares can add up to more than 1, as the paper's do."
    )
    return TextTable("Table 3. Sobol indices", ("", "First order", "Total", "Share on the grid", "Paper"), lines, note)


def _parity(title: str, test: Rows, predicted: Floats) -> Figure:
    error = float(np.sqrt(np.mean((predicted - test.distances) ** 2)))
    far_off = np.abs(predicted - test.distances) > OUTLIER * error
    rest = np.flatnonzero(~far_off)[:: max(len(predicted) // MOST_DOTS, 1)]
    traces = [dots("a sample of the rest", test.distances[rest], predicted[rest], color="#b8c2cc", size=3)]
    for gas, substance in SUBSTANCES.items():
        chosen = far_off & (test.gases == gas)
        traces.append(dots(substance.name, test.distances[chosen], predicted[chosen]))
    title = f"Figure 2. {title}: RMSE {error:.0f} m. Errors over {OUTLIER} times that are coloured"
    return Figure(title, "Physics, m", "Forest, m", [*traces, diagonal(0, FARTHEST)])


def _score_tables(outcomes: dict[str, list[Outcome]], tested: int, off_grid: int) -> Iterator[TextTable]:
    def cells(figures: list[float]) -> list[str]:
        return list(map(format, figures, SCORES.values()))

    papers = {name: scores.replace(" ", " / ") for name, scores in zip(LEARNERS, PAPERS_SCORES, strict=True)}
    lines = [[name, *cells(a.on_grid + b.on_grid), papers[name]] for name, (a, b) in outcomes.items()]
    yield TextTable(f"Table 6. Scores on {tested:,} test rows", ("", *SCORES, "Paper: F1 / RMSE / CS / R²"), lines)
    lines = [[name, *cells(a.off_grid + b.off_grid)] for name, (a, b) in outcomes.items()]
    note = "Test rows share every value with the training rows. These cases lie between them, as a real one would."
    yield TextTable(f"Off the grid: {off_grid:,} cases", ("", *SCORES), lines, note)


def _in_words(setting: Setting) -> str:
    return ", ".join(f"{key} {it:.3g}" if isinstance(it, float) else f"{key} {it}" for key, it in setting.items())


def safety_distances(cases: int, settings: int, rows: int, seed: int, progress: Progress) -> Report:
    """Take so many of the grid's `cases`, and try so many random `settings` a learner on so many training `rows`."""
    random, whole = np.random.default_rng(seed), grid()
    chosen = [whole[row] for row in random.permutation(len(whole))[:cases]]
    zones, physics_seconds = timed(teach, chosen, progress)
    every, tested = Rows.of(chosen, zones[:, 0]), held_out(chosen, random)
    others = [between(shares) for shares in random.random((len(chosen) // 20, len(FEATURES)))]
    sets = every.where(~tested), every.where(tested), Rows.of(others, teach(others, progress)[:, 0])
    indices = _indices(every, 2 ** max(len(chosen).bit_length() - 6, 4), seed, progress)

    outcomes: dict[str, list[Outcome]] = {name: [] for name in LEARNERS}
    with parallel_config("threading", n_jobs=-1):
        for place, classifies in enumerate((True, False)):
            train, test, off = (it.task(classifies=classifies) for it in sets)
            for done, name in enumerate(LEARNERS, place * len(LEARNERS)):
                progress("Searching and fitting", done, 2 * len(LEARNERS))
                best_tree = outcomes["tree"][place].setting if name != "tree" else {}
                setting = train.search(name, best_tree, settings, rows, seed)
                model = train.model(name, setting, best_tree).fit(train.features, train.targets)
                predicted, seconds = timed(model.predict, test.features)
                scores = train.scores(test.targets, predicted), train.scores(off.targets, model.predict(off.features))
                outcomes[name].append(Outcome(setting, predicted, seconds, *scores))
        untuned = train.model("forest", {}, {}).fit(train.features, train.targets).predict(test.features)

    searched = (
        f"The best of the paper's own and {settings} random settings, by {FOLDS}-fold cross-validation on "
        f"{min(rows, len(sets[0].distances)):,} rows. The paper tries 300 on all."
    )
    winners = [[name, task, _in_words(it.setting)] for name in LEARNERS
               for task, it in zip(("beyond 10 km?", "distance"), outcomes[name], strict=True)]  # fmt: skip
    speeds = ", ".join(f"{name} {1e6 * it[1].seconds / len(untuned):.3g}" for name, it in outcomes.items())
    parts: list[Part] = [
        indices,
        TextTable("Table 4. The settings that won", ("", "Task", "Setting"), winners, searched),
        _statistics(every, zones[:, 1]),
        *_score_tables(outcomes, int(tested.sum()), len(others)),
        f"Processor time a case, in µs: physics {1e6 * physics_seconds / len(chosen):.0f}; in one batch, {speeds}. The "
        "physics is quick enough to need no surrogate. No single distance here has been held to ALOHA or to a trial.",
        _parity("Forest, untuned", sets[1].near, untuned),
        _parity("Forest, tuned", sets[1].near, outcomes["forest"][1].predicted),
    ]
    return Report("Safety distances, after Papadaki et al. (2024)", parts)
