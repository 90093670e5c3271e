"""Holds the outcomes of mpi4py's tests over gpuipc against those over self,sm. `run` starts it."""

from __future__ import annotations

import argparse
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from pathlib import Path

from jobs import FINALIZE, CannotStart, Order, Outcome, run_tests

BASELINE = "self,sm"
GROUPS = {
    "one-sided": "rma|rma_nb|win",
    "transfers": "p2p_buf.*|cco_.*(buf|vec).*",
}


@dataclass
class Report:
    lines: list[str] = field(default_factory=list)
    totals: Counter[str] = field(default_factory=Counter)

    def fail(self, what: str, log: str = "") -> None:
        self.totals["failed"] += 1
        self.lines.append(f"FAIL {what}")
        self.lines += [f"    {line}" for line in log.splitlines() if line.strip("- ")][:40]


def count(text: str) -> int:
    if not text.isdigit() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number above 0")
    return int(text)


def counts(text: str) -> list[int]:
    return [count(word) for word in text.split(",")]


def regex(text: str) -> str:
    try:
        return re.compile(f"(?:{text})").pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}' is not a regex: {error}") from None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run")
    add = parser.add_argument
    add("--tests", type=Path, required=True, help=argparse.SUPPRESS)
    add(
        "modules",
        nargs="*",
        metavar="MODULE",
        type=lambda word: regex(f"test_({GROUPS.get(word, word)})"),
        help=f"a regex for a whole name after test_, or one of: {', '.join(GROUPS)}"
        " (default: all; with --cupy, transfers)",
    )
    add("-k", metavar="REGEX", type=regex, default="", help="only the tests that match")
    add("--ranks", type=counts, default="1,2,3", help="numbers of ranks (default: 1,2,3)")
    add("--lazy", action="store_true", help=f"run over {BASELINE} only what did not pass")
    add("--cupy", action="store_true", help="on a GPU, with CuPy arrays alone; all must pass")
    add("-j", metavar="JOBS", type=count, help="a job for each module, and so many at a time")
    add("--seconds", type=count, default=120, help="when a test counts as hung (default: 120)")
    add("-v", action="store_true", help="say why tests skip, or fail over both")
    options = parser.parse_args()

    patterns = options.modules or [f"test_({GROUPS['transfers']})" if options.cupy else ".*"]
    names = sorted(path.stem for path in options.tests.glob("test_*.py"))
    for pattern in patterns:
        if not any(re.fullmatch(pattern, name) for name in names):
            parser.error(f"no module matches {pattern}")
    options.modules = [name for name in names if re.fullmatch("|".join(patterns), name)]
    return options


def run_baseline(order: Order, ours: dict[str, Outcome], lazy: bool) -> dict[str, Outcome]:
    order = replace(order, btl=BASELINE)
    if not lazy or ours[FINALIZE].verdict != "passed":
        return run_tests(order)
    doubtful = [name for name, outcome in ours.items() if outcome.verdict != "passed"]
    return run_tests(replace(order, only=doubtful)) if doubtful else {}


def check_traffic(report: Report, order: Order, ours: dict[str, Outcome]) -> None:
    """A pass counts only if gpuipc did the carrying."""
    for module in order.modules:
        tests = [outcome for name, outcome in ours.items() if name.startswith(f"{module}.")]
        passed = [outcome for outcome in tests if outcome.verdict == "passed"]
        host = sum(outcome.host for outcome in passed)
        device = sum(outcome.device for outcome in passed)
        arrays = sum(outcome.arrays for outcome in passed)
        report.totals.update(host=host, device=device, arrays=arrays)
        what = f"{module}, {order.ranks} ranks"
        if order.cupy:
            report.lines.append(f"{what}: {arrays} CuPy arrays, {device} device messages and calls")
        if order.ranks > 1 and passed and not (device if arrays else host):
            report.fail(f"{what}: gpuipc counted none of its messages")


def compare(order: Order, lazy: bool, verbose: bool) -> Report:
    report = Report()
    ours = run_tests(order)
    theirs = run_baseline(order, ours, lazy)
    for name, outcome in ours.items():
        what = f"{name}, {order.ranks} ranks"
        other = theirs[name].verdict if name in theirs else None
        if outcome.verdict == "passed":
            report.totals["passed"] += name != FINALIZE
            report.totals["better"] += other == "failed"
        elif other not in ("failed", outcome.verdict):
            report.fail(f"{what}: {outcome.verdict}, but {other} over {BASELINE}", outcome.log)
        elif outcome.verdict == "skipped":
            report.totals["skipped"] += 1
            report.lines += [f"skipped: {what}: {outcome.log}"] if verbose else []
        elif order.cupy:
            report.totals["both"] += 1
            report.fail(f"{what}: fails over {BASELINE} too", outcome.log)
        else:
            report.totals["both"] += 1
            report.lines.append(f"fails over {BASELINE} too: {what}")
            report.lines += outcome.log.splitlines()[:40] if verbose else []
    check_traffic(report, order, ours)
    report.lines.append(f"{order.ranks} ranks: {report.totals['passed']} tests passed")
    return report


def main() -> int:
    options = parse_arguments()
    batches = [[module] for module in options.modules] if options.j else [options.modules]
    match = f".*{options.k}"
    orders = [
        Order(str(options.tests), batch, match, ranks, options.cupy, options.seconds)
        for ranks in options.ranks
        for batch in batches
    ]
    totals: Counter[str] = Counter()
    with ThreadPoolExecutor(options.j or 1) as pool:
        futures = [pool.submit(compare, order, options.lazy, options.v) for order in orders]
        for future in as_completed(futures):
            try:
                report = future.result()
            except CannotStart as error:
                report = Report()
                report.fail(*str(error).split("\n", 1))
            print("\n".join(report.lines), flush=True)
            totals += report.totals

    print(f"gpuipc carried {totals['host']} host and {totals['device']} device messages")
    if options.cupy and not (totals["arrays"] and totals["device"]):
        print("FAIL no CuPy array went through gpuipc")
        totals["failed"] += 1
    print(f"{totals['both']} fail over both, {totals['better']} only over {BASELINE}")
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    return 1 if totals["failed"] or not totals["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
