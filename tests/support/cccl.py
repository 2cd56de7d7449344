import sys

import pytest

needs_cccl = pytest.mark.skipif(sys.platform == "darwin", reason="NVIDIA makes no wheel of CCCL for macOS")
