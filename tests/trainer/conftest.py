import pytest
import torch
from accelerate.state import AcceleratorState


@pytest.fixture(autouse=True)
def fresh_start():
    torch.manual_seed(0)
    AcceleratorState._reset_state(reset_partial_state=True)  # accelerate would keep the first test's precision
