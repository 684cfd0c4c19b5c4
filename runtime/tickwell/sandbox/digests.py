"""The Python behind hash@v1 and base64@v1. Starlark has no bytes, so text stands for its UTF-8."""

import base64
import hashlib
import hmac as _hmac

_ALGORITHMS = ("sha256", "sha512", "sha1", "md5")


def digest(algorithm: str, text: str, encoding: str) -> str:
    return _encode_bytes(hashlib.new(_check_algorithm(algorithm), text.encode()).digest(), encoding)


def hmac(key: str, text: str, algorithm: str, encoding: str, key_encoding: str) -> str:
    if not (read := {"text": str.encode, "hex": bytes.fromhex, "base64": _from_base64}.get(key_encoding)):
        raise ValueError('key_encoding is "text", "hex" or "base64"')
    return _encode_bytes(_hmac.digest(read(key), text.encode(), _check_algorithm(algorithm)), encoding)


def encode(text: str, url: bool) -> str:
    return _encode_bytes(text.encode(), "base64url" if url else "base64")


def decode(text: str) -> str:
    try:
        return _from_base64(text).decode()
    except UnicodeDecodeError:
        raise ValueError("the decoded bytes are not UTF-8 text, and Starlark has no other kind") from None


def warm() -> None:
    """Uses each algorithm once. OpenSSL reads its configuration on first use, which a confined worker cannot do."""
    for algorithm in _ALGORITHMS:
        hmac("", "", algorithm, "hex", "text")


def _check_algorithm(algorithm: str) -> str:
    if algorithm not in _ALGORITHMS:
        raise ValueError(f"the algorithm is one of {', '.join(_ALGORITHMS)}")
    return algorithm


def _encode_bytes(data: bytes, encoding: str) -> str:
    match encoding:
        case "hex":
            return data.hex()
        case "base64":
            return base64.b64encode(data).decode()
        case "base64url":
            return base64.urlsafe_b64encode(data).decode().rstrip("=")
    raise ValueError('encoding is "hex", "base64" or "base64url"')


def _from_base64(text: str) -> bytes:
    """Decodes base64 in either alphabet, with or without padding and line breaks."""
    bare = "".join(text.split()).rstrip("=").replace("-", "+").replace("_", "/")
    try:
        return base64.b64decode(bare + "=" * (-len(bare) % 4), validate=True)
    except ValueError:
        raise ValueError("the text is not base64") from None
