"""The live path. `loop.py` reads, commits and acknowledges; `pipeline.py` takes each reading through the stages."""
