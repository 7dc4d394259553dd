"""What each piece of evidence adds to a hit's score."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ScoreWeights:
    """The unit is the embedding's cosine, which counts once."""

    local: float = 0.06  # times ln(1 + deviations above unrelated images)
    inliers: float = 0.2  # times ln(inliers / the fewest that make a fit)
    match: float = 20.0  # more than all other terms can differ by, so scores fall down the list
    best_of_rivals: float = 0.3  # about the most by which look-alikes' other terms differ
    identical: float = 30.0  # the whole score of a file with the query's bytes: above any other
    expansion: float = 0.5  # of each proven match's embedding, added to the query's
    neighbours: float = 2.0  # in a thorough search, for the candidate most amid the best ones
    focus_background: float = 0.3  # of the whole picture's embedding, added to its subject's
    category: float = 1.0  # times the overlap of class probabilities in the main field
    other_fields: float = 0.15  # shared by the other fields, so that they only break near ties
    described: float = 0.15  # times the likeness of the categories' described attributes
    preference: float = 0.8  # under `category`, so that a preferred colour keeps the kind of thing
    unlike: float = 0.6  # of an unliked image, where a liked one counts once
    text: float = 6.0  # Fitting and unfitting pictures differ by about 0.15 in SigLIP's cosine.
    largest_boost: float = 2.0  # Preference, feedback and text are each cut off at this.
    motion: float = 2.0  # times the likeness of two clips' motion
    middle_frame: float = 0.1  # for a clip, whose looks say little of its action


WEIGHTS = ScoreWeights()
