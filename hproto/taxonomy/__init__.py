"""Class trees, and the readers of the files that hold them."""

from hproto.taxonomy.tree import BUILT_IN, Taxonomy, read_taxonomy

__all__ = ["BUILT_IN", "Taxonomy", "read_taxonomy"]
