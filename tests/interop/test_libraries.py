"""Other libraries compute on NDArrays, give NDArrays back, and agree with their results on NumPy."""

import einops.array_api as einops
import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
import scipy.fft
import scipy.special
import scipy.stats
import sklearn
import xarray as xr
from sklearn import metrics, preprocessing
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

import nd4py as nd

_rng = np.random.default_rng(0)
LABELS = np.arange(60) % 3
DATA = _rng.normal(size=(60, 6)) + LABELS[:, None] * _rng.normal(size=6)
TARGET = DATA @ _rng.normal(size=6) + _rng.normal(size=60)
GUESS = _rng.permutation(LABELS)


def assert_agree(got, want, tolerance=1e-9):
    if isinstance(want, tuple | list):
        for one, other in zip(got, want, strict=True):
            assert_agree(one, other, tolerance)
        return
    assert type(got) is (type(want) if type(want) in (int, float, bool) else nd.NDArray)
    np.testing.assert_allclose(np.asarray(got), want, tolerance, tolerance, strict=True)


def check(compute, *arrays, tolerance=1e-9):
    got = compute(*(nd.asarray(x, copy=True) for x in arrays))
    assert_agree(got, compute(*(x.copy() for x in arrays)), tolerance)


@pytest.fixture
def dispatch():
    with sklearn.config_context(array_api_dispatch=True):
        yield


