"""Which images an epoch shows, how often, and in what order."""

import numpy as np

from ssdc.config.augment import Window
from ssdc.data.records import Dataset

# Images too large to keep decoded are visited a few at a time, so that each is decoded once for all its windows.
PIXELS_THAT_MIX_FREELY = 600e6
IMAGES_IN_A_POOL = 8
WINDOWS_WORTH_POOLING = 32


class ImageSampler:
    """Without windows, an epoch shows each image once. With them, it favours images of many or rare objects."""

    def __init__(self, dataset: Dataset, window: Window | None) -> None:
        records = dataset.splits["train"].records
        per_image = window.per_image if window and window.per_image else 1
        self._images, self.samples = len(records), per_image * len(records)
        pixels = sum(record.shape.area for record in records)
        self.pools = per_image >= WINDOWS_WORTH_POOLING and pixels > PIXELS_THAT_MIX_FREELY
        self.class_weights = np.ones(len(dataset.classes))
        self._shares = None
        if window:
            classes = [[dataset.class_index[label.name] for label in record.labels] for record in records]
            self.class_weights = weigh_classes(np.concatenate(classes).astype(int), len(dataset.classes), window.rarity)
            # An image without objects counts as if it had one, since it was put there to be learnt from.
            weights = np.sqrt([self.class_weights[own].sum() if own else 1 for own in classes])
            self._shares = weights / weights.sum()

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """The index of the image of each of an epoch's samples."""
        images = rng.permutation(self._images)
        if self._shares is None:
            return images
        # Evenly spaced marks give every image its share to within one window.
        marks = (np.arange(self.samples) + rng.random()) / self.samples
        places = rng.permutation(np.searchsorted(np.cumsum(self._shares[images])[:-1], marks))
        if self.pools:
            places = places[np.argsort(places // IMAGES_IN_A_POOL, kind="stable")]
        return images[places]


def weigh_classes(classes: np.ndarray, count: int, rarity: float) -> np.ndarray:
    """The weight of an object of each class, 1 on average. At a `rarity` of 1 all classes weigh the same in total."""
    weights = np.bincount(classes, minlength=count).clip(1) ** -float(rarity)
    return weights / weights[classes].mean()
