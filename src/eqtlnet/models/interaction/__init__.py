"""Null models for tests of genotype × state, and the published tests that they are compared with.

The default test goes from ``design`` and ``responses`` through ``slopes`` and ``calibration``. It
and airqtl's test (``quadratic``) end in the record of ``scores``. Nathan et al.'s test (``full``)
refits the model for each variant. ``reduced`` keeps an interaction for fine-mapping.
"""
