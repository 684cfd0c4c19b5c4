"""Base64 of a text's UTF-8."""

def encode(text, url = False):
    """With `url`, in the URL-safe alphabet and without padding."""
    return _tickwell_pure("base64.encode", text, url)

def decode(text):
    """From either alphabet, with or without padding and line breaks."""
    return _tickwell_pure("base64.decode", text)

def try_decode(text):
    return _tickwell_try_pure("base64.decode", text)
