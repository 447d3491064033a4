"""The engine for arrays, tables and single samples, in an engineer's terms."""
