"""Files that name classes: plain lists, YOLO's YAML, CVAT's list, and Caffe's label maps."""

import re
from pathlib import Path

from ssdc import files
from ssdc.config import limits, yaml_files
from ssdc.diagnostics import SsdcError

TOKEN = re.compile(r"""\#[^\n]*|"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([{}]|[^\s{}:,;"'\#]+)""")
ITEM = re.compile(r"^\s*item\s*:?\s*\{", re.M)
CAFFE_ROW = re.compile(r"\S+\s+\d+(\s+\S+)?")
CVAT_ROW = re.compile(r"([^:]+):(\d+,\d+,\d+)?:[^:]*:[^:]*")  # name:colour:parts:actions
CVAT_HEADING = re.compile(r"#\s*label\s*:\s*color")


class Names(dict[int, str]):
    """Class names by number, from 0 and with no background."""

    def __init__(self, path: Path | None = None) -> None:
        super().__init__()
        self.path = path
        self.is_label_map = False  # which numbers its classes from 1
        self.displayed: dict[str, str] = {}  # a label map's names for people, by the name in annotations

    def in_order(self) -> list[str]:
        return [self[number] for number in sorted(self)]


def read(path: Path, numbered: bool = False) -> Names:
    """With `numbered`, a plain list is Caffe's: lines of `name [label [display name]]`."""
    names = Names(path)
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    entries = _from_yaml(path) if is_yaml else _from_text(path, numbered, names)
    names.update(entries)
    if len(names) < len(entries) or len(names) > limits.CLASSES:
        message = f"two classes share a number, or there are over {limits.CLASSES:,}"
        raise SsdcError("class-names", message, path, help="give each class one number")
    return names


def label_map(classes: list[str]) -> str:
    quoted = [name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ") for name in classes]
    items = [("none_of_the_above", "background"), *zip(quoted, quoted, strict=True)]
    return "".join(
        f'item {{\n  name: "{name}"\n  label: {label}\n  display_name: "{shown}"\n}}\n'
        for label, (name, shown) in enumerate(items)
    )


def _from_text(path: Path, numbered: bool, names: Names) -> list[tuple[int, str]]:
    content = files.read_text(path, limits.LABEL_FILE_MB)
    if ITEM.search(content):
        return _from_label_map(_items(content), path, names)
    rows = [line.strip() for line in re.split(r"[\r\n]", content) if line.strip()]
    if numbered and all(map(CAFFE_ROW.fullmatch, rows)):
        items = [dict(zip(("name", "label", "display_name"), row.split(), strict=False)) for row in rows]
        return _from_label_map(items, path, names)
    below_heading = [row for row in rows if not CVAT_HEADING.match(row)]
    if all(map(CVAT_ROW.fullmatch, below_heading)):
        listed = [row.partition(":")[0] for row in below_heading]
        return list(enumerate(name for name in listed if name != "background"))
    return list(enumerate(rows))


def _from_yaml(path: Path) -> list[tuple[int, str]]:
    listed = yaml_files.load(path, as_text=True).get("names")
    if isinstance(listed, list):
        return list(enumerate(map(str, listed)))
    if not isinstance(listed, dict):
        return []
    try:
        return sorted((int(index), str(name)) for index, name in listed.items())
    except ValueError:
        raise SsdcError("class-names", "`names` is not keyed by number", path, help="write names: [cat, dog]") from None


def _items(content: str) -> list[dict[str, str]]:
    items: list[dict[str, str]] = []
    depth, key = 0, None
    for match in TOKEN.finditer(content):
        double, single, bare = match.groups()
        if bare in ("{", "}"):
            depth += 1 if bare == "{" else -1
            key = None
            if depth == 1 and bare == "{":
                items.append({})
        elif depth == 1 and items and match.lastindex:
            value = bare or single or re.sub(r"\\(.)", r"\1", double or "")
            if key:
                items[-1][key] = value
            key = None if key else value.casefold()
    return items


def _from_label_map(items: list[dict[str, str]], path: Path, names: Names) -> list[tuple[int, str]]:
    entries, names.is_label_map = [], True
    for position, item in enumerate(items, 1):
        label = item.get("label", item.get("id", ""))
        if "name" not in item or not re.fullmatch(r"\d{1,9}", label, re.ASCII):
            message = f"item {position} needs a name and a whole-number label"
            raise SsdcError("class-names", message, path, help='write item { name: "cat" label: 1 }')
        if int(label):
            # For COCO the name is a category's id, and only the displayed name means anything.
            name = item.get("display_name", item["name"]) if item["name"].isdigit() else item["name"]
            names.displayed[item["name"]] = name
            entries.append((int(label) - 1, name))
    return entries
