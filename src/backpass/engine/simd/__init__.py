"""The only modules that speak LLVM: vectors that run NumPy formulas, and Numba's view of the records."""
