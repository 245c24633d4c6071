"""The listening socket, and waitress set up to serve on it."""

import errno
import logging
import os
import re
import socket
import time
from contextlib import suppress
from ipaddress import ip_address
from operator import attrgetter
from typing import Any
from urllib.parse import quote_from_bytes

import waitress
from flask import Flask, request
from waitress.channel import ClientDisconnected, HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.utilities import RequestEntityTooLarge, RequestHeaderFieldsTooLarge
from werkzeug.exceptions import Forbidden

from cmvner.errors import InputError
from cmvner.serving.app import MAX_REQUEST_BYTES, TOO_LARGE
from cmvner.serving.jobs import MAX_WAITING, MAX_WORKING

# A job holds a thread even while it waits. The rest answer /health, the page and refusals.
_THREADS = MAX_WORKING + MAX_WAITING + 4
# Each may take three file descriptors, of the usual 1,024.
MAX_CONNECTIONS = 200
# waitress hangs up on a request past its own limits, and a client that is still sending may never
# see why. So it reads well past our limit, and leaves the usual refusal to the application.
_MAX_READ_BYTES = 16 * MAX_REQUEST_BYTES
# No web site can have one of these names. Nobody can register one without a dot, like localhost.
_LOCAL_HOST = re.compile(r"([\w-]*|.+\.localhost|127(\.\d+){3}|\[::1\])(:\d+)?", re.IGNORECASE)

_RESPONSE_START = b"HTTP/1."  # whatever the status
# The pause after each of those bytes doubles, so that they last for about a minute.
_FIRST_PAUSE_SECONDS = 1
_KEEPALIVE_SECONDS = 10
# A system call for every sentence would slow the threads down, as each gives up Python's lock.
_SECONDS_BETWEEN_CHECKS = 0.02


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (socket.gaierror, UnicodeError) as error:
        raise InputError(f'"{host}" is not a known host name or address; check --host') from error
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"port {port} of {host} is already in use; stop the program that holds it, "
                "or choose another --port"
            ) from error
        raise InputError(
            f"cannot listen on port {port} of {host} ({os.strerror(error.errno or 0)}); "
            "check --host and --port"
        ) from error


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def create_server(app: Flask, listener: socket.socket) -> Any:
    # On another address the service is meant to be reached, by names that we cannot know.
    if ip_address(listener.getsockname()[0]).is_loopback:
        app.before_request(_refuse_other_sites)
    # Connections inherit this. It finds a half-closed client that leaves after its first minute.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if hasattr(socket, "TCP_KEEPIDLE"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEPALIVE_SECONDS)
    # Only quick requests wait for a thread, so that is no cause for a warning.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = waitress.create_server(
        app,
        sockets=[listener],
        threads=_THREADS,
        # waitress counts two sockets of its own, and at its limit accepts nobody.
        connection_limit=MAX_CONNECTIONS + 3,
        max_request_body_size=_MAX_READ_BYTES,
        max_request_header_size=_MAX_READ_BYTES,
        recv_bytes=MAX_REQUEST_BYTES,
    )
    server.channel_class = _Channel
    return server


def _refuse_other_sites() -> None:
    """Keep the web sites that are open in the user's browser away from the service."""
    # A site can point its own name at 127.0.0.1, and may then read the answers (DNS rebinding).
    if not _LOCAL_HOST.fullmatch(request.headers.get("Host", "")):
        raise Forbidden(
            "the service answers only at localhost; open it there, "
            "or have your proxy send the header Host: localhost"
        )
    # Under our name a site can read nothing, but could fill the queue. It may link to the page.
    asks_for_work = request.method == "POST" or "text" in request.args
    if asks_for_work and request.headers.get("Sec-Fetch-Site") == "cross-site":
        raise Forbidden("another web site may not send text here; paste it into the page at /")


class _Parser(HTTPRequestParser):
    error: Any

    def parse_header(self, header_plus: bytes) -> None:
        """Accept `curl ".../?text=Tomás"`, whose unencoded bytes waitress would refuse."""
        request_line, line_end, headers = header_plus.partition(b"\r\n")
        encoded = quote_from_bytes(request_line, safe=bytes(range(128))).encode()
        super().parse_header(encoded + line_end + headers)

    def received(self, data: bytes) -> int:
        """Answer 413 to an oversized query too, which waitress counts as a header (431)."""
        consumed = super().received(data)
        if isinstance(self.error, RequestHeaderFieldsTooLarge | RequestEntityTooLarge):
            self.error = RequestEntityTooLarge(TOO_LARGE)
        return consumed


class _Channel(HTTPChannel):
    """A connection that tells a client that has left from one that has only stopped sending.

    waitress's own `channel_request_lookahead` takes both for gone, and so `nc -N` would get no
    answer. They differ only when they are sent something, which one that has left answers with a
    reset. So the first bytes of the response are sent ahead of it, one at a time.
    """

    parser_class = _Parser
    _bytes_ahead = 0
    _next_check = _next_byte = 0.0

    def __init__(self, server: Any, *arguments: Any, **keywords: Any) -> None:
        """Make room by closing the connection idle longest, so that /health always gets in."""
        channels = server.active_channels.values()
        idle = [channel for channel in channels if not channel.requests]
        if idle and len(channels) >= MAX_CONNECTIONS:
            min(idle, key=attrgetter("last_activity")).handle_close()
        super().__init__(server, *arguments, **keywords)

    def check_client_disconnected(self) -> bool:
        """The application calls this as it works, in the thread that will write the response."""
        now, connection = time.monotonic(), self.socket
        if connection and now >= self._next_check:
            self._next_check = now + _SECONDS_BETWEEN_CHECKS
            try:
                with suppress(BlockingIOError):  # The client is there, and has sent nothing more.
                    if not connection.recv(1, socket.MSG_PEEK):
                        self._send_byte_if_due(now)
                if connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                    self.connected = False
            except (ClientDisconnected, OSError):
                self.connected = False
        return super().check_client_disconnected()

    def write_soon(self, data: Any) -> int:
        if self._bytes_ahead:
            data, self._bytes_ahead = data[self._bytes_ahead :], 0
        return super().write_soon(data)

    def _send_byte_if_due(self, now: float) -> None:
        sent = self._bytes_ahead
        if sent < len(_RESPONSE_START) and now >= self._next_byte:
            super().write_soon(_RESPONSE_START[sent : sent + 1])
            self._bytes_ahead += 1
            self._next_byte = now + _FIRST_PAUSE_SECONDS * 2**sent
