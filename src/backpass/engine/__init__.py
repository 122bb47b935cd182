"""Compiled, threaded forward, backward and update on flat buffers."""
