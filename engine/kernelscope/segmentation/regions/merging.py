"""Greedy merging of neighbouring regions, cheapest first."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelscope.core.native import compiled
from kernelscope.features.superpixels import join
from kernelscope.segmentation.regions.graph import RegionGraph

# A merge costs the sum of weight * log(1 + cue / floor), plus the SHAPE terms. A cue's weight
# runs from its first value, for a region of one thousandth of the image, to its second, for
# half of it. benchmarks/tune_merging.py fits the weights.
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
_FEW_PIXELS, _SHORT_BORDER = 30.0, 4.0
_TIER = 1000.0  # more than any cost, so that a merge of a higher tier waits for all lower ones


class MergeProblem(NamedTuple):
    """The arguments of the compiled loop."""

    pixels: int
    shares: NDArray  # (n,)
    traits: NDArray  # (n, traits), whose differences give the cues between whole regions
    limits: NDArray  # where each cue's traits start; the first two cues are histograms
    pairs: NDArray  # (edges, 2)
    borders: NDArray  # (edges, 2 + border cues): tier, length, and each cue times the length


def merge_problem(graph: RegionGraph, embedding: NDArray, pieces: NDArray) -> MergeProblem:
    roots = [np.sqrt(graph.colour_histograms), np.sqrt(graph.texture_histograms)]
    learned = [] if graph.deep is None else [graph.deep_components()]
    groups = [group.astype(np.float32) for group in (*roots, graph.colours, embedding, *learned)]
    pieces = _without_specks(pieces, graph) * np.int64(2**31) + graph.islands
    a, b = graph.pairs.T
    gaps = [np.linalg.norm(group[a] - group[b], axis=1) for group in groups]
    # No piece of the affinity graph, and no island of valid pixels, is split while it could
    # still be parted from another.
    tiers = 2.0 * (pieces[a] != pieces[b]) + (graph.islands[a] != graph.islands[b])
    cues = np.column_stack([*gaps, graph.steps]) * graph.lengths[:, None]
    links = _links_within_pieces(graph.pairs[tiers == 0], pieces)
    unbordered = np.zeros((len(links), 2 + cues.shape[1]))
    unbordered[:, :2] = 1, 1e-6
    return MergeProblem(
        graph.pixels,
        graph.shares,
        np.hstack(groups),
        np.cumsum([0] + [group.shape[1] for group in groups]).astype(np.uint32),
        np.ascontiguousarray(np.vstack([graph.pairs, links])),
        np.vstack([np.column_stack([tiers, graph.lengths, cues]), unbordered]),
    )


def _without_specks(pieces: NDArray, graph: RegionGraph) -> NDArray:
    """Specks, and slivers of mixed colour along an edge, join their likest neighbour's piece."""
    a, b = np.vstack([graph.pairs, graph.pairs[:, ::-1]]).T
    parts = join(len(pieces), *graph.pairs[(pieces[a] == pieces[b])[: len(graph.pairs)]].T)
    areas = np.bincount(parts, graph.shares) * graph.pixels
    outline = np.tile(graph.lengths, 2) * graph.pixels**0.5 * (parts[a] != parts[b])
    solid = areas >= np.maximum(_FEW_PIXELS, np.bincount(parts[a], outline, len(areas)))
    settled = solid[parts]
    pieces = np.where(settled, pieces, -1)
    order = np.argsort(np.linalg.norm(graph.colours[a] - graph.colours[b], axis=1), kind="stable")
    a, b = a[order], b[order]
    while (frontier := np.flatnonzero(~settled[a] & settled[b])).size:
        nodes, first = np.unique(a[frontier], return_index=True)
        pieces[nodes], settled[nodes] = pieces[b[frontier[first]]], True
    return pieces


def _links_within_pieces(touching: NDArray, pieces: NDArray) -> NDArray:
    """Pairs that chain together the parts of a piece which do not touch in the image."""
    parts = np.unique(join(len(pieces), *touching.T), return_index=True)[1]
    parts = parts[np.argsort(pieces[parts], kind="stable")]
    chain = np.column_stack([parts[:-1], parts[1:]])
    return chain[pieces[chain[:, 0]] == pieces[chain[:, 1]]]


