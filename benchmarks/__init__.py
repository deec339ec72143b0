"""hivemix and its peers, side by side. `python -m benchmarks --help` says how to run them."""
