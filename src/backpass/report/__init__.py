"""What is told about a fitted model."""
