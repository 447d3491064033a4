"""The tolerance that the checks go by: given, or twice the noise, with a floor for signals that show little of it."""

from steadywatch.detectors import tuning
from steadywatch.detectors.compiled import inlined
from steadywatch.detectors.state.layout import Noise, Options, Sensor


@inlined
def given_tolerance(options: Options, level: float) -> float:
    """Or 0."""
    if options.tolerance_share:
        return max(options.tolerance_share * abs(level), tuning.TINY)
    return options.tolerance


@inlined
def tolerance_floor(noise: Noise, level: float) -> float:
    """A share of the span or of the reading. But a span may be wild, and a reading's zero arbitrary."""
    floor = max(tuning.TOLERANCE_OF_SPAN * noise.span, tuning.TOLERANCE_OF_READING * abs(level))
    return min(floor, tuning.FLOOR_NOISES * noise.usual) if noise.count else floor


@inlined
def tolerance_at(options: Options, noise: Noise, level: float) -> float:
    return given_tolerance(options, level) or max(tuning.TOLERANCE_NOISES * noise.sigma, tolerance_floor(noise, level))


@inlined
def smallest_spike(options: Options, noise: Noise, level: float) -> float:
    return tuning.GATE_TOLERANCES * (given_tolerance(options, level) or tolerance_floor(noise, level))


@inlined
def rounding_noise(options: Options, sensor: Sensor) -> float:
    """A coarse sensor's toggle is noise, however seldom it comes; unless the tolerance asks for far less."""
    too_coarse = sensor.quantum > (1 - tuning.ALIKE) * tuning.PLAIN_MOVE * given_tolerance(options, sensor.value) > 0
    return 0.0 if too_coarse else tuning.QUANTUM_NOISE * sensor.quantum
