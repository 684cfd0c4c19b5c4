"""Say so when the part of a page that matches a pattern changes. args: url and pattern."""

chat, re, state = use("chat@v1"), use("re@v1"), use("state@v1")

def main(args):
    page = http.get(args["url"])
    if page.status != 200:
        fail("the page answered with status %d" % page.status)
    found = re.search(args["pattern"], page.text)
    if not found:
        fail("nothing on the page matches the pattern")

    before, seen = state.get("seen"), found.group(0)
    if before != None and seen != before:
        chat.say("%s now shows %s. It was %s." % (args["url"], seen, before))
    state.set("seen", seen)
