"""Files that name classes: plain lists, YOLO's YAML, CVAT's list, and Caffe's label maps."""

import re
from pathlib import Path

from ssdc import files
from ssdc.config import limits, yaml_files
from ssdc.data import text
from ssdc.data.tree import Tree
from ssdc.diagnostics import SsdcError

NAME_FILES = re.compile(
    r".*\.(names|labels)|(_?classes|class_names|names|labels|label_?map\w*)\.(txt|prototxt|pbtxt)", re.I
)
TOKEN = re.compile(r"""\#[^\n]*|"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([{}]|[^\s{}:,;"'\#]+)""")


class Names(dict[int, str]):
    """Class names by number, from 0 and with no background."""

    def __init__(self) -> None:
        super().__init__()
        self.displayed: dict[str, str] = {}  # a label map's names for people, by the name in annotations


def find(tree: Tree) -> Path | None:
    yamls = [path for path in tree.files(".yaml", ".yml") if re.search(r"^names\s*:", text.head(path), re.M)]
    lists = [
        path
        for path in tree.files(".names", ".labels", ".prototxt", ".pbtxt", ".txt")
        if NAME_FILES.fullmatch(path.name)
    ]
    return min(yamls + lists, key=lambda path: len(path.parts), default=None)


def read(path: Path, numbered: bool = False) -> Names:
    """With `numbered`, a plain list is Caffe's: lines of `name [label [display name]]`."""
    names = Names()
    if path.suffix.lower() in (".yaml", ".yml"):
        entries = _from_yaml(path)
    elif re.search(r"^\s*item\s*:?\s*\{", content := files.read_text(path, limits.LABEL_FILE_MB), re.M):
        entries = _from_label_map(_items(content), path, names)
    else:
        rows = [line for _, line in text.lines(path)]
        if numbered and all(re.fullmatch(r"\S+\s+\d+(\s+\S+)?", row) for row in rows):
            items = [dict(zip(("name", "label", "display_name"), row.split(), strict=False)) for row in rows]
            entries = _from_label_map(items, path, names)
        elif all(row.count(":") == 3 for row in rows):  # CVAT's name:colour:parts:actions
            entries = list(enumerate(name for row in rows if (name := row.split(":")[0]) != "background"))
        else:
            entries = list(enumerate(rows))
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


def _from_yaml(path: Path) -> list[tuple[int, str]]:
    listed = yaml_files.load(path, as_text=True).get("names")
    try:
        pairs = listed.items() if isinstance(listed, dict) else enumerate(listed if isinstance(listed, list) else ())
        return sorted((int(index), str(name)) for index, name in pairs)
    except ValueError:
        raise SsdcError("class-names", "`names` is not keyed by number", path, help="write names: [cat, dog]") from None


def _items(content: str) -> list[dict[str, str]]:
    items: list[dict[str, str]] = []
    depth, key = 0, None
    for match in TOKEN.finditer(content):
        double, single, bare = match.groups()
        if bare in ("{", "}"):
            depth, key = depth + (1 if bare == "{" else -1), None
            if depth == 1 and bare == "{":
                items.append({})
        elif depth == 1 and items and match.lastindex:
            value = bare or single or re.sub(r"\\(.)", r"\1", double or "")
            if key:
                items[-1][key] = value
            key = None if key else value.casefold()
    return items


def _from_label_map(items: list[dict[str, str]], path: Path, names: Names) -> list[tuple[int, str]]:
    entries = []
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
