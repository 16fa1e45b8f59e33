import os

from tests.support import text_models

if folder := text_models():
    os.environ.setdefault("HULLPRINT_TEXT_MODELS", str(folder))
