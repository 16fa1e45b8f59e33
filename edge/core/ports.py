"""Listening sockets."""

import ipaddress
import os
import socket

from edge.core.errors import HullprintError

LOOPBACK = "127.0.0.1"


def listen(host: str, port: int, remedy: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise HullprintError(f"Cannot listen on port {port} of {host} ({reason})", remedy) from None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
