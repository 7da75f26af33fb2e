"""From settings to a checked dataset."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ssdc.config import limits
from ssdc.config.settings import Data
from ssdc.data import archives, clean, holdout, layout, leaks, leftovers, shapes, validation
from ssdc.data.catalogue import Catalogue, find_path, folder_of
from ssdc.data.class_choice import ClassChoice
from ssdc.data.folder_names import role_of
from ssdc.data.records import UNNAMED_CLASS, Dataset, Record
from ssdc.data.seen import NOTHING, Past, Seen, after_training
from ssdc.data.tree import Tree
from ssdc.diagnostics import SsdcError, count

log = logging.getLogger(__name__)
PROBLEMS_SHOWN = 5


def load(
    settings: Data,
    seed: int,
    roles: Sequence[str] = ("train", "val"),
    untouched: bool = False,
    past: Past = NOTHING,
    scoring: bool = False,
) -> Dataset:
    """Read the splits for `roles`. `untouched` skips the cleaning.

    `past` is what the model has seen, and `scoring` says that it will not train on this data.
    """
    if settings.format == "shapes" or not settings.given:
        if not settings.given:
            log.info("No data was named, so this uses generated shapes; name yours with dataset.root=DIR")
        dataset = shapes.generate(settings, seed)
        ClassChoice.of(settings).apply(dataset, is_partial=scoring)
        return dataset
    # A COCO file that is named by itself, as ground truth, needs nothing from the folders around it.
    stands_alone = untouched and not settings.root and str(settings.val).lower().endswith(".json")
    tree = Tree(root_of(settings), descend=not stands_alone)
    dataset = _read(tree, settings, roles, untouched)
    ClassChoice.of(settings).apply(dataset, is_partial=scoring or "train" not in roles)
    if "train" not in roles and not settings.val and not any(split.boxes for split in dataset.splits.values()):
        # Training passed over these unlabelled splits too, and held a share out.
        whole = load(settings, seed, ("train", "val"), untouched, past, scoring)
        return replace(whole, splits={"val": whole.splits.get("val", whole.splits["train"])})
    _refuse_empty(dataset, tree, "train" if "train" in roles else next(iter(dataset.splits), "val"))
    if not validation.use_own_split(dataset, settings) and "train" in dataset.splits:
        past = recall(past)
        hold_out = validation.hold_out_for_scoring if scoring else validation.hold_out_for_training
        hold_out(dataset, settings.holdout, seed, past)
    if "train" not in roles and "val" not in dataset.splits:
        dataset.splits = {"val": dataset.splits["train"]}
    leaks.warn_of_trained_images(dataset, past)

    used = {label.name for split in dataset.splits.values() for label in split.labels()}
    dataset.classes = list(dict.fromkeys([*dataset.classes, *sorted(used, key=_natural)]))
    if len(dataset.classes) > limits.CLASSES:
        message = f"{len(dataset.classes):,} classes are over the limit of {limits.CLASSES:,}"
        raise SsdcError("limit", message, tree.root, help="check that the class column holds classes")
    if not untouched:
        leaks.report_shared_images(dataset)
        clean.report_similar_classes(dataset)
    return dataset


def recall(past: Past) -> Seen:
    """What a model has seen. For one of format 1 that takes reading its dataset, if it is still there."""
    if isinstance(past, Seen):
        return past
    settings = past.data
    if settings.format == "shapes" or not settings.given:
        return NOTHING
    try:
        dataset = _read(Tree(root_of(settings)), settings, ("train", "val"), untouched=False)
    except SsdcError:
        return NOTHING
    if "train" not in dataset.splits:
        return NOTHING
    if not any(split.boxes for role, split in dataset.splits.items() if role != "train"):
        validation.set_aside(dataset, holdout.by_name(dataset.splits["train"].records, settings.holdout, past.seed))
    return after_training(dataset, NOTHING)


def _read(tree: Tree, settings: Data, roles: Sequence[str], untouched: bool) -> Dataset:
    """The splits that the dataset has, and the classes that it declares."""
    names_file = _existing(settings.names, tree.root, "dataset.names") if settings.names else None
    catalogue = Catalogue(tree, settings.format, names_file)
    chosen = layout.choose_splits(catalogue, settings, roles)
    used = [offer for choice in chosen.values() for offer in choice.offers]
    dataset = Dataset("+".join(dict.fromkeys(offer.format for offer in used)), tree.root, [], {})
    for reader in dict.fromkeys(offer.reader for offer in used):
        dataset.problems += reader.problems

    readings = {
        role: [leftovers.read_with_background(offer, catalogue) for offer in choice.offers]
        for role, choice in chosen.items()
    }
    records = {role: [record for reading in parts for record in reading.records()] for role, parts in readings.items()}
    if "train" in chosen and chosen["train"].is_the_rest:
        others = {record.picture for role in records.keys() - {"train"} for record in records[role]}
        records["train"] = [record for record in records["train"] if record.picture not in others] or records["train"]
    if "train" in roles and "train" in chosen:
        # A test split is not read for training, but it has its use.
        set_aside = [] if "test" in roles else [offer for offer in catalogue.offers if offer.role == "test"]
        read = {entry.source for parts in readings.values() for reading in parts for entry in reading.entries}
        dataset.problems += leftovers.unused_labels(catalogue, used + set_aside, read, chosen["train"].name)

    for role, parts in readings.items():
        for reading in parts:
            dataset.problems += reading.problems
            dataset.classes += reading.classes
            dataset.category_ids |= reading.category_ids
            reading.entries.clear()  # which would keep the boxes as they were read
        split = (clean.as_stated if untouched else clean.clean)(chosen[role].name, records[role], dataset.problems)
        split.dropped += sum(reading.dropped for reading in parts)
        dataset.splits[role] = split
    return dataset


def warn_of_problems(dataset: Dataset) -> None:
    for problem in dataset.problems[:PROBLEMS_SHOWN]:
        log.warning("%s: %s; %s", *problem)
    if more := len(dataset.problems[PROBLEMS_SHOWN:]):
        log.warning("%s more; `ssdc data check` lists them all", count(more, "problem"))


def root_of(settings: Data) -> Path:
    if settings.root:
        root = Path(os.path.abspath(os.path.expanduser(settings.root)))
        archives.refuse(root)
        if not root.is_dir():
            remedy = "name its folder, and the file with dataset.train=FILE" if root.exists() else "check the path"
            raise SsdcError("missing-file", f"there is no folder `{settings.root}`", "dataset.root", help=remedy)
        return root
    for key, name in (("dataset.train", settings.train), ("dataset.val", settings.val)):
        if name:
            first = name if find_path(name, Path.cwd()) else name.partition("+")[0]
            return folder_of(_existing(first, Path.cwd(), key))
    raise SsdcError("missing-key", "the dataset's folder is not given", "dataset.root", help="add dataset.root=DIR")


def pin_paths(settings: Data) -> Data:
    """The settings with paths that hold from any working directory."""
    if settings.format == "shapes" or not settings.given:
        return replace(settings, format="shapes")
    root = root_of(settings)

    def absolute(name: str | None) -> str | None:
        if name and "+" in name and not find_path(name, root):
            return "+".join(absolute(part) or part for part in name.split("+"))
        is_path = name and (os.path.isfile(name) or (os.path.isdir(name) and not role_of(name)))
        return os.path.abspath(name) if name and is_path and not (root / name).exists() else name

    train, val, names = map(absolute, (settings.train, settings.val, settings.names))
    return replace(settings, root=str(root), train=train, val=val, names=names)


def as_one_class(dataset: Dataset) -> Dataset:
    def renamed(record: Record) -> Record:
        return replace(record, labels=tuple(label._replace(name=UNNAMED_CLASS) for label in record.labels))

    splits = {role: replace(split, records=list(map(renamed, split.records))) for role, split in dataset.splits.items()}
    return replace(dataset, classes=[UNNAMED_CLASS], splits=splits)


def _existing(name: str, root: Path, key: str) -> Path:
    if path := find_path(name, root):
        return path
    raise SsdcError("missing-file", f"there is no `{name}`, in {root} or here", key, help="check the path")


def _refuse_empty(dataset: Dataset, tree: Tree, role: str) -> None:
    split = dataset.splits.get(role)
    if split is None:
        raise SsdcError(
            "no-labels", f"there is no {role} split", dataset.root, help=f"name one with dataset.{role}=NAME"
        )
    if not split.boxes:
        lack = "no boxes" if split.records else "no images that can be read"
        lost = f" ({count(split.dropped, 'box')} dropped)" if split.dropped else ""
        raise SsdcError(
            "no-boxes" if split.records else "no-images",
            f"the {dataset.format} split `{split.name}` has {lack}{lost}",
            dataset.root,
            shown=[f"{problem.file}: {problem.problem}" for problem in dataset.problems[:3]],
            help=archives.remedy(tree) or "dataset.root must hold the images, and labels with at least one box",
        )


def _natural(name: str) -> tuple[int, str]:
    """Class numbers sort as numbers."""
    return (len(name) if name.isdigit() else 1 << 30), name
