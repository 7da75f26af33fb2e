"""Cluster the sizes of boxes."""

import numpy as np

ROUNDS = 30
SAME_POINT = 0.01  # a squared distance


def k_means(points: np.ndarray, clusters: int) -> np.ndarray:
    """Lloyd's algorithm in two dimensions, from seeded k-means++ starts, which give rare sizes their own centre."""
    rng = np.random.default_rng(0)
    centres = points[:1]
    while len(centres) < clusters:
        distance = _squared_distances(points, centres).min(axis=1)
        if distance.max() < SAME_POINT:
            break
        centres = np.vstack([centres, points[rng.choice(len(points), p=distance / distance.sum())]])
    for _ in range(ROUNDS):
        owner = _squared_distances(points, centres).argmin(axis=1)
        centres = np.array([points[owner == index].mean(axis=0) for index in np.unique(owner)])
    return centres


def _squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return (points[:, 0, None] - centres[:, 0]) ** 2 + (points[:, 1, None] - centres[:, 1]) ** 2
