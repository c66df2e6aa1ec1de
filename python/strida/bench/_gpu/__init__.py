"""The gpu suite. Only `suite` and `jobs` import PyTorch."""
