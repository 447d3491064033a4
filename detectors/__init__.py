"""The mathematics and the engine, free of I/O."""
