"""The checks that every request goes through: who sends it, their role, its origin and its size."""

import logging
from collections.abc import Awaitable, Callable

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from edge.core.errors import HullprintError
from edge.store.activity import ActivityLog
from edge.web.peers import is_another_user
from edge.web.proxies import is_direct_and_local
from edge.web.roles import READING, is_change, required_role
from edge.web.sign_in import SignIn

log = logging.getLogger(__name__)

SETUP_REMEDY = "Open the link that the daemon logged at its start, or run `hullprint accounts add`."
LARGEST_BODY = 256 << 10
LARGEST_UPLOAD = 16 << 20
UPLOADS = ("/api/search", "/api/identify", "/api/watchlist/import", "/api/fleet/import")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none';"
    " form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class Auth:
    """HTTP middleware. It sets `request.state.user`, and writes each change that succeeds to the activity log."""

    def __init__(self, sign_in: SignIn, activity: ActivityLog) -> None:
        self._sign_in = sign_in
        self._activity = activity

    async def __call__(self, request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        request.state.user = None
        request.state.summary = ""
        response: Response
        try:
            self._check_request(request)
        except HTTPException as refusal:
            response = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        except HullprintError as error:  # the accounts cannot be read, so nobody is let in
            response = JSONResponse({"detail": str(error)}, 503)
        else:
            response = await call_next(request)
        if request.state.user and response.status_code < 300 and is_change(request.method, request.scope["path"]):
            await self._log_change(request)
        if request.state.user and request.method in READING:
            await self._sign_in.renew_session(request, response)
        response.headers.update(HEADERS)
        return response

    def _check_request(self, request: Request) -> None:
        path = request.scope["path"]
        headers = request.headers
        if not self._sign_in.locked:
            self._check_without_accounts(request)
        if request.method in READING and (path == "/" or path.startswith("/console/")):
            return  # the console's static files hold no private data
        if request.method not in READING and _from_another_site(request):
            raise HTTPException(403, "Another site's page may not do this.")
        if path != "/api/session":
            request.state.user = self._sign_in.user(request)
            if not request.state.user.has_role(role := required_role(request.method, path)):
                raise HTTPException(403, f"Only an {role} may do this. Ask an administrator to change your role.")
        if "transfer-encoding" in headers:
            raise HTTPException(411, "Send a Content-Length.")
        most = LARGEST_UPLOAD if path in UPLOADS else LARGEST_BODY
        if int(headers.get("content-length", 0)) > most:
            raise HTTPException(413, f"That is too large. Send at most {most >> 10:,} KiB.")

    def _check_without_accounts(self, request: Request) -> None:
        """A proxy need not show in the headers. It still runs as a user of its own, and it never has the key."""
        if not is_direct_and_local(request):
            cause = "A console without accounts answers only at localhost, and not through a proxy."
            raise HTTPException(403, f"{cause} Run `hullprint accounts add`, or set web.password or web.token.")
        if self._sign_in.has_setup_key(request):
            return
        if request.client and is_another_user(request.client, request.scope["server"]):
            cause = "A console without accounts answers only the user who runs the daemon, and so no proxy."
            raise HTTPException(403, f"{cause} {SETUP_REMEDY} A program can send web.token.")
        if request.method == "POST" and request.scope["path"] == "/api/accounts":
            raise HTTPException(403, f"The first account needs the set-up link. {SETUP_REMEDY}")

    async def _log_change(self, request: Request) -> None:
        entry = request.state.user.name, request.state.summary, f"{request.method} {request.scope['path']}"
        try:
            await run_in_threadpool(self._activity.add, *entry)
        except (HullprintError, OSError) as error:  # the change has been made, so the answer must not be an error
            log.error("A change by %s is missing from the activity log: %s", entry[0], error)


def _from_another_site(request: Request) -> bool:
    """Detect cross-site requests by headers that browsers set and pages cannot forge. Other clients send neither."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")
