"""`init=` keeps what a model has learnt."""

import logging
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, compiled, error_of, random_weights, voc_xml, write_tree
from safetensors.numpy import save_file

from ssdc import api
from ssdc.config.load import Request
from ssdc.ir.graph import LOGITS, OFFSETS
from ssdc.model import file
from ssdc.passes import fit
from ssdc.prepare import setup
from ssdc.train.request import settings_for

OWN_INPUT = ("input.order=BGR", "input.mean=0.1", "input.std=0.7")
PRETRAINED = """
defaults: [tiny, _self_]
pretrained: {source: backbone.safetensors, input: {mean: 0.5, std: 0.5}}
"""


def start_from(path, *words):
    """The model before its first step, and the boxes that it will train on."""
    settings, earlier = settings_for(Request([f"init={path}", *words]))
    dataset = setup.load_dataset(settings)
    model = setup.first_model(settings, dataset, earlier)
    return model, setup.training_boxes(model.settings, dataset)


def write_images_of(*boxes):
    labels = {f"{n}.xml": voc_xml(box) for n, box in enumerate(boxes)}
    root = write_tree("data", labels | {f"{n}.jpg": (100, 80) for n in range(len(boxes))})
    return f"dataset.root={root}", "dataset.holdout=0"


def write_poles():
    return write_images_of(*(("pole", 10 * n + 1, 1, 10 * n + 12, 80) for n in range(8)))


def save_random_model(*words):
    network = compiled("network=tiny", "num_classes=2", "network.fit_anchors=false", *words)
    model = file.Model(network.settings, ["cat", "dog"], network.graph, random_weights(network.graph))
    file.save(model, Path("earlier.safetensors"))
    return model


def find_rows(model, role):
    """Each anchor's filters, as column x weight, by its level and its sides."""
    rows = {}
    for level, predictor in zip(model.graph.levels, model.graph.predictors(role), strict=True):
        weight = model.weights[f"{predictor.name}_weight"]
        by_anchor = weight.reshape(level.grid.per_cell, -1, weight[0].size)
        rows |= {(level.name, sides): own for sides, own in zip(level.grid.sides(), by_anchor, strict=True)}
    return rows


def assert_same_weights(model, earlier):
    assert model.weights.keys() == earlier.weights.keys()
    for name, value in earlier.weights.items():
        assert np.array_equal(model.weights[name], value), name


def test_on_like_data_every_weight_stays(trained):
    model, _ = start_from(trained.best, "dataset=shapes", "dataset.train_images=24", "seed=5")
    assert_same_weights(model, file.load(trained.best))


@pytest.mark.parametrize("words", [(), ("network=tiny",), ("network=own.yaml", "data_shape=96")])
def test_anchors_are_only_added_and_the_trained_ones_keep_their_rows(trained, words):
    Path("own.yaml").write_text("defaults: [tiny, _self_]")
    earlier, (model, boxes) = file.load(trained.best), start_from(trained.best, *write_poles(), *words)
    assert fit.find_covered(earlier.graph.levels, boxes).mean() < 0.5
    assert fit.find_covered(model.graph.levels, boxes).mean() > 0.9
    old, new = find_rows(earlier, OFFSETS), find_rows(model, OFFSETS)
    assert old.keys() < new.keys()
    for anchor, rows in old.items():
        assert np.array_equal(new[anchor], rows)
    background = {anchor: rows[0] for anchor, rows in find_rows(model, LOGITS).items()}
    for anchor, rows in find_rows(earlier, LOGITS).items():
        assert np.array_equal(background[anchor], rows[0])


def test_no_anchor_is_added_for_a_small_gain(trained):
    # Specks that no anchor can serve leave the coverage poor, and the one pole is too little to add anchors for.
    earlier = file.load(trained.best)
    width, height = np.array(earlier.graph.levels[0].grid.sides()[0]) / 96 * (100, 80)
    usual = [("cross", n, n, n + width, n + height) for n in range(1, 31)]
    specks = [("cross", 20 * n, 9, 20 * n + 1, 10) for n in range(1, 5)]
    model, boxes = start_from(trained.best, *write_images_of(*usual, *specks, ("cross", 40, 1, 51, 80)))
    assert fit.find_covered(earlier.graph.levels, boxes).mean() < 0.9
    assert np.array_equal(model.graph.anchors(), earlier.graph.anchors())


def test_fit_anchors_false_is_obeyed(trained):
    model, _ = start_from(trained.best, *write_poles(), "network.fit_anchors=false")
    assert np.array_equal(model.graph.anchors(), file.load(trained.best).graph.anchors())


