"""Mistakes that raise nothing, judged from the lineage of each distinct step and from sampled values.

A false alarm costs more than a miss, so each rule needs a reason to believe that the code is not meant.
"""
