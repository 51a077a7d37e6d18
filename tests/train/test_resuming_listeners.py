"""Listeners with state go on, after any break, as if there had been none."""

import pickle

import pytest
from models import StopAt, dump_training_state, make_examples, make_noisy_model

import nd4py as nd
from nd4py import train

# The validation labels are the wrong ones, so that their loss soon rises.
OPTIONS = {"batch_size": 11, "validation": make_examples(7) | {"y": 1 - make_examples(7)["y"]}}


def fit(sd, *listeners, first=False, **options):
    stopper = train.EarlyStopping(3)
    listeners = [stopper, *listeners] if first else [*listeners, stopper]
    sd.fit(make_examples(), 20 - sd.epoch_count, listeners=listeners, **OPTIONS | options)
    return dump_training_state(sd), stopper.best_epoch, stopper.best_score


@pytest.fixture(scope="module")
def unbroken():
    sd = make_noisy_model()
    found = fit(sd)
    assert found[1] + 3 == sd.epoch_count < 20
    return found


@pytest.mark.filterwarnings("ignore:fit. took no step")
@pytest.mark.parametrize("first", [False, True])
def test_from_every_checkpoint(unbroken, first, tmp_path):
    saver = train.CheckpointListener(tmp_path, every_epochs=1, every_iterations=1)
    assert fit(make_noisy_model(), saver, first=first) == unbroken
    for path in saver.checkpoints():
        assert fit(nd.SameDiff.load(path)) == unbroken


@pytest.mark.parametrize("hook", ["epoch_start", "iteration_start", "validation_done", "epoch_end"])
@pytest.mark.parametrize("phase", [train.Phase.TRAINING, train.Phase.TRAINING_VALIDATION])
@pytest.mark.parametrize("epoch", [1, 3])
def test_after_ctrl_c(unbroken, hook, phase, epoch):
    def interrupt(self, sd, at, *_):
        if sd.epoch_count == epoch and (hook != "iteration_start" or at.phase is phase):
            raise KeyboardInterrupt

    sd = make_noisy_model()
    with pytest.raises(KeyboardInterrupt):
        fit(sd, type("Interrupt", (train.Listener,), {hook: interrupt})())
    assert fit(pickle.loads(pickle.dumps(sd))) == unbroken


def test_after_another_listener_s_stop_which_leaves_the_best_variables(unbroken):
    sd, best = make_noisy_model(), make_noisy_model()
    best.fit(make_examples(), unbroken[1], **OPTIONS)
    fit(sd, StopAt(2 * unbroken[1] + 3))
    assert nd.array_equal(sd.get_variable("w").get_arr(), best.get_variable("w").get_arr())
    assert fit(pickle.loads(pickle.dumps(sd))) == unbroken
    sd.get_variable("w").set_array(nd.zeros((3, 8)))
    seen = []

    class First(train.Listener):
        def epoch_start(self, sd, at):
            seen.append(sd.get_variable("w").get_arr().any().item())

    fit(sd, First())
    assert not seen[0]


@pytest.mark.parametrize("options", [{"resume": False}, {"validation": make_examples(9)}])
def test_another_run_starts_anew(unbroken, options):
    sd = make_noisy_model()
    fit(sd, StopAt(2 * unbroken[1] + 3))
    assert fit(sd, **options)[1] > unbroken[1]


def test_a_finished_run_leaves_no_state():
    sd = make_noisy_model()
    fit(sd)
    assert "listeners" not in sd._training_state


class Losses(train.StatefulListener):
    def __init__(self):
        self.losses = []

    def iteration_done(self, sd, at, batch, loss):
        self.losses.append(loss)

    def get_resume_state(self, sd):
        return self.losses

    def set_resume_state(self, sd, state):
        self.losses = state


def test_a_listener_of_ones_own(tmp_path):
    whole, resumed = Losses(), Losses()
    saver = train.CheckpointListener(tmp_path, every_iterations=3)
    make_noisy_model().fit(make_examples(), 2, batch_size=5, listeners=[saver, whole])
    nd.SameDiff.load(saver.checkpoints()[0]).fit(
        make_examples(), 2, batch_size=5, listeners=resumed
    )
    assert resumed.losses == whole.losses
    whole.losses = [{1, 2}]
    with pytest.raises(TypeError, match=r"get_resume_state: must return .* got \{1, 2\}"):
        make_noisy_model().fit(make_examples(), listeners=whole)


def test_saved_arrays_of_an_earlier_run_stay(tmp_path):
    for _ in range(2):
        make_noisy_model().fit(make_examples(), listeners=train.ArraySavingListener(tmp_path))
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["arrays-000001", "arrays-000002"]


@pytest.mark.parametrize("damage", [{"state": 1}, {"state": {"waited": "1"}}, {"undo": {"w": 1}}])
def test_a_damaged_state_is_a_format_error(damage):
    sd = make_noisy_model()
    fit(sd, StopAt(3))
    sd._training_state["listeners"]["entries"]["EarlyStopping 1"] |= damage
    with pytest.raises(nd.FormatError, match="training state is damaged"):
        fit(sd)
