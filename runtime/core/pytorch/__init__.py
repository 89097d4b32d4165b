"""Writing a graph as PyTorch source.

`translator` applies the `rules`, which gives flat statements. `modules` cuts those along the blocks' calls,
and `loops`, `statement_cleanup` and `variable_names` shape each method. `classes` merges the modules of one
class, and `files` puts it all together. PyTorch itself is never imported.
"""
