import numpy as np

from steadywatch.detectors.blocks import SAMPLE
from steadywatch.detectors.durations import HOUR, MINUTE
from steadywatch.detectors.events import RANGE, STEP, TRANSIENT, TREND
from steadywatch.detectors.explain import round_as_said, sentence
from steadywatch.detectors.options import TagOptions
from steadywatch.detectors.readout import sample_of


def test_rounding_makes_samples_alike_and_changes_no_sentence():
    random, samples = np.random.default_rng(0), np.zeros(3000, SAMPLE)
    samples["live"], samples["movement"] = TRANSIENT, random.choice([TREND, STEP, RANGE], 3000)
    samples["window"] = random.choice([MINUTE, HOUR], 3000)
    samples["size"] = random.choice([-1, 1], 3000) * 10 ** random.uniform(-8, 14, 3000)
    samples["tolerance"] = random.uniform(0.01, 2, 3000)

    def sentences():
        return [sentence(sample_of("", row), TagOptions()) for row in samples.tolist()]

    before = sentences()
    round_as_said(samples)
    assert sentences() == before
    assert len(set(samples["tolerance"])) < 200
