"""A client of the service that takes and returns data frames. It loads none of the numerical core."""

from steadyplant.client.client import Client
from steadyplant.client.controller import Controller
from steadyplant.client.local import connect, own_service
from steadyplant.client.model import Model
from steadyplant.client.replies import (
    Accepted,
    Certificate,
    Dataset,
    Gains,
    Job,
    Move,
    Prediction,
    Simulation,
    Trajectory,
    Trial,
    Verification,
)
from steadyplant.client.session import JobError, ServiceError

__all__ = [
    "Accepted",
    "Certificate",
    "Client",
    "Controller",
    "Dataset",
    "Gains",
    "Job",
    "JobError",
    "Model",
    "Move",
    "Prediction",
    "ServiceError",
    "Simulation",
    "Trajectory",
    "Trial",
    "Verification",
    "connect",
    "own_service",
]
