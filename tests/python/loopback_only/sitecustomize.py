"""Stops any Python that has this on its path from reaching past loopback, and records the try."""

import os
import sys
from pathlib import Path

ADDRESS_EVENTS = ("socket.bind", "socket.connect", "socket.sendto")
NAME_EVENTS = ("socket.getaddrinfo", "socket.gethostbyname")
LOOPBACK = ("127.0.0.1", "::1", "localhost")


def audit(event, arguments):
    if event in ADDRESS_EVENTS and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in NAME_EVENTS:
        host = arguments[0]
    else:
        return
    if host not in LOOPBACK:
        with Path(os.environ["REFUSED_SOCKETS"]).open("a") as log:
            print(event, repr(host), file=log)
        raise PermissionError(f"{host!r} is not the loopback address")


sys.addaudithook(audit)
