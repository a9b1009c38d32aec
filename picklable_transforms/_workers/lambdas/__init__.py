"""`from_lambda`: sending code by value through a pickler that is not ours."""
