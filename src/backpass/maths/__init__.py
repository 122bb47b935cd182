"""Each formula once, as NumPy arithmetic that the engine also compiles."""
