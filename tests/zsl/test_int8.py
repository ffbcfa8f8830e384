from copy import deepcopy

import pytest
import torch
from torch import nn

from zsl.features.int8 import ROTATION, Int8Linear, use_int8

pytestmark = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"),
    reason="this processor keeps float32",
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def errors(layer, inputs):
    """Each row's error, as a share of its length."""
    exact = layer(inputs)
    return (Int8Linear(layer)(inputs) - exact).norm(dim=-1) / exact.norm(dim=-1)


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("shape", [(1,), (50,), (2, 3, 7)])
def test_rows_of_any_length_stay_close(bias, shape):
    inputs = torch.randn(*shape, 96) * 10 ** (6 * torch.rand(*shape, 1) - 3)
    assert errors(nn.Linear(96, 200, bias), inputs).max() < 0.025


def test_a_large_input_that_counts_for_little_leaves_the_others_their_precision():
    layer, inputs = nn.Linear(768, 200), torch.randn(50, 768)
    inputs[:, 5] = 30
    layer.weight[:, 5] = 0
    assert errors(layer, inputs).mean() < 0.035  # it is 0.07 without the rotation


def test_the_largest_products_do_not_overflow():
    layer = nn.Linear(64, 8, bias=False)
    all_ones_once_rotated = (torch.ones(4, 16) @ ROTATION.T).flatten()
    layer.weight[:] = all_ones_once_rotated
    assert errors(layer, all_ones_once_rotated[None]).max() < 0.01


def test_a_row_depends_on_no_other_and_zeros_give_the_bias():
    layer = nn.Linear(32, 8)
    inputs = torch.cat([torch.zeros(1, 32), torch.randn(4, 32), 1e6 * torch.randn(1, 32)])
    before = inputs.clone()
    outputs = Int8Linear(layer)(inputs)
    assert torch.equal(inputs, before)
    assert torch.equal(outputs[0], layer.bias)
    torch.testing.assert_close(outputs[1:5], Int8Linear(layer)(inputs[1:5]))


def test_a_network_may_read_its_own_weights_or_have_any_width():
    exact = nn.Sequential(nn.Linear(10, 32), nn.TransformerEncoderLayer(32, 2, 64)).eval()
    quick = deepcopy(exact)
    use_int8(quick)
    assert (type(quick[0]), type(quick[1].linear1)) == (nn.Linear, Int8Linear)
    inputs = torch.randn(5, 1, 10)
    torch.testing.assert_close(quick(inputs), exact(inputs), atol=0.03, rtol=0)
