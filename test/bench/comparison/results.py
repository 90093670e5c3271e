"""What a comparison has found so far, with its rounds combined. Its one thread owns it."""

from __future__ import annotations

from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from .jobs import Row
from .plan import FLOOR, OURS, PEER

# From this size on, a transport that has IPC uses it.
IPC_BYTES = 256 << 10
IPC_BENCHMARKS = ("pingpong", "window", "halo")


def size_text(size: int) -> str:
    for suffix, unit in (("G", 1 << 30), ("M", 1 << 20), ("K", 1 << 10)):
        if size > 0 and size % unit == 0:
            return f"{size // unit}{suffix}"
    return str(size)


class Key(NamedTuple):
    mode: str
    benchmark: str
    memory: str
    size: int

    def title(self) -> str:
        if self.size == 0:
            return self.benchmark
        return f"{self.benchmark} {self.memory} {size_text(self.size)}"


def key_of(row: Row) -> Key:
    return Key(row["mode"], row["benchmark"], row["memory"], row["bytes"])


@dataclass(frozen=True)
class Case:
    """Every contender's figures for one key."""

    figures: dict[str, Row]
    roles: dict[str, str]

    def time(self, name: str | None) -> float | None:
        time: float | None = self.figures.get(name or "", {}).get("time_us")
        return time

    def best(self, role: str) -> str | None:
        times = {name: time for name in self.figures
                 if self.roles[name] == role and (time := self.time(name))}
        return min(times, key=times.__getitem__) if times else None

    def best_peer_time(self) -> float:
        return self.time(self.best(PEER)) or float("inf")

    def speed(self, name: str, role: str) -> float | None:
        """How many times as fast `name` is as the fastest contender with this role."""
        own, other = self.time(name), self.time(self.best(role))
        return other / own if own and other else None


def _combine(rows: list[Row]) -> Row:
    combined: Row = {"rounds": len(rows)}
    for key in ("time_us", "held_mib", "held_total_mib"):
        if key in rows[0]:
            combined[key] = median(row[key] for row in rows)
    if combined.get("time_us"):
        times = [row["time_us"] for row in rows]
        combined["spread"] = (max(times) - min(times)) / combined["time_us"]
    if "reusable" in rows[0]:
        combined["reusable"] = all(row["reusable"] for row in rows)
    return combined


@dataclass
class Results:
    """The fields are those of a saved file, which saved.py describes."""

    command: str
    date: str
    roles: dict[str, str]
    rows: list[Row] = field(default_factory=list)
    jobs: list[Row] = field(default_factory=list)
    failures: list[Row] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)
    gpus: int = 0
    machine: str = ""

    def add(self, origin: Row, rows: list[Row]) -> list[Row]:
        added = [{**origin, **{key: row[key] for key in row if key not in ("version", "type")}}
                 for row in rows]
        self.rows += added
        return added

    def modes(self) -> list[str]:
        return list(dict.fromkeys(entry["mode"] for entry in self.jobs + self.rows))

    def reported(self, what: str, mode: str | None = None) -> list[str]:
        """The distinct values that jobs gave for their device, their MPI or being emulated."""
        return list(dict.fromkeys(str(job[what]) for job in self.jobs
                                  if job.get(what) and mode in (None, job["mode"])))

    def gpuipc_failed(self) -> bool:
        return any(self.roles[failure["contender"]] == OURS for failure in self.failures)

    def cases(self) -> dict[Key, Case]:
        groups: dict[Key, dict[str, list[Row]]] = {}
        for row in (row for row in self.rows if "from" not in row):
            groups.setdefault(key_of(row), {}).setdefault(row["contender"], []).append(row)
        return {key: Case({name: _combine(rows) for name, rows in group.items()}, self.roles)
                for key, group in groups.items()}

    def matrices(self) -> dict[Key, dict[tuple[int, int], float]]:
        """For each source and destination, the median time over the rounds."""
        times: dict[Key, dict[tuple[int, int], list[float]]] = {}
        for row in (row for row in self.rows if "from" in row):
            pair = row["from"], row["to"]
            times.setdefault(key_of(row), {}).setdefault(pair, []).append(row["time_us"])
        return {key: {pair: median(rounds) for pair, rounds in matrix.items()}
                for key, matrix in times.items()}

    def device_rows(self, mode: str, name: str) -> list[Row]:
        return [row for row in self.rows
                if (row["mode"], row["contender"], row["memory"]) == (mode, name, "device")]

    def without_ipc(self, mode: str, name: str) -> list[str]:
        """The benchmarks in which a peer or the floor should have opened a handle, and did not."""
        if self.roles[name] not in (PEER, FLOOR):
            return []
        counted = [row for row in self.device_rows(mode, name) if "ipc_opens" in row]
        large = {row["benchmark"] for row in counted if row["bytes"] >= IPC_BYTES}
        opened = {row["benchmark"] for row in counted if row["ipc_opens"] > 0}
        return [benchmark for benchmark in IPC_BENCHMARKS if benchmark in large - opened]
