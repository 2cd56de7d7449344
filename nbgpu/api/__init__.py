"""What users hold: modules, kernels, launchers, symbols and ports."""
