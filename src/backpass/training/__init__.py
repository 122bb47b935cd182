"""The Python loop around the engine: epochs, validation and stopping."""
