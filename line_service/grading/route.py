"""The order of the punches."""

import numpy as np

from camera.geometry import Points

_MOST_SWAPS = 30
_MANY_PLACES = 100
_MOST_SWAPS_FOR_MANY = 5


def short_route(places: Points) -> list[int]:
    """From the sheet's origin: always to the nearest, then with the worst crossings undone (2-opt)."""
    stops = np.append(0, places[:, 0] + 1j * places[:, 1])
    apart = np.pad(np.abs(stops[:, None] - stops), (0, 1))  # a last stop that is near everything ends the route
    order = np.array([*_nearest_first(apart[:-1, :-1]), len(stops)])
    for _ in range(_MOST_SWAPS if len(places) <= _MANY_PLACES else _MOST_SWAPS_FOR_MANY):
        legs = apart[np.ix_(order, order)]
        steps = legs.diagonal(1)
        saving = np.triu(steps[:, None] + steps - legs[:-1, :-1] - legs[1:, 1:], 2)  # of reversing each stretch
        first, last = divmod(int(saving.argmax()), len(saving))
        if saving[first, last] < 1e-6:
            break
        order[first + 1 : last + 1] = order[last:first:-1]
    return [int(stop) - 1 for stop in order[1:-1]]


def _nearest_first(apart: Points) -> list[int]:
    route = [0]
    visited = np.zeros(len(apart))
    while len(route) < len(apart):
        visited[route[-1]] = np.inf
        route.append(int((apart[route[-1]] + visited).argmin()))
    return route
