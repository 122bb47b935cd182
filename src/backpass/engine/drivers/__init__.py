"""The control flow around the kernels, compiled by Numba.

Drivers only compute addresses, so one compile serves every network, precision and vector width. They
allocate nothing and raise nothing: the Python side checks every shape before it calls them.
"""
