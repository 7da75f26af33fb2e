"""Write a dataset in another format, by the rule for output."""

from pathlib import Path

from ssdc import outputs
from ssdc.data.convert import convert
from ssdc.data.records import Dataset
from ssdc.diagnostics import SsdcError
from ssdc.outputs import Output


def check_free(out: Path, overwrite: bool) -> None:
    """A dataset is read from all that its folder holds, so any file there is in the way."""
    Output(out).check()
    if not overwrite and _is_occupied(out):
        remedy = "choose another with --out, or write over what is there with overwrite=true"
        raise SsdcError("exists", "this is not a new or empty folder", out, help=remedy)


def write_dataset(
    dataset: Dataset, to: str, out: Path, overwrite: bool, resize: int | None, shuffle_seed: int | None
) -> None:
    """The files of an earlier conversion go once the new one is whole. Other files stay."""
    if not (overwrite and _is_occupied(out)):
        convert(dataset, to, out, resize, shuffle_seed)
        Output(out).adopt(outputs.files_under(out))
        return
    if dataset.format != "shapes" and dataset.root.resolve().is_relative_to(out.resolve()):
        raise SsdcError("exists", "this folder holds the dataset itself", out, help="choose a folder beside it")
    with Output(out, overwrite).superseding() as scratch:
        convert(dataset, to, scratch, resize, shuffle_seed)


def _is_occupied(folder: Path) -> bool:
    return folder.is_dir() and any(folder.iterdir())
