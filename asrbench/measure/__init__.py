"""One module per measurement: the calls that it needs, and the rows that it makes of them."""
