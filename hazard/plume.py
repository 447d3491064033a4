"""One cross-section of the cloud, followed downwind over flat, open ground.

Three things widen it, and each fades by itself, so that no stage has to hand over to the next:

- the jet's own speed (Ricou and Spalding 1961);
- its weight, which brings it down, spreads it and damps its mixing (as in DEGADIS, Spicer and Havens 1989);
- the air's turbulence: upwards by surface-layer similarity (van Ulden 1978), and sideways with the spread of the
  wind's direction (Draxler 1976).

A light gas gets no credit for rising, since the wake of a tank can hold it down.
"""

import math
from typing import NamedTuple

import numpy as np

from steadywatch.hazard.compiled import Floats, compiled
from steadywatch.hazard.gases import AIR_HEAT_CAPACITY, GRAVITY
from steadywatch.hazard.weather import KARMAN, Air, damping, wind_shape

FARTHEST = 10_000.0  # m: no weather holds for longer
STATIONS = np.geomspace(0.01, FARTHEST, 241)
MIXED_LAYER = 1000.0  # m

CARRIED_AT, MIXED_AT = 0.6, 1.55  # van Ulden's c and p, in mean heights of the gas
GAUSSIAN_SIZE = math.sqrt(2 / math.pi)  # mean distance from the axis, over sigma
JET_PEAK = 1.73  # a jet's concentration on the axis, over its mean
JET_GROWTH = 0.086  # of sigma, per m that the jet moves through the air
FALL_GROWTH = 0.42  # the same for a plume that sinks: Briggs's 0.6 for the radius
WAKE = 0.7  # sigma z in the lee of a building, over its height (Huber and Snyder 1976)
FRONT = 1.15  # the Froude number of a gravity current
EDDY_TIME = 300.0  # s: Draxler's, for a source near the ground
SLOWEST = 3.0  # far off, meander keeps sigma y at a third of its first slope: Pasquill's (1976) figure for 10 km
ALONG_WIND = 2.0  # sigma x over u* t (Hanna and Franzese 2000)


class PlumeSource(NamedTuple):
    flow: float  # m³/s of the gas at the air's temperature
    duration: float
    height: float
    radius: float
    wake: float
    thrust: float  # momentum flow beyond the wind's, over the air's density
    weight: float  # molar mass over the air's
    heat_capacity: float  # J/(mol K)
    chill: float  # J/mol that would dry the gas and bring it to the air's temperature
    kelvin: float
    spray: float


class Plume(NamedTuple):
    """Each field has a value for each of the STATIONS."""

    share: Floats  # of the gas on the axis, by volume, without its reflection from the ground
    height: Floats  # of the axis
    depth: Floats  # the integral of `profile` on one side of the axis
    shape: Floats
    core: Floats  # half-width of the even middle
    sigma: Floats  # of the edges
    speed: Floats


@compiled
def profile(depths: float, shape: float) -> float:
    """How the concentration falls above and below the axis. A shape of 2 is Gaussian."""
    return math.exp(-((math.gamma(1 + 1 / shape) * abs(depths)) ** shape))


@compiled
def _shape(air: Air, size: float) -> float:
    """2, plus the power of height that the wind follows, less that of the diffusivity (Gryning et al. 1983)."""
    level, higher = CARRIED_AT * size, 1.01
    growth = _wind(air, 0.0, higher * size) * damping(higher * level, air.inverse_length)
    return 1 + math.log(growth / (_wind(air, 0.0, size) * damping(level, air.inverse_length))) / math.log(higher)


@compiled
def _depth(size: float, shape: float) -> float:
    """The integral of the profile on one side of the axis, where `size` is the gas's mean distance from the axis."""
    return size * math.gamma(1 / shape) ** 2 / (shape * math.gamma(2 / shape))


@compiled
def _width(core: float, sigma: float) -> float:
    """The width of an even cloud with the same peak."""
    return 2 * core / math.erf(core / (math.sqrt(2) * sigma))


@compiled
def _wind(air: Air, height: float, size: float) -> float:
    return air.friction * wind_shape(max(height, CARRIED_AT * size), air.roughness, air.inverse_length)


@compiled
def _deepening(air: Air, height: float, size: float) -> float:
    """The size that a passive plume gains with each m downwind."""
    level = MIXED_AT * size
    wind = wind_shape(max(height, level), air.roughness, air.inverse_length)
    return KARMAN / (damping(level, air.inverse_length) * wind)


@compiled
def _passing(duration: float, averaging: float, blur: float) -> float:
    """The highest mean over `averaging` s of a pulse whose ends are blurred, as a share of the steady value."""
    scale = math.sqrt(2) * blur
    outer, inner = (duration + averaging) / (2 * scale), abs(duration - averaging) / (2 * scale)
    if inner > 6:
        return min(duration / averaging, 1.0)
    edges = (math.exp(-(outer**2)) - math.exp(-(inner**2))) / math.sqrt(math.pi)
    return scale / averaging * (outer * math.erf(outer) - inner * math.erf(inner) + edges)


