"""The vector loops. Each is a Python function that a `Tracer` runs once to emit its machine code.

Positional arguments are 64-bit integers or records, known at run time. Keyword arguments are formulas, known
while compiling. Addresses and steps are in bytes.
"""
