"""The gpu suite. `cases`, `clock` and `results` do without PyTorch."""
