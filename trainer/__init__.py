"""Trains the detector and both identity models. Start reading at `identity.workflow`."""

import warnings

warnings.filterwarnings("ignore", ".*torch.jit.script.* is deprecated")  # raised inside torch-geometric
