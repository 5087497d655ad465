"""The `incremental` model: what ads caused, from timing, spend, experiments and priors.

`fitting.py` is the whole recipe, in order.
"""
