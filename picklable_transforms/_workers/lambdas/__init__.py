"""The picklers that send code and data to a worker, and batches back."""
