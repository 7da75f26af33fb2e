from pathlib import Path

import pytest
from helpers import error_of, settings_of, write_tree
from hypothesis import given
from hypothesis import strategies as st

from ssdc import api
from ssdc.config.load import Request

OWN = """
defaults: [resnet50, _self_]
extras:
  conv8: {filters: 256}
  conv8b: {after: conv8, filters: 256}
tap_defaults: {clip: true}
taps:
  stage2: {min_size: 16, max_size: 40}
  stage3: {ratios: [1, 3, 1/3]}
  conv8b: {sizes: [.45, .53]}
  conv11: null
"""


@pytest.mark.parametrize(
    "path", ["a b", "k=v/x", "#1", "[a](b){c}", "a,b", "données", "it's", "C:\\d\\", "${HOME}", "2024", "true"]
)
def test_paths_need_no_quoting(path):
    assert settings_of("network=tiny", f"dataset.root={path}").dataset.root == path


@given(st.text("ab ,=#[]{}()$\\'\"é:/*", min_size=1, max_size=8))
def test_any_path_comes_through_as_typed(text):
    assert settings_of("network=tiny", f"out=d/{text}").out == f"d/{text}"


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_folder_of_own_networks(save):
    write_tree(".", {"my conf/network/small.yaml": save(OWN)})
    network = api.compile("network=small", "data_shape=512", config_dir="my conf")
    taps = [level["tap"] for level in network.to_json()["levels"]]
    assert taps == ["stage2", "stage3", "stage4", "conv8", "conv8b", "conv9", "conv10"]
    assert network.anchors.min() == 0


def test_a_network_can_be_any_file():
    write_tree(".", {"here/small.yaml": OWN})
    assert api.compile("network=here/small.yaml").to_json()["network"] == "small"


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ({"network/tiny.yaml": OWN}, "shadowed"),
        ({"network/x.yaml": "a: [1,\n\tb"}, "syntax"),
        ({"network/x.yaml": OWN.encode("utf-16")}, "encoding"),
        ({"network/x.yaml": "# @package _global_\nhydra: {}"}, "config"),
        ({"network/x.yaml": "a: !!python/object/apply:os.getcwd []"}, "syntax"),
        (
            {"network/x.yaml": "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))},
            "limit",
        ),
        ({"network/x.yaml": "a: " + "[" * 500 + "]" * 500}, "limit"),
        ({"network/x.yaml": "backbone: {a: {op: relu, name: 4_3}}"}, "wrong-type"),
        ({}, "missing-file"),
    ],
)
def test_bad_folders_are_refused(content, code):
    write_tree("conf", content)
    assert error_of(api.compile, "network=x", config_dir="conf").code == code


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (OWN + "  stage2: {sizes: .1}", "syntax"),
        (OWN + "name: ${oc.env:HOME}", "config"),
        (
            "blocks:\n  b0: x\n" + "".join(f"  b{n + 1}: ${{.b{n}}}${{network.blocks.b{n}}}\n" for n in range(40)),
            "limit",
        ),
        (
            "backbone: {a: {op: b0}}\nblocks:\n"
            + "".join(f"  b{n}: {{a: {{op: b{n + 1}, name: {'<name>' * 99}}}}}\n" for n in range(9)),
            "limit",
        ),
    ],
    ids=["a repeated key", "the environment", "references that multiply", "names that multiply"],
)
def test_a_network_file_that_would_lose_leak_or_explode_is_refused(text, code):
    write_tree(".", {"x.yaml": text})
    assert error_of(api.compile, "network=x.yaml").code == code


def test_a_network_may_quote_numbers_and_refer_to_other_keys():
    write_tree(
        ".", {"x.yaml": "defaults: [tiny, _self_]\ndata_shape: '96'\ntaps:\n  stage5:\n    sizes: ${..stage3.sizes}"}
    )
    first, _, last = api.compile("network=x.yaml").to_json()["levels"]
    assert (first["height"], first["sizes"]) == (12, last["sizes"])


def test_a_file_that_hydra_cannot_see_or_finish_is_named():
    write_tree("conf", {"network/x.yml": OWN, "network/loop.yaml": "defaults: [loop]"})
    assert "rename conf/network/x.yml" in error_of(api.compile, "network=x", config_dir="conf").help
    assert error_of(api.compile, "network=loop", config_dir="conf").code == "cycle"


def test_a_missing_search_path_is_an_error():
    assert error_of(settings_of, "hydra.searchpath=[file://nowhere]").code == "missing-file"


@pytest.mark.parametrize("word", ["~network.taps.conv11", "network.taps.conv11=null"])
def test_a_tap_in_a_variant_can_be_removed(word):
    assert api.compile("network=vgg16_reduced", word).to_json()["anchors"] == 8728


def test_an_override_beats_a_variant():
    assert api.compile("network=vgg16_reduced", "network.extras.conv10.pad=1").to_json()["levels"][4]["height"] == 5


@pytest.mark.parametrize("words", [("network=vgg16_reduced", "data_shape=512"), ("network=tiny", "dataset=shapes")])
def test_a_saved_config_compiles_to_the_same_files(words):
    first = api.compile(*words, "out=a").save()
    second = api.compile("out=b", config=first / "config.yaml").save()
    assert {p.name: p.read_bytes() for p in first.iterdir()} == {p.name: p.read_bytes() for p in second.iterdir()}
    assert Request(config=Path("a/config.yaml")).settings().recipe == "mxnet_ssd"


def test_another_run_is_not_overwritten_unasked():
    before = (api.compile("network=tiny", "out=a").save() / "anchors.npy").read_bytes()
    assert error_of(api.compile("network=tiny", "data_shape=64", "out=a").save).code == "exists"
    assert Path("a/anchors.npy").read_bytes() == before
    api.compile("network=tiny", "data_shape=64", "out=a", "overwrite=true").save()
    assert Path("a/anchors.npy").read_bytes() != before
