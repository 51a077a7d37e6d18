"""Models that several tests share."""

import numpy as np

import nd4py as nd


def make_noisy_model():
    """Return a model with all that training must keep: dropout, running statistics, a schedule."""
    sd = nd.SameDiff(seed=1)
    x, y = sd.placeholder("x", nd.float32, (None, 3)), sd.placeholder("y", nd.int64, (None,))
    hidden = nd.tanh(x @ sd.var("w", nd.train.init.xavier_normal, nd.float32, (3, 8)))
    mean = sd.var("mean", nd.zeros(8, nd.float32), trainable=False)
    sd.add_update(mean, 0.9 * mean + 0.1 * hidden.mean(axis=0))
    hidden = nd.nn.dropout(hidden - mean, 0.25, training=sd.training)
    logits = (hidden @ sd.var("v", nd.train.init.he_uniform, nd.bfloat16, (8, 2))).rename("logits")
    nd.loss.sparse_softmax_cross_entropy(y, logits).rename("loss").mark_as_loss()
    rate = nd.train.RampSchedule(nd.train.ExponentialSchedule(0.05, 0.8, per="epoch"), 6)
    sd.set_training_config(nd.train.AdamW(rate, clip_global_norm=1))
    return sd


def make_examples(count=22):
    x = np.random.default_rng(count).normal(size=(count, 3))
    return {"x": x, "y": (x[:, 0] > 0).astype(int)}


def make_batches(size=5):
    return [
        {k: v[start : start + size] for k, v in make_examples().items()}
        for start in range(0, 22, size)
    ]


def dump_training_state(sd):
    """Return all that decides how the training goes on. Floats print exactly."""
    state = sd._training_state
    slots = {(k, name): x.tolist() for k, v in state["variables"].items() for name, x in v.items()}
    weights = {name: sd.get_variable(name).get_arr().tolist() for name in ("w", "v", "mean")}
    position = sorted((state["position"] or {}).items())
    return repr(
        (weights, sorted(slots.items()), sd.iteration_count, sd.epoch_count, position, sd.rng.state)
    )


class StopAt(nd.train.Listener):
    def __init__(self, iteration):
        self.iteration = iteration

    def iteration_done(self, sd, at, batch, loss):
        return nd.train.ListenerResponse.STOP if sd.iteration_count == self.iteration else None


def define_double():
    """Register the user op that the stored graph names."""

    class Double(nd.DynamicCustomOp, name="stored.double", replace=True):
        infer = staticmethod(lambda x: (x.dtype, x.shape))
        compute = staticmethod(lambda x: 2 * x)
        gradient = staticmethod(lambda grad, out, x: 2 * grad)

    return Double.function
