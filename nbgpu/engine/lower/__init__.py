"""From checked IR to native code, as threads or as lanes."""
