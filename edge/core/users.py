"""Who makes a change, and what they may do."""

from dataclasses import dataclass
from typing import Literal, get_args

Role = Literal["viewer", "operator", "administrator"]  # each may do all that those before it may
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True)
class User:
    name: str
    role: Role

    def has_role(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


# Users without an account. An account's name cannot hold brackets.
LOCAL = User("(local)", "administrator")  # of a console that needs no sign-in
SHARED_PASSWORD = User("(password)", "administrator")
TOKEN = User("(token)", "administrator")
COMMAND_LINE = User("(command line)", "administrator")
