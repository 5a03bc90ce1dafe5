"""Users' own photos: ``fit``, its report, and ``export``."""
