// Stands in for a header that we lack: see frontends/cuda/toolkit_headers.py.
