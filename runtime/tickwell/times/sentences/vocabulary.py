"""The words around a time that show whether it says when to remind, describes the subject, or is no time at all."""

import re


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_COURTESIES = (
    r"(?:hey|hi|hello)(?: [a-z]+)??|ok|okay|so|oh|also|and|then|bao|please|pls|plz|kindly|just|\|"
    r"|(?:can|could|would|will) (?:you|u)|i(?:'d| would) like you to|i (?:need|want) you to"
)
_OPENERS = (
    "yeah|yes|yep|alright|all right|right|well|actually|like|alexa|siri|google|go ahead"
    "|i (?:was wondering|wonder) if you (?:could|can|would)"
)
"""Words that are a courtesy only at the start."""
_COURTESIES_MAX = 8
"""A greeting may take any word as a name, so with no bound "hey hey hey ..." has exponentially many readings."""
_POLITE = f"(?:(?:{_COURTESIES}) ){{0,{_COURTESIES_MAX}}}"
_OPENING = f"(?:(?:{_COURTESIES}|{_OPENERS}) ){{0,{_COURTESIES_MAX}}}"
_KIND = "(?:new |quick |one-time |one-off |recurring |repeating )?"
_A_REMINDER = rf"(?:(?:me|us) )?(?:an? |my |the )?{_KIND}(?:reminder|notification)s?(?: for me)?"
_ASKING = [
    r"remind ?(?:me|us)(?: again)?",
    r"(?:don'?t|do not) let (?:me|us) forget",
    rf"put {_A_REMINDER} in(?= (?:for|to|about|at|on) )",
    rf"(?:set(?: up)?|setup|add|create|make|put(?: in)?|schedule|give|send) {_A_REMINDER}",
    rf"(?:i (?:need|want|would like)|i'd like|(?:can|could|may) i (?:get|have|set)) (?:to (?:set|have) )?{_A_REMINDER}",
    r"(?:i (?:need|want|would like)|i'd like) to be (?:reminded|notified)",
]
_ONLY_FIRST = [
    r"(?:notify|alert|ping|nudge|tell) me",
    r"(?:help me |i (?:need|have) to )?remember",
    r"(?:don'?t|do not) forget",
    r"make sure i(?: remember)?",
    f"{_KIND}reminder|remind",
    r"set (?:an? )?(?:alarm|alert|timer)",
]
LEAD_IN = re.compile(rf"{_POLITE}(?:{'|'.join(_ASKING)})(?: please)?(?= |$)")
"""A request for a reminder, wherever it stands."""
FIRST_LEAD_IN = re.compile(
    rf"(?:{_OPENING}(?:{'|'.join(_ASKING)})|{_POLITE}(?:{'|'.join(_ONLY_FIRST)}))(?: please)?(?= |$)"
    r"|(?:please|pls)(?= )"
)
"""A request for a reminder at the start of a sentence."""
COURTESY = re.compile(
    r"(?: ?(?:please|pls|plz|thanks(?: a lot)?|thank you|thx|ty|cheers|ok|okay|(?:will|would) you|\|))+$"
)

HESITATION = re.compile(r"(?<!\S)(?:[Uu](?:m+|h+m?)|[Ee]rm)(?:,|\.\.\.)? +(?!oh\b|huh\b)")
CORRECTION = re.compile(r"(?:(?:no|oh|wait|sorry|actually|i mean|make (?:that|it)|or rather|scratch that|\||,|-) )+")
"""Between two times, it takes back the first."""

LINKS = _set("to that about of for |")
"""They join a lead-in or a time to the text, and belong to neither."""

RECURRING = _set("recurring repeating")
NEAR = _set("before after early late")
"""Between the lead-in and a time, they say no more than "at"."""

DETERMINERS = _set("the a an my our your his her their its some any that those these no another last")
BINDERS = _set("for of from to until before after since due through than")
"""They tie a time to the words before it: "pack for tomorrow"."""
CLAUSES = _set("that because if whether when since as which who where cause so")
COPULAS = _set("is are was were be starts begins ends opens closes leaves arrives expires it's that's due")
TOPICS = _set("about re regarding")
PRONOUNS = _set("i i'm i've i'll we we're you he she they it it's there there's me us him them")

FUNCTION_WORDS = (
    DETERMINERS
    | BINDERS
    | CLAUSES
    | TOPICS
    | PRONOUNS
    | _set(
        """at on in by with without and or but then not is are was will would can could should must please pls thanks
        thank remind set don't do only too also instead sharp into onto off out up down over under near via per
        | - ,"""
    )
)
VERBS = _set(
    """add apply arrange ask attend back bake book bring brush buy call cancel catch change charge chase check clean
    clear close collect confirm cook cut defrost deliver discuss do download drink drive drop eat email empty exercise
    feed fetch file fill find finish fix floss follow get give go grab hang have head invite join leave let lock log
    look mail make meditate meet message move mow open order organise organize pack pay phone pick plan play post
    practice practise prepare print put read record refill register remove renew reply reserve restart return review
    revise ring run say schedule see sell send share shop sign stand start stop stretch study submit swap switch take
    talk tell test text tidy try turn unplug update upload use vacuum visit vote wake walk wash watch water wish work
    write"""
)
TAKING_VERBS = _set("take add give drink eat use study revise get catch avoid apply buy")
"""After these, "sun" and "1/2" are things."""
REPORTING_VERBS = _set("tell ask text email message warn say let")
"""A clause may follow these with no "that": "tell Jen the party is on saturday"."""
MOVING_VERBS = _set("move change reschedule shift switch push")
"""After these, "from 2 to 4" is what the text is about."""
VERBS_WITH_AT = _set("look looking aim")
STREETS = _set("street st road rd avenue ave lane")
DAILY = ("daily", "nightly", "hourly")
"""After a time of day, these are a repeat even before a noun: "9am daily vitamins"."""
RANKS = ("last ", "the first", "the second", "the third", "the last")
ZONES = ("africa/", "america/", "asia/", "australia/", "europe/", "pacific/")

COMPOUNDS = {
    "sun|sunday": "cream screen block hat lotion glasses salutation salutations lounger bed lamp protection tan",
    "sat": "nav prep test exam score scores practice phone",
    "central": "heating park station line locking",
    "mountain": "bike biking climbing hike",
    "eastern|pacific": "avenue road",
    "ct|pt|mt|et": "scan session appointment exercises class",
    r".*\d(?:st|nd|rd|th)|.*(?:first|second|third|th)": "floor birthday anniversary avenue street st grade dose",
    r".*\d": """degrees percent dollars euros pounds mph kg km miles street st road rd avenue ave lane drive way square
        people guests of""",
}
"""Words that make an ordinary noun of the piece before them."""


def is_compound(piece: str, word: str) -> bool:
    return any(
        word in nouns.split() and re.fullmatch(f"(?:.* )?(?:{head})", piece) for head, nouns in COMPOUNDS.items()
    )
