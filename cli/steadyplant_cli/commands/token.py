import sys
from typing import Annotated, Literal

import typer

from steadyplant_cli.service import DataDir, configured

app = typer.Typer(help="Make, list and revoke bearer tokens.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="Who or what the token is for.")]
Scope = Annotated[Literal["read", "full"], typer.Option(help="`read` may only read and simulate.")]


@app.command()
def create(name: Name, scope: Scope = "full", data_dir: DataDir = None) -> None:
    """Print a new token. From the first one on, every request needs a token."""
    with configured(data_dir=data_dir):
        from steadyplant_app.store.versions import migrate
        from steadyplant_app.tokens.queries import create_token

        migrate()
        print(create_token(name, scope))
    print("Keep it now: only its hash is stored.", file=sys.stderr)


@app.command("list")
def show(data_dir: DataDir = None) -> None:
    """List the tokens, without their secrets."""
    with configured(data_dir=data_dir):
        from steadyplant_app.store.versions import require_current
        from steadyplant_app.tokens.queries import all_tokens

        require_current()
        for token in all_tokens():
            state = "revoked" if token.revoked_at else "valid"
            print(f"{token.id}  {token.created_at:%Y-%m-%d}  {token.scope}  {state:7}  {token.name}")


@app.command()
def revoke(name: Name, data_dir: DataDir = None) -> None:
    """Revoke a token, at once and in every API process."""
    with configured(data_dir=data_dir):
        from steadyplant_app.store.versions import require_current
        from steadyplant_app.tokens.queries import revoke_token

        require_current()
        revoke_token(name)
    print(f"The token {name!r} is revoked.")
