"""Keeps Python's sockets on loopback, and notes every attempt to go further.

The tests put this folder on PYTHONPATH, so every Python that they start imports this file,
including the Python 3.8 of the reference GloVe.
"""

import ipaddress
import os
import socket
from pathlib import Path

FOLDER = "TAGVEC_TEST_GUARD"  # names the folder through which the processes share two files:
ATTEMPTS = "attempts"  # a line for each refusal
OPEN = "open"  # exists while a test may download
ALSO_REFUSED = "TAGVEC_TEST_REFUSED_HOST"  # lets the guard's own tests stay on loopback


def as_address(host):
    """The IP address that `host` spells, or None for a name."""
    try:
        address = ipaddress.ip_address(host.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(host):
    address = as_address(host)
    if address is None:
        return host.lower() in ("", "localhost", "localhost.")
    return address.is_loopback or address.is_unspecified


def needs_no_name_server(host):
    """Servers look up their own machine's name when they start."""
    return is_loopback(host) or as_address(host) is not None or host == socket.gethostname()


def has_local_name(host):
    return is_loopback(host) or host == socket.gethostname()


def note(folder, attempt):
    with Path(folder, ATTEMPTS).open("a", encoding="utf-8") as file:
        file.write(attempt + "\n")


def check(action, host, is_allowed):
    folder = os.environ.get(FOLDER)
    host = os.fsdecode(host or "")
    if not folder or (is_allowed(host) and host != os.environ.get(ALSO_REFUSED)):
        return
    if not Path(folder, OPEN).exists():
        note(folder, f"{action} {host}")
        raise PermissionError(f"a test may reach only loopback, not {host}")


def guard_method(name):
    """Guard a method of sockets whose last argument is an address."""
    original = getattr(socket.socket, name)

    def guarded(self, *arguments):
        if self.family in (socket.AF_INET, socket.AF_INET6):
            check(name, arguments[-1][0], is_loopback)
        return original(self, *arguments)

    setattr(socket.socket, name, guarded)


def guard_lookup(name, is_allowed):
    original = getattr(socket, name)

    def guarded(host, *arguments, **keywords):
        check(name, host, is_allowed)
        return original(host, *arguments, **keywords)

    setattr(socket, name, guarded)


for method in ("connect", "connect_ex", "sendto"):
    guard_method(method)
for lookup in ("getaddrinfo", "gethostbyname", "gethostbyname_ex"):
    guard_lookup(lookup, needs_no_name_server)
guard_lookup("gethostbyaddr", has_local_name)
