"""Puts a run's results in the docs. `python -m benches.publish [results.json]` does so for an earlier run.

docs/benchmarks.json keeps the last results of each measurement with their conditions, and the rest is drawn
from it: the chart, and what stands in docs/benchmarks.md between `<!-- NAME -->` and `<!-- end -->`. NAME is
"behind" (where a peer is faster), a section or a measurement. Targets and grids are for tuning, and stay out.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

from benches import chart
from benches.results import COLUMNS, Result, table
from scripts.server import REPOSITORY

DOCS = REPOSITORY / "docs"


def markdown(results: list[Result]) -> str:
    header, *body = (row[: COLUMNS.index("target")] for row in table(results))
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *body])


def publish(run: dict[str, Any]) -> None:
    store = DOCS / "benchmarks.json"
    kept = json.loads(store.read_text()) if store.exists() else {}
    conditions = "; ".join(f"{name} {value}" for name, value in run["conditions"].items())
    # One that failed or was skipped keeps its earlier results, and their conditions.
    kept |= {
        name: {"conditions": conditions, "results": record["results"]}
        for name, record in run["measurements"].items()
        if record["results"] and "error" not in record and not record["results"][0]["column"]
    }
    store.write_text(_one_result_a_line(kept))

    results = {name: [Result(**row) for row in record["results"]] for name, record in kept.items()}
    every = [result for rows in results.values() for result in rows]

    def block(match: re.Match[str]) -> str:
        wanted = match[1]
        if wanted == "behind":
            behind = [it for it in every if it.against and it.compare == "gain" and it.outcome < 1]
            text = markdown(behind) if behind else "None of those measured.\n"
        else:
            runs: dict[str, list[Result]] = {}
            for name in (name for name in kept if wanted in (name, name.split(".")[0])):
                runs.setdefault(kept[name]["conditions"], []).extend(results[name])
            tables = (f"{markdown(rows)}\n<sub>{under}</sub>\n" for under, rows in runs.items())
            text = "\n".join(tables) or "Not measured.\n"
        return f"<!-- {wanted} -->\n{text}<!-- end -->"

    page = DOCS / "benchmarks.md"
    page.write_text(re.sub(r"<!-- ([\w.]+) -->\n.*?<!-- end -->", block, page.read_text(), flags=re.DOTALL))
    (DOCS / "images").mkdir(exist_ok=True)
    (DOCS / "images/speed.svg").write_text(chart.svg([result for result in every if result.headline]))


def _one_result_a_line(kept: dict[str, Any]) -> str:
    """JSON that reads well in a diff: four digits a figure, and no field that is unset."""

    def compact(row: dict[str, Any]) -> str:
        fields = {name: float(f"{x:.4g}") if isinstance(x, float) else x for name, x in row.items()}
        unset = vars(Result("", float("nan")))
        return json.dumps({name: x for name, x in fields.items() if x != unset[name]}, ensure_ascii=False)

    measurements = ",\n".join(
        f' "{name}": {{"conditions": {json.dumps(record["conditions"])}, "results": [\n'
        + ",\n".join(f"  {compact(row)}" for row in record["results"])
        + "\n ]}"
        for name, record in kept.items()
    )
    return f"{{\n{measurements}\n}}\n"


if __name__ == "__main__":
    path = Path(sys.argv[1]) if sys.argv[1:] else REPOSITORY / "target/bench/results.json"
    publish(json.loads(path.read_text()))
