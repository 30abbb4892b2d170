"""Superset's settings. It keeps its own state in SQLite, under SUPERSET_HOME."""

# The charts read the filters through a template: see charts.py.
FEATURE_FLAGS = {"ENABLE_TEMPLATE_PROCESSING": True}

# Its pages load a telemetry pixel whatever SCARF_ANALYTICS says. This policy lets them reach no other host.
TALISMAN_CONFIG = {
    "content_security_policy": {
        "base-uri": ["'self'"],
        "default-src": ["'self'"],
        "img-src": ["'self'", "blob:", "data:"],
        "object-src": ["'none'"],
        "script-src": ["'self'", "'strict-dynamic'"],
        "style-src": ["'self'", "'unsafe-inline'"],
        "worker-src": ["'self'", "blob:"],
    },
    "content_security_policy_nonce_in": ["script-src"],
    "force_https": False,
    "session_cookie_secure": False,
}
