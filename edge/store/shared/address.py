"""The address of a shared gallery, how to connect to it, and how its errors are shown without the password."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import urlsplit

import psycopg
from psycopg.conninfo import conninfo_to_dict

from edge.core.errors import HullprintError
from edge.store.shared.schema import stored_version
from edge.store.shared.server import Server
from edge.store.shared.upgrade import upgrade

# Without these, it takes hours to notice a broken network connection.
TCP_OPTIONS = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "keepalives_idle": 5, "keepalives_interval": 5}
HNSW_EF_SEARCH = 100  # how many candidates pgvector's index keeps during a search


@dataclass(frozen=True)
class ServerAddress:
    options: dict[str, Any] = field(repr=False)

    def __str__(self) -> str:
        port = f":{self.options['port']}" if "port" in self.options else ""
        return f"postgresql://{self.options.get('host', '')}{port}/{self.options.get('dbname', '')}"

    @classmethod
    def of(cls, url: str) -> Self:
        try:
            parts = urlsplit(url)
            # With an unescaped @ / # or ?, part of the password would be read as the host or database, and be logged.
            if parts.scheme in ("postgresql", "postgres") and url.count("@") == ("@" in parts.netloc):
                return cls(TCP_OPTIONS | conninfo_to_dict(url))
        except (ValueError, psycopg.Error):
            pass
        raise HullprintError(
            "The gallery's URL is not of the form postgresql://USER@HOST[:PORT]/DATABASE",
            "If its password holds @ : / # ? or %, give that in the environment, as PGPASSWORD.",
        )

    def check_connection(self) -> str:
        """Log in without changing anything. Returns the version of pgvector."""
        with explain_postgres_errors(self), psycopg.connect(**self.options) as connection:
            query = "SELECT coalesce(installed_version, default_version) FROM pg_available_extensions WHERE name = %s"
            for (version,) in connection.execute(query, ("vector",)):
                return str(version)
        raise HullprintError(f"Gallery {self} has no pgvector", "Install that on its server.")

    def connect(self, timeouts: bool = True, upgrading: bool = True) -> Server:
        """An empty database always gets its tables. The timeouts release the locks of a node that has vanished."""
        connection = psycopg.connect(**self.options, autocommit=True)
        try:
            connection.execute(f"SET hnsw.ef_search = {HNSW_EF_SEARCH}")
            if timeouts:
                connection.execute("SET statement_timeout = '30s'; SET idle_in_transaction_session_timeout = '30s'")
            if upgrading or not stored_version(connection):
                upgrade(Server(connection))
        except BaseException:
            connection.close()
            raise
        return Server(connection)


def reason(error: psycopg.Error) -> str:
    """The cause of an error, in one short line."""
    return (str(error).splitlines() or ["no answer"])[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()


@contextmanager
def explain_postgres_errors(address: ServerAddress) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        remedy = "Check its address, user and password, and that it has the extension `vector`."
        raise HullprintError(f"Gallery {address}: {reason(error)}", remedy) from None
