"""Routes for signing in, for managing accounts, and for the activity log."""

from typing import Annotated

from fastapi import APIRouter, Body, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool

from edge.core.errors import HullprintError
from edge.core.users import Role, User
from edge.store.activity import Activity, ActivityLog
from edge.store.database import LAST
from edge.web.context import Before, Limit, Summarise, ThePipeline, TheUser
from edge.web.sign_in import SignIn

routes = APIRouter()


async def _sign_in(request: Request) -> SignIn:
    return request.app.state.sign_in  # type: ignore[no-any-return, unused-ignore]


TheSignIn = Annotated[SignIn, Depends(_sign_in)]
Text = Annotated[str, Body(embed=True)]


@routes.get("/session")
async def ways_to_sign_in(sign_in: TheSignIn) -> dict[str, bool]:
    """Whether there are `accounts`, and a `shared_password`. It needs no sign-in."""
    return {"accounts": sign_in.accounts.exist(), "shared_password": sign_in.has_shared_secret}


@routes.post("/session", status_code=204)
async def open_session(
    request: Request, response: Response, sign_in: TheSignIn, password: Text, name: Text = ""
) -> None:
    """Sign in, without a name by the shared password.

    A session outlasts restarts, and ends after 30 days without use, or when its password changes.
    """
    if not (user := await sign_in.check_password(request, name, password)):
        advice = "That name or password is wrong." if name else "That password is wrong."
        raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
    await sign_in.open_session(request, response, user)
    request.state.user = user
    request.state.summary = "Signed in"


@routes.delete("/session", status_code=204)
async def close_session(request: Request, response: Response, sign_in: TheSignIn) -> None:
    """Sign out."""
    await sign_in.close_session(request, response)


@routes.put("/password", status_code=204)
async def change_own_password(
    request: Request,
    response: Response,
    sign_in: TheSignIn,
    user: TheUser,
    summarise: Summarise,
    old_password: Text,
    password: Text,
) -> None:
    """Change your own password. That ends the account's other sessions."""
    if not sign_in.accounts.get(user.name):
        raise HullprintError("You are not signed in to an account", "The shared password is in the settings file.")
    if not await sign_in.check_password(request, user.name, old_password):
        raise HullprintError("The old password is wrong", "Type it again.")
    await run_in_threadpool(sign_in.accounts.change, user.name, password=password)
    await sign_in.open_session(request, response, user)
    summarise("Changed their password")


@routes.get("/accounts")
def accounts(sign_in: TheSignIn) -> list[User]:
    """List the accounts."""
    return [User(one.name, one.role) for one in sign_in.accounts.all()]


@routes.post("/accounts", status_code=204)
def add(name: Text, role: Annotated[Role, Body()], password: Text, sign_in: TheSignIn, summarise: Summarise) -> None:
    """Add an account."""
    sign_in.accounts.add(name, role, password)
    summarise(f"Added the {role} {name}")


@routes.patch("/accounts/{name}", status_code=204)
def change(
    name: str,
    sign_in: TheSignIn,
    summarise: Summarise,
    role: Annotated[Role | None, Body()] = None,
    password: Annotated[str | None, Body()] = None,
) -> None:
    """Set its role, its password or both."""
    if role is None and password is None:
        raise HullprintError("There is nothing to change", "Send `role`, `password` or both, as application/json.")
    sign_in.accounts.change(name, role, password)
    changes = [role and f"the role {role}", password and "a new password"]
    summarise(f"Gave {name} {' and '.join(filter(None, changes))}")


@routes.delete("/accounts/{name}", status_code=204)
def remove(name: str, sign_in: TheSignIn, summarise: Summarise) -> None:
    """Remove it. Without a shared password or token, any change that leaves no administrator is refused."""
    sign_in.accounts.remove(name)
    summarise(f"Removed the account {name}")


@routes.get("/activity")
def activity(pipeline: ThePipeline, by: str = "", before: Before = LAST, limit: Limit = 100) -> list[Activity]:
    """The last 100,000 changes and sign-ins. With `by`, one user's."""
    return ActivityLog(pipeline.site.state).page(before, limit, by or None)
