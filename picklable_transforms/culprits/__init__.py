"""Finding the objects that cannot be sent to a worker, without starting one.

The diagnosis begins with this search, and `worker_context` uses it to explain its errors.
"""
