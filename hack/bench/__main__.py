"""Runs the named benchmarks, or all of them, and prints a Markdown table."""

import importlib
import pkgutil
import sys
from pathlib import Path


def figure(value, unit=""):
    return f"{value:{',.0f' if value >= 100 else '.3g'}} {unit}".strip()


def row(result):
    target = f"≤ {result.at_most:g}" if result.at_most else f"≥ {result.at_least:g}" if result.at_least else ""
    cells = [
        result.name,
        figure(result.ours, result.unit),
        f"{result.reference_name}: {figure(result.reference, result.unit)}",
        figure(result.ratio),
        target + ("" if result.met else " **missed**"),
    ]
    return f"| {' | '.join(cells)} |"


def main():
    names = sys.argv[1:] or [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    print("| Work | evalrun | Floor or peer | Ratio | Target |\n|---|---|---|---|---|")
    for name in names:
        if name != "__main__" and (measure := getattr(importlib.import_module(f"bench.{name}"), "measure", None)):
            for result in measure():
                print(row(result), flush=True)


main()
