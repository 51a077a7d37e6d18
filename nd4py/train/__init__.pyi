# `make generate` writes this file from the source's annotations.
# mypy: disable-error-code="overload-overlap, overload-cannot-match"
import builtins as _builtins
import collections.abc as _abc
import typing as _typing

import nd4py as _nd
from nd4py._core import typing as _types

from nd4py.train import init as init
from nd4py.train._builtin_listeners import ArraySavingListener as ArraySavingListener
from nd4py.train._builtin_listeners import CheckpointListener as CheckpointListener
from nd4py.train._builtin_listeners import EarlyStopping as EarlyStopping
from nd4py.train._builtin_listeners import ExecDebuggingListener as ExecDebuggingListener
from nd4py.train._builtin_listeners import ProfilingListener as ProfilingListener
from nd4py.train._builtin_listeners import ScoreListener as ScoreListener
from nd4py.train._classification import Evaluation as Evaluation
from nd4py.train._classification import EvaluationBinary as EvaluationBinary
from nd4py.train._config import TrainingConfig as TrainingConfig
from nd4py.train._history import History as History
from nd4py.train._listeners import At as At
from nd4py.train._listeners import Listener as Listener
from nd4py.train._listeners import ListenerResponse as ListenerResponse
from nd4py.train._listeners import Phase as Phase
from nd4py.train._listeners import StatefulListener as StatefulListener
from nd4py.train._regression import RegressionEvaluation as RegressionEvaluation
from nd4py.train._schedules import CosineSchedule as CosineSchedule
from nd4py.train._schedules import CycleSchedule as CycleSchedule
from nd4py.train._schedules import ExponentialSchedule as ExponentialSchedule
from nd4py.train._schedules import FixedSchedule as FixedSchedule
from nd4py.train._schedules import InverseSchedule as InverseSchedule
from nd4py.train._schedules import MapSchedule as MapSchedule
from nd4py.train._schedules import PolySchedule as PolySchedule
from nd4py.train._schedules import RampSchedule as RampSchedule
from nd4py.train._schedules import Schedule as Schedule
from nd4py.train._schedules import SigmoidSchedule as SigmoidSchedule
from nd4py.train._schedules import StepSchedule as StepSchedule
from nd4py.train._scores import EvaluationCalibration as EvaluationCalibration
from nd4py.train._scores import ROC as ROC
from nd4py.train._scores import ROCBinary as ROCBinary
from nd4py.train._scores import ROCMultiClass as ROCMultiClass
from nd4py.train._updater import Updater as Updater
from nd4py.train._updaters import AMSGrad as AMSGrad
from nd4py.train._updaters import AdaDelta as AdaDelta
from nd4py.train._updaters import AdaGrad as AdaGrad
from nd4py.train._updaters import AdaMax as AdaMax
from nd4py.train._updaters import Adam as Adam
from nd4py.train._updaters import AdamW as AdamW
from nd4py.train._updaters import Nadam as Nadam
from nd4py.train._updaters import Nesterovs as Nesterovs
from nd4py.train._updaters import NoOp as NoOp
from nd4py.train._updaters import RmsProp as RmsProp
from nd4py.train._updaters import Sgd as Sgd

__all__ = ['AMSGrad', 'AdaDelta', 'AdaGrad', 'AdaMax', 'Adam', 'AdamW', 'ArraySavingListener', 'At', 'CheckpointListener', 'CosineSchedule', 'CycleSchedule', 'EarlyStopping', 'Evaluation', 'EvaluationBinary', 'EvaluationCalibration', 'ExecDebuggingListener', 'ExponentialSchedule', 'FixedSchedule', 'History', 'InverseSchedule', 'Listener', 'ListenerResponse', 'MapSchedule', 'Nadam', 'Nesterovs', 'NoOp', 'Phase', 'PolySchedule', 'ProfilingListener', 'ROC', 'ROCBinary', 'ROCMultiClass', 'RampSchedule', 'RegressionEvaluation', 'RmsProp', 'Schedule', 'ScoreListener', 'Sgd', 'SigmoidSchedule', 'StatefulListener', 'StepSchedule', 'TrainingConfig', 'Updater', 'init']

