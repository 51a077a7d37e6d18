"""Training that stops, for whatever reason, goes on as if it had not."""

import sys

import pytest
from models import StopAt, dump_training_state, make_batches, make_examples, make_noisy_model
from support import ROOT, run_python

import nd4py as nd
from nd4py import train
from nd4py._graph.feeds import list_stored

RESUME = """
import pathlib, sys
sys.path.insert(0, {tests!r})
import nd4py as nd
from models import *
for path in sorted(pathlib.Path({folder!r}).iterdir()):
    sd = nd.SameDiff.load(path)
    history = sd.fit(epochs=3 - sd.epoch_count, **{arguments})
    print(dump_training_state(sd), history.loss_curve[-1:] or [{last!r}])
"""


@pytest.mark.parametrize(
    "arguments",
    [
        "dict(data=make_examples(), batch_size=5, validation=make_examples(7))",
        "dict(data=lambda: iter(make_batches()))",
    ],
)
def test_every_checkpoint_resumes_to_the_same_bits_in_a_new_process(arguments, tmp_path):
    unbroken, saved, stopped = make_noisy_model(), make_noisy_model(), make_noisy_model()
    last = unbroken.fit(epochs=3, **eval(arguments)).loss_curve[-1]
    saver = train.CheckpointListener(tmp_path, every_epochs=1, every_iterations=1)
    saved.fit(epochs=3, listeners=saver, **eval(arguments))
    assert stopped.fit(epochs=3, listeners=StopAt(7), **eval(arguments)).stopped
    stopped.save(tmp_path / "stopped.ndg", save_updater_state=True)
    code = RESUME.format(
        tests=str(ROOT / "tests/harness"), folder=str(tmp_path), arguments=arguments, last=last
    )
    process = run_python(code, ND4PY_NUM_THREADS="3")
    assert process.stdout.splitlines() == [f"{dump_training_state(unbroken)} {[last]}"] * 19, (
        process.stderr
    )


def test_an_iterator_that_was_stopped_in_loses_no_batch():
    unbroken, sd, rest = make_noisy_model(), make_noisy_model(), iter(make_batches())
    unbroken.fit(make_batches())
    sd.fit(rest, listeners=StopAt(2))
    sd.fit(rest)
    assert dump_training_state(sd) == dump_training_state(unbroken)


@pytest.mark.parametrize(
    ("count", "resume", "steps"), [(22, True, 5), (22, False, 7), (9, True, 4)]
)
def test_other_data_begin_a_new_epoch(count, resume, steps):
    sd = make_noisy_model()
    sd.fit(make_examples(), batch_size=5, listeners=StopAt(2))
    sd.fit(make_examples(count), batch_size=5, resume=resume)
    assert (sd.iteration_count, sd.epoch_count) == (steps, 1)


@pytest.mark.filterwarnings("ignore:fit. took no step")
def test_ctrl_c_at_any_line_of_the_loop():
    def interrupt(frame, event, argument):
        nonlocal left
        if not frame.f_code.co_filename.endswith("_trainer.py"):
            return None
        left -= event == "line"
        if not left:
            raise KeyboardInterrupt
        return interrupt

    sd, data = make_noisy_model(), make_examples(6)
    start = (
        sd._training_state,
        sd.rng.state,
        {x.name: x.get_arr().copy() for x in list_stored(sd)},
    )
    sd.fit(data, 2, batch_size=3)
    want, tracer = dump_training_state(sd), sys.gettrace()
    for line in range(1, 1000):
        sd._training_state, sd.rng.state, left = *start[:2], line
        sd.load_weights(start[2])
        sys.settrace(interrupt)
        try:
            sd.fit(data, 2, batch_size=3)
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(tracer)
        sd.fit(data, 2 - sd.epoch_count, batch_size=3)
        assert dump_training_state(sd) == want, line
    assert 100 < line < 999


@pytest.mark.parametrize(
    "damage",
    [
        {"iteration": -1},
        {"epoch": "1"},
        {"position": {"seed": 1}},
        {"variables": []},
        {"variables": {"w": {"mean": nd.zeros(1)}}},
        {"config": {"type": "TrainingConfig", "updater": {"type": "Lion"}}},
        {"config": {"type": "TrainingConfig", "updater": {"type": "Adam", "beta1": 7}}},
        {"config": {"type": "Sgd", "updater": 1}},
    ],
    ids=str,
)
def test_a_damaged_state_is_a_format_error(damage, tmp_path):
    sd = make_noisy_model()
    sd._training_state |= damage
    sd.save(tmp_path / "model.ndg", save_updater_state=True)
    with pytest.raises(nd.FormatError, match=r"training (state|config) is damaged"):
        nd.SameDiff.load(tmp_path / "model.ndg").fit(make_examples())


def test_ones_own_schedule_is_given_again_after_loading(tmp_path):
    class Own(train.Schedule):
        def value_at(self, iteration, epoch=0):
            return 0.1 / (1 + iteration)

    sd = make_noisy_model()
    sd.fit(make_examples(), updater=train.Adam(Own()))
    sd.save(tmp_path / "model.ndg", save_updater_state=True)
    loaded = nd.SameDiff.load(tmp_path / "model.ndg")
    with pytest.raises(nd.GraphError, match="fit: needs an updater"):
        loaded.fit(make_examples())
    loaded.fit(make_examples(), updater=train.Adam(Own()))
    sd.fit(make_examples())
    assert dump_training_state(loaded) == dump_training_state(sd)
