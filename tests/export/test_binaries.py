"""FMUs as they are downloaded, with the binaries that Zig builds."""

import re
import struct
import sys
from functools import cache
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import fmpy
import numpy as np
import pytest
from fmpy.validation import validate_fmu

from steadyplant.errors import InputError
from steadyplant.export.fmu import to_fmu
from tests.export.specimens import assert_matches, by_fmpy, excitation, from_its_start, specimen

pytestmark = pytest.mark.xdist_group("binaries")


@pytest.fixture(scope="module")
def downloaded(tmp_path_factory):
    @cache
    def download(version):
        file = tmp_path_factory.mktemp("fmu") / "tank.fmu"
        file.write_bytes(to_fmu(specimen("lstm"), name="tank", version=version))
        return str(file)

    return download


@pytest.mark.parametrize("version", [2, 3])
def test_fmpy_runs_it_row_for_row(downloaded, version):
    model = specimen("lstm")
    inputs = excitation(model, 300)
    assert validate_fmu(downloaded(version)) == []
    assert_matches(by_fmpy(downloaded(version), model, inputs), from_its_start(model, inputs))


def test_libcosim_runs_it_too(downloaded):
    from libcosimpy.CosimExecution import CosimExecution
    from libcosimpy.CosimManipulator import CosimManipulator
    from libcosimpy.CosimObserver import CosimObserver
    from libcosimpy.CosimSlave import CosimLocalSlave

    model, execution = specimen("lstm"), CosimExecution.from_step_size(10**8)
    observer, manipulator = CosimObserver.create_last_value(), CosimManipulator.create_override()
    slave = execution.add_local_slave(CosimLocalSlave(downloaded(2), "tank"))
    assert execution.add_observer(observer) and execution.add_manipulator(manipulator)
    inputs, outputs = excitation(model, 50), []
    for u in inputs[:-1].tolist():
        assert manipulator.slave_real_values(slave, [2, 3], u) and execution.step()
        outputs.append(observer.last_real_values(slave, [4, 5, 6]))
    assert_matches(np.array(outputs), from_its_start(model, inputs)[1:])


def test_fmi_2_tells_the_logger_of_a_warning(downloaded, capfd):
    fmpy.simulate_fmu(downloaded(2), stop_time=0.3, start_values={"flow": 3.5})
    assert capfd.readouterr().out.count("left the range") == 1


MAC = b"\xcf\xfa\xed\xfe"
INTEL, ARM = struct.pack("<I", 0x01000007), struct.pack("<I", 0x0100000C)


@pytest.mark.parametrize(
    ("version", "starts"),
    [
        (
            2,
            {
                "win64/tank.dll": b"MZ",
                "linux64/tank.so": b"\x7fELF",
                "darwin64/tank.dylib": b"\xca\xfe\xba\xbe",
            },
        ),
        (
            3,
            {
                "x86_64-windows/tank.dll": b"MZ",
                "x86_64-linux/tank.so": b"\x7fELF",
                "x86_64-darwin/tank.dylib": MAC + INTEL,
                "aarch64-darwin/tank.dylib": MAC + ARM,
            },
        ),
    ],
)
def test_each_platform_has_a_library_that_names_every_function(downloaded, version, starts):
    header = (Path(fmpy.__file__).parent / f"c-code/fmi{version}Functions.h").read_text()
    header = re.sub(r"FMI2 for Model Exchange.*?FMI2 for Co-Simulation", "", header, flags=re.DOTALL)
    wanted = set(re.findall(rb"FullName\((fmi\w+)\)", header.encode()))
    assert len(wanted) == {2: 34, 3: 75}[version]
    with ZipFile(downloaded(version)) as archive:
        assert {n for n in archive.namelist() if n.startswith("binaries")} == {
            f"binaries/{n}" for n in starts
        }
        for path, start in starts.items():
            library = archive.read(f"binaries/{path}")
            assert library.startswith(start)
            assert wanted <= set(re.findall(rb"(fmi\w+)\0", library))


def test_without_zig_it_says_what_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.warns(UserWarning, match=r"source code only.*steadyplant\[fmu\]"):
        names = ZipFile(BytesIO(to_fmu(specimen("linear")))).namelist()
    assert "sources/fmu.c" in names and not any(name.startswith("binaries") for name in names)
    with pytest.raises(InputError, match=r"ziglang.*steadyplant\[fmu\]"):
        to_fmu(specimen("linear"), binaries=True)
