"""The box as cells, and the wind round its obstacles. The wind keeps its mass, but has no wakes."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg

from steadywatch.hazard.compiled import Floats
from steadywatch.hazard.errors import HazardError
from steadywatch.hazard.papers.clouds.inputs import Box
from steadywatch.hazard.site import Site
from steadywatch.hazard.weather import KARMAN, damping, wind_shape


class FaceFlow(NamedTuple):
    """For each axis and cell, values on the face to the next cell. They are in units of u*."""

    eastward: Floats  # the speeds in a wind towards the east
    northward: Floats
    diffusivity: Floats


class Space:
    """Cells in one flat array, with a layer of clean ones all round. The sides are open; the floor and top are shut."""

    def __init__(self, box: Box, site: Site, cell: float) -> None:
        self.site, self.cell = site, cell
        self.corner = np.array([low for _, (low, _) in box]) - cell
        self.shape = tuple(round((high - low) / cell) + 2 for _, (low, high) in box)
        self.strides = (self.shape[1] * self.shape[2], self.shape[2], 1)
        x, y, z = self.corner[:, None] + cell * (np.indices(self.shape).reshape(3, -1) + 0.5)
        self.heights, self.inside = z, np.pad(np.ones(np.subtract(self.shape, 2), bool), 1).ravel()
        self.solid = (z < z.min() + cell / 2) | (z > z.max() - cell / 2)
        for tank in (*site.tanks, *site.holders):
            self.solid |= (np.hypot(x - tank.x, y - tank.y) <= tank.radius) & (z <= tank.height)
        for it in site.buildings:
            over = (abs(x - it.x) <= it.length / 2) & (abs(y - it.y) <= it.width / 2)
            self.solid |= over & (z >= it.base) & (z <= it.base + it.height)
        self.free = self.inside & ~self.solid
        if not self.free.any():
            raise HazardError("the obstacles fill the whole box: make it larger")
        nearest = ndimage.distance_transform_edt(~self.free.reshape(self.shape), return_indices=True)[1]
        self.nearest_free = np.ravel_multi_index(nearest, self.shape).ravel()

    def cells_at(self, points: Floats) -> NDArray[np.intp]:
        places = np.moveaxis(np.floor((points - self.corner) / self.cell).astype(int), -1, 0)
        return np.asarray(np.ravel_multi_index(tuple(places), self.shape, mode="clip"))

    def flow(self, stability: str) -> FaceFlow:
        """The surface layer's wind, changed as little as will take it round the obstacles."""
        air, count = self.site.weather(1.0, stability).air, len(self.solid)
        levels = self.heights[: self.shape[2]]
        profile = np.resize([wind_shape(z, air.roughness, air.inverse_length) for z in levels], count)
        above_floor = np.maximum(levels - levels[0], 0)
        mixing = np.resize([KARMAN * z / damping(z, air.inverse_length) for z in above_floor], count)

        is_open = np.array([~self.solid & ~np.roll(self.solid, -stride) for stride in self.strides])
        steps = sparse.vstack([sparse.eye(count, k=stride) - sparse.eye(count) for stride in self.strides])
        gradient = (sparse.diags(is_open.ravel().astype(float)) @ steps).tocsc()[:, self.free]
        laplacian = (gradient.T @ gradient).tocsr()

        def adjusted(axis: int) -> Floats:
            wind = (is_open * np.eye(3)[axis][:, None] * profile).ravel()
            potential = cg(laplacian, gradient.T @ wind, rtol=1e-6, atol=1e-9 * math.sqrt(count))[0]
            return np.asarray(wind - gradient @ potential).reshape(3, count)

        return FaceFlow(adjusted(0), adjusted(1), is_open * mixing)
