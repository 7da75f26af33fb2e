"""Check, preview and convert datasets."""

from pathlib import Path
from typing import Any

from ssdc import outputs
from ssdc.api.requests import File, make_request
from ssdc.config.load import Request
from ssdc.diagnostics import SsdcError


def check_data(*overrides: str, config_dir: File | None = None) -> dict[str, Any]:
    """A dataset's splits, classes, box sizes and problems."""
    from ssdc.inspect import data
    from ssdc.prepare.setup import load_dataset

    settings = make_request(overrides, config_dir).settings()
    return data.check(load_dataset(settings, ("train", "val", "test")), settings)


def preview_data(*overrides: str, out: File = "preview.jpg", images: int = 16, config_dir: File | None = None) -> Path:
    """Draw a sheet of augmented training images."""
    from ssdc.inspect import data
    from ssdc.prepare.setup import load_dataset

    settings = make_request(overrides, config_dir).settings()
    path = Path(settings.out or out).expanduser()
    path = path if path.suffix and not path.is_dir() else path / "preview.jpg"
    with outputs.writing(path, settings.overwrite) as scratch:
        data.preview(load_dataset(settings), settings, scratch, images)
    return path


def convert_data(
    *overrides: str, to: str, out: File | None = None, resize: int | None = None, shuffle: bool = False
) -> Path:
    """Write a dataset, with its images, in another format."""
    from ssdc.data import dataset
    from ssdc.export.dataset import check_free, write_dataset

    settings = Request(overrides).with_default("dataset.holdout", "0").alone()
    if not (out := out or settings.out):
        raise SsdcError("missing-key", "the converted data needs a folder", "--out", help="add --out DIR")
    folder = Path(out).expanduser()
    check_free(folder, settings.overwrite)
    loaded = dataset.load(settings.dataset, settings.seed, ("train", "val", "test"))
    dataset.warn_of_problems(loaded)
    write_dataset(loaded, to, folder, settings.overwrite, resize, settings.seed if shuffle else None)
    return folder
