"""A comparison with one rank on each GPU of a node: its plan, its advice and its report."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path
from statistics import geometric_mean

from .jobs import Launcher, SetupError
from .plan import MATRIX
from .results import Results
from .tables import markdown

# gpuipc once more with each of these settings. None of them changes what a program may rely on.
SETTINGS = {
    "read": "direct_copy=read",
    "write": "direct_copy=write",
    "no-host": "across_sockets_limit=4T",
    "by-host": "host_bridge_limit=1M",
    "kernels": "batch_between_devices=1",
}
# A setting is advised if it gains this share over all its cases, and loses as much in none.
MARGIN = 0.10


def cases(gpus: int) -> list[str]:
    of_all = [MATRIX, "alltoall", "coll-alltoall", "coll-allreduce", "halo"]
    return ["pingpong:device", "pingpong:pool:4K,64K,128M", "window:device",
            *(f"{name}:device@{gpus}" for name in of_all)]


def describe(info: Path, launcher: Launcher) -> tuple[int, str]:
    """The number of GPUs, and gpuipc-info's report. Its status only says whether all is well."""
    def output(*flags: str) -> str:
        return subprocess.run([str(info), *flags], env=launcher.tool_environment(), text=True,
                              capture_output=True, check=False).stdout

    try:
        gpus = len(json.loads(output("--json"))["devices"])
    except (ValueError, KeyError) as error:
        raise SetupError(f"{info} --json gave no report; run it to see why") from error
    if gpus < 2:
        raise SetupError(f"--node needs two GPUs or more, and {info.name} finds {gpus}")
    return gpus, output()


def advice(results: Results) -> list[str]:
    lines = []
    failed = {failure["contender"] for failure in results.failures}
    for name, setting in SETTINGS.items():
        speeds = {key: usual / time for key, case in results.cases().items()
                  if (usual := case.time("gpuipc")) and (time := case.time(name))}
        if not speeds or name in failed:
            continue
        mean, best = geometric_mean(speeds.values()), max(speeds, key=speeds.__getitem__)
        if mean >= 1 + MARGIN and min(speeds.values()) >= 1 - MARGIN:
            lines.append(f"`--mca btl_gpuipc_{setting.replace('=', ' ')}` is {mean:.2f} times as"
                         f" fast as the default over {len(speeds)} cases, and {speeds[best]:.2f}"
                         f" times in {best.title()}.")
    return lines or ["No setting that was tried beats the default throughout, so keep them all."]


def report(results: Results) -> str:
    verdict = ("A job of gpuipc's failed; see the lines marked FAILED." if results.gpuipc_failed()
               else "Every job of gpuipc's ended well, with the right data.")
    tried = ", ".join(f"`{name}` has `{setting}`" for name, setting in SETTINGS.items())
    return "\n".join([
        f"# gpuipc on {results.gpus} GPUs", "", verdict, "",
        "## Parameters for this machine", "", *(f"- {line}" for line in advice(results)), "",
        f"Each setting was tried alone. In the tables, {tried}.", "",
        "## The machine", "", "```", results.machine.rstrip(), "```", "",
        "## Method", "", markdown(results)])
