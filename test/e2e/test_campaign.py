"""A slice of `./dev campaign`, and a check that it would find and cut down a fault."""

import pytest
import torch

import campaign
from graph import Graph, expression, randn
from layers import call


@pytest.mark.parametrize("seed", range(4))
def test_variants_agree(seed):
    variants = campaign.choose_variants(seed, hls_every=2)
    graph = campaign.write_model(seed, variants)
    assert campaign.find_faults(graph, variants) == {}, graph.text


def test_a_wrong_layer_is_found_and_what_follows_it_is_dropped():
    torch.manual_seed(0)
    wrong = expression("relu({0})", torch.abs, randn(2, 9))
    graph = Graph([call("tanh", randn(3, 4)), call("linear", wrong, 5)])
    assert campaign.reduce(graph, lambda each: campaign.find_faults(each, [])).outputs == [wrong]
