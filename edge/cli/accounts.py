"""The `hullprint accounts` commands. A daemon that is running applies their changes at once."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.cli.options import AsJson, Config, State
from edge.core.command_line import new_app
from edge.core.errors import HullprintError
from edge.core.printing import printable
from edge.core.users import COMMAND_LINE, ROLES, Role

if TYPE_CHECKING:
    from edge.store.accounts import Accounts

app = new_app("Manage who may sign in to the console.")

ROLE_HELP = "viewer, operator or administrator."


@app.command("list")
def list_accounts(config: Config = None, state: State = None, as_json: AsJson = False) -> None:
    """List the accounts and their roles."""
    with _open_accounts(config, state) as accounts:
        for one in accounts.all():
            print(
                json.dumps({"name": one.name, "role": one.role}) if as_json else f"{one.role:15}{printable(one.name)}"
            )


@app.command()
def add(
    name: str, role: Annotated[str, typer.Argument(help=ROLE_HELP)], config: Config = None, state: State = None
) -> None:
    """Add an account. It asks for the password, or reads it from standard input."""
    with _open_accounts(config, state, f"Added the {role} {name}") as accounts:
        accounts.add(name, _role(role), _read_password())


@app.command("role")
def change_role(
    name: str, role: Annotated[str, typer.Argument(help=ROLE_HELP)], config: Config = None, state: State = None
) -> None:
    """Give an account another role."""
    with _open_accounts(config, state, f"Gave {name} the role {role}") as accounts:
        accounts.change(name, role=_role(role))


@app.command()
def password(name: str, config: Config = None, state: State = None) -> None:
    """Give an account a new password, and end its sessions."""
    with _open_accounts(config, state, f"Gave {name} a new password") as accounts:
        accounts.change(name, password=_read_password())


@app.command()
def remove(name: str, config: Config = None, state: State = None) -> None:
    """Remove an account. What it has done stays recorded under its name."""
    with _open_accounts(config, state, f"Removed the account {name}") as accounts:
        accounts.remove(name)


@contextmanager
def _open_accounts(config: Path | None, state: Path | None, change: str = "") -> Iterator["Accounts"]:
    from edge.core.settings import read_site
    from edge.store.accounts import Accounts
    from edge.store.activity import ActivityLog

    folder = read_site(config, {"state": state}, []).state
    yield Accounts(folder)
    if change:
        ActivityLog(folder).add(COMMAND_LINE.name, change, "hullprint accounts")
        print(printable(f"{change}, in {folder}"))


def _role(given: str) -> Role:
    for role in ROLES:
        if role == given:
            return role
    raise HullprintError(f"{given!r} is not a role", f"Give {ROLE_HELP}")


def _read_password() -> str:
    """It is never an argument, because other users of the machine can see those."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")
