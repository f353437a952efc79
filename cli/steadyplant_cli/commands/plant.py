from pathlib import Path
from typing import Annotated

import typer

Name = Annotated[str, typer.Argument(help="reactors, ph, quadruple-tank, van-der-pol or fitzhugh-nagumo.")]


def command(
    name: Name,
    file: Annotated[Path | None, typer.Argument(dir_okay=False, help="By default standard output.")] = None,
    runs: Annotated[int, typer.Option(help="Experiments, each with inputs of its own.")] = 1,
    steps: Annotated[int | None, typer.Option(help="Samples in each. By default the plant's own.")] = None,
    noise: Annotated[
        list[float] | None,
        typer.Option(
            help="Standard deviation, in the outputs' units. Give one, or repeat it for each output."
        ),
    ] = None,
    seed: int = 0,
) -> None:
    """Write a simulated plant's log as CSV, ready to upload."""
    from steadyplant.base.names import match_names
    from steadyplant.plants import PLANTS, make_log

    [known] = match_names([name], list(PLANTS), "plant")
    deviation = noise[0] if noise and len(noise) == 1 else noise or 0.0
    text = make_log(PLANTS[known], runs=runs, steps=steps, noise=deviation, seed=seed).write_csv()
    if file is None:
        print(text, end="")
    else:
        file.write_text(text, encoding="utf-8", newline="")
