"""What a reader has to trust: the modules that the checker loads."""

import re
import subprocess
import sys

TRUSTED = [
    r"errors",
    r"base(\.\w+)?",
    r"engine(\.\w+)?",  # The package comes with its kernels, but the checker uses only the step graph.
    r"families(\.(family|registry))?",
    r"families\.\w+(\.(equations|check))?",
    r"families\.(process\.paths|network\.(subsystem|wiring)|gated\.torch_weights)",
    r"models(\.(checker|loop_checker|certificate|loops|influence|definition|taps|constraints))?",
    r"stability(\.(rounding|intervals|proof|comparison|quadratic|lure|composition|interconnection))?",
    r"stability\.(influence|impulses|sector|envelope|steady|closed_loop)",
]


def test_the_checker_loads_nothing_else():
    code = "import sys, steadyplant.models.checker; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    own = re.findall(r"(?<!\S)steadyplant\.(\S+)", loaded)
    assert "stability.closed_loop" in own
    assert [name for name in own if not re.fullmatch("|".join(TRUSTED), name)] == []
