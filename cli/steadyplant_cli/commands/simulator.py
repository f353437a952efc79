from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

File = Annotated[Path, typer.Argument(dir_okay=False, help="Written for this plant, unless it exists.")]
Enable = Annotated[bool, typer.Option("--enable", help="Give the enable whenever there is a heartbeat.")]


def command(file: File = Path("plant.toml"), port: int = 4840, enable: Enable = False) -> None:
    """Serve a simulated heater by OPC UA on this machine, to try `steadyplant run` on."""
    import asyncio

    from steadyplant.base import files
    from steadyplant.opcua.simulator import SAMPLE_TIME, SimulatedPlant
    from steadyplant_cli.plant_link import quiet_library

    async def serve() -> None:
        async with SimulatedPlant(port) as plant:
            if not file.exists():
                files.write(file, plant.toml("record", log="recorded.csv", sample_time=SAMPLE_TIME).encode())
            print(f"The heater is at {plant.url}. In another terminal: steadyplant run {file}", flush=True)
            await plant.run(enable)

    quiet_library()
    with suppress(KeyboardInterrupt):
        asyncio.run(serve())
