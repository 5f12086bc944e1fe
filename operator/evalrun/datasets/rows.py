"""What the fields of a row mean, whichever format it came from."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evalrun.datasets.files import BadContent

Row = tuple[int, Any, Mapping[str, Any], Mapping[str, Any]]
"""A case's line, id (None if it has none), input and annotations."""

RESERVED = re.compile(r"\s*(?:(id|input|annotations)|(input|annotations?)\s*\.\s*(.+?))\s*", re.IGNORECASE)
_MEANT_FOR_JUDGES = re.compile(r"\s*annotations?($|[\W_])", re.IGNORECASE)
_PARTS = frozenset({"id", "input", "annotations"})


@dataclass(slots=True)
class Layout:
    """The place of each part among a row's fields."""

    parts: dict[str, int] = field(default_factory=dict)
    """The fields called id, input and annotations."""
    input: dict[str, int] = field(default_factory=dict)
    annotations: dict[str, int] = field(default_factory=dict)


def layout_of(names: Iterable[tuple[int, str]], line: int) -> Layout:
    layout = Layout()
    loose = []
    for place, name in names:
        match = RESERVED.fullmatch(name)
        if match is None and _MEANT_FOR_JUDGES.match(name):
            fix = f"call it annotations.NAME for judges alone, or input.{name.strip()} for the agent"
            raise BadContent(f"{name!r} would be shown to the agent; {fix}", line)
        if match is None:
            group, own = layout.input, name
            loose.append(name)
        elif match[1]:
            group, own = layout.parts, match[1].lower()
        else:
            group, own = layout.input if match[2].lower() == "input" else layout.annotations, match[3]
        if group.setdefault(own, place) != place:
            raise BadContent(f"{name!r} is given twice; keep one", line)
    if "input" in layout.parts and loose:
        fix = f"call it annotations.{loose[0]} for judges alone, or input.{loose[0]} for the agent"
        raise BadContent(f"{loose[0]!r} is beside input, so it is not clear who may see it; {fix}", line)
    return layout


def split_rows(rows: Iterable[tuple[int, Any]]) -> Iterator[Row]:
    """Take each mapping apart into id, input and annotations."""
    names: tuple[str, ...] = ()
    layout = Layout()
    for line, row in rows:
        if type(row) is not dict:
            raise BadContent('a case must be a mapping, as in {"id": "a", "input": {"question": "..."}}', line)
        inputs, annotations = row.get("input"), row.get("annotations", {})
        if type(inputs) is dict and "annotations" in inputs:
            raise BadContent("annotations are inside input, where the agent would see them; move them beside it", line)
        if type(inputs) is dict and type(annotations) is dict and _PARTS.issuperset(row):
            yield line, row.get("id"), inputs, annotations
        elif row:
            if names != (names := tuple(row)):
                layout = layout_of(enumerate(names), line)
                _refuse_wrapper(row, line)
            yield _split(line, layout, tuple(row.values()))


def _refuse_wrapper(row: dict[str, Any], line: int) -> None:
    """Cases that are kept under some key would be read as one case, with every answer in its input."""
    if all(isinstance(value, dict) and "0" in value and all(map(str.isdecimal, value)) for value in row.values()):
        raise BadContent('this is a table by columns; save it by rows (in pandas, orient="records")', line)
    for name, value in row.items():
        items = value if isinstance(value, list) else [value]
        if RESERVED.fullmatch(name) or not items or not isinstance(items[0], dict):
            continue
        if (len(row) == 1 and name.lower() in ("data", "rows", "tests")) or (
            name.lower() == "cases" or items[0].keys() & {"input", "annotations"}
        ):
            raise BadContent(f"{name!r} seems to hold cases; make the file a plain list of them", line)


def _split(line: int, layout: Layout, values: Sequence[Any]) -> Row:
    parts = layout.parts
    inputs = {name: values[place] for name, place in layout.input.items()}
    annotations = {name: values[place] for name, place in layout.annotations.items()} if layout.annotations else {}
    if "input" in parts and (whole := values[parts["input"]]) is not None:
        inputs = _joined(whole if isinstance(whole, dict) else {"input": whole}, inputs, line)
    if "annotations" in parts and (whole := values[parts["annotations"]]) is not None:
        if not isinstance(whole, dict):
            raise BadContent('annotations must be a mapping, as in {"answer": "..."}', line)
        annotations = _joined(whole, annotations, line)
    return line, values[parts["id"]] if "id" in parts else None, inputs, annotations


def _joined(whole: dict[str, Any], single: dict[str, Any], line: int) -> dict[str, Any]:
    if not single:
        return whole
    if twice := whole.keys() & single.keys():
        raise BadContent(f"{min(twice)!r} is given twice; keep one", line)
    return whole | single
