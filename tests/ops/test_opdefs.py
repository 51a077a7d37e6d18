"""What a new op's signature gives it."""

from __future__ import annotations

import inspect
from typing import Literal

import pytest

import nd4py as nd
from nd4py._ops.composite import composite
from nd4py._prims.opdef import OP_REGISTRY, Array, ArrayLike, Ints


@pytest.fixture
def trial():
    @composite()
    def trial(
        x: ArrayLike,
        stride: Ints = 1,
        padding: Ints | None = None,
        side: Literal["left", "right"] = "left",
        text: str = "ij",
    ) -> tuple[Array, Array]:
        return x * sum(stride), x + len(text) + (side == "right") + sum(padding or ())

    yield trial
    del OP_REGISTRY["trial"]


@pytest.mark.parametrize("padding", [None, (), (1, 4)])
def test_every_kind_of_setting_survives_the_argument_lists(trial, padding):
    settings = {"stride": (2, 3), "padding": padding, "side": "right", "text": "a,é"}
    built = nd.DynamicCustomOp.builder("trial").add_inputs([1.0]).build()
    built.set_properties_for_function(settings)
    assert built.properties_for_function() == settings
    assert built.get_num_outputs() == 2
    want = [[5.0], [5.0 + sum(padding or ())]]
    assert [x.tolist() for x in nd.execute(built)] == want
    assert [x.tolist() for x in trial([1.0], **settings)] == want


def test_an_unknown_annotation_is_refused():
    def trial(x: ArrayLike, table: dict) -> Array:
        return x

    with pytest.raises(TypeError, match=r"trial: table must be annotated as .* got .*dict"):
        composite()(trial)
    assert "trial" not in OP_REGISTRY


def test_settings_are_attributes_of_op_classes():
    huber = nd.ops.HuberLoss([3.0], 1.0, [0.0])
    huber.delta = 2.0
    assert (huber.delta, nd.execute(huber)[0].item()) == (2.0, 4.0)
    unique = nd.ops.UniqueWithCounts([[1, 1], [2, 2]], axis=0)
    unique.axis += 1
    assert nd.execute(unique)[0].tolist() == [[1], [2]]
    grid = nd.ops.MeshGrid([[1, 2, 3], [4]])
    grid.cartesian = False
    assert nd.execute(grid)[0].shape == (3, 1)
    numbers = nd.ops.Range(0, 4)
    numbers.step = 2
    assert nd.execute(numbers)[0].tolist() == [0, 2]
    with pytest.raises(ValueError, match="its bounds are inputs"):
        nd.ops.Range(nd.asarray(0), nd.asarray(4)).step = 2


def test_op_classes_show_their_parameters():
    names = list(inspect.signature(nd.ops.HuberLossBp).parameters)
    assert names == ["predictions", "weights", "labels", "reduce", "delta", "sd"]


def test_errors_name_the_argument():
    with pytest.raises(nd.DataTypeError, match="in the argument weights"):
        nd.loss.huber([1.0], [1.0], nd.LossReduce.SUM)
    with pytest.raises(nd.GraphError, match="sum: axis must be known while the graph is built"):
        nd.jit(lambda x, axis: x.sum(axis=axis))(nd.ones(1), 0)
    with pytest.raises(nd.GraphError, match="huber: delta must be known"):
        nd.jit(lambda x, delta: nd.loss.huber(x, x, delta=delta))(nd.ones(1), 1.0)
    with pytest.raises(ValueError, match=r"t arguments, got 0 \(they are delta\)"):
        nd.DynamicCustomOp.builder("huber_loss").add_inputs(1, 1, 1).add_integer_arguments(
            1
        ).build()
