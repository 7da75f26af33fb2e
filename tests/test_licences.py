import re
from importlib import metadata

from helpers import PRESETS, ROOT, settings_of
from packaging.requirements import Requirement


def required_by(name, found):
    for requirement in map(Requirement, metadata.requires(name) or ()):
        applies = not requirement.marker or requirement.marker.evaluate({"extra": ""})
        if applies and requirement.name not in found:
            found.add(requirement.name)
            required_by(requirement.name, found)
    return found


def test_no_required_dependency_is_agpl():
    required = required_by("ssdc", set())
    assert "hydra-core" in required
    for name in required:
        stated = metadata.metadata(name)
        titles = [stated.get(key, "")[:200] for key in ("License", "License-Expression")]
        assert not re.search("AGPL|Affero", " ".join([*titles, *stated.get_all("Classifier", [])])), name


def test_the_readme_gives_the_licence_of_all_weights_that_presets_download():
    section = (ROOT / "README.md").read_text().partition("## Licences")[2]
    networks = [settings_of(f"network={preset}").network for preset in PRESETS]
    assert {network.pretrained.source for network in networks if network.pretrained} == set(
        re.findall(r"`([\w-]+/\S+)`", section)
    )
