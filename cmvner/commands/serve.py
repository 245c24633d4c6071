"""Serve a trained model: a page to try it on, GET /?text=..., POST /tag and GET /health.

example:
  ner.py serve --ner_model_dir ner-model --port 8080
"""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from cmvner.commands.model_flags import ModelFlags
from cmvner.corpus.languages import known_language
from cmvner.errors import import_extra
from cmvner.util.console import notice, warn
from cmvner.util.flags import flag, number, parse_flags

_PORT = number(int, 0, 65535, "a port; ports go up to 65535")


@dataclass(frozen=True, kw_only=True)
class ServeFlags(ModelFlags):
    language: str | None = flag(
        None, known_language, "whose rules split text (default: the model's, or en)", metavar="CODE"
    )
    host: str = flag("127.0.0.1", "HOST", "where to listen (default: 127.0.0.1, this machine only)")
    port: int = flag(8080, _PORT, "0 takes any free one")


def main(arguments: Sequence[str]) -> None:
    flags = parse_flags(ServeFlags, arguments, "ner.py serve", __doc__)
    app = import_extra("cmvner.serving.app", "serve")
    server = import_extra("cmvner.serving.server", "serve")

    # The port is taken first, so that nobody waits for a model only to hear that it is busy.
    with server.listen(flags.host, flags.port) as listener:
        tagger = flags.load()
        routes = app.create_app(tagger, flags.method, flags.language, _name(flags.ner_model_dir))
        service = server.create_server(routes, listener)
        if not ip_address(listener.getsockname()[0]).is_loopback:
            warn("whoever can reach this address can use the model; there is no password or TLS")
        notice(f"serving {flags.ner_model_dir} at {server.url_of(listener)} (Ctrl-C stops it)")
        service.run()


def _name(model: str) -> str:
    """A hub name whole, but of a folder only the last part: visitors need not see the path."""
    return Path(model).resolve().name if Path(model).exists() else model
