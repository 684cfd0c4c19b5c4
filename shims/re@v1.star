"""Regular expressions, as in Python, matched by RE2 in linear time: no lookaround, no backreferences."""

I, M, S = 2, 8, 16
IGNORECASE, MULTILINE, DOTALL = I, M, S

def search(pattern, text, flags = 0):
    """The first match anywhere in the text, or None."""
    return _match(_tickwell_pure("re.first", "search", pattern, text, flags))

def match(pattern, text, flags = 0):
    """A match at the start of the text, or None."""
    return _match(_tickwell_pure("re.first", "match", pattern, text, flags))

def fullmatch(pattern, text, flags = 0):
    """A match of the whole text, or None."""
    return _match(_tickwell_pure("re.first", "fullmatch", pattern, text, flags))

def finditer(pattern, text, flags = 0):
    """A list of matches."""
    return [_match(found) for found in _tickwell_pure("re.every", pattern, text, 0, flags)[0]]

def findall(pattern, text, flags = 0):
    """For each match: its text, its one group, or a tuple of its groups."""
    return [tuple(found) if type(found) == "list" else found for found in _tickwell_pure("re.findall", pattern, text, flags)]

def sub(pattern, repl, text, count = 0, flags = 0):
    """Replace matches by a template, or by what a function of the match gives."""
    if not callable(repl):
        return _tickwell_pure("re.sub", pattern, repl, text, count, flags)
    matches, between = _tickwell_pure("re.every", pattern, text, count, flags)
    return "".join([before + repl(_match(found)) for before, found in zip(between, matches)]) + between[-1]

def split(pattern, text, maxsplit = 0, flags = 0):
    return _tickwell_pure("re.split", pattern, text, maxsplit, flags)

def escape(text):
    return _tickwell_pure("re.escape", text)

def compile(pattern, flags = 0):
    """The calls above, with the pattern filled in."""
    _tickwell_pure("re.check", pattern, flags)
    calls = dict(search = search, match = match, fullmatch = fullmatch, finditer = finditer, findall = findall, sub = sub, split = split)
    return struct(pattern = pattern, **{name: partial(call, pattern, flags = flags) for name, call in calls.items()})

def _match(found):
    if found == None:
        return None
    texts, spans, names = found

    def number(group):
        index = names.get(group, group)
        if type(index) != "int" or index < 0 or index >= len(texts):
            fail("re: the pattern has no group %r" % (group,))
        return index

    def group(*groups):
        chosen = tuple([texts[number(each)] for each in groups or (0,)])
        return chosen[0] if len(chosen) == 1 else chosen

    return struct(
        group = group,
        groups = lambda default = None: tuple([default if text == None else text for text in texts[1:]]),
        groupdict = lambda default = None: {name: default if texts[i] == None else texts[i] for name, i in names.items()},
        span = lambda group = 0: tuple(spans[number(group)]),
        start = lambda group = 0: spans[number(group)][0],
        end = lambda group = 0: spans[number(group)][1],
    )
