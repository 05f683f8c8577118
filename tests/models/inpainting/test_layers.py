"""The special layers, against small cases worked from the papers' equations."""

import math

import pytest
import torch

from models.inpainting.efif.coherent import coherent_attention
from models.inpainting.efif.knowledge import Fact, retrieve
from models.inpainting.efif.memory import EpisodicMemory
from models.inpainting.generator import cosines
from models.inpainting.llnet import Attention
from models.inpainting.residual import PartialConv
from models.inpainting.shift import shift


def test_attention_is_an_asymmetric_bell_within_its_limits():
    attention = Attention(3, 1, 0.7, (1.5, 2, 0.5, 9))  # the last is kept to 2
    expected = [1.5 * math.exp(-0.5 * 4), 1.5, 1 + 0.5 * math.exp(-2)]
    assert attention.activation(torch.tensor([0.0, 2, 3])).tolist() == pytest.approx(expected)


def test_the_mask_update_is_a_power_with_a_finite_slope_at_zero():
    attention = Attention(1, 1, 0.7, (1.1, 2, 1, 1))
    torch.nn.init.ones_(attention.conv.weight)
    mask = attention(torch.tensor([1.0, 0, -1]).view(3, 1, 1, 1).expand(-1, -1, 2, 2))[1]
    assert mask.flatten().tolist() == pytest.approx([4**0.7, 0, 0])
    mask.sum().backward()
    assert attention.conv.weight.grad.isfinite().all()


def test_shift_copies_the_most_similar_known_cell_at_both_levels():
    encoded = torch.tensor([[5.0, 0], [0, 1], [1, 1], [0.1, 3]]).T.reshape(1, 2, 2, 2)
    decoded = torch.tensor([0.1, 3]).view(1, 2, 1, 1).expand(1, 2, 2, 2)
    known = torch.tensor([[True, True, True, False]])
    sources = cosines(decoded, encoded, known).argmax(2)
    assert shift(encoded, sources, known).flatten(2)[0].T.tolist() == [[0, 0], [0, 0], [0, 0], [0, 1]]
    finer = shift(torch.arange(16.0).view(1, 1, 4, 4), sources, known)[0, 0]
    assert finer[2:, 2:].tolist() == [[2, 3], [6, 7]] and finer.sum() == 18


def test_coherent_attention_blends_the_best_match_with_the_result_before():
    features = torch.tensor([[1.0, 0], [4, 3], [3, 4], [0, 1]]).T.reshape(1, 2, 1, 4)
    result = coherent_attention(features, torch.tensor([[True, False, False, True]]))[0, :, 0].T
    # The first takes its match. The second has cosines of 0.6 with that result, and 0.8 with its own match.
    assert result.flatten().tolist() == pytest.approx([1, 0, 1, 0, 0.6 / 1.4, 0.8 / 1.4, 0, 1])


def test_partial_convolution_rescales_and_updates_the_mask():
    layer = PartialConv(1, 1)
    torch.nn.init.ones_(layer.conv.weight)
    torch.nn.init.constant_(layer.bias, 0.5)
    values, valid = layer(torch.tensor([[[[2.0, 4, 99, 99, 99]]]]), torch.tensor([[[[1.0, 1, 0, 0, 0]]]]))
    assert values.flatten().tolist() == pytest.approx([6 * 9 / 2 + 0.5] * 2 + [4 * 9 + 0.5, 0, 0])
    assert valid.flatten().tolist() == [1, 1, 1, 0, 0]


def test_the_memory_gate_mixes_the_gru_with_the_state_before():
    memory, facts = EpisodicMemory([Fact(measure="tone", between=(0, 1), says="pale")], 4, 3), torch.randn(3, 3)
    first = memory.cell(facts[:1], torch.zeros(1, 3))
    expected = 0.25 * memory.cell(facts[2:], first) + 0.75 * first
    assert torch.allclose(memory.episode(facts, torch.tensor([[1, 0, 0.25]])), expected)


def test_facts_are_retrieved_by_what_is_measured():
    ranges = [("tone", 0, 0.3), ("tone", 0.3, 1), ("lean", 0.04, 9), ("lean", -9, -0.04)]
    facts = [Fact(measure=measure, between=between, says="so") for measure, *between in ranges]
    rows, columns = torch.meshgrid(torch.arange(64), torch.arange(64), indexing="ij")
    leaning_right = torch.sin(0.4 * (columns - rows / 5)).expand(1, 3, 64, 64)
    found = retrieve(facts, leaning_right, torch.ones(1, 1, 64, 64), torch.full((1, 3, 1, 1), 0.2))
    assert found.tolist() == [[True, False, True, False]]
