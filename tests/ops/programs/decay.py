"""Fits a decay curve with error bars, and compares it with polynomials."""

import numpy as np
from numpy.linalg import LinAlgError, inv, lstsq, solve

t = np.linspace(0.0, 8.0, num=40)
sigma = 0.02 + 0.01 * np.sqrt(t)
y = 2.5 * np.exp(-0.7 * t) + 0.3 + sigma * np.sin(np.arange(40) ** 2)
y[[7, 23]] += [0.6, -0.4]


def model(t, amplitude, rate, offset):
    return amplitude * np.exp(-rate * t) + offset


def jacobian(p, t, h=1e-5):
    return np.array(
        [(model(t, *(p + d)) - model(t, *(p - d))) / (2 * h) for d in h * np.eye(len(p))]
    ).T


def fit(t, y, sigma, start=(2, 0.6, 0.2)):
    p = np.asarray(start, dtype=float)
    for _ in range(50):
        J = jacobian(p, t) / sigma[:, np.newaxis]
        r = (y - model(t, *p)) / sigma
        normal = J.T.dot(J)
        step = solve(normal + 1e-3 * np.diag(np.diag(normal)), J.T @ r)
        p = p + step
        if np.all(np.abs(step) < 1e-12):
            break
    return p, inv(normal), float(r @ r)


keep = np.ones(len(t), dtype=bool)
for _ in range(2):
    p, covariance, chi2 = fit(t[keep], y[keep], sigma[keep])
    keep[np.argmax(np.abs(y - model(t, *p)) / sigma * keep)] = False
print("dropped", np.setdiff1d(np.arange(t.size), np.flatnonzero(keep)))
t, y, sigma = (np.compress(keep, v) for v in (t, y, sigma))
p, covariance, chi2 = fit(t, y, sigma)
errors = np.sqrt(covariance.diagonal())
for name, value, error in zip(("amplitude", "rate", "offset"), p, errors, strict=True):
    print(f"{name:<10}{value:8.4f} +/- {error:.4f}")
print(f"chi2/dof {chi2 / (len(t) - p.size):.3f}, half-life {np.log(2) / p[1]:.3g}")
print(np.around(covariance / np.outer(errors, errors), decimals=3))
jackknife = np.vstack(
    [fit(*(np.delete(v, i) for v in (t, y, sigma)), p)[0] for i in range(0, 38, 6)]
)
print("spread", jackknife.std(axis=0, ddof=1).round(4))

scores = {}
for degree in range(1, 6):
    curve = np.poly1d(np.polyfit(t, y, degree, w=1 / sigma))
    scores[degree] = len(t) * np.log(np.mean((curve(t) - y) ** 2)) + 2 * degree
print("best degree", min(scores, key=scores.get), f"{scores[5]:.2f}")
print(np.poly1d(curve.coeffs.round(3)))
roots = (curve - 1).roots
print("reaches 1 at", roots[np.isreal(roots)].real.round(3), f"area {np.trapezoid(y, x=t):.4f}")

A = np.vstack([t[:15], np.ones_like(t[:15])]).T
(slope, intercept), residual, rank, _ = lstsq(A, np.log(y[:15] - p[2]), rcond=None)
print(
    f"log-linear: {-slope:.4f} {np.exp(intercept):.4f} {residual[0]:.5f}, rank {rank}, cond {np.linalg.cond(A):.2f}"
)
try:
    inv(np.ones((2, 2)))
except LinAlgError:
    print("singular")
np.savetxt("fit.txt", np.c_[t, y, model(t, *p)], fmt="%10.5f", header="t y fit")
np.savez("fit", p=p, covariance=covariance)
