"""Finds out who sends a request: by an account's password, a shared secret, or a session's cookie."""

import asyncio
import hashlib
import hmac
import secrets
import time
from collections import OrderedDict

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool

from edge.core.ports import is_loopback
from edge.core.settings import Site
from edge.core.users import LOCAL, SHARED_PASSWORD, TOKEN, User
from edge.store.accounts import Accounts, account_key
from edge.store.sessions import Session, Sessions

COOKIE = "hullprint"
SESSION_S = 30 * 86_400  # since it was last used
RENEW_AFTER_S = 86_400
MOST_ADDRESSES = 1000  # whose wrong guesses are remembered
MOST_GUESSES = 10  # from one address for one name, so that a colleague at that address can still sign in
MOST_GUESSES_OF_ADDRESS = 100
GUESSES_WITHIN_S = 60

Guess = tuple[float, str]  # when, and for which name


class SignIn:
    """It needs no lock, because only the event loop's thread uses it."""

    def __init__(self, site: Site) -> None:
        given = {SHARED_PASSWORD: site.web.password, TOKEN: site.web.token}
        self._secrets = {user: secret.get_secret_value().encode() for user, secret in given.items() if secret}
        self._on_network = bool(site.web.trusted_proxies) or not is_loopback(site.web.host)
        self._sessions = Sessions(site.state)
        self._guesses: OrderedDict[str, list[Guess]] = OrderedDict()
        self._hashing = asyncio.Lock()  # one password at a time, so that sign-ins leave the cameras their cores
        self.accounts = Accounts(site.state, keep_administrator=not self._secrets)
        self.setup_key = secrets.token_urlsafe()  # it opens nothing once the console is locked

    @property
    def has_shared_secret(self) -> bool:
        return bool(self._secrets)

    @property
    def locked(self) -> bool:
        """A console on the network stays locked even if a command removes its last account."""
        return self.has_shared_secret or self._on_network or self.accounts.exist() or self.accounts.were_lost()

    def has_setup_key(self, request: Request) -> bool:
        given = request.query_params.get("setup") or request.cookies.get(_cookie_name(request), "")
        return secrets.compare_digest(given.encode(errors="replace"), self.setup_key.encode())

    def keep_setup_key(self, request: Request, response: Response) -> None:
        """The browser holds it in the session's cookie, until the first sign-in replaces it."""
        if not self.locked and self.has_setup_key(request):
            _set_cookie(request, response, self.setup_key)

    def user(self, request: Request) -> User:
        if not self.locked:
            return LOCAL
        if user := self._user_of_session(request):
            return user
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and token:
            guess = self._count_guess(request, "")
            if user := self._user_of_secret(token):
                self._forget_guess(request, guess)
                return user
        raise _unauthorised("Sign in, or send the header `Authorization: Bearer TOKEN`.")

    async def check_password(self, request: Request, name: str, password: str) -> User | None:
        """Without a name, the password is a shared secret."""
        guess = self._count_guess(request, name)  # before the slow check, or many guesses could be sent at once
        if name.strip():
            async with self._hashing:
                account = await run_in_threadpool(self.accounts.verify, name, password)
            user = User(account.name, account.role) if account else None
        else:
            user = self._user_of_secret(password)
        if user:
            self._forget_guess(request, guess)
        return user

    async def open_session(self, request: Request, response: Response, user: User) -> None:
        cookie = secrets.token_urlsafe()
        _, credential = self._find(user.name)
        session = Session(_digest(cookie), user.name, _proof(cookie, credential), time.time() + SESSION_S)
        await run_in_threadpool(self._sessions.add, session)
        _set_cookie(request, response, cookie)

    async def renew_session(self, request: Request, response: Response) -> None:
        """A session that is in use never ends by age, so a screen that shows the alerts stays signed in."""
        cookie = request.cookies.get(_cookie_name(request))
        session = self._sessions.get(_digest(cookie)) if cookie else None
        if cookie and session and session.expires_s < time.time() + SESSION_S - RENEW_AFTER_S:
            await run_in_threadpool(self._sessions.extend, session._replace(expires_s=time.time() + SESSION_S))
            _set_cookie(request, response, cookie)

    async def close_session(self, request: Request, response: Response) -> None:
        await run_in_threadpool(self._sessions.remove, _digest(request.cookies.get(_cookie_name(request), "")))
        response.delete_cookie(_cookie_name(request))

    def _user_of_session(self, request: Request) -> User | None:
        cookie = request.cookies.get(_cookie_name(request))
        if not (cookie and (session := self._sessions.get(_digest(cookie)))):
            return None
        user, credential = self._find(session.name)
        return user if secrets.compare_digest(session.proof, _proof(cookie, credential)) else None

    def _user_of_secret(self, given: str) -> User | None:
        encoded = given.encode(errors="replace")
        return next((user for user, secret in self._secrets.items() if secrets.compare_digest(encoded, secret)), None)

    def _find(self, name: str) -> tuple[User | None, bytes]:
        """The user with this name as they are now, and their shared secret or the hash of their password."""
        for user, secret in self._secrets.items():
            if user.name == name:
                return user, secret
        if account := self.accounts.get(name):
            return User(account.name, account.role), account.password_hash.encode()
        return None, b""

    def _count_guess(self, request: Request, name: str) -> Guess:
        """Count an attempt as wrong until `_forget_guess` is called with its result."""
        now = time.monotonic()
        key = _digest(account_key(name))
        guesses = [one for one in self._guesses.get(_address(request), ()) if now - one[0] < GUESSES_WITHIN_S]
        if sum(one[1] == key for one in guesses) >= MOST_GUESSES or len(guesses) >= MOST_GUESSES_OF_ADDRESS:
            raise HTTPException(429, "Too many wrong passwords. Wait a minute.", {"Retry-After": str(GUESSES_WITHIN_S)})
        self._guesses[_address(request)] = [*guesses, (now, key)]
        while len(self._guesses) > MOST_ADDRESSES:
            self._guesses.popitem(last=False)
        return now, key

    def _forget_guess(self, request: Request, guess: Guess) -> None:
        if guess in (guesses := self._guesses.get(_address(request), [])):
            guesses.remove(guess)


def _unauthorised(advice: str) -> HTTPException:
    return HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


def _set_cookie(request: Request, response: Response, cookie: str) -> None:
    """A proxy may not say that it speaks TLS, but the browser does."""
    addresses = request.url.scheme, request.headers.get("origin", ""), request.headers.get("referer", "")
    secure = any(one.startswith("https") for one in addresses)
    response.set_cookie(_cookie_name(request), cookie, SESSION_S, httponly=True, samesite="strict", secure=secure)


def _cookie_name(request: Request) -> str:
    return f"{COOKIE}-{request.url.port or 0}"  # a browser sends one host's cookies to all its ports


def _digest(cookie: str) -> str:
    return hashlib.sha256(cookie.encode()).hexdigest()


def _proof(cookie: str, credential: bytes) -> str:
    """It changes with the password, which ends the session. Without the cookie, it says nothing about the password."""
    return hmac.new(cookie.encode(), credential, "sha256").hexdigest()
