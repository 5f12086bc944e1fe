"""Applies the CRDs' own CEL rules where there is no API server to do it."""

from collections.abc import Iterator
from functools import cache

from cel_expr_python import cel
from pydantic import ValidationError

from evalrun.api.base import Model, camel_case


@cache
def _compiled(expression: str) -> cel.Expression:
    return cel.NewEnv(variables={"self": cel.Type.DYN}).compile(expression)


def violations(value: object, path: str = "spec", *, in_cluster: bool = True) -> Iterator[str]:
    """What `kubectl apply` would say about a model and all that it holds."""
    if isinstance(value, Model):
        if rules := [rule for rule in value.rules if in_cluster or not rule.cluster_only]:
            written = {"self": value.model_dump(mode="json", exclude_unset=True, exclude_none=True)}
            for rule in rules:
                if _compiled(rule.expression).eval(data=written).value() is not True:
                    culprit = f" ({_compiled(rule.naming).eval(data=written).value()})" if rule.naming else ""
                    yield f"{path}: {rule.message}{culprit}"
        children = [(f"{path}.{camel_case(name)}", child) for name, child in value]
    elif isinstance(value, list):
        children = [(f"{path}[{index}]", child) for index, child in enumerate(value)]
    elif isinstance(value, dict):
        children = [(f"{path}.{key}", child) for key, child in value.items()]
    else:
        return
    for child_path, child in children:
        yield from violations(child, child_path, in_cluster=in_cluster)


def explain(error: ValidationError, path: str = "spec") -> Iterator[str]:
    """Pydantic's findings by field, without the values, which might be secret."""
    hints = {
        "extra_forbidden": "unknown field; check its spelling with `kubectl explain evalrun`",
        "string_type": "must be a string; put the value in quotes",
        "missing": "is required",
    }
    for problem in error.errors():
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        yield f"{path}{field}: {hints.get(problem['type'], problem['msg'])}"
