"""Keeping web sites that are open in the user's browser away from a service on this machine."""

import re

from flask import request
from werkzeug.exceptions import Forbidden

# No web site can have one of these names. Nobody can register one without a dot, like localhost.
_LOCAL_HOST = re.compile(r"([\w-]*|.+\.localhost|127(\.\d+){3}|\[::1\])(:\d+)?", re.IGNORECASE)


def refuse_other_sites() -> None:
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
