"""The flow round random obstacles, by the Reynolds-averaged equations with Launder and Spalding's (1974) k-epsilon."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from steadywatch.hazard.compiled import Floats, Mask
from steadywatch.hazard.papers.maps.scheme import CELL, SHAPE, Flow, longest_step, openings, padded, sides, terms
from steadywatch.hazard.weather import KARMAN, Weather, damping

C_MU, C_1, C_2 = 0.09, 1.44, 1.92
PRANDTL = np.array([1.0, 1.0, 1.0, 1.3])[:, None, None]  # of u, v, k and epsilon
SCHMIDT = 0.7
MOST_PRODUCTION = 10  # times the dissipation: the model makes too much where the wind meets a wall (Menter 1994)
CROSSINGS = 2.5  # of the plane by the wind, by when the flow has settled


def layout(random: np.random.Generator) -> Mask:
    """One to four tanks and buildings."""
    x, y = np.indices(SHAPE)
    solid = np.zeros(SHAPE, bool)
    for _ in range(random.integers(1, 5)):
        east, north = x - random.uniform(16, 40), y - random.uniform(10, SHAPE[1] - 10)
        length, width = random.uniform(1.5, 4, 2)
        tank, building = np.hypot(east, north) <= width, (abs(east) <= length) & (abs(north) <= width)
        solid |= tank if random.random() < 0.5 else building
    return solid


class _Pressure:
    """Makes a wind keep its mass. The pressure is zero beyond the eastern edge."""

    def __init__(self, solid: Mask) -> None:
        self.open = openings(solid)
        self._free = [self.open[0].copy(), self.open[1]]
        self._free[0][0] = 0  # the inflow is fixed
        x, y = (sparse.eye(count + 1, count) - sparse.eye(count + 1, count, -1) for count in SHAPE)
        steps = sparse.kron(x, sparse.eye(SHAPE[1])), sparse.kron(sparse.eye(SHAPE[0]), y)
        self._slopes = [(sparse.diags(free.ravel()) @ it).tocsr() for free, it in zip(self._free, steps, strict=True)]
        # The small diagonal settles the pressure inside obstacles and closed yards.
        self._solver = splu((sum(it.T @ it for it in self._slopes) + 1e-10 * sparse.eye(solid.size)).tocsc())

    def correct(self, velocity: Floats, inlet: Floats) -> list[Floats]:
        """The speeds on the faces. `velocity`, in the cells' middles, is corrected in place."""
        wide = padded(velocity, inlet)
        u, v = (np.add(*sides(wide[axis])[axis]) / 2 * self.open[axis] for axis in (0, 1))
        u[0] = inlet[0]
        pressure = self._solver.solve(-(np.diff(u, axis=0) + np.diff(v, axis=1)).ravel())
        du, dv = ((slope @ pressure).reshape(it.shape) for slope, it in zip(self._slopes, (u, v), strict=True))
        velocity -= np.array([du[1:] + du[:-1], dv[:, 1:] + dv[:, :-1]]) / 2
        return [u - du, v - dv]


def strain(velocity: Floats) -> Floats:
    """The square of the rate of strain, 1/s²."""
    (ux, vx), (uy, vy) = np.array(np.gradient(velocity, CELL, axis=(1, 2)))
    return np.asarray(2 * ux**2 + 2 * vy**2 + (uy + vx) ** 2)


def solve_flow(solid: Mask, weather: Weather, height: float, source: tuple[int, int]) -> Flow:
    """The plane lies `height` m up. The ground below it keeps up the turbulence of the open air."""
    air, wind = weather.air, weather.wind_at(height)
    ambient = KARMAN * air.friction * height / damping(height, air.inverse_length)
    open_k = air.friction**2 / C_MU**0.5
    open_epsilon = C_MU * open_k**2 / (SCHMIDT * ambient)
    inlet = np.array([[wind], [0], [open_k], [open_epsilon]])
    state, pressure = inlet[..., None] * np.ones(SHAPE), _Pressure(solid)
    velocity, k, epsilon = state[:2], state[2], state[3]
    walls = [np.array([np.ones_like(it)] * 2 + [it] * 2) / PRANDTL for it in pressure.open]  # they brake only the wind
    seconds = 0.0
    while True:
        velocity *= ~solid
        speeds = pressure.correct(velocity, inlet[:2])
        viscosity = C_MU * k**2 / epsilon * ~solid
        if seconds > CROSSINGS * SHAPE[0] * CELL / wind:
            return Flow(solid, source, wind, ambient, speeds, viscosity / SCHMIDT)
        step = 0.9 * longest_step(speeds, viscosity)
        faces = [(a + b) / 2 * wall for (a, b), wall in zip(sides(padded(viscosity)), walls, strict=True)]
        production, rate = np.minimum(viscosity * strain(velocity), MOST_PRODUCTION * epsilon), epsilon / k
        state += step * sum(terms(state, speeds, faces, inlet))
        k[:] = (k + step * (production + open_epsilon)) / (1 + step * rate)
        gained = C_1 * rate * production + C_2 * open_epsilon**2 / open_k
        epsilon[:] = (epsilon + step * gained) / (1 + step * C_2 * rate)
        seconds += step


def random_flow(random: np.random.Generator) -> Flow:
    weather = Weather(random.uniform(2, 5), stability=str(random.choice(list("BCDE"))))
    source = int(random.integers(3, 10)), int(random.integers(13, SHAPE[1] - 13))
    return solve_flow(layout(random), weather, random.uniform(2, 6), source)
