"""The results of `data`."""

from ssdc.cli.terminal import print_table, say
from ssdc.cli.views.figures import Facts, spell_pair
from ssdc.diagnostics import count

PROBLEMS_SHOWN = 200


def data(facts: Facts) -> None:
    splits, sizes = facts["splits"], facts["box_sizes"]
    say(f"{facts['format']} labels, {count(len(facts['classes']), 'class')}", "bold")
    keys = ("name", "images", "background_images", "boxes", "dropped")
    print_table(
        ["Role", "Split", ">Images", ">Background", ">Boxes", ">Dropped"],
        [[role, *map(row.get, keys)] for role, row in splits.items()],
    )
    say("")
    print_table(
        ["Class", *(f">{role}" for role in splits)],
        [[name, *(row["classes"][name] for row in splits.values())] for name in facts["classes"]],
    )
    say(
        f"\nAt data_shape {spell_pair(sizes['data_shape'])}, the boxes' shorter sides run from "
        f"{sizes['smallest']:.0f} to {sizes['largest']:.0f} px (median {sizes['median']:.0f}).\n"
        f"The finest stride is {sizes['finest_stride']}."
    )
    say(f"\n{count(len(facts['problems']), 'problem')}", "bold")
    for problem in facts["problems"][:PROBLEMS_SHOWN]:
        say(f"{problem['file']}\n  {problem['problem']}; {problem['action']}")
    if facts["problems"][PROBLEMS_SHOWN:]:
        say("--json lists the rest")
