"""A comparison's results as a JSON file. Every release opens the files of all earlier ones.

Version 1 is one object. A reader ignores keys that it does not know, so adding one keeps the
version; any other change takes a new version, and `load` goes on reading the old.

  format    "gpuipc-comparison"
  version   1
  command   the command that repeats the comparison, without this machine's paths
  date      when it began, as YYYY-MM-DD in UTC
  roles     each contender's role, in the order of the columns: "ours", "peer" or "floor"
  results   gpuipc-bench's results (see report.h), each with its mode, round and contender
  jobs      mode, round, contender, command, device, mpi, emulated, seconds, failure, messages
  failures  mode, round, contender, ranks, runs, reason
  notes     for each mode, a sentence
  gpus      with --node, how many had a rank each; otherwise 0, or absent
  machine   with --node, the report of gpuipc-info

Medians, ratios and verdicts are not saved: they follow from the results.
"""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

from .jobs import Row, SetupError
from .plan import FLOOR, OURS, PEER
from .results import Results, key_of

FORMAT = "gpuipc-comparison"
VERSION = 1

_NUMBERS = ("time_us", "held_mib", "held_total_mib", "ipc_opens")


def save(results: Results, path: Path) -> None:
    document = {"format": FORMAT, "version": VERSION, "command": results.command,
                "date": results.date, "roles": results.roles, "notes": results.notes,
                "failures": results.failures, "results": results.rows, "jobs": results.jobs,
                "gpus": results.gpus, "machine": results.machine}
    path.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(what)


def _check_types(entry: Any, **types: type) -> None:
    _require(isinstance(entry, dict), f"{entry!r} is not an object")
    for name, wanted in types.items():
        _require(isinstance(entry.get(name), wanted), f"'{name}' is missing or of the wrong type")


def _check_figures(rows: list[Row]) -> None:
    shapes: dict[object, set[str]] = {}
    for row in rows:
        _check_types(row, benchmark=str, memory=str, bytes=int)
        for name in row.keys() & _NUMBERS:
            _require(isinstance(row[name], (int, float)) and math.isfinite(row[name]),
                     f"'{name}' is not a number")
        _require(row.get("time_us", 0) >= 0 and row["bytes"] >= 0, "a time or size is negative")
        _require(("held_mib" in row) == ("held_total_mib" in row), "memory held is incomplete")
        if "from" in row:
            _check_types(row, to=int, **{"from": int})
            _require(row.get("time_us", 0) > 0, "a pair of the matrix has no time")
        shape = row.keys() & {"time_us", "held_mib", "reusable"}
        _require(shapes.setdefault(key_of(row), shape) == shape,
                 f"the results of {key_of(row).title()} have different figures")


def _from_version_1(document: Row) -> Results:
    document = {"gpus": 0, "machine": "", **document}
    types: dict[str, type] = {"command": str, "date": str, "roles": dict, "results": list,
                              "jobs": list, "failures": list, "notes": dict, "gpus": int,
                              "machine": str}
    _check_types(document, **types)
    results = Results(*(document[name] for name in types))
    for entry in results.rows + results.jobs + results.failures:
        _check_types(entry, mode=str, contender=str)
        _require(entry["mode"] in ("shared", "mps"), f"'{entry['mode']}' is not a mode")
        _require(results.roles.get(entry["contender"]) in (OURS, PEER, FLOOR),
                 f"'{entry['contender']}' has no role")
    for failure in results.failures:
        _check_types(failure, ranks=int, runs=list, reason=str)
        _require(all(isinstance(run, str) for run in failure["runs"]), "a run is not text")
    _require(all(isinstance(note, str) for note in results.notes.values()), "a note is not text")
    _check_figures(results.rows)
    return results


def load(path: Path) -> Results:
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise SetupError(f"{path} is not JSON: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise SetupError(f"{path} was not saved by compare --json")
    if document.get("version") != VERSION:
        raise SetupError(
            f"{path} has format version {document.get('version')}, and this release reads only"
            f" version {VERSION}; open it with the release that saved it, or a later one")
    try:
        return _from_version_1(document)
    except ValueError as error:
        raise SetupError(f"{path} is damaged: {error}") from error