@compiled
def sinking(source: PlumeSource, air: Air, share: float, chill: float) -> float:
    """Reduced gravity of the gas mixed with dry air."""
    kelvin = air.kelvin - share * chill / (share * source.heat_capacity + (1 - share) * AIR_HEAT_CAPACITY)
    with_droplets = (1 - share * source.spray) * min(source.kelvin, air.kelvin)
    density = (1 + share * (source.weight - 1)) * air.kelvin / max(kelvin, with_droplets, 1.0)
    return GRAVITY * max(density - 1, 0.0)


@compiled
def _start(source: PlumeSource, air: Air) -> tuple[float, float]:
    """The core and size that just carry the pure gas, or that fill a wake."""
    core = size = 1.0
    for _ in range(20):
        area = source.flow / (_wind(air, source.height, size) + source.thrust / JET_PEAK / source.flow)
        core, depth = max(source.radius, math.sqrt(area) / 2), _depth(size, _shape(air, size))
        size *= math.sqrt(area * (1 + profile(2 * source.height / depth, 2.0)) / (4 * core * depth))
    return core, max(size, WAKE * GAUSSIAN_SIZE * source.wake)


@compiled
def march(source: PlumeSource, air: Air, averaging: float) -> Plume:
    rows = np.empty((7, len(STATIONS)))
    plume = Plume(rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6])
    meander = (max(min(averaging, source.duration), 18.75) / 600) ** 0.2
    core, size = _start(source, air)
    height, chill = source.height, source.chill
    seconds = drift = fall = 0.0
    stirred = 1e-6 * core
    for station in range(len(STATIONS)):
        slowing = min(1 + 0.9 * math.sqrt(seconds / EDDY_TIME), SLOWEST)
        sigma = math.hypot(meander * air.spread * drift / slowing, stirred)
        shape = _shape(air, size)
        # A jet, or a plume that is clear of the ground, is Gaussian.
        shape += (2 - shape) * min(stirred * GAUSSIAN_SIZE / size + height / (height + size), 1.0)
        width, depth, wind = _width(core, sigma), _depth(size, shape), _wind(air, height, size)
        grounded = profile(2 * height / depth, shape)
        area = 2 * width * depth / (1 + grounded)
        speed = (wind + math.sqrt(wind**2 + 4 * source.thrust / JET_PEAK / area)) / 2
        steady = min(source.flow / (area * speed), 1.0)
        blur = max(ALONG_WIND * air.friction * seconds / speed, 1e-6)

        plume.share[station] = steady / (1 + grounded) * _passing(source.duration, averaging, blur)
        plume.height[station], plume.depth[station], plume.shape[station] = height, depth, shape
        plume.core[station], plume.sigma[station], plume.speed[station] = core, sigma, speed

        step = STATIONS[station] * (STATIONS[1] / STATIONS[0] - 1) / speed
        gravity = sinking(source, air, steady * math.erf(source.duration / (math.sqrt(8) * blur)), chill)
        richardson = grounded * gravity * depth / air.friction**2
        fall = fall + gravity * area * speed * step if height > 0 else 0.0  # the downward momentum
        sinks = fall / (area * speed)
        stirring = JET_GROWTH * (speed - wind) + FALL_GROWTH * sinks
        mixing = wind * _deepening(air, height, size) / (1 + 0.099 / 0.88 * richardson**1.04)
        if richardson > 1:
            core += FRONT * air.friction * math.sqrt(richardson) * step
            # Spreading takes in no air: the cloud gets lower, and so slower.
            lower = size * width / _width(core, sigma)
            size = lower * speed / (_wind(air, height, lower) + speed - wind)
        chill *= math.exp(-grounded * air.friction**2 / wind * step / depth)  # the ground warms it
        size = min(size + math.hypot(mixing, GAUSSIAN_SIZE * stirring) * step, MIXED_LAYER / 2)
        height = max(height - sinks * step, 0.0)
        stirred += stirring * step
        drift += wind * step
        seconds += step
    return plume


@compiled
def shares_at(plume: Plume, heights: Floats) -> Floats:
    """The share of gas above the centre line, at one height for each station."""
    shares = np.empty(len(STATIONS))
    for station, height in enumerate(heights):
        axis, depth, shape = plume.height[station], plume.depth[station], plume.shape[station]
        direct, reflected = profile((height - axis) / depth, shape), profile((height + axis) / depth, shape)
        shares[station] = plume.share[station] * (direct + reflected)
    return np.minimum(shares, 1.0)
