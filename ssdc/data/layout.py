"""Work out a folder's format, and which of its splits plays which role."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ssdc.config.settings import Data
from ssdc.data.clean import clean
from ssdc.data.readers import READERS
from ssdc.data.readers.base import Reader, Splits
from ssdc.data.records import Record
from ssdc.data.tree import Tree, role_of
from ssdc.diagnostics import SsdcError, count, listing, suggest

Choice = tuple[str, list[Path]]  # a split's name and files


def choose_format(tree: Tree, settings: Data) -> tuple[str, Reader, Splits]:
    names = existing(settings.names, tree.root, "dataset.names") if settings.names else None
    allowed = READERS if settings.format == "auto" else {settings.format: READERS[settings.format]}
    named = [
        Path(split).suffix.lower() for split in (settings.train, settings.val) if split and _file(split, tree.root)
    ]
    fitting = {key: cls for key, cls in allowed.items() if all(suffix in (*cls.suffixes, "") for suffix in named)}
    readers = {key: cls(tree, names) for key, cls in (fitting or allowed).items()}
    found = {key: reader.splits() for key, reader in readers.items()}
    candidates = [key for key in found if found[key]] or (list(readers) if named and len(readers) == 1 else [])
    if not candidates:
        kind = "labels" if settings.format == "auto" else f"{settings.format} labels"
        raise SsdcError(
            "no-labels",
            f"found {count(len(tree.images()), 'image')} and no {kind}",
            tree.root,
            shown=list(_near_misses(tree, readers)),
            note="ssdc reads VOC XML, COCO JSON, YOLO text, CSV, MXNet .lst and .rec, and Caffe list files",
            help="point dataset.root at the folder that holds both the images and their labels",
        )
    candidates = [key for key in candidates if any(map(role_of, found[key]))] or candidates
    if len(candidates) > 1:
        readings = [_everything(READERS[key](tree, names), found[key]) for key in candidates]
        if not _agree(readings):
            raise SsdcError(
                "ambiguous",
                f"the folder holds {' and '.join(candidates)} labels, and their boxes differ",
                tree.root,
                help=f"choose with {' or '.join(f'dataset={key}' for key in candidates)}",
            )
    return candidates[0], readers[candidates[0]], found[candidates[0]]


def choose_splits(reader: Reader, found: Splits, settings: Data, roles: Sequence[str]) -> dict[str, Choice]:
    """The splits for those of `roles` that have one."""
    chosen = {
        role: (name, [path for part in _parts(name, found, reader) for path in _named(part, role, reader, found)])
        for role, name in (("train", settings.train), ("val", settings.val))
        if name
    }

    def pick(role: str, names: list[str]) -> None:
        taken = {path for _, paths in chosen.values() for path in paths}
        names = [name for name in names if not taken.issuperset(found[name])]
        if role not in chosen and names:
            _refuse_differing(reader, found, names, role)
            chosen[role] = names[0], found[names[0]]

    def with_role(role: str) -> list[str]:
        return [name for name in found if role_of(name) == role or role_of(Path(name).stem) == role]

    if "train" in roles or not settings.val:
        training = with_role("train")
        plain = [name for name in training if "trainval" not in name.casefold()]
        pick("train", plain or training or [name for name in found if not role_of(name)])
        if "train" not in chosen and "train" in roles and not settings.val:
            pick("train", with_role("val") or with_role("test"))
    if "trainval" not in chosen.get("train", [""])[0].casefold():
        pick("val", with_role("val"))
    if "test" in roles or "val" not in chosen:
        pick("test", with_role("test")[:1])
    if "train" in chosen and not settings.train and role_of(train := chosen["train"][0]):
        for name in (name for name in found if not role_of(name) and name != settings.val):
            action = f"did not use them; dataset.train={train}+{name} would"
            reader.report(found[name][0], f"the labels in `{name}` belong to no known split", action)
    # Validation is read alone only if it is a split of its own; it may yet have to be held out of `train`.
    if "train" not in roles and chosen.keys() & {"val", "test"}:
        chosen.pop("train", None)
    return chosen


def existing(name: str, root: Path, key: str) -> Path:
    if path := _file(name, root):
        return path
    raise SsdcError("missing-file", f"there is no `{name}`, in {root} or here", key, help="check the path")


def _near_misses(tree: Tree, readers: dict[str, Reader]) -> Iterator[str]:
    """Why a table that looks like labels was passed over."""
    for reader in (readers[key] for key in ("coco", "csv") if key in readers):
        for path in tree.files(*reader.suffixes)[:2]:
            try:
                reader.read([path])
            except SsdcError as error:
                yield f"{path.name}: {error.message}; {error.help}"


def _file(name: str, root: Path) -> Path | None:
    places = (root / Path(name).expanduser(), Path(name).absolute())
    return next((path for path in places if path.is_file() or ("/" in name and path.is_dir())), None)


def _parts(name: str, found: Splits, reader: Reader) -> list[str]:
    """`train+val` joins two splits."""
    return [name] if name in found or _file(name, reader.tree.root) else name.split("+")


def _named(name: str, role: str, reader: Reader, found: Splits) -> list[Path]:
    by_case = {split.casefold(): paths for split, paths in found.items()}
    by_stem = {paths[0].stem.casefold(): paths for paths in found.values() if len(paths) == 1}
    if paths := by_case.get(name.casefold()) or by_stem.get(name.casefold()):
        return paths
    path = _file(name, reader.tree.root) or reader.tree.root / name
    if path.is_file():
        return [path]
    if inside := [file for paths in found.values() for file in paths if file.is_relative_to(path)]:
        return inside
    alike = [split for split in found if role_of(name) and role_of(split) == role_of(name)]
    if len(alike) == 1 and "trainval" not in (name.casefold(), alike[0].casefold()):
        return found[alike[0]]
    key = f"dataset.{role}"
    raise SsdcError("unknown-split", f"there is no split or file `{name}`", key, help=suggest(name, found, key + "={}"))


def _refuse_differing(reader: Reader, found: Splits, names: list[str], role: str) -> None:
    if len(names) > 1 and not _agree([_everything(reader.fresh(), {name: found[name]}) for name in names]):
        raise SsdcError(
            "ambiguous",
            f"{listing(names)} could each be the {role} split, and their boxes differ",
            reader.tree.root,
            help=f"choose with dataset.{role}={names[0]} or join them with dataset.{role}={'+'.join(names[:5])}",
        )


def _everything(reader: Reader, splits: Splits) -> list[Record]:
    return clean("labels", [record for paths in splits.values() for record in reader.read(paths)], []).records


def _agree(readings: list[list[Record]]) -> bool:
    """Whether the readings hold the same boxes, to about a pixel. Some formats keep no names or paths to compare."""
    tables = [
        np.sort(np.concatenate([np.empty((0, 4)), *(r.pixel_boxes() for r in records)]), axis=0) for records in readings
    ]
    return all(table.shape == tables[0].shape and np.allclose(table, tables[0], atol=1.01) for table in tables)
