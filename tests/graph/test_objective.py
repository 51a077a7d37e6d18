"""Which variables a graph's gradients and training take for the loss."""

import pickle

import pytest

import nd4py as nd
from nd4py import train


def graph():
    sd = nd.SameDiff()
    return sd, sd.var("w", [1.0, 3.0])


def slope(sd):
    return sd.calculate_gradients({}, "w")["w"].tolist()


@pytest.mark.parametrize(
    "call",
    [
        slope,
        lambda sd: sd.calculate_gradients_and_outputs({}, "y", "w"),
        lambda sd: sd.create_grad_function(),
        lambda sd: sd.grad("w"),
        lambda sd: sd.fit({}, updater=train.Sgd(0.1)),
    ],
)
def test_a_graph_without_a_loss_is_refused(call):
    sd, w = graph()
    (w * w).sum().rename("y")
    with pytest.raises(nd.GraphError, match=r"needs a loss.*nd\.loss.*mark_as_loss"):
        call(sd)
    assert (w.get_arr().tolist(), sd.get_training_config()) == ([1, 3], None)


@pytest.mark.parametrize(
    "copy", [lambda sd: sd, nd.SameDiff.dup, lambda sd: pickle.loads(pickle.dumps(sd))]
)
def test_the_losses_of_nd_loss_serve_whatever_follows_them(copy):
    sd, w = graph()
    nd.sqrt(nd.loss.mean_squared_error([0.0, 0.0], w))
    nd.exp(w)
    assert slope(copy(sd)) == [1, 3]
    nd.loss.absolute_difference([2.0, 2.0], w, reduce=nd.LossReduce.NONE)
    assert slope(copy(sd)) == [0, 4]
    w.sum().mark_as_loss()
    assert slope(copy(sd)) == [1, 1]


def test_a_loss_under_vmap_serves():
    sd, w = graph()
    nd.vmap(nd.loss.l2)(w)
    assert slope(sd) == [1, 3]


def test_fit_sees_a_loss_that_was_added_since():
    sd, w = graph()
    nd.loss.l2(w)
    assert sd.fit({}, updater=train.Sgd(0.0)).loss_curve == [5]
    nd.loss.l2(2 * w)
    assert sd.fit({}).loss_curve == [25]


def test_a_total_that_is_not_marked_gets_a_warning():
    sd, w = graph()
    (nd.loss.l2(w).rename("main") + 0.5 * w.sum()).rename("total")
    with pytest.warns(UserWarning, match=r"sum of \['main'\], not 'total'"):
        assert slope(sd) == [1, 3]


@pytest.mark.parametrize(
    "total",
    [
        lambda w: nd.vmap(nd.loss.l2)(w).mean(),
        lambda w: nd.where([True, False], nd.vmap(nd.loss.l2)(w), 0),
    ],
)
def test_a_loss_that_is_weighted_afterwards_gets_a_warning(total):
    sd, w = graph()
    total(w).rename("total")
    with pytest.warns(UserWarning, match="not 'total'"):
        assert slope(sd) == [1, 3]


@pytest.mark.parametrize(
    "total",
    [
        lambda w: nd.cond(w[0] > 0, lambda: nd.loss.l2(w), lambda: w[0]),
        lambda w: nd.scan(lambda c, x: (c + nd.loss.l2(x), None), nd.asarray(0.0), w)[0],
        lambda w: nd.vmap(lambda x: nd.cond(x > 0, lambda: nd.loss.l2(x), lambda: x))(w).sum(),
    ],
)
def test_a_loss_in_a_branch_or_a_loop_is_not_left_out(total):
    sd, w = graph()
    found = total(w)
    nd.loss.l2(3 * w)
    with pytest.raises(nd.GraphError, match=r"inside a branch or a loop.*mark_as_loss"):
        slope(sd)
    found.mark_as_loss()
    assert slope(sd) == [1, 3]
