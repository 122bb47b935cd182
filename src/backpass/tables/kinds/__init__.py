"""From cells to values. Each kind of column has a form, which is guessed once and then reads any cell."""
