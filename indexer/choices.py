"""The names and defaults that users choose among. They stand apart, so that --help is quick."""

DINOV2_SMALL, NO_MODEL = MODELS = ("dinov2-small", "none")
STANDARD, COMPACT = PRESETS = ("standard", "compact")
SALIENCY_METHODS = ("patches", "centre-surround", "region", "learned")
LEARNING_METHODS = tuple(
    "auto logistic linear-svm kernel-svm knn knn-l1 knn-chi2 knn-intersection knn-quadratic bow "
    "spatial-pyramid pyramid-match pca lda eigenfaces fisherfaces attributes".split()
)
CLOSE_RELATIONS = ("identical", "same-picture")  # to which `duplicates` can be limited

TIMEOUT_SECONDS = 60.0  # for one file
MIN_SCORE = 0.5  # of a detector's box
MIN_CONFIDENCE = 0.5  # of a predicted label, to pass a filter
DEMO_FOLDER = "lookalike-demo"
