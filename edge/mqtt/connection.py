"""The broker's address and credentials, and a paho client that uses them."""

import ssl
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from edge.core.errors import HullprintError
from edge.core.settings import MqttSettings
from edge.video.source import split_url

KEEPALIVE_S = 20


@dataclass(frozen=True)
class BrokerAddress:
    host: str
    port: int
    user: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    def __str__(self) -> str:
        return f"{'mqtts' if self.tls else 'mqtt'}://{self.host}:{self.port}"

    @classmethod
    def of(cls, settings: MqttSettings) -> Self | None:
        """None if no broker is configured."""
        if not settings.url:
            return None
        given = settings.url.get_secret_value()
        url = split_url(given if "://" in given else f"mqtt://{given}", ("mqtt", "mqtts"), "The broker's")
        user, password = (
            as_setting.get_secret_value() if as_setting else in_url and unquote(in_url)
            for as_setting, in_url in ((settings.user, url.username), (settings.password, url.password))
        )
        if url.scheme == "mqtt" and (settings.ca_file or settings.certificate_file):
            raise HullprintError("Certificates are set for a broker without TLS", "Start its URL with mqtts://.")
        tls = _tls(settings) if url.scheme == "mqtts" else None
        return cls(url.hostname or "", url.port or (8883 if tls else 1883), user, password, tls)

    def client(self, protocol: MQTTProtocolVersion) -> Client:
        client = Client(CallbackAPIVersion.VERSION2, protocol=protocol)
        if self.user:
            client.username_pw_set(self.user, self.password)
        if self.tls:
            client.tls_set_context(self.tls)
        return client


def _tls(settings: MqttSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.certificate_file:
            context.load_cert_chain(settings.certificate_file, settings.key_file, password="")
    except ssl.SSLError as error:
        raise HullprintError(
            f"The broker's certificates cannot be used ({error.reason})", "Give unencrypted PEM files."
        ) from None
    return context
