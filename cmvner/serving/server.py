"""The listening socket, and waitress set up to serve on it."""

import errno
import logging
import os
import socket
from ipaddress import ip_address
from operator import attrgetter
from typing import Any
from urllib.parse import quote_from_bytes

import waitress
from flask import Flask
from waitress.parser import HTTPRequestParser
from waitress.utilities import RequestEntityTooLarge, RequestHeaderFieldsTooLarge

from cmvner.errors import InputError
from cmvner.serving.half_close import HalfCloseChannel
from cmvner.serving.jobs import MAX_WAITING, MAX_WORKING
from cmvner.serving.other_sites import refuse_other_sites
from cmvner.serving.requests import MAX_REQUEST_BYTES, TOO_LARGE

# A job holds a thread even while it waits. The rest answer /health, the page and refusals.
_THREADS = MAX_WORKING + MAX_WAITING + 4
# Each may take three file descriptors, of the usual 1,024.
MAX_CONNECTIONS = 200
# waitress hangs up on a request past its own limits, and a client that is still sending may never
# see why. So it reads well past our limit, and leaves the usual refusal to the application.
_MAX_READ_BYTES = 16 * MAX_REQUEST_BYTES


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
        app.before_request(refuse_other_sites)
    # Only quick requests wait for a thread, so that is no cause for a warning.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = waitress.create_server(
        app,
        sockets=[listener],
        threads=_THREADS,
        # Only a connection that is still read from can be seen to close.
        channel_request_lookahead=1,
        # waitress counts two sockets of its own, and at its limit accepts nobody.
        connection_limit=MAX_CONNECTIONS + 3,
        max_request_body_size=_MAX_READ_BYTES,
        max_request_header_size=_MAX_READ_BYTES,
        recv_bytes=MAX_REQUEST_BYTES,
    )
    server.channel_class = _Channel
    return server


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


class _Channel(HalfCloseChannel):
    parser_class = _Parser

    def __init__(self, server: Any, *arguments: Any, **keywords: Any) -> None:
        """Make room by closing the connection idle longest, so that /health always gets in."""
        channels = server.active_channels.values()
        idle = [channel for channel in channels if not channel.requests]
        if idle and len(channels) >= MAX_CONNECTIONS:
            min(idle, key=attrgetter("last_activity")).handle_close()
        super().__init__(server, *arguments, **keywords)
