"""Makes NBGPU_TEST_SITE the first of site-packages: its .pth files are run, and cuda-pathfinder looks there."""

import os
import site

_folders = [os.environ["NBGPU_TEST_SITE"], *site.getsitepackages()]
site.getsitepackages = lambda prefixes=None: list(_folders)
site.addsitedir(_folders[0])
