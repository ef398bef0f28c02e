"""Greedy merging of neighbouring regions, cheapest first."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled
from kernelscope.features.superpixels import join
from kernelscope.segmentation.regions.graph import RegionGraph

# A merge costs the sum of weight * log(1 + cue / floor), plus the SHAPE terms. A cue's weight
# runs from its first value, for a region of one thousandth of the image, to its second, for
# half of it. fitting/tune_merging.py fits the weights, on half of the Berkeley photos
# and on generated scenes.
CUES = {
    # between the two regions as wholes: (floor, weight when small, weight when large)
    "colour histogram": (0.1, 0.46, 0.14),
    "texture histogram": (0.1, 0.22, 0.34),
    "mean colour": (4.0, 0.26, 0.23),
    "mean embedding": (0.1, 0.35, 0.06),
    # the same between the superpixels on either side, averaged along the border
    "colour histogram at border": (0.1, 0.21, 0.39),
    "texture histogram at border": (0.1, 0.04, 0.29),
    "colour at border": (4.0, 0.25, 0.28),
    "embedding at border": (0.1, 0.16, 0.21),
    # between the pixels on either side
    "fine step": (0.5, 0.21, 0.19),
    "coarse step": (0.5, 0.06, 0.06),
    "step over activity": (0.3, 0.2, 0.36),
}
# constant; log of the smaller and of the larger area; log of the border's length
SHAPE = (-3.16, 0.41, 0.4, -0.25)
# The same where the graph has learned features.
DEEP_CUES = {
    "colour histogram": (0.1, 0.31, 0.35),
    "texture histogram": (0.1, 0.38, 0.39),
    "mean colour": (4.0, 0.17, 0.05),
    "mean embedding": (0.1, 0.35, 0.14),
    "mean deep features": (0.1, 0.85, 0.57),
    "colour histogram at border": (0.1, 0.13, 0.17),
    "texture histogram at border": (0.1, 0.32, 0.34),
    "colour at border": (4.0, 0.26, 0.26),
    "embedding at border": (0.1, 0.04, 0.38),
    "deep features at border": (0.1, 0.46, 0.55),
    "fine step": (0.5, 0.17, 0.34),
    "coarse step": (0.5, 0.07, 0.03),
    "step over activity": (0.3, 0.19, 0.28),
}
DEEP_SHAPE = (-5.93, 0.38, 0.13, -0.22)

# The terms above are relative to the image. Fewer pixels than these are too little evidence.
_FEW_PIXELS = 30.0
_SHORT_BORDER = 4.0
_TIER_COST = 1000.0  # more than any other, so a merge of a higher tier waits for all lower ones
_SMALL_REGIONS = 1000  # that fit in the image, where a cue has its first weight
_LARGE_OVER_SMALL = 500.0  # the ratio of the areas at which it has its second and its first
_HISTOGRAM_CUES = 2  # the first cues compare histograms

# The columns of `MergeProblem.borders`.
_TIER_COLUMN = 0
_LENGTH_COLUMN = 1
_FIRST_CUE_COLUMN = 2


class MergeProblem(NamedTuple):
    """The arguments of the compiled loop."""

    pixels: int
    shares: NDArray  # (n,)
    traits: NDArray  # (n, traits), whose differences give the cues between whole regions
    limits: NDArray  # where each cue's traits start, and where the last one's end
    pairs: NDArray  # (edges, 2)
    borders: NDArray  # (edges, 2 + border cues): tier, length, and each cue times the length


def merge_problem(graph: RegionGraph, embedding: NDArray, pieces: NDArray) -> MergeProblem:
    """`pieces` gives each superpixel's connected component in the affinity graph."""
    # In the order of the cues. Distances between roots of histograms are Hellinger's.
    groups = [
        np.sqrt(graph.colour_histograms),
        np.sqrt(graph.texture_histograms),
        graph.colours,
        embedding,
    ]
    if graph.learned is not None:
        groups.append(graph.deep_components())
    groups = [group.astype(np.float32) for group in groups]
    a, b = graph.pairs.T
    distances = [np.linalg.norm(group[a] - group[b], axis=1) for group in groups]
    cues = np.column_stack([*distances, graph.steps]) * graph.lengths[:, None]

    # Merges within a piece come first. Pieces of the affinity graph, and after them islands of
    # valid pixels, are joined last, so they are the first to part when the tree is cut.
    pieces = _without_specks(pieces, graph) * np.int64(2**31) + graph.islands
    tiers = 2.0 * (pieces[a] != pieces[b]) + (graph.islands[a] != graph.islands[b])
    borders = np.column_stack([tiers, graph.lengths, cues])
    links = _links_within_pieces(graph.pairs[tiers == 0], pieces)
    link_borders = np.zeros((len(links), borders.shape[1]))
    link_borders[:, _TIER_COLUMN] = 1
    link_borders[:, _LENGTH_COLUMN] = 1e-6  # they do not touch, but the length is a divisor
    return MergeProblem(
        pixels=graph.pixels,
        shares=graph.shares,
        traits=np.hstack(groups),
        limits=np.cumsum([0] + [group.shape[1] for group in groups]).astype(np.uint32),
        pairs=np.ascontiguousarray(np.vstack([graph.pairs, links])),
        borders=np.vstack([borders, link_borders]),
    )


