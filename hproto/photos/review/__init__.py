"""``hproto review``: one page on which to check labels, sort photos and name new classes.

``collection`` (the photos) -> ``judging`` -> ``screens`` and ``clusters`` -> ``contents`` -> ``page``

``table`` is what the page saves, once its scripts have filled in the decisions.
"""

from hproto.photos.review.page import review

__all__ = ["review"]
