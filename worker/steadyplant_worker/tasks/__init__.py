"""One module for each kind of job, with a function `run(job: steadyplant_worker.job.Job) -> None`.

A task loads its row, calls the library, and ends with `job.finish`. It may run again after a crash, so it
writes nothing else. A `SteadyplantError` fails the job with that message.
"""
