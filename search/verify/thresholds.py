"""Every number that a verdict rests on. Pixels are working pixels unless marked."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    # A fit. Chance pairs reach none of these.
    pair_distance: float = 0.315  # the share of bits in which two paired codes may differ
    distinctive_ratio: float = 0.88  # of a code's nearest distance to its second nearest
    fit_inliers: int = 6  # twice the three that fix an affine map
    homography_inliers: int = 12  # Its two extra parameters extrapolate badly from fewer.
    inlier_pixels: float = 4.0  # how far a feature may lie from where the fit puts it
    inlier_zoom: float = 1.7  # the factor by which a feature's size may stray from the fit
    inlier_degrees: float = 30.0  # and the same for its direction
    thickness_pixels: float = 2.0  # across the inliers' main direction; a line fixes no plane
    most_stretch: float = 4.0  # along one axis; SIFT does not survive a steeper view
    most_zoom: float = 24.0  # A working picture shrunk by more has no features left.
    exact_pixels: float = 0.6  # A turn or resize with a smaller median error is the same viewpoint.

    # Comparing content, on the thumbnail.
    detail: float = 4.0  # the least local variance, in grey levels squared, that counts as detail
    agrees: float = 0.6  # the least local correlation at which detail agrees
    support: float = 7.0  # Detail further than this from every inlier is "unsupported".

    # What every match needs.
    overlap: float = 0.35  # of either image; a chart at opposite edges of two scans gives less
    sure_inliers: int = 12  # From here on, a fit is no accident, though it may be a shared mark.
    mirror_handicap: float = 1.3  # on inliers, since symmetrical things fit in a mirror too
    central_offset: float = 0.22  # of a side, from the middle to the median of central inliers
    detailed_pixels: int = 60  # Fewer thumbnail pixels with detail than this say nothing.

    # Route 1: the user boxed a part, and the inliers' hull fills this share of the box.
    region_share: float = 0.5  # A larger box than this share of the query only trims it.
    central_region_spread: float = 0.06
    region_spread: float = 0.15
    # Route 2: the thumbnails have too little detail to compare, so the inliers must be widespread.
    plain_spread: float = 0.25
    # Route 3: nearly all of the detail agrees. On a large overlap, no shared mark can undo that.
    clear_agreeing: float = 0.8
    beyond_doubt_overlap: float = 0.5
    # Routes 4 and 5 forgive more, so they need more inliers.
    forgiving_inliers: int = 8
    # Route 4: a central subject on a blank ground, which the other picture shows on a busy one.
    cut_out_correlation: float = 0.55
    cut_out_unsupported: float = 0.4
    # Route 5: enough agrees. From another viewpoint, depth and lighting excuse much disagreement.
    exact_agreeing: float = 0.5
    exact_unsupported: float = 0.6
    viewpoint_correlation: float = 0.33
    viewpoint_cosine: float = 0.6  # With sure inliers, this stands in for the correlation.
    viewpoint_unsupported: float = 0.68

    # Marks, such as a watermark, that several pictures share.
    mark_bearers: int = 2
    mark_pixels: float = 12.0  # A feature this near to a mark's inlier belongs to the mark.
    unmarked_inliers: float = 0.3  # the share that must lie off the mark for a proof to stand

    # A copy. Errors are the grey levels that a tone curve leaves; "high" is the 90th centile.
    toned_pixels: int = 20  # With fewer thumbnail pixels in common, an exact fit decides alone.
    exact_copy_agreeing: float = 0.5  # Two shots are all but never exact, so marks are forgiven.
    exact_copy_median_error: float = 10.0
    exact_copy_unsupported: float = 0.44  # Slides on one template have no inliers in the middle.
    exact_copy_high_error: float = 3.0  # stands in for that support
    warped_copy_agreeing: float = 0.9
    warped_copy_median_error: float = 2.0
    warped_copy_high_error: float = 5.5


THRESHOLDS = Thresholds()
