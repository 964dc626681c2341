"""Later passes, which time some of the clips, extended to all that the first pass timed.

A clip that a pass left out is given its first time, scaled by how that pass differed from the
first on the clips that both timed. Each worker then counts equally, and so does each clip.
"""

import numpy as np
import pandas as pd

#: A first-pass worker needs this many clips in a later pass to have a scale of its own.
OWN_SCALE_CLIPS = 3
#: This share of the ratios at each end is pulled in, so that one stall does not scale a pass.
TRIMMED = 0.1


def trimmed(log_ratios: np.ndarray) -> np.ndarray:
    ranked, cut = np.sort(log_ratios), int(TRIMMED * len(log_ratios))
    return log_ratios.clip(ranked[cut], ranked[-1 - cut])


def completed(calls: pd.DataFrame) -> pd.DataFrame:
    """One configuration's calls, and copies of first-pass rows for what later passes left out."""
    repeats, seconds = calls["repeat"].to_numpy(), calls["seconds"].to_numpy().clip(1e-9)
    clips, distinct = pd.factorize(calls["clip"])
    passes = np.unique(repeats)
    if len(calls) >= len(passes) * len(distinct):
        return calls
    first = calls[repeats == 0]
    first_s, own_clips = seconds[repeats == 0], clips[repeats == 0]
    band = first.groupby(["dataset", "band"], observed=True).ngroup().to_numpy()
    worker = first.groupby([band, "worker"]).ngroup().to_numpy()
    parts = [calls]
    for repeat in passes[passes > 0]:
        again_s = np.full(len(distinct), np.nan)
        again_s[clips[repeats == repeat]] = seconds[repeats == repeat]
        ratios = np.log(again_s[own_clips] / first_s)
        own, usual = _scales(ratios, worker, OWN_SCALE_CLIPS), _scales(ratios, band, 1)
        scale = np.where(np.isnan(own), usual, own)
        left_out = np.isnan(ratios) & ~np.isnan(scale)
        scaled = {name: first[name][left_out] * scale[left_out] for name in ("seconds", "rtf")}
        parts.append(first[left_out].assign(repeat=repeat, **scaled))
    return pd.concat(parts)


def _scales(log_ratios: np.ndarray, groups: np.ndarray, fewest: int) -> np.ndarray:
    """For each clip, its group's typical ratio. NaN if too few of the group have one."""
    scales, known = np.full(groups.max(initial=-1) + 1, np.nan), ~np.isnan(log_ratios)
    for group in np.flatnonzero(np.bincount(groups[known]) >= fewest):
        scales[group] = np.exp(trimmed(log_ratios[known & (groups == group)]).mean())
    return scales[groups]
