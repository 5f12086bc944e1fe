"""Specs and scripts for the tests of Claude Code."""

import json

from standin.client import tool

MODEL = "claude-sonnet-4-5"
GLM = "z-ai/glm-5.3-flash"
SUBAGENT = {"description": "x", "prompt": "SUBTASK", "subagent_type": "general-purpose"}
QUESTION = {
    "question": "Which colour?",
    "header": "Colour",
    "multiSelect": False,
    "options": [{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cool"}],
}
NO_RETRIES = [{"name": "CLAUDE_CODE_MAX_RETRIES", "value": "0"}]
ENDLESS = [tool("Glob", pattern="*")] * 30


def spec(runner=None, models=None, more=None, **execution):
    task = {} if execution.keys() & {"skill", "steps"} else {"prompt": "Go."}
    return {
        "models": {"skill": MODEL} | (models or {}),
        "runner": {"type": "claude-code"} | (runner or {}),
        "execution": task | execution,
    } | (more or {})


def sent(standin, index=0):
    return json.dumps(standin.calls()[index].body)


def under_plan(standin, **more):
    plan = {"baseURL": standin.openrouter_url.removesuffix("/v1"), "routing": {"defaults": {"only": ["z-ai"]}}}
    return {"spec": spec(models={"skill": f"openrouter:/{GLM}"}, **more), "plan": plan}


def direct(standin):
    return {"ANTHROPIC_API_KEY": standin.key(), "ANTHROPIC_BASE_URL": standin.anthropic_url}


def on_vertex(standin):
    return {
        "CLAUDE_CODE_USE_VERTEX": "1",
        "ANTHROPIC_VERTEX_PROJECT_ID": "project",
        "ANTHROPIC_VERTEX_BASE_URL": standin.vertex_url,
        "ANTHROPIC_VERTEX_ACCESS_TOKEN": standin.key(),
    }
