"""What a model or agent judge is asked: its template, its context files, and the trial."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from jinja2 import TemplateSyntaxError
from jinja2.exceptions import SecurityError

from evalrun.api.agent import Output
from evalrun.api.base import Json
from evalrun.api.case import Case
from evalrun.api.charges import Usage
from evalrun.api.judges import Judge
from evalrun.api.reasons import Fault
from evalrun.datasets.files import read_text
from evalrun.judges.base import invalid
from evalrun.judges.builtin import ModelBuiltin, builtin_of
from evalrun.judges.fence import GUARD, fence
from evalrun.judges.outputs import inputs_text, output_key, outputs_of
from evalrun.judges.template import JudgeTemplate
from evalrun.judges.variables import CASE_VARIABLES, RESULT_VARIABLES, whole_result
from evalrun.results.records import AgentResult

MAX_PROMPT_LENGTH = 1_000_000

SYSTEM = f"You are an impartial judge of an AI system's work. Apply the instructions, and give one verdict. {GUARD}"
_PAIRWISE = "Which output does the task better?"
_SIDES = ("output_a", "output_b")
_REHEARSAL = AgentResult.model_construct(conversation="text", stdout="text", turns=1, cost_usd=0.01, usage=Usage())


class Prompt:
    """Raises `RunError` for a file that cannot be read, or a template that could never render."""

    def __init__(self, judge: Judge, source: Path | None, declared: Sequence[Output]) -> None:
        self._judge = judge
        self._declared = declared
        builtin = builtin_of(judge)
        self._arguments = builtin.model_dump() if builtin else judge.arguments
        self._text = builtin.prompt if isinstance(builtin, ModelBuiltin) else self._own_text(source)
        self._context = [
            (Path(path).name, read_text(source, path, f"judge {judge.name}: context")) for path in judge.context
        ]
        try:
            self._template = JudgeTemplate(self._text)
        except TemplateSyntaxError as error:
            raise invalid(judge, f"prompt, line {error.lineno}: {error.message}") from None
        self._used = self._template.variables
        known = {"arguments", *CASE_VARIABLES, *(_SIDES if judge.pairwise else RESULT_VARIABLES)}
        if unknown := sorted(self._used - known):
            raise invalid(judge, f"the prompt uses {unknown[0]}, which is not one of {', '.join(sorted(known))}")

    def identity(self) -> Json:
        return {"template": self._text, "context": [list(entry) for entry in self._context]}

    def validate(self, cases: Sequence[Case]) -> None:
        """Raise `RunError` for what would go wrong in every trial."""
        for variable, key, line in self._template.printed_keys:
            keys = self._keys_of(variable, cases)
            if keys is not None and key.lower() not in map(str.lower, keys):
                raise invalid(
                    self._judge,
                    f"prompt, line {line}: {variable} never has {key}, only {', '.join(sorted(keys)) or 'nothing'}; "
                    "correct the name, or add `| default('')`",
                )
        try:
            self.compare(cases[0], _REHEARSAL, _REHEARSAL) if self._judge.pairwise else self.render(
                cases[0], _REHEARSAL
            )
        except Fault as fault:
            # Any other error may be down to the made-up result.
            if fault.__cause__ is None or isinstance(fault.__cause__, TypeError | SecurityError | RecursionError):
                raise invalid(self._judge, f"case {cases[0].id}: {fault}") from None

    def render(self, case: Case, result: AgentResult) -> str:
        """Return the user message, or raise a final `Fault`."""
        views = {
            name: view(case, result, self._declared) for name, view in RESULT_VARIABLES.items() if name in self._used
        }
        added = []
        if not (self._template.shows_outputs or views.keys() - {"outputs"}):
            added = [*self._task(case, result), _section("Result", whole_result(result))]
        elif self._judge.rubric and "conversation" not in views:
            added = [_section("Conversation", result.conversation)]
        return self._assemble(case, views, added)

    def compare(self, case: Case, first: AgentResult, second: AgentResult) -> str:
        """Return the user message of a pairwise judge, with these results as A and B."""
        views = {"output_a": whole_result(first), "output_b": whole_result(second)}
        added = []
        if not self._used.issuperset(_SIDES):
            # The two runs may have been prompted differently, and one side's prompt would favour that side.
            task = self._task(case, first if first.prompt == second.prompt else AgentResult())
            added = [*task, _section("Output A", views["output_a"]), _section("Output B", views["output_b"])]
        return self._assemble(case, dict(views), added)

    def _task(self, case: Case, result: AgentResult) -> list[str]:
        if self._used & {"input", "inputs"}:
            return []
        # A skill's prompt is often only its name, with the substance in the case's input file.
        prompt = result.prompt or ""
        rest = inputs_text({name: value for name, value in case.input.items() if str(value) not in prompt})
        return [_section("Task", "\n\n".join(filter(None, [prompt, rest])))]

    def _assemble(self, case: Case, views: Json, added: Iterable[str]) -> str:
        variables = views | {name: view(case) for name, view in CASE_VARIABLES.items() if name in self._used}
        variables["arguments"] = self._arguments
        context = (f"\n\n## Context: {name}\n\n{text}" for name, text in self._context)
        parts, length = [], 0
        try:
            for part in chain(self._template.generate(variables), context, added):
                parts.append(part)
                if (length := length + len(part)) > MAX_PROMPT_LENGTH:
                    break
        except Exception as error:
            raise Fault(f"the prompt cannot be rendered: {type(error).__name__}: {error}", final=True) from error
        if length > MAX_PROMPT_LENGTH:
            # Cutting it would let an agent hide its faults behind padding.
            raise Fault(
                f"the prompt is past the limit of {MAX_PROMPT_LENGTH:,} characters; "
                "show the judge less, as in {{ conversation[:50000] }}",
                final=True,
            )
        return "".join(parts)

    def _keys_of(self, variable: str, cases: Sequence[Case]) -> set[str] | None:
        """Every key that a variable has in some trial."""
        if variable not in self._used:
            return None
        if variable == "arguments":
            return set(self._arguments)
        if variable in ("annotations", "input"):
            return {str(key) for case in cases for key in getattr(case, variable)}
        if variable != "outputs":
            return None
        return {
            *outputs_of(cases[0], _REHEARSAL, ()),
            *(f"{output_key(output)}_{part}" for output in self._declared for part in ("content", "file")),
            *(f"annotation_{key}_content" for case in cases if case.folder for key in case.annotations),
        }

    def _own_text(self, source: Path | None) -> str:
        judge = self._judge
        text = judge.prompt or judge.rubric or ""
        if judge.prompt_file:
            text = read_text(source, judge.prompt_file, f"judge {judge.name}: promptFile")
        if not text.strip() and not judge.pairwise:
            raise invalid(judge, "the prompt is empty")
        return text if text.strip() else _PAIRWISE


def _section(title: str, material: str) -> str:
    return f"\n\n## {title}\n{fence(material, title.lower())}"
