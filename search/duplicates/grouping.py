"""Turns links between copies into groups, without chaining through collages."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from indexer.arrays import Bools
from search.duplicates.links import Link

_SHARED_CORE = 0.5
_TILED = 0.85


def group(links: Sequence[Link]) -> list[set[int]]:
    """An image that holds several pictures is in a group for each, and joins none of them up."""
    links_of: dict[int, list[Link]] = defaultdict(list)
    for link in links:
        links_of[link.inner].append(link)
        links_of[link.outer].append(link)
    pictures = {image: _pictures_in(image, own) for image, own in links_of.items()}

    groups, seen = [], set()
    for start in (image for image, held in pictures.items() if len(held) == 1):
        members, waiting = set(), [start]
        while waiting:
            if (image := waiting.pop()) not in seen:
                seen.add(image)
                members |= pictures[image][0]
                waiting += (other for other in pictures[image][0] if len(pictures[other]) == 1)
        groups += [members] if members else []
    groups += [members for held in pictures.values() if len(held) > 1 for members in held]
    return _without_subsets(groups)


def _pictures_in(image: int, links: list[Link]) -> list[set[int]]:
    """Sort an image's copies by the part of it that they share, around the smallest parts."""
    parts: list[tuple[Bools, list[Link]]] = []
    for link in sorted(links, key=lambda link: link.shared[image].sum()):
        cells = link.shared[image]
        joined = [own for core, own in parts if cells[core].mean() >= _SHARED_CORE]
        for own in joined:
            own.append(link)
        if not joined:
            parts.append((cells, [link]))

    # Crops from different corners are still of one picture, if nothing was pasted there. Parts
    # that fill the image between them are more likely its tiles.
    tiled = np.any([core for core, _ in parts], axis=0).mean() > _TILED
    merged: dict[object, set[int]] = defaultdict(set)
    for number, (_, own) in enumerate(parts):
        partial = [link for link in own if link.outer == image and link.fitting != "whole"]
        rest = frozenset(
            (link.inner, link.outer)
            for link in own
            if link.outer != image or link.fitting == "whole"
        )
        seamless = not tiled and all(link.fitting == "crop" for link in partial)
        merged[rest if seamless else number].update(*((each.inner, each.outer) for each in own))
    return list(merged.values())


def _without_subsets(groups: list[set[int]]) -> list[set[int]]:
    kept: list[set[int]] = []
    groups_of: dict[int, list[set[int]]] = defaultdict(list)
    for members in sorted(groups, key=len, reverse=True):
        rarest = min(members, key=lambda image: len(groups_of[image]))
        if not any(members <= larger for larger in groups_of[rarest]):
            kept.append(members)
            for image in members:
                groups_of[image].append(members)
    return kept
