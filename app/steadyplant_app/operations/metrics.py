"""Metrics of the queue. They are read from the store at each scrape, so workers need no port."""

from collections.abc import Iterator

from prometheus_client import REGISTRY, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from steadyplant_app.jobs.queue import live_workers
from steadyplant_app.jobs.tables import JobRow, Lane, Status
from steadyplant_app.store.columns import now
from steadyplant_app.store.database import reading


class _Queue(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        groups = select(JobRow.lane, JobRow.status, func.count()).group_by(JobRow.lane, JobRow.status)
        with reading() as db:
            counts = {(lane, status): count for lane, status, count in db.execute(groups)}
            oldest = db.scalar(select(func.min(JobRow.created_at)).filter_by(status=Status.QUEUED))
            workers = len(live_workers(db))

        jobs = GaugeMetricFamily("steadyplant_jobs", "Jobs in the store.", labels=["lane", "status"])
        for lane in Lane:
            for status in Status:
                jobs.add_metric([lane, status], counts.get((lane, status), 0))
        yield jobs
        waited = (now() - oldest).total_seconds() if oldest else 0
        yield GaugeMetricFamily("steadyplant_oldest_queued_seconds", "Age of the oldest queued job.", waited)
        yield GaugeMetricFamily("steadyplant_workers", "Workers that are alive.", workers)


def exposition() -> bytes:
    return generate_latest(REGISTRY) + generate_latest(_Queue())
