"""Plain records to and from the model file."""
