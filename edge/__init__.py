"""The Hullprint daemon: from camera frames to identity events. Start reading at `app/pipeline.py`."""

import os

__version__ = "0.2.0"

# From the moment that it is loaded, onnxruntime would report its use over the network.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
