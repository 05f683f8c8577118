"""The order of the punches."""

import numpy as np

from line_service.grading.placing import Points

_MOST_SWAPS = 30


def short_route(places: Points) -> list[int]:
    """From the sheet's origin: always to the nearest, then with the worst crossings undone."""
    stops = np.append(0, places[:, 0] + 1j * places[:, 1])
    apart = np.pad(np.abs(stops[:, None] - stops), (0, 1))  # a last stop that is near everything ends the route
    route, visited = [0], np.zeros(len(stops))
    for _ in places:
        visited[route[-1]] = np.inf
        route.append(int((apart[route[-1], :-1] + visited).argmin()))
    order = np.array([*route, len(stops)])
    for _ in range(_MOST_SWAPS if len(places) <= 100 else 5):
        legs = apart[np.ix_(order, order)]
        steps = legs.diagonal(1)
        saving = np.triu(steps[:, None] + steps - legs[:-1, :-1] - legs[1:, 1:], 2)
        first, last = divmod(int(saving.argmax()), len(saving))
        if saving[first, last] < 1e-6:
            break
        order[first + 1 : last + 1] = order[last:first:-1]
    return [int(stop) - 1 for stop in order[1:-1]]
