from pathlib import Path
from typing import Annotated

import typer

from steadyplant_cli.service import DataDir, configured


def command(
    file: Annotated[Path, typer.Argument(help="Where to write the copy.")], data_dir: DataDir = None
) -> None:
    """Copy the embedded store to one file, even while it is in use."""
    with configured(data_dir=data_dir):
        from steadyplant_app.store.backup import back_up

        back_up(file)
    print(f"Wrote {file}. To restore it, make it store.sqlite in an empty data directory.")
