"""Order spans and find their parents, without a loop over them."""

import numpy as np

from unitrace.schema._tables import Array


def span_order(track: Array, start: Array, duration: Array, *ties: Array) -> Array:
    """The rows by track, then start, then longest first, then each of `ties`."""
    order = np.argsort(start, kind="stable")
    small = track.astype(np.uint16) if len(track) and track.max() < 1 << 16 else track  # sorts by radix
    order = order[np.argsort(small[order], kind="stable")]
    # Few spans share a start, so only those pay for the further keys.
    starts, tracks = start[order], track[order]
    same = (starts[1:] == starts[:-1]) & (tracks[1:] == tracks[:-1])
    places = np.flatnonzero(np.append(same, False) | np.append(False, same))
    if len(places):
        rows = order[places]
        run = np.cumsum(~np.append(False, same)[places])
        order[places] = rows[np.lexsort([*(key[rows] for key in reversed(ties)), -duration[rows], run])]
    return order


def find_parents(track: Array, end: Array) -> Array:
    """For spans in `span_order`: the nearest earlier row of the same track that ends no sooner, or -1.

    Each row climbs a tree of maxima until a subtree to its left reaches its end, then descends into it. That is
    O(n log n) however deep or wide the nesting.
    """
    levels = [end]
    while len(levels[-1]) > 2:
        pairs = levels[-1][: len(levels[-1]) // 2 * 2]
        levels.append(np.concatenate([np.maximum(pairs[0::2], pairs[1::2]), levels[-1][len(pairs) :]]))

    rows = np.arange(1, len(end), dtype=np.int32)
    node, wanted = rows - 1, end[1:]
    found: list[tuple[Array, Array]] = []
    for level in levels:
        hit = level[node] >= wanted
        # A right child's sibling is not covered by the next level's node to the left, so try it here.
        retry = ~hit & (node & 1 == 1)
        node = node - retry
        hit[retry] = level[node[retry]] >= wanted[retry]
        found.append((rows[hit], node[hit]))
        go_on = ~hit & (node > 0)
        rows, node, wanted = rows[go_on], (node[go_on] >> 1) - 1, wanted[go_on]

    rows, node = found.pop()
    wanted = end[rows]
    while found:
        right = node * 2 + 1
        more_rows, more_nodes = found.pop()
        node = np.concatenate([right - (levels[len(found)][right] < wanted), more_nodes])
        rows, wanted = np.concatenate([rows, more_rows]), np.concatenate([wanted, end[more_rows]])

    parent = np.full(len(end), -1, np.int32)
    parent[rows] = np.where(track[node] == track[rows], node, -1)
    return parent
