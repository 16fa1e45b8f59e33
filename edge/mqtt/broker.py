"""The embedded broker, for a first try and for sites that have none. It listens on loopback only."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from amqtt.broker import Broker
from amqtt.errors import BrokerError

from edge.core.errors import HullprintError
from edge.core.ports import LOOPBACK, listen
from edge.mqtt.connection import BrokerAddress

REMEDY = "If a broker runs there, give --mqtt mqtt://localhost:{port}; if not, set mqtt.embedded_port."
SHUTDOWN_DELAY_S = 0.3  # lets the broker forward the last events that it has acknowledged


@contextmanager
def embedded_broker(port: int, state: Path | None = None) -> Iterator[BrokerAddress]:
    """Run the broker on its own thread. With port 0, it takes any free port."""
    with listen(LOOPBACK, port, REMEDY.format(port=port)) as probe:
        address = BrokerAddress(*probe.getsockname())
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda *_: None)  # or each client that disconnects would be logged as an error
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()
    try:
        broker = asyncio.run_coroutine_threadsafe(_start(address), loop).result()
        try:
            yield address
        finally:
            asyncio.run_coroutine_threadsafe(_stop(broker), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _start(address: BrokerAddress) -> Broker:
    listener = {"type": "tcp", "bind": f"{address.host}:{address.port}"}
    anyone = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    broker = Broker({"listeners": {"default": listener}, "plugins": anyone, "session_expiry_interval": 3600})
    try:
        await broker.start()
    except BrokerError as error:
        raise HullprintError(f"The embedded broker did not start ({error})", REMEDY.format(port=address.port)) from None
    return broker


async def _stop(broker: Broker) -> None:
    await asyncio.sleep(SHUTDOWN_DELAY_S)
    await asyncio.wait([asyncio.create_task(broker.shutdown())], timeout=2)
    rest = asyncio.all_tasks() - {asyncio.current_task()}
    for task in rest:
        task.cancel()
    if rest:
        await asyncio.wait(rest, timeout=1)
