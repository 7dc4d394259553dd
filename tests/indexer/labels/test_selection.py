"""Calibration and context, on planted data."""

import numpy as np
import pytest

from indexer.labels.prediction import Labeller
from indexer.labels.representations import unit
from indexer.labels.train import classifiers
from indexer.labels.train.context import with_context
from indexer.labels.train.methods import Learner
from indexer.labels.train.selection import Lesson, teach

NOTHING = np.zeros((0, 0), np.float32)


def planted(count, noise):
    random = np.random.default_rng(0)
    labels = random.integers(0, 4, count)
    return labels, {
        "embedding": unit(np.eye(4, 24)[labels] + 1 + random.normal(0, noise, (count, 24)))
    }


def taught(name, labels, materials, classifier="logistic", count=600):
    learners, classes = [Learner("embedding", classifier)], list("abcd")
    rows, everything = np.arange(count), np.ones(4, bool)
    lesson = Lesson(name, classes, rows, labels[:count], everything, learners, [], NOTHING)
    predictor, _, trial = teach(lesson, materials, NOTHING, map)
    return predictor, lesson, trial


@pytest.mark.parametrize("classifier", ["logistic", "linear-svm", "rbf-svm", "knn", "fisher"])
def test_confidence_is_the_chance_of_being_right(classifier):
    labels, materials = planted(3000, 0.55)
    predictor, _, trial = taught("f", labels, materials, classifier)
    labeller = Labeller.from_arrays(Labeller([predictor], NOTHING).to_arrays())
    guesses = labeller.guess({"embedding": materials["embedding"][600:]}, [{}] * 2400)["f"]
    right = (guesses.classes[:, 0] == labels[600:]).mean()
    assert 0.5 < right < 0.9
    assert guesses.probabilities[:, 0].mean(dtype=float) == pytest.approx(trial.accuracy, abs=0.04)
    assert trial.accuracy == pytest.approx(right, abs=0.06)  # three standard errors of 600 images


def test_a_large_kernel_svm_is_about_as_good_as_the_exact_one(monkeypatch):
    labels, materials = planted(600, 0.4)
    exact = taught("f", labels, materials, "rbf-svm")[2].accuracy
    monkeypatch.setattr(classifiers, "EXACT_KERNEL_ROWS", 150)
    assert taught("f", labels, materials, "rbf-svm")[2].accuracy > exact - 0.03


@pytest.mark.parametrize("related", [True, False])
def test_context_is_kept_only_where_it_gains(related):
    labels, blurred = planted(600, 0.8)
    other_labels = labels if related else np.random.default_rng(1).permutation(labels)
    clear = {"embedding": unit(np.eye(4, 24)[other_labels] + blurred["embedding"])}
    predictor, lesson, trial = taught("hard", labels, blurred)
    informed, after = with_context(
        predictor, lesson, trial, [taught("easy", other_labels, clear)[1:]]
    )
    assert bool(informed.context) == related
    assert (after.accuracy > trial.accuracy + 0.2) == related
