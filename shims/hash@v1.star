"""Digests of a text's UTF-8. `encoding` is "hex", "base64" or "base64url"."""

def sha256(text, encoding = "hex"):
    return _tickwell_pure("hash.digest", "sha256", text, encoding)

def sha512(text, encoding = "hex"):
    return _tickwell_pure("hash.digest", "sha512", text, encoding)

def sha1(text, encoding = "hex"):
    return _tickwell_pure("hash.digest", "sha1", text, encoding)

def md5(text, encoding = "hex"):
    return _tickwell_pure("hash.digest", "md5", text, encoding)

def hmac(key, text, algorithm = "sha256", encoding = "hex", key_encoding = "text"):
    """For a binary key, `key_encoding` is "hex" or "base64"."""
    return _tickwell_pure("hash.hmac", key, text, algorithm, encoding, key_encoding)
