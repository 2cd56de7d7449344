"""For tests that drive the `shell` fixture."""

import numpy as np
from IPython.utils.capture import capture_output


def card(shell, cell):
    with capture_output() as captured:
        shell.run_cell(cell).raise_error()
    [output] = captured.outputs
    return output.data


def stored(kernel):
    x = np.zeros(1, "i4")
    kernel[1, 1](x)
    return x[0]
