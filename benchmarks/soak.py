"""Submit mixed jobs while workers and Redis are killed at random, then check that nothing was lost.

    python -m benchmarks.soak [--jobs 200] [--seed 0]

It starts its own PostgreSQL and Redis, an API and three workers. One worker is spared, so that its memory can
be followed from start to end. The exit code is 0 only if every check holds.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import psutil

from tests.support.api import OVER, ok
from tests.support.cluster import Cluster, cluster
from tests.support.site import family, kill

SUBMIT_SECONDS = 0.4
"""Between two submissions."""
JOBS_PER_FAULT = 8
STUCK_SECONDS = 120
"""How long after the last submission a job may still be waiting."""
FLAT_MIB = 10
"""Growth from the second quarter of the run to the last that still counts as flat."""


def submit(site: Cluster, model_id: str, file: bytes, rng: random.Random) -> dict:
    kind = rng.choice(["train", "evaluate", "verify", "certify", "import"])
    if kind == "train":
        return site.submit(seconds=rng.uniform(0.3, 1.5))
    if kind == "evaluate":
        reply = site.api.post(f"/v1/models/{model_id}/evaluations", json={"dataset_id": site.dataset["id"]})
    elif kind == "verify":
        spec = {"kind": "reachable_set", "epsilon": 0.05, "horizon": 100}
        reply = site.api.post(f"/v1/models/{model_id}/verifications", json=spec)
    elif kind == "certify":
        reply = site.api.post(
            f"/v1/models/{model_id}/certify", json={"input_range": {"qa": [0, rng.uniform(1, 3)]}}
        )
    else:
        reply = site.api.post("/v1/models/import", files={"file": file})
    return ok(reply, 202)


def cause_fault(site: Cluster, spared: psutil.Process, rng: random.Random) -> str:
    fault = rng.choice(["worker killed", "worker and its jobs killed", "worker terminated", "Redis killed"])
    victim = rng.choice([worker for worker in site.running("worker") if worker != spared])
    if fault == "Redis killed":
        site.redis.kill()
        return fault
    if fault == "worker terminated":
        victim.terminate()
    else:
        kill([victim] if fault == "worker killed" else family(victim))
    victim.wait()
    site.start("worker")
    return fault


def resident_mib(process: psutil.Process) -> float:
    """With its direct children: for a worker, the interpreter that jobs are forked from."""
    return sum(member.memory_info().rss for member in [process, *process.children()]) / 2**20


def everything(site: Cluster, collection: str) -> list[dict]:
    items: list[dict] = []
    while page := ok(site.api.get(f"/v1/{collection}", params={"offset": len(items)}))["items"]:
        items += page
    return items


def soak(site: Cluster, count: int, rng: random.Random) -> bool:
    site.mend()
    spared = site.start("worker")
    site.wait_until_ready(workers=3)
    model_id = site.succeeds_once(site.submit())["resource_id"]
    file = site.api.get(f"/v1/models/{model_id}/file").content

    watched = {"API": site.running("api")[0], "worker": spared}
    memory: dict[str, list[float]] = {name: [] for name in watched}
    accepted, faults, began = [], Counter[str](), time.monotonic()
    struck = set(rng.sample(range(count), count // JOBS_PER_FAULT))
    for number in range(count):
        accepted.append(submit(site, model_id, file, rng))
        if site.redis.process.poll() is not None and rng.random() < 0.25:
            site.redis.start()
        if number in struck:
            faults[cause_fault(site, spared, rng)] += 1
        for name, process in watched.items():
            memory[name].append(resident_mib(process))
        time.sleep(SUBMIT_SECONDS)
    if site.redis.process.poll() is not None:
        site.redis.start()

    deadline = time.monotonic() + STUCK_SECONDS
    while time.monotonic() < deadline and any(job["status"] not in OVER for job in everything(site, "jobs")):
        time.sleep(1)
    print(f"{count} jobs in {time.monotonic() - began:.0f} s; faults: {dict(faults)}")
    return all([check_jobs(site, accepted), *(check_memory(name, mib) for name, mib in memory.items())])


def check_jobs(site: Cluster, accepted: list[dict]) -> bool:
    stored = {job["id"]: job for job in everything(site, "jobs")}
    jobs = [stored[reply["job_id"]] for reply in accepted if reply["job_id"] in stored]
    results = {
        row["id"]: row
        for name in ("models", "evaluations", "verifications")
        for row in everything(site, name)
    }
    writes = Counter(line["job_id"] for line in site.events("job succeeded"))
    faults = {
        "lost": len(accepted) - len(jobs) + sum(job["resource_id"] not in results for job in jobs),
        "stuck": sum(job["status"] not in OVER for job in jobs),
        "failed": sum(job["status"] == "failed" for job in jobs),
        "stored twice": sum(count > 1 for count in writes.values()),
    }
    print(f"kinds: {dict(Counter(job['kind'] for job in jobs))}")
    print(f"taken up more than once: {sum(job['attempt'] > 1 for job in jobs)}")
    print(", ".join(f"{count} {name}" for name, count in faults.items()))
    return not any(faults.values())


def check_memory(name: str, mib: list[float]) -> bool:
    quarter = len(mib) // 4
    early, late = median(mib[quarter : 2 * quarter]), median(mib[-quarter:])
    print(f"{name} memory: {early:.1f} MiB in the second quarter, {late:.1f} MiB in the last")
    return late - early < FLAT_MIB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    # With this many kills, a job can be hit three times by chance.
    with tempfile.TemporaryDirectory() as folder, cluster("scaled", Path(folder), max_attempts=10) as site:
        passed = soak(site, options.jobs, random.Random(options.seed))
    sys.exit(0 if passed else "The soak failed.")


if __name__ == "__main__":
    main()
