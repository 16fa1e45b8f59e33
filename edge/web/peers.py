"""Asks Linux which user's program is at the other end of a loopback connection. See sock_diag(7)."""

import os
import socket
import struct
import sys
from ipaddress import ip_address

Address = tuple[str, int]

NETLINK_SOCK_DIAG = 4
SOCK_DIAG_BY_FAMILY = 20
NLM_F_REQUEST = 1
ANY = 0xFFFF_FFFF
OWNER_AT = 80  # in the answer: the user's id, and then the socket's inode
ROOT = 0


def is_another_user(client: Address, server: Address) -> bool:
    """Whether the client is neither the daemon's user nor root. False on a system that does not tell."""
    if _owner(server, (server[0], 0)) is None:  # not even of our own listening socket
        return False
    return _owner(client, server) not in (os.geteuid(), ROOT)


def _owner(local: Address, remote: Address) -> int | None:
    """None if that socket has been closed."""
    if sys.platform != "linux":
        return None
    try:
        source, target = ip_address(local[0]), ip_address(remote[0])
        family = socket.AF_INET if source.version == 4 else socket.AF_INET6
        query = struct.pack("=BBxxI", family, socket.IPPROTO_TCP, ANY)
        query += struct.pack("!HH16s16sIII", local[1], remote[1], source.packed, target.packed, 0, ANY, ANY)
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_SOCK_DIAG) as kernel:
            kernel.send(struct.pack("=IHH8x", 16 + len(query), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST) + query)
            answer = kernel.recv(4096, socket.MSG_DONTWAIT)
    except (OSError, ValueError):
        return None
    if struct.unpack_from("=H", answer, 4)[0] != SOCK_DIAG_BY_FAMILY:
        return None
    user, inode = struct.unpack_from("=II", answer, OWNER_AT)
    return user if inode else None
