"""Encodings, the scan, reducers and the cost model: what strategies are built from."""
