"""A run as it was when it started. The bridge works from this alone, so no later edit or upgrade reaches it."""

from typing import Literal

from evalrun.api.base import Model
from evalrun.api.data import Results
from evalrun.api.names import RunId
from evalrun.api.page import PAGE_FORMAT
from evalrun.api.plan import PlanSpec
from evalrun.api.spec import RunSpec
from evalrun.api.status import RunStatus


class ModelLimits(Model):
    context_tokens: int | None = None
    output_tokens: int | None = None


class Catalogue(Model):
    """What preflight learnt from OpenRouter, and the pods need."""

    provider_slugs: dict[str, str] = {}
    """By display name."""
    model_slugs: dict[str, str] = {}
    """The run's models as `author/slug`, by their dated, canonical slugs."""
    quantizations: dict[str, dict[str, str]] = {}
    """By model and provider, where the provider serves the model in just one."""
    limits: dict[str, ModelLimits] = {}
    """By model."""


class FrozenPlan(Model):
    """The plan of a run whose model under test is `openrouter:/`. Without `planRef`, it is the defaults."""

    spec: PlanSpec
    name: str | None = None
    namespace: str | None = None
    mints_judge_key: bool = False
    catalogue: Catalogue = Catalogue.model_construct()


class FinishedRun(Model):
    """A baseline, or a run to reuse."""

    id: RunId
    status: RunStatus
    results: Results | None = None


class FrozenRun(Model):
    format: Literal[1] = 1
    page_format: int = PAGE_FORMAT
    id: RunId
    spec: RunSpec
    """Its budget is the lower of the run's and the plan's."""
    image: str = ""
    plan: FrozenPlan | None = None
    baseline: FinishedRun | None = None
    reuse: FinishedRun | None = None
