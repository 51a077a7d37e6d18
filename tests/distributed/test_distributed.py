"""`nd.distributed` on a cluster of two worker processes, against the single process."""

import os
import signal
import threading
import time

import numpy as np
import pytest
from fuzzing import SANITIZED
from support import ROOT, assert_same, run_python

import nd4py as nd
from nd4py._graph.feeds import list_stored
from nd4py.distributed._cluster import start_local_client

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
psutil = pytest.importorskip("psutil")
pytest.importorskip("distributed")

LIMIT = 400_000_000  # bytes for each worker


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT))
        folder = tmp_path_factory.mktemp("workers")
        with start_local_client(
            2, memory_limit=0 if SANITIZED else LIMIT, local_directory=str(folder)
        ) as client:
            guard = threading.Timer(300, client.close)  # a stalled cluster must fail, not hang
            guard.start()
            yield client
            guard.cancel()


def worker_ids(client):
    client.wait_for_workers(2)
    return list(client.run(os.getpid).values())


def assert_all_same(got, want):
    for x, y in zip(dask.compute(*got), want, strict=True):
        assert type(x) is nd.NDArray
        assert_same(x, np.asarray(y))


def test_the_cluster_listens_only_on_this_machine_and_shares_the_cores(client):
    mine = {x.laddr for x in psutil.Process().net_connections()}
    theirs = {x.laddr for pid in worker_ids(client) for x in psutil.Process(pid).net_connections()}
    assert {address.ip for address in mine | theirs} == {"127.0.0.1"}
    assert set(client.run(nd.get_num_threads).values()) == {max(1, nd.get_num_threads() // 2)}


def test_chunks_that_workers_exchange_stay_ours(client, rng):
    x = nd.asarray(rng.integers(9, size=(30, 20)))
    chunked = da.from_array(x, (7, 9))
    assert_all_same(
        [chunked.rechunk((30, 3)) @ chunked.T, chunked.argmax(0)], [x @ x.T, x.argmax(0)]
    )


@pytest.mark.parametrize(
    ("shape", "chunks", "axis"),
    [
        ((100,), 3, None),
        ((9, 4), (2, 3), None),
        ((40, 2), (7, 1), 0),
        ((2, 1, 30), 4, -1),
        ((5,), ((2, 0, 3),), None),
        ((0,), 1, None),
        ((), (), None),
    ],
)
def test_unique_with_counts(client, rng, shape, chunks, axis):
    x = rng.choice([0.0, -0.0, 1, 2, 3, 4, np.nan], shape)
    got = nd.distributed.unique_with_counts(da.from_array(x, chunks), axis, client=client)
    assert_all_same(got, nd.unique_with_counts(x, axis))


@pytest.mark.parametrize("rank", [1, 2])
def test_dynamic_partition(client, rng, rank):
    data, ids = rng.normal(size=(11, 3, 2)), rng.integers(3, size=(11, 3)[:rank])
    got = nd.distributed.dynamic_partition(da.from_array(data, (4, 2, 1)), da.from_array(ids, 3), 4)
    assert_all_same(got, nd.dynamic_partition(data, ids, 4))


def test_bad_arguments(client):
    x = da.arange(6, chunks=2)
    with pytest.raises(nd.ShapeError, match="partitions must have 6 rows, got 2"):
        nd.distributed.dynamic_partition(x, [0, 1], 2)
    with pytest.raises(nd.ShapeError, match="compute_chunk_sizes"):
        nd.distributed.dynamic_partition(x[x > 1], x, 2)
    with pytest.raises(IndexError, match=r"dynamic_partition.* the chunk that starts at row [24]"):
        nd.distributed.dynamic_partition(x, x, 2)[0].compute()
    with pytest.raises(TypeError, match="client must be"):
        nd.distributed.unique_with_counts(x, client="cluster")
    with pytest.raises(nd.DataTypeError, match="x must hold numbers, got <U1"):
        nd.distributed.unique_with_counts(da.from_array(np.array(["a"])))
    for options, message in [
        ({}, "need a batch_size"),
        ({"batch_size": 2, "shuffle": True}, "shuffle must be False"),
        ({"batchsize": 2}, r"the options are .* got \['batchsize'\]"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            nd.distributed.fit(network(), {"x": x}, **options)


@pytest.mark.slow
def test_workers_share_the_cores_although_they_import_the_script(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import nd4py as nd, distributed\n"
        "if __name__ == '__main__':\n"
        "    nd.set_num_threads(2)\n"
        "    nd.distributed.unique_with_counts([1])[0].compute()\n"
        "    print(*distributed.get_client().run(nd.get_num_threads).values())\n"
    )
    code = f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
    assert run_python(code, ND4PY_NUM_THREADS="3").stdout.split() == ["1", "1"]


def network(loss=None, middle=nd.tanh):
    sd, rng = nd.SameDiff(seed=1), np.random.default_rng(1)
    x, y = sd.placeholder("x", nd.float64, (None, 4)), sd.placeholder("y", nd.float64, (None, 2))
    w = sd.var("w", rng.normal(size=(4, 8)))
    p = (
        middle(x @ w).rename("h") @ sd.var("v", nd.zeros((8, 2))) + sd.var("b", nd.ones(2))
    ).rename("p")
    sd.set_loss_variables((loss or LOSSES["mean"])(y, p, w))
    return sd


def examples(count=23):
    rng = np.random.default_rng(2)
    return {"x": rng.normal(size=(count, 4)), "y": rng.normal(size=(count, 2))}


LOSSES = {
    "mean": lambda y, p, _: nd.loss.mean_squared_error(y, p),
    "sum and penalty": lambda y, p, w: nd.square(y - p).sum() + nd.square(w).sum(),
    "masked": lambda y, p, _: nd.loss.huber(y, p, nd.where(y > 0, 2.0, 0.0)),
    "pairs": lambda y, p, _: nd.logsumexp(p @ y.T, 1).mean(),
    "by count": lambda y, p, _: (nd.square(y - p) / nd.size(y)).sum(),
}


def assert_trains_alike(make, data, remote_data=None, remote_listeners=(), **options):
    here, there = make(), make()
    options = {"updater": nd.train.Nesterovs(0.01), "batch_size": 11, "epochs": 2} | options
    want = here.fit(data, **options)
    got = nd.distributed.fit(there, remote_data or data, listeners=remote_listeners, **options)
    np.testing.assert_allclose(got.loss_curve, want.loss_curve, rtol=1e-12)
    np.testing.assert_allclose(got.validation_loss_curve, want.validation_loss_curve, rtol=1e-12)
    assert there.iteration_count == here.iteration_count
    for x in list_stored(here):
        np.testing.assert_allclose(there.get_variable(x.name).get_arr(), x.get_arr(), rtol=1e-10)


@pytest.mark.filterwarnings("error:fit")
@pytest.mark.parametrize("loss", LOSSES)
def test_fit_takes_the_same_steps_for_any_loss(client, loss):
    """The batches have 11, 11 and 1 examples."""
    assert_trains_alike(lambda: network(LOSSES[loss]), examples(), validation=examples(5))


MIXING = {
    "centred": lambda h: h - h.mean(0),
    "softmax": lambda h: nd.nn.softmax(h, axis=0),
    "running": lambda h: nd.cumsum(h, 0),
    "rolled": lambda h: nd.roll(h, 1, 0),
    "seldom": lambda h: nd.where((h > 1e9).any(), h, -h),
    "numbered": lambda h: h + nd.arange(nd.size(h, 0))[:, None],
    "filled": lambda h: nd.where(h > 1e9, nd.roll(h, 1, 0), h),
}


@pytest.mark.parametrize("middle", MIXING)
def test_ops_that_mix_examples_train_right_and_are_refused_for_inference(client, middle):
    data = {name: x[[0] * 12 + [*range(11)]] for name, x in examples().items()}  # dull at first
    assert_trains_alike(lambda: network(middle=MIXING[middle]), data, epochs=1, shuffle=False)
    with pytest.raises(nd.GraphError, match=r"made of that example alone, got \['p'\]"):
        nd.distributed.output(network(middle=MIXING[middle]), data, "p")


def test_a_warning_says_when_the_workers_have_little_to_do(client):
    def make():
        sd = nd.SameDiff(seed=0)
        x = sd.placeholder("x", nd.float64, (None, 4))
        sd.set_loss_variables(nd.square((x - x.mean(0)) * sd.var("w", nd.ones(4))).mean())
        return sd

    with pytest.warns(UserWarning, match="mixes examples"):
        assert_trains_alike(make, {"x": examples()["x"]})


@pytest.mark.filterwarnings("error:fit")
def test_dropout_has_one_mask_for_both_passes_and_another_on_each_worker(client):
    sd, masks = nd.SameDiff(seed=0), []
    x = sd.placeholder("x", nd.float64, (None, 64))
    kept = nd.nn.dropout(x * sd.var("w", nd.ones(64)), 0.5, training=sd.training).rename("kept")
    sd.set_loss_variables(kept.sum())

    class Masks(nd.train.Listener):
        def required_variables(self, sd):
            return ["kept"]

        def activation_available(self, sd, at, name, value):
            masks.append(value)

    nd.distributed.fit(sd, {"x": nd.ones((2, 64))}, updater=nd.train.Sgd(1.0), listeners=Masks())
    (mask,) = masks
    assert (mask[0] != mask[1]).any()
    assert sd.get_variable("w").get_arr().tolist() == (1 - mask.sum(0)).tolist()


def test_fit_reads_chunked_data_in_order(client):
    chunked = {"x": da.from_array(examples()["x"], (5, 3)), "y": examples()["y"]}
    assert_trains_alike(network, examples(), chunked, shuffle=False)


def test_output(client):
    sd, data = network(), examples()
    sd.fit(data, updater=nd.train.Sgd(0.1))
    got = nd.distributed.output(sd, {"x": da.from_array(data["x"], (5, 3))}, "h", "p")
    for name, want in sd.output(data, "h", "p").items():
        assert got[name].chunks[0] == (5, 5, 5, 5, 3)
        np.testing.assert_allclose(got[name].compute(), want, rtol=1e-13)


def test_a_loop_s_counter_mixes_no_examples(client):
    def repeated(h):
        count, h = nd.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, nd.tanh(s[1])), (0, h))
        return h / count

    sd, data = network(middle=repeated), examples()
    got = nd.distributed.output(sd, data, "h")["h"].compute()
    np.testing.assert_allclose(got, sd.output(data, "h")["h"], rtol=1e-13)
    assert_trains_alike(lambda: network(middle=repeated), data, epochs=1)


def power_op(exponent, held=None):
    class Power(nd.DynamicCustomOp, name="tests.power", replace=True):
        @staticmethod
        def infer(x):
            return x.dtype, x.shape

        @staticmethod
        def compute(x):
            return x**exponent if held is None else held

        @staticmethod
        def gradient(grad, out, x):
            return grad * exponent * Power.function(x) / x

    nd.distributed.declare_row_wise(Power.function)
    return Power.function


def test_users_ops_and_compiled_functions_travel_or_say_why_not(client):
    x = da.from_array(nd.arange(1.0, 5.0), 2)
    for exponent in (2, 3):  # the second takes the place of the first on the workers
        power = power_op(exponent)
        for function in (power, nd.jit(power)):
            assert x.map_blocks(function).compute().tolist() == [n**exponent for n in (1, 2, 3, 4)]
        assert_trains_alike(lambda f=power: network(middle=f), examples(4), epochs=2)
    sd = network(middle=power_op(2, threading.Lock()))
    with pytest.raises(nd.GraphError, match=r"cannot send the op 'tests\.power'"):
        nd.distributed._parts.SerializedGraph.from_graph("fit", sd)


def test_fit_survives_a_killed_worker(client):
    victim = worker_ids(client)[0]

    class Killer(nd.train.Listener):
        def iteration_start(self, sd, at, batch):
            if at.iteration == 2:
                threading.Timer(0.01, os.kill, (victim, signal.SIGKILL)).start()

    assert_trains_alike(network, examples(), remote_listeners=Killer())
    assert victim not in worker_ids(client)


def test_arrays_and_inference_survive_a_killed_worker(client, rng):
    def slowly(chunk):
        time.sleep(0.05)
        return chunk

    victim, x, sd = worker_ids(client)[0], rng.integers(30, size=(240, 4)), network()
    chunked = da.from_array(x, (10, 4)).map_blocks(slowly, meta=x[:0])
    got = [
        nd.distributed.output(sd, {"x": chunked}, "h")["h"],
        *nd.distributed.unique_with_counts(chunked),
        *nd.distributed.dynamic_partition(chunked, chunked % 2, 2),
    ]
    while not any(client.has_what().values()):
        time.sleep(0.01)
    os.kill(victim, signal.SIGKILL)
    np.testing.assert_allclose(got[0].compute(), sd.output({"x": x}, "h")["h"], rtol=1e-13)
    assert_all_same(got[1:], [*nd.unique_with_counts(x), *nd.dynamic_partition(x, x % 2, 2)])
    assert victim not in worker_ids(client)


def test_an_input_larger_than_a_worker_s_memory(client):
    def rows(block_id=None):
        return nd.tile(nd.arange(1000) ** 2 % 1009 + block_id[0], 1000).reshape(-1, 4)

    before, count = worker_ids(client), 56
    x = da.map_blocks(rows, chunks=((250_000,) * count, (4,)), meta=nd.zeros((0, 0), nd.int64))
    assert x.nbytes > LIMIT
    whole = nd.concat([rows((place,)) for place in range(count)])
    values, index, counts = nd.distributed.unique_with_counts(x)
    want = nd.unique_with_counts(whole)
    assert_all_same([values, index[::999], counts], [want[0], want[1][::999], want[2]])
    del index, want
    parts = nd.distributed.dynamic_partition(x, x[:, 0] % 2, 2)
    want = nd.dynamic_partition(whole, whole[:, 0] % 2, 2)
    assert_all_same([part.sum(0) for part in parts], [part.sum(0) for part in want])
    del parts, want
    sd = nd.SameDiff()
    sd.placeholder("x", nd.int64, (None, 4)).max(1).rename("y")
    assert_all_same([nd.distributed.output(sd, {"x": x})["y"][::99]], [whole.max(1)[::99]])

    def regression():
        sd = nd.SameDiff()
        rows = sd.placeholder("x", nd.int64, (None, 4)) / 1000
        sd.set_loss_variables(nd.square(rows @ sd.var("w", nd.ones(4))).mean())
        return sd

    assert_trains_alike(
        regression, {"x": whole}, {"x": x}, epochs=1, batch_size=500_000, shuffle=False
    )
    assert sorted(worker_ids(client)) == sorted(before)


def test_a_worker_that_has_made_our_arrays_watches_its_memory(client):
    for worker in client.nthreads():
        client.submit(nd.zeros, 3, workers=[worker], pure=False).result()
    found = client.run(lambda dask_worker: "nd4py-memory" in dask_worker.periodic_callbacks)
    assert list(found.values()) == [True, True]


def test_batches_of_other_lengths_of_sequence_train_alike(client):
    def make():
        sd = nd.SameDiff()
        x = sd.placeholder("x", nd.float64, (None, None))
        sd.set_loss_variables(nd.tanh(x.reshape(-1) * sd.var("w", 0.5)).reshape(nd.size(x, 0), -1))
        return sd

    data = [{"x": examples(count)["x"][:, :width]} for count, width in [(3, 2), (5, 4), (2, 2)]]
    assert_trains_alike(make, data, batch_size=None)


def test_a_script_runs_on_the_workers(client):
    @nd.script
    def running_max(block):
        block = block.copy()
        for i in range(1, len(block)):
            block[i] = max(block[i], block[i - 1])
        return block

    blocks = da.from_array(np.array([1, 3, 2, 5, 4, 0]), chunks=3)
    assert client.compute(blocks.map_blocks(running_max, dtype=int)).result().tolist() == [
        1,
        3,
        3,
        5,
        5,
        5,
    ]
