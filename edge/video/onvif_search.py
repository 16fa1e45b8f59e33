"""Searches the local networks for ONVIF cameras, by WS-Discovery.

The library's own search binds a fixed port and spins while it waits, so only its messages are used.
"""

import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

import ifaddr
from wsdiscovery import QName
from wsdiscovery.actions import constructProbe
from wsdiscovery.message import createSOAPMessage, parseSOAPMessage

GROUP = ("239.255.255.250", 3702)
WAIT_S = 3
PROBES = 2  # UDP may lose one
MOST_FOUND = 256
CAMERA_TYPE = QName("http://www.onvif.org/ver10/network/wsdl", "NetworkVideoTransmitter", "dn")


@dataclass(frozen=True)
class FoundCamera:
    address: str
    name: str


def search_cameras() -> list[FoundCamera]:
    probe = createSOAPMessage(constructProbe([CAMERA_TYPE], None)).encode()
    interfaces = [ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips if isinstance(ip.ip, str)]
    found: dict[str, FoundCamera] = {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        for interface in interfaces * PROBES:  # cameras are often on a network of their own
            with suppress(OSError):  # it is down, or has no multicast
                udp.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(interface))
                udp.sendto(probe, GROUP)
        deadline_s = time.monotonic() + WAIT_S
        while (left_s := deadline_s - time.monotonic()) > 0 and len(found) < MOST_FOUND:
            udp.settimeout(left_s)
            with suppress(OSError, LookupError, AttributeError, ValueError):  # the time is up, or an answer is faulty
                answer, (sender, _) = udp.recvfrom(0xFFFF)
                found |= {one.address: one for one in _cameras_in(answer, sender)}
    return sorted(found.values(), key=lambda one: one.address)


def _cameras_in(answer: bytes, sender: str) -> list[FoundCamera]:
    """Of the addresses that a camera lists, the one that it has answered from is known to work."""
    cameras = []
    for match in parseSOAPMessage(answer, sender).getProbeResolveMatches():
        url = urlsplit(match.getXAddrs()[0])
        scopes = dict(one.getValue().rsplit("/", 2)[-2:] for one in match.getScopes() if "/" in one.getValue())
        name = " ".join(dict.fromkeys(unquote(scopes[key]) for key in ("name", "hardware") if key in scopes))
        scheme = "https://" if url.scheme == "https" else ""
        cameras.append(FoundCamera(f"{scheme}{sender}:{url.port}" if url.port else scheme + sender, name))
    return cameras
