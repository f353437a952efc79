"""An HTTP client with the few steps that most tests repeat."""

import time

import httpx

OVER = ("succeeded", "failed", "cancelled")


def eventually(check, seconds=60, every=0.05):
    """The first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"{check.__qualname__} was not true within {seconds} s"
        time.sleep(every)
    return value


def ok(response, status=200):
    """The JSON of a reply that must have this status."""
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refused(response, status=422):
    """The `detail` of a reply that must be a problem with this status."""
    problem = ok(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert problem["status"] == status
    return problem["detail"]


class Api(httpx.Client):
    def __init__(self, url, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False)

    def upload(self, log, **options):
        """A new dataset from a data frame, text or bytes."""
        content = log if isinstance(log, str | bytes) else log.write_csv()
        return ok(self.post("/v1/datasets", files={"file": ("log.csv", content)}, data=options), 201)

    def job(self, accepted):
        return ok(self.get(f"/v1/jobs/{accepted['job_id']}"))

    def wait(self, accepted, until=OVER, seconds=120):
        """The job of a 202 reply, once it has one of these statuses or is over."""

        def arrived():
            job = self.job(accepted)
            return job if job["status"] in (*until, *OVER) else None

        return eventually(arrived, seconds)

    def finish(self, response):
        """The id of what a 202 reply promised, once its job has succeeded."""
        accepted = ok(response, 202)
        job = self.wait(accepted)
        assert job["status"] == "succeeded", job["error"]
        return accepted["id"]

    def train(self, dataset, **spec):
        """A trained model. Keep `training` short: every test run pays for it."""
        id = self.finish(self.post("/v1/models", json={"dataset_id": dataset["id"], **spec}))
        return ok(self.get(f"/v1/models/{id}"))
