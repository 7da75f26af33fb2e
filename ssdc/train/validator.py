"""Score a model on the validation split while it trains."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from ssdc.backends.choose import Chosen
from ssdc.coder import Coder
from ssdc.data.records import Dataset, Picture
from ssdc.evaluate.job import run_on
from ssdc.evaluate.score import Evaluation, score
from ssdc.model.detector import Detector, make_finish
from ssdc.model.file import Model
from ssdc.model.inputs import Cutter
from ssdc.passes.optimize import for_training, freeze_statistics
from ssdc.train.features import FeatureCache
from ssdc.train.team import Team


@dataclass(frozen=True)
class Validator:
    dataset: Dataset
    chosen: Chosen
    team: Team
    decode: Callable[[Picture, int], np.ndarray]
    features: FeatureCache | None
    changing: Collection[str]  # the weights that training changes

    def evaluate(self, model: Model) -> Evaluation:
        records, team = self.dataset.splits["val"].records, self.team
        own = records[team.rank :: team.size]
        shares = team.gather(run_on(self._make_detector(model), own, self.decode))
        found = [shares[index % team.size][index // team.size] for index in range(len(records))]
        return score(self.dataset, found, model.settings.eval)

    def count_macs(self, model: Model) -> int:
        """Of one evaluation, with nothing cached."""
        split = self.dataset.splits.get("val")
        cutter, in_tiles = Cutter(model.settings), bool(model.settings.detect.tiles)
        inputs = sum(cutter.count_inputs(record.shape, in_tiles) for record in split.records) if split else 0
        return inputs * model.graph.macs()

    def _make_detector(self, model: Model) -> Detector:
        if not self.features:
            return Detector.of(model, self.chosen)
        settings, graph = model.settings, freeze_statistics(model.graph, [node.name for node in model.graph])
        graph, weights = for_training(graph, model.weights, settings.input, self.changing)
        stem = self.features.stem_of(graph, weights, self.changing)
        predict = self.chosen.backend.predictor(graph, weights, self.chosen.devices[0], stem)
        finish = make_finish(Coder.of(graph, settings.loss), settings)
        return Detector(settings, model.classes, self.chosen.name, predict, finish)
