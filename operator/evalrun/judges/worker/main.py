"""Runs checks, modules and `if` conditions. The bridge sends lines of JSON, and gets one line for each judge.

The first line holds the judges, and each answers `{}` or `{"error"}` once it is loaded. After that, a trial is two
lines: the names of the judges to run, and `outputs`. Each answers `{"value", "rationale"}`, `{"skipped"}` or
`{"error"}`, or `{}` when its condition holds and it has no code to run here.
"""

from __future__ import annotations

import json
import os
import sys
from _ast import PyCF_ONLY_AST
from types import FunctionType

TYPE_CHECKING = False  # Importing `typing` would slow the start of every worker.
if TYPE_CHECKING:
    from typing import Any

MAX_TEXT_LENGTH = 20_000


class Judge:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.arguments = json.dumps(settings["arguments"])
        self.condition = settings["if"] and compile(settings["if"], "<if>", "eval")
        self.check = None if settings["check"] is None else compile_check(settings["check"])
        self.function = settings["module"] and find_function(settings)

    def run(self, line: bytes) -> dict[str, Any]:
        # Each judge parses its own copy, so what it changes reaches no other.
        outputs, arguments = parse_outputs(line), json.loads(self.arguments)
        names = {"__builtins__": __builtins__, "__name__": "check", "annotations": outputs["annotations"]}
        if self.condition and not eval(self.condition, {**names, "outputs": outputs, "arguments": arguments}):
            return {"skipped": True}
        if self.check:
            return to_answer(FunctionType(self.check, names)(outputs, arguments))
        if self.function:
            return to_answer(self.function(outputs=outputs, **arguments))
        return {}


def parse_outputs(line: bytes) -> Any:
    outputs = json.loads(line)
    outputs.update({key: outputs["files"][path] for key, path in outputs.pop("_same_as_file").items()})
    if b"\\u0000" in line:  # How the bridge marks a value that keeps its spelling, such as `007`.
        unpack = __import__("evalrun_scalars").unpack
        outputs.update(input=unpack(outputs["input"]), annotations=unpack(outputs["annotations"]))
    return outputs


def compile_check(body: str) -> Any:
    """Graft the body onto a function as a syntax tree, which keeps its line numbers and multi-line strings."""
    parsed: Any = compile(body, "<check>", "exec", PyCF_ONLY_AST, dont_inherit=True)
    module: Any = compile("def check(outputs, arguments): pass", "<check>", "exec", PyCF_ONLY_AST)
    if not parsed.body:
        raise ValueError("the check is empty")
    module.body[0].body = parsed.body
    names: dict[str, Any] = {}
    exec(compile(module, "<check>", "exec", dont_inherit=True), names)
    return names["check"].__code__


def find_function(settings: dict[str, Any]) -> Any:
    from importlib import import_module
    from inspect import signature

    function = getattr(import_module(settings["module"]), settings["function"])
    try:
        signature(function).bind(outputs={}, **settings["arguments"])
    except TypeError as error:
        raise TypeError(f"{settings['function']} is called with outputs=... and `arguments` by name: {error}") from None
    return function


def to_answer(returned: Any) -> dict[str, Any]:
    value: Any
    if isinstance(returned, (tuple, list)) and len(returned) == 2:
        value, rationale = returned
        if isinstance(rationale, bool):  # The second is a finding too, and must not be lost.
            return {"error": f"it returned {clean(repr(returned))[:100]}; join them with `and` or all()"}
    else:
        value, rationale = returned, getattr(returned, "rationale", None)
    value = getattr(value, "value", value)
    rationale = clean("" if rationale is None else str(rationale))
    if hasattr(value, "item") and getattr(value, "ndim", 0) == 0:
        value = value.item()
    if isinstance(value, bool):
        return {"value": value, "rationale": rationale}
    if hasattr(value, "__float__") and not hasattr(value, "__len__"):
        return {"value": float(value), "rationale": rationale}
    problem = f"it returned {clean(repr(value))[:100]}, which is neither a boolean nor a number"
    return {"error": f"{problem}: {rationale}" if rationale else problem}


def clean(text: str) -> str:
    return text[:MAX_TEXT_LENGTH].encode(errors="replace").decode()


def describe(error: BaseException, home: str) -> dict[str, Any]:
    """Name the error, and the last line of the judge's own code that led to it."""
    places, message = [], str(error)
    trace = error.__traceback__
    while trace:
        places.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno))
        trace = trace.tb_next
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno or 1))
        message = error.msg
    where = ""
    for file, line in places:
        if file in ("<check>", "<if>") or file.startswith(home):
            where = f"{file.removeprefix(home).strip('<>')}, line {line}: "
    return {"error": clean(f"{where}{type(error).__name__}: {message}")}


def main() -> None:
    # The standard streams go nowhere, so that a judge which prints or reads cannot disturb the exchange.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    home = os.getcwd() + os.sep  # noqa: PTH109 (pathlib is slow to import)
    sys.path.insert(0, home)
    pid = os.getpid()
    judges: dict[str, Judge] = {}

    def load(name: str, settings: dict[str, Any]) -> dict[str, Any]:
        judges[name] = Judge(settings)
        return {}

    def answer(action: Any, *arguments: Any) -> None:
        try:
            os.chdir(home)
            reply = action(*arguments)
        except BaseException as error:
            reply = describe(error, home)
        if os.getpid() != pid:  # A judge forked, and a second answer would be taken for the next judge's.
            os._exit(0)
        answers.write(json.dumps(reply).encode() + b"\n")
        answers.flush()

    for name, settings in json.loads(requests.readline()).items():
        answer(load, name, settings)
    for names in requests:
        outputs = requests.readline()
        for name in json.loads(names):
            answer(judges[name].run, outputs)


if __name__ == "__main__":
    main()
