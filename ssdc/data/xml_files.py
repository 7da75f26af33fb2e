"""Reading and writing XML. Entities are never expanded."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, SubElement, indent, tostring

from defusedxml import ElementTree

from ssdc import files
from ssdc.diagnostics import SsdcError


def parse(path: Path, limit_mb: int) -> Element:
    """The root, with every tag in lower case and without its namespace."""
    try:
        root: Element = ElementTree.fromstring(files.read_bytes(path, limit_mb).lstrip())
    except (ParseError, ValueError, LookupError) as error:
        reason = "it declares entities, which are never expanded" if "Forbidden" in type(error).__name__ else error
        raise SsdcError("syntax", f"the file is not usable XML: {reason}", path, help="export it again") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].casefold()
    return root


def add_with_children(parent: Element, tag: str, /, **children: object) -> Element:
    element = SubElement(parent, tag)
    for name, value in children.items():
        SubElement(element, name).text = _spell(value)
    return element


def add_with_attributes(parent: Element, tag: str, /, **attributes: object) -> Element:
    return SubElement(parent, tag, {name: _spell(value) for name, value in attributes.items()})


def dump(root: Element) -> bytes:
    indent(root)
    return bytes(tostring(root, "utf-8"))


def _spell(value: object) -> str:
    return f"{value:.9g}" if isinstance(value, float) else str(value)
