"""Serve a trained model: a page to try it on, GET /?text=..., POST /tag and GET /health.

example:
  ner.py serve --ner_model_dir ner-model --port 8080
"""

from collections.abc import Sequence
from ipaddress import ip_address
from pathlib import Path

from cmvner.errors import import_extra
from cmvner.serving.flags import Load, add_tagging_flags, load_tagger
from cmvner.util.console import Parser, flag_adder, notice, number_parser, warn

_port = number_parser(int, 0, 65535, "a port; ports go up to 65535")


def main(arguments: Sequence[str], load: Load) -> None:
    parser = Parser(prog="ner.py serve", description=__doc__)
    add_tagging_flags(parser)
    add = flag_adder(parser)
    add("--host", "the address to listen on (default: %(default)s, this machine only)", "127.0.0.1")
    add("--port", "0 takes any free one", 8080, type=_port)
    flags = parser.parse_args(arguments)
    app = import_extra("cmvner.serving.app", "serve")
    server = import_extra("cmvner.serving.server", "serve")

    # The port is taken first, so that nobody waits for a model only to hear that it is busy.
    with server.listen(flags.host, flags.port) as listener:
        tagger = load_tagger(flags, load)
        routes = app.create_app(tagger, flags.method, flags.language, _name(flags.ner_model_dir))
        service = server.create_server(routes, listener)
        if not ip_address(listener.getsockname()[0]).is_loopback:
            warn("whoever can reach this address can use the model; there is no password or TLS")
        notice(f"serving {flags.ner_model_dir} at {server.url_of(listener)} (Ctrl-C stops it)")
        service.run()


def _name(model: str) -> str:
    """A hub name whole, but of a folder only the last part: visitors need not see the path."""
    return Path(model).resolve().name if Path(model).exists() else model
