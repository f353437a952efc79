"""PI and PID settings for a model, with a certificate of the closed loop."""

from steadyplant.models.loops import Loop, PidCertificate
from steadyplant.pid.design import attach, propose, tune
from steadyplant.pid.spec import LoopSpec, PidSpec

__all__ = ["Loop", "LoopSpec", "PidCertificate", "PidSpec", "attach", "propose", "tune"]