def _without_specks(pieces: NDArray, graph: RegionGraph) -> NDArray:
    """Specks, and slivers of mixed colour along an edge, take the piece of a similar neighbour."""
    a, b = np.vstack([graph.pairs, graph.pairs[:, ::-1]]).T  # each pair in both directions
    settled = _in_solid_parts(pieces, graph, a, b)
    pieces = np.where(settled, pieces, -1)
    colour_distances = np.linalg.norm(graph.colours[a] - graph.colours[b], axis=1)
    order = np.argsort(colour_distances, kind="stable")
    a, b = a[order], b[order]
    while True:
        frontier = np.flatnonzero(~settled[a] & settled[b])
        if not frontier.size:
            return pieces
        nodes, nearest = np.unique(a[frontier], return_index=True)
        pieces[nodes] = pieces[b[frontier[nearest]]]
        settled[nodes] = True


def _in_solid_parts(pieces: NDArray, graph: RegionGraph, a: NDArray, b: NDArray) -> NDArray:
    """Whether each superpixel lies in a connected part of its piece that is not tiny or thin."""
    first, second = graph.pairs.T
    same_piece = pieces[first] == pieces[second]
    parts = join(len(pieces), first[same_piece], second[same_piece])
    areas = np.bincount(parts, graph.shares) * graph.pixels
    outer_lengths = np.tile(graph.lengths, 2) * graph.pixels**0.5 * (parts[a] != parts[b])
    perimeters = np.bincount(parts[a], outer_lengths, minlength=len(areas))
    is_solid = areas >= np.maximum(_FEW_PIXELS, perimeters)
    return is_solid[parts]


def _links_within_pieces(touching: NDArray, pieces: NDArray) -> NDArray:
    """Pairs that chain together the parts of a piece which do not touch in the image."""
    parts = join(len(pieces), *touching.T)
    _, representatives = np.unique(parts, return_index=True)
    representatives = representatives[np.argsort(pieces[representatives], kind="stable")]
    chain = np.column_stack([representatives[:-1], representatives[1:]])
    return chain[pieces[chain[:, 0]] == pieces[chain[:, 1]]]


def merge_weights(deep: bool) -> tuple[NDArray, NDArray]:
    """The cues' table and the shape terms. `deep` says whether the graph has learned features."""
    cues = DEEP_CUES if deep else CUES
    shape = DEEP_SHAPE if deep else SHAPE
    return np.array(list(cues.values())), np.array(shape)


def merge_all(problem: MergeProblem, weights: NDArray, shape: NDArray) -> tuple[NDArray, NDArray]:
    """The n - 1 merges as (kept, absorbed) leaves, and their costs."""
    n = len(problem.shares)
    edges = len(problem.pairs)
    merges = np.zeros((n - 1, 2), np.int64)
    costs = np.zeros(n - 1)
    _merge(
        pixels=problem.pixels,
        shares=problem.shares.copy(),
        traits=problem.traits.copy(),
        limits=problem.limits,
        pairs=problem.pairs.copy(),
        borders=problem.borders.copy(),
        weights=weights,
        shape=shape,
        edge_costs=np.zeros(edges),
        edge_to=np.full(n, -1),
        stale=np.arange(edges),
        merges=merges,
        costs=costs,
    )
    return merges, costs


