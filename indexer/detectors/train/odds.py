"""Learns the odds that a box is right, from boxes in images that the detector has not seen."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from indexer.arrays import Bools, Doubles

_TRUST = 4.0  # in the usual odds. A few dozen boxes outweigh it.


def fit_odds(cues: Doubles, right: Bools, usual: Doubles) -> Doubles:
    """A logistic regression that is drawn towards the `usual` one, so that few boxes will do."""
    if not len(cues):
        return usual
    mean, deviation = cues.mean(axis=0), cues.std(axis=0) + 1e-3
    standard = np.column_stack([(cues - mean) / deviation, np.ones(len(cues))])
    usual_logits = cues @ usual[:-1] + usual[-1]

    def loss(change: Doubles) -> tuple[float, Doubles]:
        logits = usual_logits + standard @ change
        misfit = np.logaddexp(0, logits).sum() - logits[right].sum()
        gradient = standard.T @ (expit(logits) - right) + _TRUST * change
        return misfit + _TRUST / 2 * change @ change, gradient

    change = minimize(loss, np.zeros(len(usual)), jac=True, method="L-BFGS-B").x
    weights = change[:-1] / deviation
    return np.asarray(usual + np.append(weights, change[-1] - weights @ mean), np.float64)
