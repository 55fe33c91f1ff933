"""The E step of a Gaussian mixture: both matrix products and the softmax between them, in one compiled pass.

The first product gives each frame's log densities, and the second sums the frames by their posteriors. BLAS spends a
third of its time packing these thin matrices. Here the components stay in panels throughout.
"""

from typing import NamedTuple

import numpy as np

from bagvox.arrays import Floats, Ints, batches
from bagvox.kernels.calling import kernel
from bagvox.kernels.helpers import inline
from bagvox.kernels.lanes import LANES, aligned, exp, highest, load, maximum, splat, store
from bagvox.kernels.panels import PANEL, ROWS, fill_powers, multiply, to_panels

FRAMES_PER_BLOCK = 32 * ROWS
FRAMES_PER_SUM = 20 * FRAMES_PER_BLOCK  # added in float32, before they join the float64 total


class _Block(NamedTuple):
    """Room to work on one block of frames."""

    powers: Floats  # [frames, padded terms]: [x, x^2, 1]
    weighted: Floats  # [frames, padded terms]: the powers, times the frame's weight over its `density_sums`
    densities: Floats  # [panels, frames, PANEL]
    by_lane: Floats  # [frames, LANES]: each lane's highest log density, and later its sum of densities
    peaks: Floats  # [frames]: the highest log density
    density_sums: Floats  # [frames]
    terms: Ints  # 0, 1, ..., 2D
    drawn: Ints  # the frames whose weight is not zero


def component_panels(terms: Floats) -> Floats:
    """Lay out a mixture's terms [components, 2D + 1] in panels, padded with components that are never likely."""
    panels = to_panels(terms)
    used_in_last_panel = len(terms) - (len(panels) - 1) * PANEL
    panels[-1, -1, used_in_last_panel:] = -1e30
    return panels


def accumulate(panels: Floats, frames: Floats, weights: Floats | Ints, squares: bool = True) -> tuple[Floats, float]:
    """Return the statistics of frames [count, D] under each row of weights [rows, count], and their log-likelihood.

    The statistics [rows, components of all panels, width] are posterior-weighted sums of [x, x^2, 1], or without
    `squares` of [x, 1].
    """
    panel_count, term_count, _ = panels.shape
    width = term_count if squares else frames.shape[1] + 1
    recent = aligned(len(weights), panel_count, width + -width % ROWS, PANEL)
    totals = np.zeros((len(weights), panel_count, PANEL, width))
    block = _new_block(panel_count, term_count)
    log_likelihood = 0.0
    for batch in batches(len(frames), FRAMES_PER_SUM):
        batch_frames = np.ascontiguousarray(frames[batch], np.float32)
        batch_weights = np.ascontiguousarray(weights[:, batch], np.float32)
        log_likelihood += _accumulate(panels, batch_frames, batch_weights, block, recent, totals)
    return totals.reshape(len(weights), -1, width), log_likelihood


def _new_block(panel_count: int, term_count: int) -> _Block:
    padded_terms = (term_count + ROWS) // LANES * LANES + LANES  # room for whole vectors and whole tiles
    powers, weighted = aligned(2, FRAMES_PER_BLOCK, padded_terms)
    powers[:, term_count - 1] = 1
    return _Block(
        powers=powers,
        weighted=weighted,
        densities=aligned(panel_count, FRAMES_PER_BLOCK, PANEL),
        by_lane=aligned(FRAMES_PER_BLOCK, LANES),
        peaks=np.empty(FRAMES_PER_BLOCK, np.float32),
        density_sums=np.empty(FRAMES_PER_BLOCK, np.float32),
        terms=np.arange(term_count),
        drawn=np.empty(FRAMES_PER_BLOCK, int),
    )


@kernel
def _accumulate(
    panels: Floats, frames: Floats, weights: Floats, block: _Block, recent: Floats, totals: Floats
) -> float:
    """Add the frames' statistics to `totals` [rows, panels, PANEL, width], and return their log-likelihood.

    They are first summed in `recent` [rows, panels, padded width, PANEL], which must be zeros and is left so.
    """
    width = totals.shape[3]
    log_likelihood = 0.0
    for start in range(0, len(frames), FRAMES_PER_BLOCK):
        count = min(FRAMES_PER_BLOCK, len(frames) - start)
        fill_powers(frames[start : start + count], block.powers)
        _find_log_densities(panels, count, block)
        log_likelihood += _exponentiate(count, block)
        for row in range(len(weights)):
            _add_statistics(weights[row, start : start + count], width, block, recent[row])
    _move_to_totals(recent, totals)
    return log_likelihood


@inline
def _find_log_densities(panels: Floats, count: int, block: _Block) -> None:
    """Fill the block's `densities` with logarithms, and its `peaks`."""
    for frame in range(count):
        store(block.by_lane, frame * LANES, splat(-np.inf))
    for panel in range(len(panels)):
        densities = block.densities[panel]
        multiply(block.powers, block.powers.shape[1], 1, count, block.terms, panels[panel], densities, add=False)
        for offset in range(0, count * PANEL, LANES):
            frame_offset = offset // PANEL * LANES
            store(block.by_lane, frame_offset, maximum(load(densities, offset), load(block.by_lane, frame_offset)))
    for frame in range(count):
        block.peaks[frame] = highest(load(block.by_lane, frame * LANES))


@inline
def _exponentiate(count: int, block: _Block) -> float:
    """Turn log densities into densities over each frame's highest, sum those, and return the log-likelihood."""
    for frame in range(count):
        store(block.by_lane, frame * LANES, splat(0.0))
    for panel in range(len(block.densities)):
        densities = block.densities[panel]
        for offset in range(0, count * PANEL, LANES):
            frame = offset // PANEL
            density = exp(load(densities, offset) - splat(block.peaks[frame]))
            store(densities, offset, density)
            store(block.by_lane, frame * LANES, load(block.by_lane, frame * LANES) + density)

    log_likelihood = 0.0
    for frame in range(count):
        total = np.float32(0)
        for lane in range(LANES):
            total += block.by_lane[frame, lane]
        block.density_sums[frame] = total
        log_likelihood += block.peaks[frame] + np.log(np.float64(total))
    return log_likelihood


@inline
def _add_statistics(weights: Floats, width: int, block: _Block, sums: Floats) -> None:
    """Add the block's statistics under one row of weights to `sums` [panels, padded width, PANEL]."""
    row_length = block.powers.shape[1]
    drawn_count = 0
    for frame in range(len(weights)):
        scale = weights[frame] / block.density_sums[frame]
        for offset in range(frame * row_length, frame * row_length + width, LANES):
            store(block.weighted, offset, splat(scale) * load(block.powers, offset))
        block.weighted[frame, width - 1] = scale  # the 1 comes last, even if the squares are left out
        block.drawn[drawn_count] = frame
        drawn_count += scale != 0
    drawn = block.drawn[:drawn_count]
    for panel in range(len(sums)):
        multiply(block.weighted, 1, row_length, width, drawn, block.densities[panel], sums[panel], add=True)


@inline
def _move_to_totals(recent: Floats, totals: Floats) -> None:
    rows, panel_count, _, width = totals.shape
    for row, panel in np.ndindex(rows, panel_count):
        for term in range(recent.shape[2]):
            if term < width:
                for column in range(PANEL):
                    totals[row, panel, column, term] += recent[row, panel, term, column]
            for column in range(PANEL):
                recent[row, panel, term, column] = 0
