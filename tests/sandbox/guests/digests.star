# published digests
hash = use("hash@v1")
expect.eq(hash.sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad")
expect.eq(hash.sha512("abc")[:16], "ddaf35a193617aba")
expect.eq(hash.sha1("abc"), "a9993e364706816aba3e25717850c26c9cd0d89d")
expect.eq(hash.md5("abc"), "900150983cd24fb0d6963f7d28e17f72")
expect.eq(hash.sha256("", "base64"), "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=")
---
# HMAC, with a text key and a binary one
hash = use("hash@v1")
expect.eq(hash.hmac("Jefe", "what do ya want for nothing?"), "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843")
expect.eq(hash.hmac("0b" * 20, "Hi There", "sha1", key_encoding = "hex"), "b617318655057264e28bc0b6fb378c8ef146be00")
---
# an unknown algorithm
use("hash@v1").hmac("k", "t", "crc")  ### one of sha256
---
# a dict to hash
use("hash@v1").sha256({})  ### text must be a string, not a dict
---
# base64 in both alphabets
base64 = use("base64@v1")
expect.eq(base64.encode("é?>>"), "w6k/Pj4=")
expect.eq(base64.encode("é?>>", url = True), "w6k_Pj4")
expect.eq([base64.decode(text) for text in ("w6k/\nPj4=", "w6k_Pj4")], ["é?>>", "é?>>"])
expect.eq(base64.try_decode("a!b")["error"], "base64: the text is not base64")
---
# base64 of bytes that are not text
use("base64@v1").decode("/w==")  ### not UTF-8 text
