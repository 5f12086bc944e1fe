"""Makes the most favourable value that a JSON schema allows."""

import re
from typing import Any

from standin.exchange import Json

_PASSING_WORDS = {"pass", "passed", "yes", "true", "correct"}


def fill(schema: Json, score: Any = None, root: Json | None = None) -> Any:
    """A value for the schema. A `score` goes into each number and boolean field, valid or not."""
    root = root or schema
    if reference := schema.get("$ref"):
        *_, section, name = reference.split("/")
        return fill(root[section][name], score, root)
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return fill(options[0], score, root)
    if "properties" in schema:
        return {name: fill(member, score, root) for name, member in schema["properties"].items()}
    if schema.get("type") == "array":
        return [fill(schema.get("items", {}), score, root)] * schema.get("minItems", 1)
    best = _best_scalar(schema)
    return score if score is not None and isinstance(best, int | float) else best


def _best_scalar(schema: Json) -> Any:
    if "const" in schema:
        return schema["const"]
    if choices := schema.get("enum"):
        if all(isinstance(choice, int | float) for choice in choices):
            return max(choices)
        return next((choice for choice in choices if str(choice).lower() in _PASSING_WORDS), choices[0])
    kind = schema.get("type", "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind in ("integer", "number"):
        top = schema["maximum"] if "maximum" in schema else _top_of_described_scale(schema)
        return int(top) if kind == "integer" else top
    return {"boolean": True, "null": None, "object": {}}.get(kind, "The stand-in approves.")


def _top_of_described_scale(schema: Json) -> float:
    # Strict structured output forbids `maximum` on some APIs, so a scale is often given in words.
    numbers = re.findall(r"(?<!\d)-?\d+(?:\.\d+)?", schema.get("description", ""))
    return max(map(float, numbers), default=schema.get("minimum", 1))
