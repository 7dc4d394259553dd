"""Turns away foreign hosts, other sites, strangers and oversized uploads, before any route."""

import ipaddress
import secrets
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_UPLOAD_BYTES = 50_000_000

_TOO_LARGE = f"The upload is larger than {MOST_UPLOAD_BYTES // 10**6} MB. Scale the image down."
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, any_host: bool) -> None:
        """`any_host` suits a server behind a token: it cannot know the names it goes by."""
        self._app, self._token, self._any_host = app, token, any_host

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MOST_UPLOAD_BYTES:
                raise HTTPException(413, _TOO_LARGE, {"Connection": "close"})
            return message

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        return await (self._answer(Request(scope)) or self._app)(scope, counted, hardened)

    def _answer(self, request: Request) -> Response | None:
        """None lets the request through."""
        headers = request.headers
        host = headers.get("host", "")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not self._any_host and not is_loopback(name):
            return _refusal(403, "This server answers only as localhost or 127.0.0.1.")
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        foreign |= headers.get("origin", f"//{host}").partition("//")[2].lower() != host.lower()
        if foreign and (request.method not in ("GET", "HEAD") or request.scope["path"] != "/"):
            return _refusal(403, "Other sites may not use this server. Open its own page.")
        if self._token and (refusal := self._authenticate(request, self._token)):
            return refusal
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length) > MOST_UPLOAD_BYTES:
            return _refusal(413, _TOO_LARGE)
        return None

    def _authenticate(self, request: Request, token: str) -> Response | None:
        cookie = f"lookalike-{(request.scope.get('server') or ('', 0))[1]}"
        if request.scope["path"] == "/" and _same(request.query_params.get("token"), token):
            # Into a cookie, and out of the address bar and the history.
            query = urlsplit(str(request.url.remove_query_params("token"))).query
            response = RedirectResponse(f"/?{query}" if query else "/", 303)
            response.set_cookie(cookie, quote(token, safe=""), httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if _same(bearer, token) or _same(request.cookies.get(cookie), quote(token, safe="")):
            return None
        message = "Open /?token=TOKEN, or send the header 'Authorization: Bearer TOKEN'."
        return JSONResponse({"detail": message}, 401, {"WWW-Authenticate": "Bearer"})


def _same(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(), secret.encode())


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)