@compiled
def _merge(
    pixels: int,
    shares: NDArray,
    traits: NDArray,
    limits: NDArray,
    pairs: NDArray,
    borders: NDArray,
    weights: NDArray,
    shape: NDArray,
    edge_costs: NDArray,
    edge_to: NDArray,
    stale: NDArray,
    merges: NDArray,
    costs: NDArray,
) -> None:
    """Fill `merges` and `costs`, using up the other arrays.

    The first `live` edges are those that still exist. `stale` lists the edges whose cost is out
    of date. `edge_to` gives a region's edge to the one that has just grown, or -1.
    """
    live = len(pairs)
    stale_count = len(pairs)
    whole_cues = len(limits) - 1
    for step in range(len(merges)):
        # Price the edges that changed.
        for i in range(stale_count):
            edge = stale[i]
            a, b = pairs[edge, 0], pairs[edge, 1]
            edge_to[a] = -1
            edge_to[b] = -1
            small = min(shares[a], shares[b])
            large = max(shares[a], shares[b])
            length = borders[edge, _LENGTH_COLUMN]
            largeness = np.log(small * _SMALL_REGIONS) / np.log(_LARGE_OVER_SMALL)
            largeness = min(1.0, max(0.0, largeness))
            cost = shape[0] + shape[1] * np.log(small) + shape[2] * np.log(large)
            cost += shape[3] * np.log(length) + _TIER_COST * borders[edge, _TIER_COLUMN]
            cost += min(0.0, np.log(small * pixels / _FEW_PIXELS))
            cost += min(0.0, np.log(length**2 * pixels / _SHORT_BORDER**2))
            for cue in range(len(weights)):
                if cue < whole_cues:
                    squared_distance = 0.0
                    for k in range(limits[cue], limits[cue + 1]):
                        squared_distance += (traits[a, k] - traits[b, k]) ** 2
                    value = np.sqrt(squared_distance)
                else:
                    value = borders[edge, _FIRST_CUE_COLUMN + cue - whole_cues] / length
                floor, when_small, when_large = weights[cue, 0], weights[cue, 1], weights[cue, 2]
                weight = when_small + largeness * (when_large - when_small)
                cost += weight * np.log(1 + value / floor)
            edge_costs[edge] = cost

        # Find the cheapest. A few thousand edges are scanned faster than a heap is kept in order.
        best = 0
        least = np.inf
        for edge in range(live):
            if edge_costs[edge] < least:
                best = edge
                least = edge_costs[edge]
        a, b = pairs[best, 0], pairs[best, 1]
        merges[step, 0], merges[step, 1] = a, b
        costs[step] = least

        # Region a absorbs region b.
        share = shares[b] / (shares[a] + shares[b])
        shares[a] += shares[b]
        for k in range(limits[_HISTOGRAM_CUES]):  # histograms are kept as square roots
            traits[a, k] = np.sqrt((1 - share) * traits[a, k] ** 2 + share * traits[b, k] ** 2)
        for k in range(limits[_HISTOGRAM_CUES], limits[whole_cues]):
            traits[a, k] += share * (traits[b, k] - traits[a, k])

        # Leave it one edge to each neighbour.
        edge = 0
        stale_count = 0
        while edge < live:
            first, second = pairs[edge, 0], pairs[edge, 1]
            # Bitwise operators keep this scan free of branches.
            first_in = (first == a) | (first == b)
            second_in = (second == a) | (second == b)
            if first_in | second_in:
                other = second if first_in else first
                leads_out = first_in != second_in
                if leads_out and edge_to[other] < 0:
                    pairs[edge, 0], pairs[edge, 1] = a, other
                    edge_to[other] = edge
                    stale[stale_count] = edge
                    stale_count += 1
                else:
                    if leads_out:  # a second border with the same neighbour
                        twin = edge_to[other]
                        tier = min(borders[twin, _TIER_COLUMN], borders[edge, _TIER_COLUMN])
                        borders[twin, _TIER_COLUMN] = tier
                        for k in range(_LENGTH_COLUMN, borders.shape[1]):
                            borders[twin, k] += borders[edge, k]
                    # The last live edge takes this one's place, and is looked at next.
                    live -= 1
                    pairs[edge, 0], pairs[edge, 1] = pairs[live, 0], pairs[live, 1]
                    edge_costs[edge] = edge_costs[live]
                    for k in range(borders.shape[1]):
                        borders[edge, k] = borders[live, k]
                    continue
            edge += 1
