"""The role that a request needs. It follows from the method and the path, so no route can be left unguarded.

Reading needs a viewer, and a change needs an administrator, unless the path is listed here.
"""

from edge.core.users import Role

READING = ("GET", "HEAD")

# Each path also stands for those below it.
ADMINISTRATOR_READS = ("/api/accounts", "/api/activity", "/api/settings")
SEARCHES = ("/api/search", "/api/identify")  # they are sent with POST, but change nothing
VIEWER_CHANGES = ("/api/password",)
OPERATOR_CHANGES = (
    "/api/alerts",
    "/api/corrections",
    "/api/fleet",
    "/api/non-vessels",
    "/api/passages",
    "/api/periods",
    "/api/review",
    "/api/vessels",
    "/api/watchlist",
)


def required_role(method: str, path: str) -> Role:
    if not is_change(method, path):
        return "administrator" if _is_under(path, ADMINISTRATOR_READS) else "viewer"
    if _is_under(path, VIEWER_CHANGES):
        return "viewer"
    return "operator" if _is_under(path, OPERATOR_CHANGES) else "administrator"


def is_change(method: str, path: str) -> bool:
    return method not in READING and path not in SEARCHES


def _is_under(path: str, parents: tuple[str, ...]) -> bool:
    return any(f"{path}/".startswith(f"{parent}/") for parent in parents)
