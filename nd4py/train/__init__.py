"""Training: updaters, schedules, initialisers, listeners and evaluations."""

from nd4py._core.publishing import publish as _publish
from nd4py.train._builtin_listeners import (
    ArraySavingListener, CheckpointListener, EarlyStopping, ExecDebuggingListener,
    ProfilingListener, ScoreListener,
)  # fmt: skip
from nd4py.train._classification import Evaluation, EvaluationBinary
from nd4py.train._config import TrainingConfig
from nd4py.train._history import History
from nd4py.train._listeners import At, Listener, ListenerResponse, Phase, StatefulListener
from nd4py.train._regression import RegressionEvaluation
from nd4py.train._schedules import (
    CosineSchedule, CycleSchedule, ExponentialSchedule, FixedSchedule, InverseSchedule, MapSchedule,
    PolySchedule, RampSchedule, Schedule, SigmoidSchedule, StepSchedule,
)  # fmt: skip
from nd4py.train._scores import ROC, EvaluationCalibration, ROCBinary, ROCMultiClass
from nd4py.train._updater import Updater
from nd4py.train._updaters import (
    AdaDelta, AdaGrad, Adam, AdaMax, AdamW, AMSGrad, Nadam, Nesterovs, NoOp, RmsProp, Sgd,
)  # fmt: skip

__all__ = _publish(globals(), "init")
