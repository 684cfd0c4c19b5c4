# groups, by number and by name
m = use("re@v1").search(r"(?P<n>\d+) (?P<unit>kg)?(x)?", "é: 12 kg")
expect.eq((m.group(), m.group(1), m.group("unit"), m.group(1, 3)), ("12 kg", "12", "kg", ("12", None)))
expect.eq((m.groups(""), m.groupdict()), (("12", "kg", ""), {"n": "12", "unit": "kg"}))
expect.eq((m.span(), m.start("unit"), m.end(1)), ((3, 8), 6, 5))
---
# search, match and fullmatch differ in their anchors
re = use("re@v1")
[[bool(find("b+", text)) for text in ("ab", "ba", "bb")] for find in (re.search, re.match, re.fullmatch)]  ### => [[true, true, true], [false, true, true], [false, false, true]]
---
# a compiled pattern keeps its flags
re = use("re@v1")
word = re.compile("^a.", re.I | re.MULTILINE)
expect.eq((word.findall("Ab\nac"), word.sub("-", "Ab\nac", count = 1)), (["Ab", "ac"], "-\nac"))
---
# a function as the replacement
use("re@v1").sub(r"\d+", lambda m: str(2 * int(m.group())), "1 é 20.")  ### => "2 é 40."
---
# escaped text matches itself
re, text = use("re@v1"), "1+1 (é) [a-z]\\ $"
re.fullmatch(re.escape(text), text) != None  ### => true
---
# a pattern that would take a backtracking matcher for ever
use("re@v1").search("(a+)+$", "a" * 100000 + "!")  ### => null
---
# lookahead
use("re@v1").search("a(?=b)", "ab")  ### no lookaround
---
# a pattern past its memory
use("re@v1").compile(r"\pL{1000}")  ### pattern too large
---
# a missing group
use("re@v1").search("a", "a").group("b")  ### no group "b"
---
# a missing group in a replacement
use("re@v1").sub("a", r"\1", "b")  ### names the group 1
---
# no text
use("re@v1").search("a", None)  ### text must be a string, not None
