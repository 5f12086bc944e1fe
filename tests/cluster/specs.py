"""Small runs that tests vary."""

from tests.cluster.harness import evalrun

ALWAYS = {"name": "ok", "check": "return True, 'fine'"}


def cases(count):
    return {"cases": [{"id": f"c{number}", "input": {"text": f"case-{number}-end"}} for number in range(count)]}


def cli_run(name, script="true", count=1, **spec):
    """A shell script as the agent. Its `$1` is the case's text."""
    runner = {"type": "cli", "command": ["sh", "-c", script, "--", "{text}"], **spec.pop("runner", {})}
    defaults = {"models": {"skill": "none"}, "runner": runner, "dataset": cases(count), "judges": [ALWAYS]}
    return evalrun(name, **defaults | spec)


def chat_run(name, count=1, execution=None, **spec):
    """One model call a case, on the Secret that `model_keys` makes."""
    defaults = {
        "models": {"skill": "openai:/gpt-5-mini"},
        "runner": {"type": "chat"},
        "credentials": {"secretRef": {"name": "model-keys"}},
        "execution": {"prompt": "{text}", **(execution or {})},
        "dataset": cases(count),
        "judges": [ALWAYS],
        "prices": {"openai:/gpt-5-mini": {"inputPerMTok": 0.25, "outputPerMTok": 2}},
    }
    return evalrun(name, **defaults | spec)


def model_keys(namespace, standin, key=None):
    key = key or standin.key("model")
    namespace.secret("model-keys", {"OPENAI_API_KEY": key, "OPENAI_BASE_URL": standin.openai_url})
    return key


def completed(count):
    return lambda status: status.get("trials", {}).get("completed", 0) >= count
