"""Results as words: a line of progress, the summary for a terminal, and Markdown for the docs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from .jobs import Row
from .plan import FLOOR, OURS, PEER
from .results import Case, Results, size_text
from .targets import MET, MISSED, NO_RIVAL, NOT_MEASURED, verdicts

Table = list[list[str]]

EMULATED = "This is the emulator: these figures say nothing of a GPU."
MODE_TITLES = {"shared": "Shared: processes take turns", "mps": "MPS: processes run together"}


def mode_title(results: Results, mode: str) -> str:
    return "One rank a GPU" if results.gpus else MODE_TITLES[mode]


def number_text(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def progress_line(rows: list[Row]) -> str:
    if rows and "from" in rows[0]:
        return f"matrix: {len(rows)} figures"
    words = []
    titles = [f"{row['benchmark']} {row['memory']}:" for row in rows]
    for index, row in enumerate(rows):
        if index == 0 or titles[index] != titles[index - 1]:
            words.append(titles[index])
        if "time_us" in row:
            size = f"{size_text(row['bytes'])}=" if row["bytes"] else ""
            words.append(size + number_text(row["time_us"]))
        if "held_mib" in row:
            words.append(f"held={row['held_mib']:.0f}")
        if "reusable" in row:
            words.append("yes" if row["reusable"] else "NO")
    return " ".join(words)


def _time_cell(case: Case, name: str) -> str:
    figures = case.figures[name]
    text = number_text(figures["time_us"])
    if figures["rounds"] > 1 and "spread" in figures:
        text += f" ({figures['spread']:.0%})"
    if case.roles[name] == OURS:
        if speed := case.speed(name, PEER):
            text += f" {speed:.2f}x"
        if speed := case.speed(name, FLOOR):
            text += f" [{1 / speed:.2f} raw]"
    return text


def _held_cell(case: Case, name: str) -> str:
    return f"{case.figures[name]['held_mib']:.0f}/{case.figures[name]['held_total_mib']:.0f}"


_LINES: list[tuple[str, str, Callable[[Case, str], str]]] = [
    ("time_us", "{}", _time_cell),
    ("held_mib", "  MiB held: since warm-up/all", _held_cell),
    ("reusable", "{}", lambda case, name: "yes" if case.figures[name]["reusable"] else "NO"),
]


def _figure_tables(results: Results, mode: str) -> list[Table]:
    """GPU and host memory have different contenders, and so a table each."""
    tables = []
    for on_host in (False, True):
        cases = {key: case for key, case in results.cases().items()
                 if key.mode == mode and (key.memory == "host") == on_host}
        names = [name for name in results.roles
                 if any(name in case.figures for case in cases.values())]
        table = [["case", *names]]
        for key, case in cases.items():
            for figure, label, cell in _LINES:
                cells = [cell(case, name) if figure in case.figures.get(name, {}) else "-"
                         for name in names]
                if set(cells) != {"-"}:
                    table.append([label.format(key.title()), *cells])
        if cases:
            tables.append(table)
    return tables + _matrix_tables(results, mode)


def _matrix_tables(results: Results, mode: str) -> list[Table]:
    tables = []
    for key, times in results.matrices().items():
        as_time = key.size < 1 << 20
        cells = {pair: number_text(time if as_time else key.size / time / 1e3)
                 for pair, time in times.items()}
        ranks = range(max(results.gpus, 1 + max(map(max, times))))
        title = f"{key.benchmark} {size_text(key.size)}, {'µs' if as_time else 'GB/s'}"
        if key.mode == mode:
            tables.append([[title, *(f"to {to}" for to in ranks)],
                           *([f"from {source}", *(cells.get((source, to), "-") for to in ranks)]
                             for source in ranks)])
    return tables


def _target_tables(results: Results, mode: str) -> list[Table]:
    lines = [[verdict.case, verdict.target, verdict.found, verdict.outcome]
             for verdict in verdicts(results, mode) if verdict.outcome != NOT_MEASURED]
    return [[["case", "target", "gpuipc", "verdict"], *lines]] if lines else []


def _ipc_evidence(results: Results, mode: str) -> list[str]:
    words, warnings = [], []
    for name in results.roles:
        rows = results.device_rows(mode, name)
        if any("ipc_opens" in row for row in rows):
            words.append(f"{name} {sum(row.get('ipc_opens', 0) for row in rows) or 'NONE'}")
        elif rows:
            words.append(f"{name} not counted")
        if missing := results.without_ipc(mode, name):
            warnings.append(f"WARNING: {name} used no IPC in {', '.join(missing)}, so it was not"
                            " at its best.")
    return [f"IPC handles opened for device memory: {', '.join(words)}", *warnings] if words else []


def _remarks(results: Results, mode: str, failures: list[Row]) -> list[str]:
    counts = Counter(verdict.outcome for verdict in verdicts(results, mode))
    lines = [f"Targets: {counts[MET]} met, {counts[MISSED]} missed, {counts[NO_RIVAL]} with"
             f" {NO_RIVAL}, {counts[NOT_MEASURED]} {NOT_MEASURED}."] if counts else []
    lines += _ipc_evidence(results, mode)
    lines += filter(None, [results.notes.get(mode)])
    return lines + [
        f"FAILED: {failure['contender']} in {' '.join(failure['runs']) or 'its end'} on"
        f" {failure['ranks']} ranks: {failure['reason']}"
        for failure in failures if failure["mode"] == mode]


def _aligned(table: Table) -> list[str]:
    widths = [max(len(cell) for cell in column) for column in zip(*table)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(line, widths)).rstrip()
            for line in table]


def summary(results: Results) -> str:
    lines = []
    for mode in results.modes():
        device = ", ".join(results.reported("device", mode)) or "no GPU"
        how = "one rank a GPU" if results.gpus else mode
        lines += ["", f"== {how}, {device}: median us (range over the rounds), times as fast as"
                  " the faster peer, [time relative to raw]"]
        if results.reported("emulated", mode):
            lines.append(EMULATED)
        for table in _figure_tables(results, mode) + _target_tables(results, mode):
            lines += [*_aligned(table), ""]
        lines += _remarks(results, mode, results.failures)
    return "\n".join(lines)


def _piped(table: Table) -> list[str]:
    head, *body = (f"| {' | '.join(cell.strip() for cell in line)} |" for line in table)
    return [head, "|---" * len(table[0]) + "|", *body, ""]


def markdown(results: Results) -> str:
    setting = ", ".join(results.reported("device") + results.reported("mpi") + [results.date])
    lines = [f"Measured on {setting}, with:", "", "```sh", results.command, "```", "",
             "Times are medians in µs: one way for `pingpong` and `crowd`, for each message for"
             " `window` and `flood`, and otherwise for the whole operation. In parentheses is the"
             " range over the rounds, where there were several. `2.00x` is twice as fast as the"
             " faster peer, and `[1.05 raw]` is 5% more time than the driver's copy with no MPI."
             " A target of 1x allows 5% for noise. `halo-exchange` and `halo-kernel` are the two"
             " parts of `halo`, each alone. `crowd-N` is a ping-pong beside N - 2 sleeping ranks,"
             " and `startup` is `MPI_Init` plus `MPI_Finalize`. Collectives whose names begin"
             " with `coll-` have the time of the slowest rank, and the size of a rank's whole"
             " buffer. `btl-only` is gpuipc without its coll and op components, `slices` has"
             " `coll_gpuipc_algorithm=slices`, and `gpuipc-ucx` is the components under"
             " `pml/ucx`. `rows` and `face` are one way too, and `contiguous` in their targets is"
             " gpuipc's `pingpong` of the same size. `cube-halo` and `transpose` use subarray"
             " types, and their `-packed` forms a pack kernel of the program's own. A `matrix` has"
             " the driver's copies with no MPI, for each pair alone or for `all` at once.", ""]
    if results.reported("emulated"):
        lines += [f"**{EMULATED}**", ""]
    # That a peer failed to end, after all its results, has no bearing on any figure.
    failures = [failure for failure in results.failures
                if failure["runs"] or results.roles[failure["contender"]] == OURS]
    for mode in results.modes():
        lines += [f"## {mode_title(results, mode)}", ""]
        for table in _figure_tables(results, mode):
            lines += _piped(table)
        for table in _target_tables(results, mode):
            lines += ["### Targets", "", *_piped(table)]
        lines += [*(f"- {remark}" for remark in _remarks(results, mode, failures)), ""]
    return "\n".join(lines)
