"""Measures pantile beside other engines.

The end-to-end tests share the parts that are not about timing: `twins`, `compiler`, `library`
and `accuracy`.
"""
