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
    subject_share: float = 0.12  # of a snap, that a picture from a page fills; a logo fills less
    sure_inliers: int = 12  # From here on, a fit is no accident, though it may be a shared mark.
    mirror_handicap: float = 1.3  # on inliers, since symmetrical things fit in a mirror too
    central_offset: float = 0.22  # of a side, from the middle to the median of central inliers
    detailed_pixels: int = 60  # Fewer thumbnail pixels with detail than this say nothing.

    # Route 1: the user boxed a part, and the inliers' hull fills this share of the box.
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
    covering_inliers: int = (
        70  # stand in for that correlation, which a box's depth or a bend spoils
    )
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
    settled_agreeing: float = 0.9  # A copy whose thumbnail agrees less may be a burst's next frame.
    same_frame: float = 0.02  # of a side, by which the same picture's corners may miss
    same_glance_levels: float = 8.0  # and by which its colours may differ, at 8x8 pixels


THRESHOLDS = Thresholds()


@dataclass(frozen=True)
class LookThresholds:
    """The second look. Those marked "measured" come from scripts/choose_thresholds.py."""

    # The same picture. A residue's unit is what ordinary compression leaves.
    glance_levels: float = 12.0  # Pictures that differ by more at 8x8 pixels need no closer look.
    near_glance_levels: float = 6.0  # Those within this get one, whatever their features say.
    blank_levels: int = 2  # between the darkest pixel and the lightest
    same_shapes: float = 0.9  # the least correlation
    same_bulk: float = 1.8  # measured
    same_spot: float = 3.5  # measured
    palette_spot: float = 4.0  # times that, since a palette of 256 has no room for rare colours
    spare_bulk: float = 1.3  # Heavier compression than this could hide a faint mark.

    # Differences of detail. A misfit is 1 less the local correlation.
    misfit: tuple[float, float] = (0.03, 0.4)  # Detail differs above a misfit between these...
    misfit_over_noise: float = 5.0  # ...which is this many times that of the best detail.
    ink_contrast: float = 0.3  # of strong ink's; fainter changes are the paper's own
    least_replaced_pixels: int = 4  # about a part of one digit
    altered_share: float = 0.01  # of the ink; a greater change within it is a redaction
    hidden_ink: float = 0.06  # A caption covers up to this much ink for each pixel that it adds.
    clean_noise: float = 0.002  # Up to this, the two were never on paper.
    replaced_over_noise: float = 0.04  # measured
    most_replaced: float = 0.004  # of the ink, however poor the scan
    marked_surplus: float = 0.6  # So one-sided a difference is a mark, which hid the picture.
    agreeing_drawing: float = 0.15  # A drawn picture that differs in less of its detail is a copy.
    unrelated_share: float = 0.8  # Where more of the detail differs, not even a layout is shared.
    region_noise: float = 0.3  # A boxed logo matches if even its best detail misfits by less.

    # Print and drawing.
    drawn_shading: float = 0.07  # measured
    doubtful_shading: float = 0.1  # A query with less may prove to be drawn, so it gets a look.
    paper_share: float = 0.55  # of one tone, on a page; less is a thing with print on it
    even_ground: float = 0.7  # the share of a thumbnail that suggests print, with the file offline
    printed_share: float = 0.35  # of the blocks, that are blank or drawn on a page with photographs
    printed_changes: float = 0.6  # and of those around where two such pages differ

    # Colour, in levels of Cr and Cb.
    other_colour: float = 28.0  # Red and orange differ by more; toning leaves less unexplained.
    outline: float = 0.6  # the least correlation of the edges around a recoloured area
    recoloured_share: float = 0.06  # measured

    # Rivals. A lead is in colour misfit, from 0 to 1.
    rival_overlap: float = 0.5  # of the smaller of their places in the query
    rival_inliers: float = 0.15  # times the logarithm of their ratio, adds to a lead
    one_outline: float = 0.9  # the intersection of two cut-outs over their union
    shared_face: float = 0.25  # Two views of one thing have more of it in common.

    # Which copy came first. Detail is compared as a ratio.
    same_detail: float = 1.1  # Compressing anew adds up to this much noise, which counts as detail.
    more_detail: float = 1.25  # This outweighs metadata and format.
    same_sharpness: float = 1.06  # Compression changes the strength of edges by less.
    lossless_detail: float = 0.97  # A lossless file with less was saved from a worse copy.
    added_detail: float = 0.2  # the least surplus, of 1, that shows which copy has a mark
    enlarged_gain: float = 0.3  # measured
    unproven_enlarged_gain: float = 0.2  # where nothing else says that the smaller came first
    rounds_to: float = 0.97  # measured
    seam: float = 1.6  # times the change of colour beside it
    inherited: float = 0.11  # measured

    # Bursts.
    moved_likeness: float = 0.8  # the least correlation of a patch with its new place
    painted_share: float = 0.5  # of what changed, in one colour, makes it a letter or a logo
    moved_patches: int = 2  # measured
    corrected_clock: float = 600.0  # Equal pictures dated more seconds apart had their date mended.


LOOK = LookThresholds()


@dataclass(frozen=True)
class ThoroughThresholds:
    """A thorough search. It has ten times the features, so chance gives more inliers."""

    # A plane. Its fit then takes one of the five routes.
    plane_support: int = 1  # neighbours that must lie where a pair's frames put them
    plane_pixels: float = 4.0
    frame_radians: float = 0.6  # by which a pair's own turn may stray from the fit's
    frame_zoom: float = 1.8  # and the factor for its size
    frame_stretch: float = 3.5  # and for its shape, as stretch plus its inverse
    plane_inliers: int = 18
    settled_inliers: int = 40  # With fewer, the pictures are laid over each other and paired anew.

    # Route 6: a flat thing from a steep angle.
    steep_stretch: float = 2.0
    steep_inliers: int = 30
    steep_spread: float = 0.08  # of either picture, that the inliers' hull fills

    # Route 7: the two overlap less than a match usually needs.
    overlap: float = 0.08
    strip_agreeing: float = 0.7
    strip_cosine: float = 0.2

    # Route 8: a scene with depth. A line asks less of a pair than a point does, so it takes more.
    scene_support: int = 2
    epipolar_pixels: float = 2.0
    scene_inliers: int = 48
    scene_spread: float = 0.05  # of each picture, that the inliers' hull fills
    scene_cosine: float = 0.5


THOROUGH = ThoroughThresholds()
