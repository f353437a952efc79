"""Requests to any route of the service, and waiting for its jobs."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote

import httpx
from pydantic_core import from_json, to_json

from steadyplant.base.progress import progress_bar, stage_with_loss
from steadyplant.client.replies import Accepted, Job, Stored
from steadyplant.errors import InputError, SteadyplantError

OUTAGE_SECONDS = 60
"""How long `wait` bears with a service that does not answer. Jobs outlive a restart."""


class ServiceError(SteadyplantError):
    """The service refused a request, or did not answer; then `status` is None."""

    def __init__(self, detail: str, status: int | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status


class JobError(ServiceError):
    """A job failed or was cancelled."""


def route(collection: str, thing: Stored | str, *rest: str) -> str:
    """The path of a stored thing, given as itself or by its id."""
    id = thing if isinstance(thing, str) else thing.id
    return "/".join(["/v1", collection, quote(id, safe=""), *rest])


class Session:
    """`token` defaults to STEADYPLANT_TOKEN. With `progress`, a terminal or notebook shows jobs as bars."""

    def __init__(
        self, url: str, token: str | None = None, progress: bool = True, timeout: float = 600
    ) -> None:
        if not url.startswith(("http://", "https://")):
            raise InputError(f"The URL {url!r} must start with http:// or https://.")
        try:
            host = httpx.URL(url).host
        except httpx.InvalidURL as error:
            raise InputError(f"The URL {url!r} cannot be read ({error}). Check its spelling.") from None
        token = (token or os.environ.get("STEADYPLANT_TOKEN", "")).strip()
        self.url = url.rstrip("/")
        self.progress = progress
        self.http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(timeout, connect=10),
            # A company's proxy cannot reach this machine's own ports.
            trust_env=host not in ("localhost", "127.0.0.1", "::1"),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.http.close()

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """A reply that succeeded. The options are those of httpx."""
        try:
            response = self.http.request(method, path, **options)
        except httpx.TransportError as error:
            raise ServiceError(
                f"The service at {self.url} does not answer ({error or type(error).__name__}). "
                "Check the URL, or start it with `steadyplant serve`."
            ) from None
        kind = response.headers.get("content-type", "")
        # A proxy's sign-in page comes with a 200. The service's one page for clients comes as a named file.
        if response.is_success and (
            not kind.startswith("text/html") or "content-disposition" in response.headers
        ):
            return response
        if kind == "application/problem+json":
            raise ServiceError(response.json()["detail"], response.status_code)
        raise ServiceError(
            f"{self.url} answered {response.status_code} {response.reason_phrase}, unlike steadyplant. "
            "Check the URL, and any proxy in between.",
            response.status_code,
        )

    def get(self, path: str, /, **query: Any) -> Any:
        """The JSON at a path such as `/v1/models`."""
        return from_json(self.request("GET", path, params=query or None).content)

    def post(self, path: str, /, **fields: Any) -> Any:
        """Send the fields as JSON, arrays as lists and NaN or infinity as null, and give the JSON reply."""
        body = to_json(fields, inf_nan_mode="null", fallback=_as_lists)
        return from_json(
            self.request("POST", path, content=body, headers={"Content-Type": "application/json"}).content
        )

    def items(self, path: str, /, **query: Any) -> Iterator[Any]:
        """All entries of a paged list, newest first."""
        offset = 0
        while page := self.get(path, offset=offset, **query)["items"]:
            yield from page
            offset += len(page)

    def patch(self, path: str, /, **fields: Any) -> Any:
        """Change a stored thing, as in `patch("/v1/models/ID", name="column")`."""
        return from_json(self.request("PATCH", path, json=fields).content)

    def delete(self, path: str, /) -> None:
        self.request("DELETE", path)

    def submit(self, path: str, /, **fields: Any) -> Accepted:
        """Start a job, and return at once."""
        return Accepted(**self.post(path, **fields))

    def run(self, path: str, /, **fields: Any) -> Any:
        """Start a job, wait, and give the JSON of what it made. Ctrl-C cancels the job."""
        accepted = self.submit(path, **fields)
        try:
            return self.wait(accepted)
        except KeyboardInterrupt:
            with suppress(ServiceError):
                self.cancel(accepted)
            raise

    def job(self, job: Accepted | str) -> Job:
        return Job(**self.get(route("jobs", _job_id(job))))

    def cancel(self, job: Accepted | str) -> Job:
        return Job(**self.post(route("jobs", _job_id(job), "cancel")))

    def wait(self, job: Accepted | str, timeout: float | None = None) -> Any:
        """The JSON of what the job made. After `timeout` seconds, a TimeoutError leaves it running."""
        started = time.monotonic()
        with progress_bar(self.progress) as show:
            found = self.job(job)
            while found.status in ("queued", "running"):
                show(found.progress.fraction, _doing(found))
                waited = time.monotonic() - started
                if timeout is not None and waited > timeout:
                    raise TimeoutError(f"The job {found.id} is still {found.status} after {timeout:g} s.")
                time.sleep(min(0.01 + waited / 20, 0.5))
                found = self._job_despite_outage(found.id)
        if found.status != "succeeded":
            raise JobError(found.error or f"The job {found.id} was {found.status}.")
        return self.get(route(found.resource.replace("_", "-"), found.resource_id))

    def _job_despite_outage(self, id: str) -> Job:
        deadline = time.monotonic() + OUTAGE_SECONDS
        while True:
            try:
                return self.job(id)
            except ServiceError as error:
                if error.status not in (None, 502, 503, 504) or time.monotonic() > deadline:
                    raise
            time.sleep(0.5)


def _job_id(job: Accepted | str) -> str:
    return job if isinstance(job, str) else job.job_id


def _as_lists(value: Any) -> Any:
    """For what JSON does not know: arrays and numbers of NumPy, series and tensors."""
    return value.to_list() if hasattr(value, "to_list") else value.tolist()


def _doing(job: Job) -> str:
    return stage_with_loss(job.warning or job.progress.stage or job.status, job.progress.validation_loss)
