"""Acknowledges alerts: an operator says that they have seen one, and colleagues and subscribers are told."""

from edge.core.errors import ConflictError, NotFoundError
from edge.core.events import AcknowledgementData
from edge.store.alerts import Alert
from edge.store.gallery import Gallery

BATCH_SIZE = 200  # alerts in one transaction, because the daemon waits for the write lock meanwhile


def acknowledge(gallery: Gallery, number: int, by: str, note: str) -> Alert:
    """Returns the alert as it is now. The first acknowledgement stands, so that nobody's note is replaced."""
    with gallery.transaction():
        if not (alert := gallery.alerts.get(number)):
            raise NotFoundError(f"There is no alert {number}", "Its passage may have been deleted.")
        if alert.acknowledged_at:
            raise ConflictError(f"{alert.acknowledged_by} has acknowledged it already", "Nothing more is needed.")
        _store(gallery, alert, by, note)
        return gallery.alerts.get(number) or alert


def acknowledge_up_to(gallery: Gallery, number: int, by: str, note: str) -> int:
    """Returns how many were acknowledged. Later alerts stay open, because the operator has not seen them."""
    count = 0
    while True:
        with gallery.transaction():
            alerts = gallery.alerts.page(number + 1, BATCH_SIZE, only_open=True)
            for alert in alerts:
                _store(gallery, alert, by, note)
        count += len(alerts)
        if note and not count:
            raise ConflictError("Someone has acknowledged them already", "Your note has not been kept.")
        if len(alerts) < BATCH_SIZE:
            return count


def _store(gallery: Gallery, alert: Alert, by: str, note: str) -> None:
    gallery.alerts.acknowledge(alert.number, by, note)
    data = AcknowledgementData(
        kind=alert.kind, track_id=alert.track_id, camera=alert.camera, vessel_id=alert.vessel_id, by=by, note=note
    )
    gallery.outbox.add("acknowledgement.made", data)
