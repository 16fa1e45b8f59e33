"""The people who may sign in to the console, each with a role."""

import sqlite3
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from edge.core.errors import ConflictError, HullprintError, NotFoundError
from edge.core.users import Role
from edge.store.accounts_file import AccountsFile

LOST_MARK = "accounts-needed"  # an empty file in the state folder
MAX_NAME_LENGTH = 64
MIN_PASSWORD_LENGTH = 8
MAX_PASSWORD_LENGTH = 1000

# Argon2id with 19 MiB. The library's default of 64 MiB for each sign-in is a lot for a small board.
_HASHER = PasswordHasher(time_cost=2, memory_cost=19 << 10, parallelism=1)


@dataclass(frozen=True)
class Account:
    name: str
    role: Role
    password_hash: str = field(repr=False)


class Accounts:
    def __init__(self, state: Path, keep_administrator: bool = False) -> None:
        """With `keep_administrator`, a change is refused if no administrator would be left after it."""
        self._file = AccountsFile(state)
        self._lost_mark = state / LOST_MARK
        self._keep_administrator = keep_administrator

    def exist(self) -> bool:
        return bool(self._file.read("SELECT 1 FROM accounts LIMIT 1"))

    def were_lost(self) -> bool:
        """Whether the gallery comes from a site that had accounts, and none has been added since."""
        return self._lost_mark.exists()

    def mark_as_lost(self) -> None:
        self._lost_mark.touch()

    def all(self) -> list[Account]:
        return [Account(*row) for row in self._file.read("SELECT name, role, password_hash FROM accounts ORDER BY key")]

    def get(self, name: str) -> Account | None:
        rows = self._file.read("SELECT name, role, password_hash FROM accounts WHERE key = ?", account_key(name))
        return Account(*rows[0]) if rows else None

    def verify(self, name: str, password: str) -> Account | None:
        """The account, if this is its password. An unknown name takes as long, so the time does not reveal names."""
        if not (account := self.get(name)):
            _HASHER.hash(_encoded(password))
            return None
        try:
            _HASHER.verify(account.password_hash, _encoded(password))
        except (VerificationError, InvalidHashError):
            return None
        return account

    def add(self, name: str, role: Role, password: str) -> None:
        row = account_key(name), _checked_name(name), role, _hashed(password)
        with self._transaction() as connection:
            if not connection.execute("INSERT OR IGNORE INTO accounts VALUES (?, ?, ?, ?)", row).rowcount:
                raise ConflictError(f"There is an account {name!r} already", "Choose another name.")
        self._lost_mark.unlink(missing_ok=True)

    def change(self, name: str, role: Role | None = None, password: str | None = None) -> None:
        """None leaves a value as it is. A new password ends the account's sessions."""
        row = role, None if password is None else _hashed(password), account_key(name)
        query = "UPDATE accounts SET role = coalesce(?, role), password_hash = coalesce(?, password_hash) WHERE key = ?"
        with self._transaction() as connection:
            if not connection.execute(query, row).rowcount:
                raise _not_found(name)

    def remove(self, name: str) -> None:
        with self._transaction() as connection:
            if not connection.execute("DELETE FROM accounts WHERE key = ?", (account_key(name),)).rowcount:
                raise _not_found(name)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._file.transaction() as connection:
            yield connection
            query = "SELECT 1 FROM accounts WHERE role = 'administrator'"
            if self._keep_administrator and not connection.execute(query).fetchall():
                raise HullprintError("Nobody could manage the accounts then", "Add an administrator first.")


def _not_found(name: str) -> NotFoundError:
    return NotFoundError(f"There is no account {name!r}", "`hullprint accounts list` shows those there are.")


def account_key(name: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def _checked_name(name: str) -> str:
    """Brackets are kept for users without an account, such as `(token)`. A slash would not fit into a route."""
    name = unicodedata.normalize("NFKC", " ".join(name.split()))
    if not (name[:1].isalnum() and len(name) <= MAX_NAME_LENGTH and name.isprintable()) or set(name) & set("()/\\"):
        remedy = f"Give up to {MAX_NAME_LENGTH} characters without ( ) / or \\, starting with a letter or a digit."
        raise HullprintError("That name cannot be used for an account", remedy)
    return name


def _hashed(password: str) -> str:
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        remedy = f"Give one of {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH:,} characters."
        raise HullprintError("That password cannot be used", remedy)
    return _HASHER.hash(_encoded(password))


def _encoded(password: str) -> bytes:
    """Keyboards differ in how they send a letter with an accent."""
    return unicodedata.normalize("NFC", password).encode(errors="replace")
