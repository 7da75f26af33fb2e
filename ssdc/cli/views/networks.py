"""The results of `compile` and `inspect`."""

from ssdc.cli.terminal import print_table, say
from ssdc.cli.views.figures import Facts, shorten, spell_pair, spell_ratio
from ssdc.config.schema import spell
from ssdc.diagnostics import count


def network(facts: Facts) -> None:
    height, width = facts["data_shape"]
    say(f"{facts['network']} at {height}x{width}, {count(facts['num_classes'], 'class')}", "bold")
    print_table(
        ["Tap", ">Map", ">Stride", "Sizes (px)", "Ratios", ">Cell", ">Anchors", ">Params", ">MACs"],
        [
            [
                level["tap"],
                f"{level['height']}x{level['width']}",
                spell_pair(level["stride"]),
                " ".join(f"{size * height:.0f}" for size in level["sizes"]),
                " ".join(map(spell_ratio, level["ratios"])),
                level["anchors_per_cell"],
                level["anchors"],
                shorten(level["parameters"]),
                shorten(level["macs"]),
            ]
            for level in facts["levels"]
        ],
    )
    cost = f"{shorten(facts['parameters'])} parameters, {shorten(facts['macs'])} MACs"
    say(f"In all, with the backbone: {facts['anchors']:,} anchors, {cost}")
    if facts["plan"]:
        say("\nFrom the data", "bold")
    for choice in facts["plan"]:
        say(f"  {choice['key']}={spell(choice['value'])}: {choice['reason']}")
    if "coverage" in facts:
        meaning = "are as large as a cell" if facts["anchor_free"] else "have an anchor at IoU 0.5 or more"
        say(f"\n{facts['coverage']:.1%} of the training boxes {meaning}", "bold")
        for heading, key in (("Class", "coverage_by_class"), ("Size", "coverage_by_size")):
            print_table(
                [heading, ">Boxes", ">Covered"],
                [[name, row["boxes"], f"{row['coverage']:.1%}"] for name, row in facts[key].items()],
            )
            say("")


def layers(facts: Facts) -> None:
    print_table(
        ["Layer", "Key", "Op", ">Shape", ">Stride", ">Field", "Head"],
        [
            [
                row["name"],
                row["key"] or "",
                row["op"],
                "x".join(map(str, row["shape"])),
                spell_pair(row["stride"]),
                spell_pair(row["receptive_field"]),
                "yes" if row["tapped"] else "",
            ]
            for row in facts["layers"]
        ],
    )
    say("Tap a layer by its name or key: network.taps.NAME.sizes=[0.1]")
