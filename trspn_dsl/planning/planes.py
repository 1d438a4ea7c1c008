"""The fast informed bound (Hauskrecht 2000): the value to a planner who sees each state one slice late."""

import numpy as np

from .places import Place, Space

# The nominal seconds that may go into it. A larger model keeps the planes of the fully informed planner.
ALLOWANCE = 0.15
CELLS = 1 << 22


def sharpen_planes(space: Space, tolerance: float) -> None:
    """Lower the planes of every place of a small model with no horizon. Each sweep leaves true bounds."""
    budget = space.budget
    limit = budget.effort + ALLOWANCE
    steps: dict[Place, list[tuple[Place, np.ndarray, np.ndarray]]] = {}
    space.start.legs(0)
    room = float(CELLS)
    for place in space.places:
        wanted = np.zeros((place.size, place.choices), bool)
        wanted[:, place.allowed] = True
        if place.size * len(place.allowed) > 1 << 12 or place.size * place.cells(wanted) > room:
            continue
        steps[place] = []
        for arrivals in place.successors(np.eye(place.size), wanted):
            room -= arrivals.joint.size
            entries = arrivals.link.action.rows[arrivals.classes] * place.size + arrivals.rows
            steps[place].append((arrivals.link.target, entries, arrivals.joint))
        if budget.effort > limit - ALLOWANCE / 2:
            break
    fall = np.inf
    while fall > tolerance * (1 - space.process.discount) and budget.effort < limit:
        budget.check()
        fall = 0
        for place, parts in steps.items():
            later = np.zeros(place.choices * place.size)
            for target, entries, joint in parts:
                later += np.bincount(entries, (target.planes @ joint.T).max(axis=0), len(later))
                budget.count(5, joint.size / 2, joint.size * len(target.planes))
            planes = (place.rewards + place.discount * later.reshape(-1, place.size))[place.allowed]
            fall = max(fall, (place.planes - planes).max())
            np.minimum(place.planes, planes, out=place.planes)
            budget.count(10)
