"""The large workloads' times on the card, between two events. Nothing else may use the card meanwhile."""

import numpy as np

from tests.hardware import card, workloads

REPEATS, WARM_UPS = 9, 2


def jobs():
    return list(workloads.jobs(is_large=True))


def record(keep):
    listed, rows = jobs(), []
    for job, result in zip(listed, card.run(listed, repeats=WARM_UPS + REPEATS)[0], strict=True):
        if "seconds" in result:
            low, median, high = (float(f"{x:.4g}") for x in np.percentile(result["seconds"][WARM_UPS:], [0, 50, 100]))
            result |= dict(seconds=median, fastest=low, slowest=high)
        rows.append(dict(name=job.name, digest=job.digest, **result))
    return rows, None
