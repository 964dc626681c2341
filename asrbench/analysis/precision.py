"""How closely passes in fresh workers agree on a median RTF, which is what repeating tightens."""

import numpy as np
import pandas as pd

from asrbench.results.stats import ratio_across_workers


def precision_percent(calls: pd.DataFrame) -> float | None:
    """Half the 95% interval of the passes' medians, on the clips that every pass has.

    None from too few passes.
    """
    (rows, clips), (columns, passes) = pd.factorize(calls["clip"]), pd.factorize(calls["repeat"])
    table = np.full((len(clips), len(passes)), np.nan)
    table[rows, columns] = calls["rtf"].clip(lower=1e-12)
    table = table[~np.isnan(table).any(axis=1)]
    if not len(table):
        return None
    middle, interval = ratio_across_workers(np.log(np.median(table, axis=0)))
    return 100 * (interval[1] / middle - 1) if interval else None