def test_a_run_fine_tunes_on_other_classes(trained):
    tuned = file.load(api.train(f"init={trained.best}", *write_poles(), "train.epochs=1").best)
    assert (tuned.classes, tuned.settings.size) == (["pole"], (96, 96))


@pytest.mark.parametrize(
    "words",
    [
        "loss.conf_loss_type=FOCAL loss.mining_type=NONE",
        "loss.conf_loss_type=LOGISTIC loss.background_label_id=-1 loss.code_type=CORNER",
        "loss.share_location=false loss.mining_type=NONE loss.encode_variance_in_target=true",
        "recipe=caffe",
        "network=resnet18_fpn network.pretrained=null data_shape=64",
    ],
)
def test_every_kind_of_head_keeps_its_meaning_and_its_weights(words):
    earlier = save_random_model(*words.split())
    model, _ = start_from("earlier.safetensors", *write_images_of(("cat", 5, 5, 50, 50), ("dog", 9, 9, 70, 60)))
    assert_same_weights(model, earlier)
    assert model.settings.loss.activation == earlier.settings.loss.activation
    assert model.settings.input == earlier.settings.input


def test_scores_of_another_kind_start_afresh_and_the_boxes_stay(caplog):
    caplog.set_level(logging.INFO)
    earlier = save_random_model()
    model, _ = start_from("earlier.safetensors", *write_images_of(("cat", 5, 5, 50, 50)), "loss.conf_loss_type=FOCAL")
    assert "Learning cat anew" in caplog.text
    assert "Kept what" not in caplog.text
    for anchor, rows in find_rows(earlier, OFFSETS).items():
        assert np.array_equal(find_rows(model, OFFSETS)[anchor], rows)


def test_class_rows_carry_over_by_name(caplog):
    caplog.set_level(logging.INFO)
    earlier = save_random_model()
    boxes = [(name, 5, 5, 50, 50) for name in ("ant", "bee", "dog")]
    model, _ = start_from("earlier.safetensors", *write_images_of(*boxes))
    assert "Kept what the model knows of dog" in caplog.text
    assert "Learning ant, bee anew" in caplog.text
    for anchor, (background, cat, dog) in find_rows(earlier, LOGITS).items():
        rows = find_rows(model, LOGITS)[anchor]
        assert np.array_equal(rows[[0, 3]], [background, dog])
        assert not any(np.array_equal(row, cat) for row in rows)


def write_pretrained_network(*words):
    """Returns the weights that it is pretrained with, under our names."""
    Path("other.yaml").write_text(PRETRAINED)
    graph = compiled("network=other.yaml", *words).graph
    weights = {name: 1.5 * value for name, value in random_weights(graph).items()}
    theirs = {f"{each.node.name}.{each.slot.torch_name}": weights[name] for name, each in graph.parameters().items()}
    save_file(theirs, "backbone.safetensors")
    return weights


def test_another_backbone_brings_its_own_normalisation():
    save_random_model(*OWN_INPUT)
    wider = "network.backbone.stage5.filters=80"  # the first layers still fit, and must not be mixed in
    pretrained = write_pretrained_network(wider)
    model, _ = start_from("earlier.safetensors", "network=other.yaml", wider, "network.fit_anchors=false", *QUICK[1:])
    assert (model.settings.input.order, model.settings.input.mean) == ("RGB", (0.5, 0.5, 0.5))
    assert np.array_equal(model.weights["stage1_conv_weight"], pretrained["stage1_conv_weight"])


@pytest.mark.parametrize("filters", [64, 80], ids=["all alike", "unlike in a stage that fitting drops"])
def test_the_same_backbone_in_another_network_keeps_the_models_normalisation(filters):
    earlier, last_stage = save_random_model(*OWN_INPUT), f"network.backbone.stage5.filters={filters}"
    write_pretrained_network(last_stage)
    model, _ = start_from("earlier.safetensors", "network=other.yaml", last_stage, *QUICK[1:])
    assert "stage5_1_conv" not in model.graph
    assert model.settings.input == earlier.settings.input
    assert np.array_equal(model.weights["stage1_conv_weight"], earlier.weights["stage1_conv_weight"])


def test_a_model_of_which_nothing_fits_is_refused():
    save_random_model()
    error = error_of(start_from, "earlier.safetensors", "network=mobilenet", *QUICK[1:])
    assert (error.code, Path(error.where).name) == ("weights-mismatch", "earlier.safetensors")
