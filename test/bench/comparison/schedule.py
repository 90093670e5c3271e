"""The order of a comparison's jobs, and which of them are worth their time."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .jobs import Job, Launcher, Mode, Row
from .plan import HALO_KERNEL, PEER, Batch, Contender
from .results import Results, key_of
from .tables import progress_line

# A peer's run is not repeated once another peer is this many times as fast in all its results,
OUTRUN = 1.5
# nor when it took this many seconds more for each result than was to be spent on it.
SLOW_SECONDS = 2

# The mode, the contender, the number of ranks and the run.
Entry = tuple[str, str, int, str]


@dataclass
class Schedule:
    launcher: Launcher
    contenders: list[Contender]
    batches: list[Batch]
    rounds: int
    results: Results
    after_job: Callable[[], None]
    _retired: set[Entry] = field(default_factory=set)
    _latest: dict[Entry, list[Row]] = field(default_factory=dict)

    def run(self, mode: Mode, with_host: bool) -> None:
        batches = [batch for batch in self.batches if with_host or not batch.on_host]
        for number in range(1, max((b.rounds(self.rounds) for b in batches), default=0) + 1):
            for batch in batches:
                if number <= batch.rounds(self.rounds):
                    self._run_round(mode, number, batch)

    def _run_round(self, mode: Mode, number: int, batch: Batch) -> None:
        # The order turns, so that no contender always follows the same one.
        entrants = [contender for contender in self.contenders
                    if batch.takes(contender, mode.name, number, self.rounds)]
        for index in range(len(entrants)):
            self._run_batch(mode, number, batch, entrants[(index + number - 1) % len(entrants)])

    def _run_batch(self, mode: Mode, number: int, batch: Batch, contender: Contender) -> None:
        """A failure costs one run: the rest go on in a new job. It is not tried again."""
        label = f"[{mode.name} {number}/{batch.rounds(self.rounds)}] {contender.name}"
        origin = {"mode": mode.name, "round": number, "contender": contender.name}
        place = (mode.name, contender.name, batch.ranks)
        runs = [run for run in batch.runs_for(contender) if self._is_due(contender, (*place, run))]
        while runs:
            job = self.launcher.job(mode, contender, replace(batch, runs=tuple(runs)))
            for run, rows in job.finished_runs():
                self._latest[(*place, run)] = self.results.add(origin, rows)
                allowed = len(rows) * (SLOW_SECONDS + self.launcher.seconds)
                if contender.role == PEER and job.run_seconds > allowed:
                    self._retired.add((*place, run))
                print(f"{label} {progress_line(rows)}", flush=True)
                runs.remove(run)
            self.results.add(origin, job.unfinished_rows)
            self.results.jobs.append({**origin, **self._describe(job)})
            if job.failure is not None:
                failed = runs[:1] if job.started else runs
                what = " ".join(failed) or "its end"
                print(f"{label} FAILED in {what}: {job.failure}\n{job.excerpt()}", flush=True)
                self.results.failures.append(
                    {**origin, "ranks": batch.ranks, "runs": failed, "reason": job.failure})
                self._retired.update((*place, run) for run in failed)
                runs = runs[len(failed):]
            self.after_job()

    def _is_due(self, contender: Contender, entry: Entry) -> bool:
        if entry in self._retired:
            return False
        rows = self._latest.get(entry)
        if contender.role != PEER or not rows:
            return True
        cases = self.results.cases()
        return not all(
            "time_us" in row and "held_mib" not in row
            and row["time_us"] > OUTRUN * cases[key_of(row)].best_peer_time()
            for row in rows if row["benchmark"] != HALO_KERNEL)

    @staticmethod
    def _describe(job: Job) -> Row:
        started = job.started or {}
        return {"command": shlex.join(job.command), "device": started.get("device"),
                "mpi": started.get("mpi"), "emulated": started.get("emulated", False),
                "seconds": round(job.seconds, 2), "failure": job.failure, "messages": job.messages}
