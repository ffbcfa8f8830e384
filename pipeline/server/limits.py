"""How much the server takes. docs/how-to/serve.md states these."""

MAX_JSON_BYTES = 4 << 20
MAX_UPLOAD_BYTES = 100 << 20
MAX_BYTES_HELD = 300 << 20  # of all requests together
SECONDS_TO_SEND = 120
MAX_WAITING = 64  # requests with photos, and as many without

MAX_PHOTOS = 100  # and as many examples
MAX_PIXELS = 52_000_000
MAX_NAME_LENGTH = 500
MAX_CLASSES_FOR_PROTOTYPES = 5000
MAX_CLASSES_FOR_LABELS = 1000
MAX_RESULTS = 100
