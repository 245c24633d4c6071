"""Answering a client that has closed only the sending half of its connection, as `nc -N` does.

To a server that only reads, such a client looks like one that has left. They differ when they are
sent something, which one that has left answers with a reset. So the first bytes of the response,
which are the same whatever its status, are sent ahead of it, one at a time.
"""

import socket
import time
from contextlib import suppress
from typing import Any

from waitress.channel import ClientDisconnected, HTTPChannel

_RESPONSE_START = b"HTTP/1."
# The pause after each byte doubles, so that they last for about a minute.
_FIRST_PAUSE_SECONDS = 1
_KEEPALIVE_SECONDS = 10


class HalfCloseChannel(HTTPChannel):
    _input_has_ended = False
    _bytes_ahead = 0
    _next_byte_due = 0.0

    def readable(self) -> bool:
        # The end of the input is read again once all is answered, and then closes the connection.
        return super().readable() and not (self._input_has_ended and self.requests)

    def handle_read(self) -> None:
        if (self.requests or self.total_outbufs_len) and self._is_at_end():
            self._input_has_ended = True
            # This finds a client that leaves after the last of the bytes.
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            if hasattr(socket, "TCP_KEEPIDLE"):
                self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEPALIVE_SECONDS)
        else:
            super().handle_read()

    def check_client_disconnected(self) -> bool:
        """The application calls this as it works, in the thread that will write the response."""
        if self._input_has_ended and (connection := self.socket):
            # waitress's own thread may close the socket meanwhile.
            with suppress(ClientDisconnected, OSError):
                self._send_byte_if_due()
                if connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                    self.connected = False
        return super().check_client_disconnected()

    def write_soon(self, data: Any) -> int:
        if self._bytes_ahead:
            data, self._bytes_ahead = data[self._bytes_ahead :], 0
        return super().write_soon(data)

    def _is_at_end(self) -> bool:
        try:
            return not self.socket.recv(1, socket.MSG_PEEK)
        except OSError:
            return False

    def _send_byte_if_due(self) -> None:
        sent, now = self._bytes_ahead, time.monotonic()
        if sent < len(_RESPONSE_START) and now >= self._next_byte_due:
            super().write_soon(_RESPONSE_START[sent : sent + 1])
            self._bytes_ahead += 1
            self._next_byte_due = now + _FIRST_PAUSE_SECONDS * 2**sent
