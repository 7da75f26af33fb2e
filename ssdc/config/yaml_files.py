"""YAML that users wrote: checked against the limits, then loaded as plain data."""

from pathlib import Path
from typing import Any

import yaml

from ssdc import files
from ssdc.config import limits
from ssdc.diagnostics import SsdcError


def checked_text(path: Path) -> str:
    """The file's text, once it is known to parse and not to blow up through aliases or nesting."""
    text = files.read_text(path, limits.YAML_MB)
    total = 0
    anchored: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    try:
        for event in yaml.parse(text, yaml.SafeLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                open_collections.append((event.anchor, total))
                anchored[event.anchor] = limits.YAML_VALUES  # an alias inside its own anchor never ends
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, start = open_collections.pop()
                anchored[anchor] = total - start
            total += anchored.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
            if total > limits.YAML_VALUES or len(open_collections) > limits.YAML_DEPTH:
                raise SsdcError(
                    "limit",
                    f"the file holds over {limits.YAML_VALUES:,} values or nests over {limits.YAML_DEPTH} deep",
                    path,
                    help="use fewer aliases and less nesting",
                )
    except yaml.YAMLError as error:
        raise syntax_error(error, path) from None
    return text


def load(path: Path, as_text: bool = False) -> dict[str, Any]:
    """With `as_text` every scalar stays a string, so that a class called `no` or `007` stays as typed."""
    try:
        loader = (yaml.BaseLoader if as_text else yaml.SafeLoader)(checked_text(path))
        document = loader.get_single_node()
        _refuse_repeated_keys(document, path)
        content = document and loader.construct_document(document)
    except (yaml.YAMLError, ValueError) as error:
        raise syntax_error(error, path) from None
    if not isinstance(content, dict):
        raise SsdcError("syntax", "the file does not hold a table of keys", path, help="write it as `key: value` lines")
    return content


def _refuse_repeated_keys(node: yaml.Node | None, path: Path) -> None:
    """PyYAML would keep the last, and so lose a layer or a class in silence."""
    if isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            if (name := str(key.value)) in seen:
                where = f"{path}:{key.start_mark.line + 1}"
                raise SsdcError("syntax", f"the key `{name}` stands twice", where, help="rename or remove one")
            seen.add(name)
            _refuse_repeated_keys(value, path)


def syntax_error(error: Exception, path: Path | str = "") -> SsdcError:
    mark = getattr(error, "problem_mark", None)
    return SsdcError(
        "syntax",
        f"the file is not valid YAML: {getattr(error, 'problem', error)}",
        f"{path or mark.name}:{mark.line + 1}" if mark else path,
        help="check the brackets and quotes, and use plain spaces, not tabs or non-breaking ones",
    )


class _Inline(dict[Any, Any]):
    """A table that is written on one line."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(_Inline, lambda dumper, table: dumper.represent_mapping("tag:yaml.org,2002:map", table, True))


def dump(content: object, inline_below: int = 3) -> str:
    """YAML in which innermost lists and tables, and tables nested `inline_below` deep, take one line each."""

    def marked(value: object, depth: int) -> object:
        if not isinstance(value, dict):
            return value
        if depth >= inline_below:
            return _Inline(value)
        return {key: marked(item, depth + 1) for key, item in value.items()}

    options: dict[str, Any] = {"sort_keys": False, "default_flow_style": None, "width": 120, "allow_unicode": True}
    return str(yaml.dump(marked(content, 0), Dumper=_Dumper, **options))
