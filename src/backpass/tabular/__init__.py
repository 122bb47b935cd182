"""The table model: an ensemble of networks on a table's encoded columns. `fit.py` is the method."""
