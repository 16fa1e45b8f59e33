import pytest
import torch
from accelerate.state import AcceleratorState


@pytest.fixture(autouse=True)
def fresh_start():
    torch.manual_seed(0)
    AcceleratorState._reset_state(reset_partial_state=True)  # it keeps the first precision that it is given