@pytest.mark.usefixtures("dispatch")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("estimator", "target", "methods"),
    [
        (PCA(3, svd_solver="full", whiten=True), None, ["transform", "score_samples"]),
        (PCA(3, svd_solver="covariance_eigh"), None, ["transform"]),
        (
            PCA(2, svd_solver="randomized", power_iteration_normalizer="QR", random_state=0),
            None,
            ["transform"],
        ),
        (Ridge(solver="svd"), TARGET, ["predict"]),
        (LinearDiscriminantAnalysis(), LABELS, ["predict", "predict_proba", "decision_function"]),
        (preprocessing.StandardScaler(), None, ["transform", "inverse_transform"]),
        (preprocessing.MinMaxScaler(clip=True), None, ["transform"]),
        (preprocessing.MaxAbsScaler(), None, ["transform"]),
        (preprocessing.Normalizer(), None, ["transform"]),
        (preprocessing.PolynomialFeatures(), None, ["transform"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_scikit_learn_estimators(estimator, target, methods, dtype):
    def compute(x, *y):
        fitted = clone(estimator).fit(x, *y)
        return [getattr(fitted, name)(x) for name in methods]

    targets = [] if target is None else [target.astype(dtype) if target is TARGET else target]
    check(compute, DATA.astype(dtype), *targets, tolerance=1e-4 if dtype is np.float32 else 1e-9)


@pytest.mark.usefixtures("dispatch")
@pytest.mark.parametrize(
    ("compute", "arrays"),
    [
        (metrics.accuracy_score, (LABELS, GUESS)),
        (lambda a, b: metrics.f1_score(a, b, average=None), (LABELS, GUESS)),
        (metrics.confusion_matrix, (LABELS, GUESS)),
        (metrics.r2_score, (TARGET, DATA[:, 0])),
        (metrics.mean_squared_error, (TARGET, DATA[:, 0])),
        (lambda a, b: metrics.mean_absolute_error(a, b, multioutput="raw_values"), (DATA, DATA**2)),
        (metrics.roc_curve, (LABELS % 2, TARGET)),
        (metrics.pairwise.cosine_similarity, (DATA,)),
        (metrics.pairwise.rbf_kernel, (DATA,)),
    ],
)
def test_scikit_learn_metrics(compute, arrays):
    check(compute, *arrays)


@pytest.mark.parametrize(
    "compute",
    [
        lambda x: scipy.special.softmax(x, axis=1),
        lambda x: scipy.special.log_softmax(x, axis=0),
        lambda x: scipy.special.logsumexp(x, axis=1),
        scipy.special.erf,
        scipy.stats.zscore,
        scipy.stats.skew,
        scipy.stats.kurtosis,
        scipy.stats.sem,
        lambda x: scipy.stats.gmean(abs(x)),
        lambda x: scipy.stats.entropy(abs(x)),
        lambda x: scipy.stats.rankdata(x, axis=0),
        lambda x: scipy.stats.describe(x)[2:],
        lambda x: tuple(scipy.stats.ttest_ind(x[:30], x[30:])),
        lambda x: tuple(scipy.stats.pearsonr(x[:, 0], x[:, 1])),
        lambda x: scipy.fft.fft(x + 1j),
        lambda x: scipy.fft.irfft(scipy.fft.rfft(x, axis=0), axis=0),
        lambda x: scipy.fft.fftshift(scipy.fft.rfftn(x)),
        scipy.fft.dct,
    ],
)
def test_scipy(compute):
    check(compute, DATA)


@pytest.mark.parametrize(
    "compute",
    [
        lambda x: einops.rearrange(x, "(a b) c -> c b a", a=4),
        lambda x: einops.rearrange([x, x * 2], "n a b -> a (n b)"),
        lambda x: einops.reduce(x, "(a b) c -> a c", "mean", b=5),
        lambda x: einops.reduce(x, "a c -> c", "max"),
        lambda x: einops.repeat(x, "a c -> a (r c)", r=2),
        lambda x: einops.unpack(*einops.pack([x, x[:, 0]], "a *"), "a *"),
    ],
)
def test_einops(compute):
    check(compute, DATA)


@pytest.mark.parametrize(
    "compute",
    [
        lambda a: a.mean("time"),
        lambda a: a.std("place", ddof=1),
        lambda a: (a - a.min("time")) / a.sum(),
        lambda a: np.exp(a.T) * 2,
        lambda a: a.data * a,
        lambda a: a.where(a > 0, nd.nan).sum("time"),
        lambda a: a.where(a > 0, nd.nan).fillna(3).median("place"),
        lambda a: a.sel(time=[4, 2]).isel(place=slice(1, None, 2)),
        lambda a: xr.concat([a, a], "run").cumsum("time"),
        lambda a: a.argmax("time"),
        lambda a: a.stack(both=("time", "place")),
        lambda a: a.groupby(a.time % 3).mean(),
        lambda a: a.shift(time=2, fill_value=nd.nan).diff("place"),
        lambda a: a.coarsen(time=5).max(),
        lambda a: xr.dot(a, a, dim="time"),
        lambda a: a.astype("float32").round().clip(-1, 1),
    ],
)
def test_xarray(compute):
    def on(x):
        array = xr.DataArray(x, dims=("time", "place"), coords={"time": np.arange(60)})
        assert "time: 60" in repr(array)
        return compute(array).data

    check(on, DATA)


def test_matplotlib_plots_an_array():
    x, axes = nd.asarray(DATA), matplotlib.figure.Figure().subplots()
    (line,) = axes.plot(x[:, 0], x[:, 1])
    np.testing.assert_array_equal(line.get_xydata(), DATA[:, :2])
    np.testing.assert_array_equal(axes.imshow(x).get_array(), DATA)
    points = axes.scatter(x[:, 0], x[:, 1], c=x[:, 2], s=abs(x[:, 3]))
    np.testing.assert_array_equal(points.get_offsets(), DATA[:, :2])
    np.testing.assert_array_equal(axes.hist(x[:, 0])[0], np.histogram(DATA[:, 0])[0])
    assert [bar.get_height() for bar in axes.bar(nd.arange(6), x[0])] == DATA[0].tolist()
    axes.errorbar(nd.arange(6), x[0], abs(x[1]))
    axes.fill_between(nd.arange(6), x[0], x[1])
    axes.contour(x)
    axes.set_xlim(x.min(), x.max())
    axes.figure.draw_without_rendering()


@pytest.mark.parametrize(
    "compute",
    [
        np.sin,
        np.modf,
        np.sum,
        np.shape,
        np.linalg.svdvals,
        np.fft.rfft,
        np.gradient,
        lambda x: DATA + x,
        lambda x: DATA.T @ x,
        lambda x: np.float32(2) * x,
        lambda x: DATA[0] < x,
        lambda x: np.add.reduce(x, axis=1),
        lambda x: np.add(x, 1, dtype=np.float32),
        lambda x: np.max(x, 0, None, True),
        lambda x: np.sum(x, where=x > 0, initial=1),
        lambda x: np.var(x, 0, None, None, 1),
        lambda x: np.concatenate([x, DATA], axis=1),
        lambda x: np.block([[x, x], [x, x]]),
        lambda x: np.clip(x, a_min=0, a_max=None),
        lambda x: np.where(x > 0),
        lambda x: np.einsum("ij,ik->jk", x, x),
        lambda x: np.pad(x, 1, mode="mean"),
        lambda x: np.histogram(x, "auto"),
        lambda x: np.take(x, [1000], mode="clip"),
        lambda x: np.unique(x > 0, return_counts=True),
        lambda x: np.allclose(x, DATA),
        lambda x: np.sum(x[0, 0], axis=0),
        lambda x: np.hypot((x > 0).astype("u1"), -1),
        lambda x: np.isin((x * 0 + 0.1).astype("f4"), 0.1),
        lambda x: np.sum((x * 0 + 6e4).astype("f2"), out=x[0, 0, ...]),
    ],
)
def test_numpy_functions(compute):
    check(compute, DATA)


def test_numpy_writes_into_either_kind_of_array():
    ours, theirs = nd.ones(3), np.ones(3)
    assert np.add(theirs, 1, out=ours) is ours
    assert np.cumsum(ours, out=theirs) is theirs
    kept = theirs
    theirs += ours
    np.add.at(ours, [0, 0], 1)
    assert (theirs is kept, theirs.tolist(), ours.tolist()) == (True, [4, 6, 8], [4, 2, 2])
    assert np.result_type(ours, np.float32) is np.dtype(float)
    assert np.where(ours > 2, "a", "b").tolist() == ["a", "b", "b"]


def test_wrappers_of_arrays_keep_their_labels_and_masks():
    x = nd.asarray([1.0, 2.0])
    assert (x + pd.Series([1, 1], ["a", "b"])).to_dict() == {"a": 2, "b": 3}
    assert (x + np.ma.array([1, 1], mask=[True, False])).tolist() == [None, 3]
