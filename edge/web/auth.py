"""Authentication and request size limits."""

import secrets
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable

from fastapi import HTTPException, Request, Response
from fastapi.responses import JSONResponse

from edge.core.ports import is_loopback
from edge.core.settings import WebSettings

COOKIE = "hullprint"
SESSION_S = 30 * 86_400
MOST_SESSIONS = 1000
MOST_ADDRESSES = 1000  # whose wrong guesses are remembered
MOST_GUESSES = 10
GUESSES_WITHIN_S = 60
LARGEST_BODY = 256 << 10
LARGEST_UPLOAD = 16 << 20
UPLOADS = ("/api/search", "/api/watchlist/import")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none';"
    " form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class Auth:
    """HTTP middleware. It needs no lock, because only the event loop's thread uses it."""

    def __init__(self, settings: WebSettings) -> None:
        self._secrets = [one.get_secret_value().encode() for one in (settings.token, settings.password) if one]
        self._sessions: OrderedDict[str, float] = OrderedDict()
        self._guesses: OrderedDict[str, list[float]] = OrderedDict()

    async def __call__(self, request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            self._check_request(request)
            response = await call_next(request)
        except HTTPException as refusal:
            response = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        response.headers.update(HEADERS)
        return response

    def sign_in(self, request: Request, response: Response, password: str) -> None:
        self._check_secret(request, password, "That password is wrong.")
        session = secrets.token_urlsafe()
        self._sessions[session] = time.monotonic() + SESSION_S
        _trim(self._sessions, MOST_SESSIONS)
        secure = request.url.scheme == "https"
        response.set_cookie(_cookie_name(request), session, SESSION_S, httponly=True, samesite="strict", secure=secure)

    def sign_out(self, request: Request, response: Response) -> None:
        self._sessions.pop(request.cookies.get(_cookie_name(request), ""), None)
        response.delete_cookie(_cookie_name(request))

    @property
    def locked(self) -> bool:
        return bool(self._secrets)

    def _check_request(self, request: Request) -> None:
        path = request.scope["path"]
        headers = request.headers
        if not (self.locked or is_loopback(request.url.hostname or "")):  # guards against DNS rebinding
            raise HTTPException(403, "Ask for localhost, or set web.password or web.token.")
        if request.method in ("GET", "HEAD") and (path == "/" or path.startswith("/console/")):
            return  # the console's static files hold no private data
        if request.method not in ("GET", "HEAD") and _from_another_site(request):
            raise HTTPException(403, "Another site's page may not do this.")
        if self.locked and path != "/api/session" and not self._has_session(request):
            scheme, _, token = headers.get("authorization", "").partition(" ")
            advice = "Sign in, or send the header `Authorization: Bearer TOKEN`."
            self._check_secret(request, token if scheme.lower() == "bearer" else "", advice)
        if "transfer-encoding" in headers:
            raise HTTPException(411, "Send a Content-Length.")
        most = LARGEST_UPLOAD if path in UPLOADS else LARGEST_BODY
        if int(headers.get("content-length", 0)) > most:
            raise HTTPException(413, f"That is too large. Send at most {most >> 10:,} KiB.")

    def _has_session(self, request: Request) -> bool:
        return self._sessions.get(request.cookies.get(_cookie_name(request), ""), 0) > time.monotonic()

    def _check_secret(self, request: Request, given: str, advice: str) -> None:
        address = request.client.host if request.client else ""
        now = time.monotonic()
        guesses = [at for at in self._guesses.get(address, ()) if now - at < GUESSES_WITHIN_S]
        if given and len(guesses) >= MOST_GUESSES:
            raise HTTPException(429, "Too many wrong passwords. Wait a minute.", {"Retry-After": str(GUESSES_WITHIN_S)})
        if not any(secrets.compare_digest(given.encode(errors="replace"), one) for one in self._secrets):
            if given:
                self._guesses[address] = [*guesses, now]
                _trim(self._guesses, MOST_ADDRESSES)
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})


def _from_another_site(request: Request) -> bool:
    """Detect cross-site requests by headers that browsers set and pages cannot forge. Other clients send neither."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _cookie_name(request: Request) -> str:
    return f"{COOKIE}-{request.url.port or 0}"  # a browser sends one host's cookies to all its ports


def _trim(oldest_first: OrderedDict, most: int) -> None:
    while len(oldest_first) > most:
        oldest_first.popitem(last=False)
