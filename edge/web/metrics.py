"""The daemon's state, for Prometheus."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from prometheus_client import PROCESS_COLLECTOR, CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

GAUGES = {
    "healthy": "1 while /health has no problem to report",
    "deciding": "0 while the outbox or the disk is full, or the pipeline is stuck",
    "broker_connected": "1 while the broker is connected",
    "gallery_connected": "1 while the shared gallery answers",
    "overloaded": "1 while frames are dropped",
    "vessels": "Vessels that this node knows",
    "waiting_events": "Events that the broker has not acknowledged",
}
APPEARANCE = {
    "returns": "Recent returns that AIS or painted text has confirmed",
    "recognised": "Of those, the ones that appearance alone had recognised",
    "wrong": "Matches by appearance alone that AIS or painted text has refuted",
    "adapted": "1 while the decision is adapted to this site's labels",
}


@dataclass(eq=False)
class _StatsCollector:
    stats: dict[str, Any]

    def collect(self) -> Iterator[Metric]:
        stats = self.stats
        for name, meaning in GAUGES.items():
            if stats[name] is not None:
                yield GaugeMetricFamily(f"hullprint_{name}", meaning, stats[name])
        yield GaugeMetricFamily("hullprint_free_bytes", "Free space on the state's disk", stats["free_mb"] * 1e6)
        yield CounterMetricFamily("hullprint_clock_jumps", "Jumps of the system clock", stats["clock_jumps"])
        for kind, name, meaning in (
            (GaugeMetricFamily, "online", "1 while the camera gives frames"),
            (GaugeMetricFamily, "tracks", "Vessels in view"),
            (CounterMetricFamily, "frames", "Frames processed"),
            (CounterMetricFamily, "dropped_frames", "Frames lost to overload"),
        ):
            family = kind(f"hullprint_camera_{name}", meaning, labels=["camera"])
            for camera, camera_stats in stats["cameras"].items():
                family.add_metric(
                    [camera], camera_stats["status"] == "online" if name == "online" else camera_stats[name]
                )
            yield family
        for name in ("frame", "clip"):
            if (days := stats.get("evidence", {}).get(f"{name}_days")) is not None:
                yield GaugeMetricFamily(f"hullprint_evidence_{name}_days", f"How far back {name}s reach", days)
        yield from _appearance(stats["appearance"])
        if ais := stats["ais"]:
            yield GaugeMetricFamily("hullprint_ais_alive", "1 while AIS messages arrive", ais["alive"])
            yield CounterMetricFamily("hullprint_ais_messages", "AIS messages decoded", ais["messages"])
            yield CounterMetricFamily("hullprint_ais_bad_lines", "Lines of the AIS feed skipped", ais["bad_lines"])


def _appearance(figures: dict[str, Any]) -> Iterator[Metric]:
    for name, meaning in APPEARANCE.items():
        yield GaugeMetricFamily(f"hullprint_appearance_{name}", meaning, figures[name])
    for name in (one for one in ("recall", "precision") if figures[one]):
        family = GaugeMetricFamily(f"hullprint_appearance_{name}", f"The range of its {name}", labels=["bound"])
        for bound, value in zip(("low", "high"), figures[name], strict=True):
            family.add_metric([bound], value)
        yield family


def exposition(stats: dict[str, Any]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_StatsCollector(stats))
    registry.register(PROCESS_COLLECTOR)
    return generate_latest(registry)