def merge_weights(deep: bool) -> tuple[NDArray, NDArray]:
    cues, shape = (DEEP_CUES, DEEP_SHAPE) if deep else (CUES, SHAPE)
    return np.array(list(cues.values())), np.array(shape)


def merge_all(problem: MergeProblem, weights: NDArray, shape: NDArray) -> tuple[NDArray, NDArray]:
    """The n - 1 merges as (kept, absorbed) leaves, and their costs."""
    n, edges = len(problem.shares), len(problem.pairs)
    merges, costs = np.zeros((n - 1, 2), np.int64), np.zeros(n - 1)
    _merge(
        problem.pixels,
        problem.shares.copy(),
        problem.traits.copy(),
        problem.limits,
        problem.pairs.copy(),
        problem.borders.copy(),
        weights,
        shape,
        np.zeros(edges),
        np.full(n, -1),
        np.arange(edges),
        merges,
        costs,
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
    """A few thousand edges are scanned faster than a heap could be kept in order."""
    live = stale_count = len(pairs)
    whole_cues = len(limits) - 1
    for step in range(len(merges)):
        for i in range(stale_count):
            edge = stale[i]
            a, b = pairs[edge, 0], pairs[edge, 1]
            edge_to[a] = edge_to[b] = -1
            small, large = min(shares[a], shares[b]), max(shares[a], shares[b])
            size = min(1.0, max(0.0, np.log(small * 1000) / np.log(500.0)))
            cost = shape[0] + shape[1] * np.log(small) + shape[2] * np.log(large)
            cost += shape[3] * np.log(borders[edge, 1]) + _TIER * borders[edge, 0]
            cost += min(0.0, np.log(small * pixels / _FEW_PIXELS))
            cost += min(0.0, np.log(borders[edge, 1] ** 2 * pixels / _SHORT_BORDER**2))
            for cue in range(len(weights)):
                if cue < whole_cues:
                    value = 0.0
                    for k in range(limits[cue], limits[cue + 1]):
                        value += (traits[a, k] - traits[b, k]) ** 2
                    value = np.sqrt(value)
                else:
                    value = borders[edge, 2 + cue - whole_cues] / borders[edge, 1]
                weight = weights[cue, 1] + size * (weights[cue, 2] - weights[cue, 1])
                cost += weight * np.log(1 + value / weights[cue, 0])
            edge_costs[edge] = cost

        best, least = 0, np.inf
        for edge in range(live):
            if edge_costs[edge] < least:
                best, least = edge, edge_costs[edge]
        a, b = pairs[best, 0], pairs[best, 1]
        merges[step, 0], merges[step, 1], costs[step] = a, b, least
        share = shares[b] / (shares[a] + shares[b])
        shares[a] += shares[b]
        for k in range(limits[2]):  # histograms are kept as square roots
            traits[a, k] = np.sqrt((1 - share) * traits[a, k] ** 2 + share * traits[b, k] ** 2)
        for k in range(limits[2], limits[whole_cues]):
            traits[a, k] += share * (traits[b, k] - traits[a, k])

        edge = stale_count = 0
        while edge < live:
            first, second = pairs[edge, 0], pairs[edge, 1]
            first_in, second_in = (first == a) | (first == b), (second == a) | (second == b)
            if first_in | second_in:
                other = second if first_in else first
                if first_in != second_in and edge_to[other] < 0:
                    pairs[edge, 0], pairs[edge, 1] = a, other
                    edge_to[other] = stale[stale_count] = edge
                    stale_count += 1
                else:  # now inside the region, or a second border with the same neighbour
                    if first_in != second_in:
                        twin = edge_to[other]
                        borders[twin, 0] = min(borders[twin, 0], borders[edge, 0])
                        for k in range(1, borders.shape[1]):
                            borders[twin, k] += borders[edge, k]
                    live -= 1
                    pairs[edge, 0], pairs[edge, 1] = pairs[live, 0], pairs[live, 1]
                    edge_costs[edge] = edge_costs[live]
                    for k in range(borders.shape[1]):
                        borders[edge, k] = borders[live, k]
                    continue
            edge += 1
