"""Users' own photos: ``fit``, its report, ``review`` and ``export``."""
