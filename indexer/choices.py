"""The names and defaults that users choose among. They stand apart, so that --help is quick."""

DINOV2_SMALL, DINOV2_BASE, NO_MODEL = MODELS = ("dinov2-small", "dinov2-base", "none")
STANDARD, COMPACT = PRESETS = ("standard", "compact")
LOW_DETAIL, AUTO_DETAIL, HIGH_DETAIL = DETAILS = ("low", "auto", "high")  # ever more tiles
SALIENCY_METHODS = ("patches", "centre-surround", "region", "learned", "motion")
PARTS, HOG, HAAR = DETECTOR_METHODS = ("parts", "hog", "haar")
LEARNING_METHODS = tuple(
    "auto logistic linear-svm kernel-svm knn knn-l1 knn-chi2 knn-intersection knn-quadratic bow "
    "spatial-pyramid pyramid-match pca lda eigenfaces fisherfaces attributes".split()
)
CLOSE_RELATIONS = ("identical", "same-picture")  # to which `duplicates` can be limited

# An image is large enough for tiles with so many pixels, or with such a side and aspect.
LARGE_PIXELS = 2_100_000  # Letter paper at 150 dots an inch has more, and a full HD screen less.
LONG_SIDE, LONG_ASPECT = 1500, 2.5  # A strip is longer than any phone's screen.

TIMEOUT_SECONDS = 60.0  # for one file
WAIT_SECONDS = 30.0  # that a writer by key waits for its turn
MIN_SCORE = 0.5  # of a detector's box
MIN_CONFIDENCE = 0.5  # of a predicted label, to pass a filter
DEMO_FOLDER = "lookalike-demo"
