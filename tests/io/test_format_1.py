"""What format 1 stored opens, whole. The files in `stored` are never written again."""

import numpy as np
from models import define_double
from support import STORED

import nd4py as nd

DATA = {"images": np.sin(np.arange(6 * 32.0)).reshape(6, 2, 4, 4), "labels": np.arange(6) % 3}


def half_trained(double):
    """The graph that format_1.ndg holds."""
    sd, init = nd.SameDiff(seed=7), nd.train.init.xavier_normal
    x = sd.placeholder("images", nd.float32, (None, 2, 4, 4))
    labels = sd.placeholder("labels", nd.int64, (None,))
    x = nd.nn.conv2d(x, sd.var("filters", init, nd.float32, (3, 2, 3, 3)), padding=1)
    x = nd.nn.max_pool2d(nd.nn.gelu(x), 2).reshape(-1, 12)
    x = nd.nn.dropout(nd.nn.layer_norm(double(x), (12,)), 0.25)
    mean = sd.var("mean", nd.zeros(12, nd.float32), trainable=False)
    sd.add_update(mean, 0.9 * mean + 0.1 * x.mean(axis=0))
    x = nd.scan(lambda carry, row: (carry / 2 + row, carry + row), mean, x)[1]
    x = nd.while_loop(lambda x: abs(x).max() > 1, lambda x: x / 2, x)
    x = nd.vmap(lambda row: nd.cond(row[0] > 0, nd.sin, nd.tanh, row))(x)
    logits = (x @ sd.var("weights", init, nd.float32, (12, 3))).rename("logits")
    nd.loss.sparse_softmax_cross_entropy(labels, logits).rename("loss").mark_as_loss()
    rate = nd.train.ExponentialSchedule(0.05, 0.8, per="epoch")
    sd.set_training_config(nd.train.AdamW(rate, clip_global_norm=1))
    sd.fit(DATA, batch_size=4, epochs=2)
    return sd


def test_the_stored_graph_predicts_and_trains_on():
    fresh, stored = half_trained(define_double()), nd.SameDiff.load(STORED / "format_1.ndg")
    assert (stored.iteration_count, stored.epoch_count) == (4, 2)
    assert stored.rng.state == fresh.rng.state
    for _ in range(2):
        got, want = (sd.output(DATA, "logits")["logits"] for sd in (stored, fresh))
        np.testing.assert_allclose(got, want, atol=1e-5)
        got, want = (sd.fit(DATA, batch_size=4).loss_curve for sd in (stored, fresh))
        np.testing.assert_allclose(got, want, rtol=1e-5)
